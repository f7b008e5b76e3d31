//! Cutting a reduction into groups of slices, and those into leaves that loops see as contiguous tiles.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::folders::Answer;
use crate::backend::host::strided::{Patch, convert, copy_patch};
use crate::backend::host::totals::SHORT;
use crate::backend::reduce::Slices;
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Element, Scalar, with_dtype};
use crate::layout::{Axis, Dims, Walk};

const TILE_BYTES: usize = 16 << 10;

/// A leaf that is read where it lies, and has no rounding errors to keep down, may be longer than a tile.
const LONG_LEAF_BYTES: usize = 4 * TILE_BYTES;

/// The most slices that are folded side by side. One row of them fits a tile in any type.
const MAX_WIDTH: usize = 1024;

#[repr(align(64))]
struct Buffer<const BYTES: usize = TILE_BYTES>([u8; BYTES]);

/// The partner of an input that has none.
static ZEROS: Buffer<LONG_LEAF_BYTES> = Buffer([0; LONG_LEAF_BYTES]);

/// A matrix in the type that is computed in, with a column for each slice. One of its strides is 1.
pub struct Tile {
    pub x: Patch,
    /// The partner of a tile that is a single column, or else zeros.
    pub y: usize,
    pub rows: usize,
    /// The position of the first row in its slices.
    pub first: usize,
}

impl Tile {
    /// All of one or two inputs, if they can be folded where they lie as one leaf.
    #[inline]
    pub fn whole(inputs: &[View]) -> Option<Tile> {
        let (x, rows) = (&inputs[0], inputs[0].count());
        let fits = x.dtype == x.dtype.compute() && rows * x.dtype.size() <= TILE_BYTES;
        let y = inputs.get(1).map_or(ZEROS.0.as_ptr() as usize, |y| y.address.get());
        let down = match (inputs, x.strides) {
            _ if inputs.iter().all(View::is_contiguous) => 1,
            ([_], &[stride]) if rows <= SHORT => stride,
            _ => return None,
        };
        fits.then(|| Tile { x: Patch { address: x.address.get(), down, across: 1 }, y, rows, first: 0 })
    }
}

/// Neighbouring slices that are folded together.
pub struct Group {
    /// Of the first slice in the input, the values and the positions.
    offsets: Dims,
    pub width: usize,
}

pub struct Plan<'a> {
    inputs: &'a [View<'a>],
    results: &'a [ViewMut<'a>],
    outer: &'a Walk,
    across: Axis,
    inner: &'a Walk,
    /// Slices in a full group.
    pub width: usize,
    /// Positions in a slice, and in a full leaf.
    pub length: usize,
    pub leaf: usize,
}

impl<'a> Plan<'a> {
    /// `is_exact` tells that the fold has no rounding errors to keep down.
    pub fn new(inputs: &'a [View], results: &'a [ViewMut], slices: &'a mut Slices, is_exact: bool) -> Plan<'a> {
        let (length, size) = (slices.inner.count(), inputs[0].dtype.compute().size());
        let (width, leaf) = if slices.are_columns() && slices.across().size >= 8 {
            // Doubles have no wider type to be added up in, so their chains are kept shorter.
            (
                MAX_WIDTH,
                if is_exact {
                    8 * SHORT
                } else if size <= 4 || length <= SHORT {
                    SHORT
                } else {
                    32
                },
            )
        } else if is_exact && length * size > TILE_BYTES && is_read_in_place(inputs[0].dtype, &slices.inner) {
            (1, LONG_LEAF_BYTES / size)
        } else {
            let leaf = TILE_BYTES / size;
            (if slices.inner.rank() == 1 { (leaf / length).clamp(1, MAX_WIDTH) } else { 1 }, leaf)
        };
        let Slices { outer, inner } = slices;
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
        let origin = self.inputs[0].address.get() + group.offsets[0] * dtype.size();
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
            let y = self.inputs.get(1).map_or(zeros, |y| run(1, y.address.get(), y_buffer));
            let x = Patch::packed(run(0, origin, x_buffer), 1);
            return fold(&Tile { x, y, rows: positions.len(), first: positions.start });
        }

        let (down, across) = (self.inner.axes()[0].strides[0], self.across.strides[0]);
        let from = |position: usize| Patch { address: origin + position * down * dtype.size(), down, across };
        if (across == 1 || down == 1) && !is_converted {
            return fold(&Tile { x: from(positions.start), y: zeros, rows: positions.len(), first: positions.start });
        }
        let height = TILE_BYTES / dtype.compute().size() / group.width;
        for first in positions.clone().step_by(height) {
            let rows = height.min(positions.end - first);
            let is_by_columns = down < across || group.width == 1;
            let packed = |address| match is_by_columns {
                true => Patch { address, down: 1, across: rows },
                false => Patch::packed(address, group.width),
            };
            // SAFETY: the patch lies within the input, and the height is such that it fits a buffer.
            let gather = |target| unsafe { copy_patch(packed(target), from(first), [rows, group.width], dtype.size()) };
            fold(&Tile { x: packed(staged(x_buffer, rows * group.width, &gather)), y: zeros, rows, first });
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

    /// Writes the results of a group, given the answer for each of its slices. Values are most often of type `T`.
    #[inline]
    pub fn store<T: Element>(&self, group: &Group, answers: impl Iterator<Item = Answer>) {
        let place = |view: &ViewMut, operand: usize| {
            let size = view.dtype.size();
            (view.address.get() + group.offsets[operand] * size, self.across.strides[operand] * size)
        };
        let (dtype, values) = (self.results[0].dtype, place(&self.results[0], 1));
        let positions = self.results.get(1).map(|view| place(view, 2));
        for (slice, (value, position)) in answers.enumerate() {
            let address = |(first, step): (usize, usize)| first + slice * step;
            // SAFETY: the addresses are those of this slice's results, which nothing else writes.
            unsafe {
                match dtype == T::DTYPE {
                    true => *(address(values) as *mut T) = value.to(),
                    false => store_converted(address(values), dtype, value),
                }
                if let Some(positions) = positions {
                    *(address(positions) as *mut i64) = position as i64 + 1;
                }
            }
        }
    }
}

/// Whether a lone slice needs no buffer in any input.
fn is_read_in_place(dtype: DType, inner: &Walk) -> bool {
    dtype == dtype.compute() && matches!(inner.axes(), [axis] if axis.strides.iter().all(|&stride| stride == 1))
}

/// # Safety
/// The address must be that of a live element of this type.
#[inline(never)]
unsafe fn store_converted(address: usize, dtype: DType, value: Scalar) {
    // SAFETY: the caller's promise.
    with_dtype!(dtype, T => unsafe { *(address as *mut T) = value.to() });
}
