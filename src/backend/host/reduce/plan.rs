//! Cutting a reduction into groups of slices, and those into leaves that loops see as contiguous tiles.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::folders::Answer;
use crate::backend::View;
use crate::backend::host::strided::{Patch, convert, copy_patch};
use crate::backend::host::totals::SHORT;
use crate::backend::reduce::Slices;
use crate::dtype::with_dtype;
use crate::layout::{Axis, Dims, Walk};

const TILE_BYTES: usize = 16 << 10;

/// The most slices that are folded side by side. One row of them fits a tile in any type.
const MAX_WIDTH: usize = 1024;

#[repr(align(64))]
struct Buffer([u8; TILE_BYTES]);

/// The partner of an input that has none.
static ZEROS: Buffer = Buffer([0; TILE_BYTES]);

/// Rows of adjacent elements in the type that is computed in. Each column belongs to one slice.
pub struct Tile {
    pub x: usize,
    /// The partner of a tile that is one column, or else of each row.
    pub y: usize,
    pub rows: usize,
    /// From row to row, in elements.
    pub down: usize,
    /// The position of the first row in its slices.
    pub first: usize,
}

/// Neighbouring slices that are folded together.
pub struct Group {
    /// Of the first slice in the input, the values and the positions.
    offsets: Dims,
    pub width: usize,
}

pub struct Plan<'a> {
    inputs: &'a [View<'a>],
    results: &'a [View<'a>],
    outer: Walk,
    across: Axis,
    inner: Walk,
    /// Slices in a full group.
    pub width: usize,
    /// Positions in a slice, and in a full leaf.
    pub length: usize,
    pub leaf: usize,
}

impl<'a> Plan<'a> {
    pub fn new(inputs: &'a [View], results: &'a [View], slices: Slices) -> Plan<'a> {
        let (length, size) = (slices.inner.count(), inputs[0].dtype.compute().size());
        let is_short = length <= SHORT && slices.inner.rank() == 1;
        let side_by_side = slices.across().size >= 8 && (is_short || slices.are_columns());
        let (width, leaf) = match side_by_side {
            true if slices.are_columns() => (MAX_WIDTH, if is_short { length } else { 32 }),
            true => ((TILE_BYTES / size / length).min(MAX_WIDTH), length),
            // Doubles have no wider type to be added up in, so their chains are kept shorter.
            false => (1, if size <= 4 { 4096 } else { 1024 }),
        };
        let Slices { mut outer, inner } = slices;
        let across = outer.remove_innermost();
        Plan { inputs, results, width: width.min(across.size), outer, across, inner, length, leaf }
    }

    pub fn groups(&self) -> usize {
        self.outer.count() * self.across.size.div_ceil(self.width)
    }

    pub fn group(&self, number: usize) -> Group {
        let in_a_row = self.across.size.div_ceil(self.width);
        let (mut offsets, left) = (self.outer.offsets(number / in_a_row), number % in_a_row * self.width);
        offsets.iter_mut().zip(&self.across.strides).for_each(|(offset, stride)| *offset += left * stride);
        Group { offsets, width: self.width.min(self.across.size - left) }
    }

    /// Calls `fold` on the tiles of one leaf, in order.
    pub fn visit(&self, group: &Group, leaf: usize, fold: &mut dyn FnMut(&Tile)) {
        let positions = leaf * self.leaf..self.length.min((leaf + 1) * self.leaf);
        let mut buffers = MaybeUninit::<[Buffer; 3]>::uninit();
        let [x_buffer, y_buffer, spare] = [0, 1, 2].map(|number| buffers.as_mut_ptr() as usize + number * TILE_BYTES);
        let (dtype, zeros) = (self.inputs[0].dtype, ZEROS.0.as_ptr() as usize);
        let origin = self.inputs[0].address + group.offsets[0] * dtype.size();
        let is_converted = dtype != dtype.compute();
        // Gives the address of a tile that `gather` has packed, in the type that is computed in.
        let staged = |buffer: usize, count: usize, gather: &dyn Fn(usize)| {
            gather(if is_converted { spare } else { buffer });
            if is_converted {
                // SAFETY: the buffers are apart, and a tile fits each.
                unsafe { convert((buffer, dtype.compute()), (spare, dtype), count) };
            }
            buffer
        };

        if self.width == 1 {
            let run = |input: usize, origin: usize, buffer: usize| match self.inner.axes() {
                [axis] if axis.strides[input] == 1 && !is_converted => origin + positions.start * dtype.size(),
                _ => staged(buffer, positions.len(), &|target| self.gather(input, origin, positions.clone(), target)),
            };
            let y = self.inputs.get(1).map_or(zeros, |y| run(1, y.address, y_buffer));
            return fold(&Tile {
                x: run(0, origin, x_buffer),
                y,
                rows: positions.len(),
                down: 1,
                first: positions.start,
            });
        }

        let (down, across) = (self.inner.axes()[0].strides[0], self.across.strides[0]);
        let row = |position: usize| origin + position * down * dtype.size();
        if across == 1 && down != 1 && !is_converted {
            return fold(&Tile {
                x: row(positions.start),
                y: zeros,
                rows: positions.len(),
                down,
                first: positions.start,
            });
        }
        let height = TILE_BYTES / dtype.compute().size() / group.width;
        for first in positions.clone().step_by(height) {
            let (source, rows) = (Patch { address: row(first), down, across }, height.min(positions.end - first));
            // SAFETY: the patch lies within the input, and the height is such that it fits a buffer.
            let gather =
                |to| unsafe { copy_patch(Patch::packed(to, group.width), source, [rows, group.width], dtype.size()) };
            fold(&Tile { x: staged(x_buffer, rows * group.width, &gather), y: zeros, rows, down: group.width, first });
        }
    }

    /// Packs a leaf of one slice into a buffer, several runs at a time where they are short.
    fn gather(&self, input: usize, origin: usize, positions: Range<usize>, buffer: usize) {
        let (size, mut axes) = (self.inputs[0].dtype.size(), self.inner.axes().iter().rev());
        let mut next_axis = || axes.next().map_or((1, 0), |axis| (axis.size, axis.strides[input]));
        let ((run, across), (runs, down)) = (next_axis(), next_axis());
        let mut position = positions.start;
        while position < positions.end {
            let (column, left) = (position % run, positions.end - position);
            let shape = match column == 0 && left >= run {
                true => [(left / run).min(runs - position / run % runs), run],
                false => [1, left.min(run - column)],
            };
            let source = Patch { address: origin + self.inner.offsets(position)[input] * size, down, across };
            let target = Patch::packed(buffer + (position - positions.start) * size, shape[1]);
            // SAFETY: the positions are the slice's, and a leaf fits a buffer.
            unsafe { copy_patch(target, source, shape, size) };
            position += shape[0] * shape[1];
        }
    }

    /// Writes the results of a group, given the answer for each of its slices.
    pub fn store(&self, group: &Group, answer: &dyn Fn(usize) -> Answer) {
        let offset = |operand: usize, slice: usize| group.offsets[operand] + slice * self.across.strides[operand];
        for slice in 0..group.width {
            let (value, position) = answer(slice);
            // SAFETY: the offsets are those of this slice's results, which nothing else writes.
            unsafe {
                with_dtype!(self.results[0].dtype, T => *self.results[0].pointer::<T>().add(offset(1, slice)) = value.to());
                if let Some(positions) = self.results.get(1) {
                    *positions.pointer::<i64>().add(offset(2, slice)) = position as i64 + 1;
                }
            }
        }
    }
}
