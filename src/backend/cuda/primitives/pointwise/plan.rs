//! Laying a pointwise program over a card: by rows or by tiles, and how wide each access is.

use std::ops::Range;

use super::body::Access;
use super::source::THREADS;
use crate::backend::View;
use crate::backend::cuda::primitives::unit::PACK_BYTES;
use crate::backend::cuda::runtime::Width;
use crate::backend::pointwise::{Program, is_written};
use crate::layout::{Axis, Walk};

/// Work below this many elements leaves the card idle, so it is spread over as many threads as possible.
const SMALL: usize = 1 << 19;

/// In rows of fewer packs than this, too many would hang over the ends.
const LONG_ROW_PACKS: usize = 8;

/// What a thread loads of its widest operand before it computes, to hide the latency, and the most packs for that.
const BYTES_IN_FLIGHT: usize = 2 * PACK_BYTES;
const MAX_UNROLL: usize = 4;

/// With more to a thread, a long formula takes so many registers that fewer threads are left to hide its latency.
const MAX_ELEMENTS: usize = 8;

/// More operands in memory than this have enough loads in flight without unrolling.
const FEW_OPERANDS: usize = 4;

/// Packs of more operands than this would crowd the registers.
const MANY_OPERANDS: usize = 16;

/// Tiles pay from this many elements in all, and from this many in the plane that they cover.
const TILED_WORK: usize = SMALL / 8;
const TILED_PLANE: usize = 4 * THREADS;

/// A cell is the operands' elements at one position. Tiles of larger cells than this would be too small to pay.
const MAX_CELL_BYTES: usize = 64;

/// A thread's cells wait in registers, at least one for each element: at most this many bytes, and this many cells.
const REGISTER_BYTES: usize = 4;
const HELD_BYTES: usize = 192;
const MAX_HELD_CELLS: usize = 16;

/// The shared memory for turning inputs: a little under the 48 KiB that a kernel may declare.
const TURNING_BYTES: usize = 47 << 10;

/// A program's positions, with the axes merged and in the order of its leader's memory.
pub struct Shape<'a> {
    pub program: &'a Program<'a>,
    pub leader: usize,
    pub outer: Walk,
    pub inner: Axis,
    /// The positions that must be visited in order, if there are any.
    pub serial: Option<Walk>,
    pub width: Width,
}

impl<'a> Shape<'a> {
    #[inline(always)]
    pub fn new(program: &'a Program<'a>) -> Shape<'a> {
        let (&[size], []) = (program.operands[0].sizes, program.serial_dims) else { return Shape::of_any(program) };
        let inner = Axis { size, strides: program.operands.iter().map(|view| view.strides[0]).collect() };
        let width = Width::reaching(inner.strides.iter().fold(size, |reach, stride| reach.max((size - 1) * stride)));
        let outer = Walk::point(program.operands.len());
        Shape { program, leader: program.leader(), outer, inner, serial: None, width }
    }

    fn of_any(program: &'a Program<'a>) -> Shape<'a> {
        let (walk, leader) = (View::walk(program.operands), program.leader());
        let width = Width::reaching(walk.reach());
        let (serial, parallel) = match program.serial_dims {
            [] => (None, walk),
            dims => {
                let (serial, parallel) = walk.partition(dims);
                (Some(serial.merged()), parallel)
            }
        };
        let mut outer = parallel.ordered_by(leader).merged();
        let inner = outer.remove_innermost();
        Shape { program, leader, outer, inner, serial, width }
    }

    /// The axis along which an input lies, if that is not the leader's and there is enough work for tiles.
    pub fn transposed_axis(&self) -> Option<usize> {
        if self.serial.is_some() || self.count() < TILED_WORK {
            return None;
        }
        let mut inputs = self.operands().filter(|&operand| !is_written(self.program.steps, operand));
        let axis = inputs.find_map(|operand| self.outer.finer_axis(operand, &self.inner))?;
        let plane = self.outer.axes()[axis].size * self.inner.size;
        (plane >= TILED_PLANE && self.element_sizes().sum::<usize>() <= MAX_CELL_BYTES).then_some(axis)
    }

    fn count(&self) -> usize {
        self.outer.count() * self.inner.size
    }

    fn operands(&self) -> Range<usize> {
        0..self.program.operands.len()
    }

    fn element_sizes(&self) -> impl Iterator<Item = usize> {
        self.program.operands.iter().map(|view| view.dtype.size())
    }

    /// A bit for each input that has the same elements in every row, or one for a whole row, as a bias does.
    #[inline]
    fn repeated(&self) -> u64 {
        let stands_still = |operand: usize| {
            self.inner.strides[operand] == 0
                || self.outer.rank() > 0 && self.outer.axes().iter().all(|axis| axis.strides[operand] == 0)
        };
        let is_repeated = |&operand: &usize| stands_still(operand) && !is_written(self.program.steps, operand);
        self.operands().filter(is_repeated).map(|operand| 1 << operand).sum()
    }

    /// Whether every row of an operand starts on a pack of `lanes`.
    fn is_aligned(&self, operand: usize, lanes: usize) -> bool {
        let view = &self.program.operands[operand];
        view.address.is_aligned_to(lanes * view.dtype.size())
            && self.outer.axes().iter().all(|axis| axis.strides[operand].is_multiple_of(lanes))
    }

    /// Whether rows are best moved in packs of `lanes`.
    fn suits_packs(&self, lanes: usize) -> bool {
        let length = self.inner.size;
        let is_long = self.outer.rank() == 0 || length >= LONG_ROW_PACKS * lanes;
        let is_whole = || length.is_multiple_of(lanes) && self.is_aligned(self.leader, lanes);
        self.serial.is_none() && self.inner.strides[self.leader] == 1 && (is_long || is_whole())
    }
}

/// Each thread takes `unroll` packs of `lanes` neighbours along the inner axis.
pub struct RowPlan {
    pub lanes: usize,
    pub unroll: usize,
    /// Whether packs start before their row, so as to be aligned in the leader.
    pub is_shifted: bool,
    pub packs_per_row: usize,
    pub packs: usize,
    pub repeated: u64,
}

impl RowPlan {
    #[inline]
    pub fn new(shape: &Shape) -> RowPlan {
        let repeated = shape.repeated();
        // Halves keep their whole packs beside a repeated operand in floats.
        let bytes = shape.element_sizes().enumerate().map(|(operand, size)| size >> (repeated >> operand & 1));
        let widest = bytes.fold(1, usize::max);
        let in_memory = shape.operands().len() - (shape.program.unstored | repeated).count_ones() as usize;
        let is_packed = in_memory <= MANY_OPERANDS && shape.suits_packs(PACK_BYTES / widest);
        let lanes = if is_packed { PACK_BYTES / widest } else { 1 };
        let is_shifted = lanes > 1 && !shape.is_aligned(shape.leader, lanes);
        let unrolls = shape.serial.is_none() && shape.count() >= SMALL && in_memory <= FEW_OPERANDS;
        let unroll = if unrolls { (BYTES_IN_FLIGHT / (lanes * widest)).min(MAX_UNROLL) } else { 1 };
        let unroll = unroll.min(MAX_ELEMENTS.div_ceil(lanes));
        let packs_per_row = (shape.inner.size + if is_shifted { lanes - 1 } else { 0 }).div_ceil(lanes);
        RowPlan { lanes, unroll, is_shifted, packs_per_row, packs: shape.outer.count() * packs_per_row, repeated }
    }

    pub fn access(&self, shape: &Shape, operand: usize) -> Access {
        let is_aligned =
            || if self.is_shifted { operand == shape.leader } else { shape.is_aligned(operand, self.lanes) };
        match shape.inner.strides[operand] {
            _ if self.lanes == 1 => Access::Strided,
            0 => Access::Broadcast,
            1 if is_aligned() => Access::Aligned,
            1 => Access::Adjacent,
            _ => Access::Strided,
        }
    }

    pub fn blocks(&self) -> usize {
        self.packs.div_ceil(self.unroll * THREADS)
    }
}

/// Each block takes a tile of the plane of the inner axis and `down`, which is no longer among the outer ones.
pub struct TilePlan {
    pub down: Axis,
    pub width: usize,
    pub height: usize,
    pub tiles_across: usize,
    pub tiles_down: usize,
}

impl TilePlan {
    pub fn new(shape: &Shape, down: Axis) -> TilePlan {
        let (columns, rows) = (shape.inner.size, down.size);
        let cell_bytes: usize = shape.element_sizes().map(|size| size.max(REGISTER_BYTES)).sum();
        let held_cells = 1 << (HELD_BYTES / cell_bytes).clamp(1, MAX_HELD_CELLS).ilog2();
        let cells = (THREADS * held_cells).min((rows * columns).next_power_of_two());
        // Square, unless one side is too short for that.
        let square_height = rows.next_power_of_two().min(1 << (cells.ilog2() / 2));
        let width = columns.next_power_of_two().min(cells / square_height);
        let height = cells / width;
        TilePlan { down, width, height, tiles_across: columns.div_ceil(width), tiles_down: rows.div_ceil(height) }
    }

    /// Inputs that lie down the tile are turned in shared memory, the first of them as far as there is room.
    pub fn access(&self, shape: &Shape, operand: usize) -> Access {
        let lies_down = |&operand: &usize| {
            !is_written(shape.program.steps, operand)
                && (1..shape.inner.strides[operand]).contains(&self.down.strides[operand])
        };
        // A spare element after each column keeps them on different banks.
        let bytes = |operand: usize| shape.program.operands[operand].dtype.size() * self.width * (self.height + 1);
        let has_room = (0..=operand).filter(lies_down).map(bytes).sum::<usize>() <= TURNING_BYTES;
        if lies_down(&operand) && has_room { Access::Transposed } else { Access::Strided }
    }

    pub fn blocks(&self, shape: &Shape) -> usize {
        shape.outer.count() * self.tiles_across * self.tiles_down
    }
}
