//! Pointwise programs on a card: choosing between rows and tiles, and how wide each access is.

mod source;

use smallvec::SmallVec;

use crate::backend::View;
use crate::backend::cuda::runtime::{Launch, Params, Stream, Width};
use crate::backend::pointwise::{Pointwise, Program, is_written};
use crate::error::Result;
use crate::layout::{Axis, Walk};
use source::{Access, PointwiseKernel, Scheme};

/// As in `kernels/pointwise/shared.cuh`.
const THREADS: usize = 256;

/// The widest access that a thread can make.
const PACK_BYTES: usize = 16;

/// Work below this many elements leaves the card idle, so it is spread over as many threads as possible.
const SMALL: usize = 1 << 19;

impl Pointwise for Stream {
    unsafe fn pointwise(&self, program: &Program) -> Result<()> {
        let mut plan = Plan::new(program);
        let mut params = Params::new();
        for view in program.operands {
            params.push(view.address.get());
        }
        let (kernel, blocks) = match plan.transposed_axis() {
            Some(axis) => plan.tiles(axis, &mut params),
            None => plan.rows(&mut params),
        };
        for (step, scalars) in program.steps.iter().zip(program.scalars) {
            for &scalar in &scalars[..step.op.scalars.len()] {
                params.scalar(step.dtype, scalar);
            }
        }
        self.launch(&kernel, Launch::new(blocks, THREADS), &params)
    }
}

struct Plan<'a> {
    program: &'a Program<'a>,
    outer: Walk,
    inner: Axis,
    width: Width,
    /// The positions that must be visited in order, if there are any.
    serial: Option<Walk>,
}

impl<'a> Plan<'a> {
    #[inline(always)]
    fn new(program: &'a Program<'a>) -> Plan<'a> {
        if let (&[size], []) = (program.operands[0].sizes, program.serial_dims) {
            let inner = Axis { size, strides: program.operands.iter().map(|view| view.strides[0]).collect() };
            let width =
                Width::reaching(inner.strides.iter().fold(size, |reach, stride| reach.max((size - 1) * stride)));
            return Plan { program, outer: Walk::point(program.operands.len()), inner, width, serial: None };
        }
        Plan::of_any_shape(program)
    }

    fn of_any_shape(program: &'a Program<'a>) -> Plan<'a> {
        let walk = View::walk(program.operands);
        let width = Width::reaching(walk.reach());
        let (serial, parallel) = match program.serial_dims {
            [] => (None, walk),
            dims => {
                let (serial, parallel) = walk.partition(dims);
                (Some(serial.merged()), parallel)
            }
        };
        let mut outer = parallel.ordered_by(program.leader()).merged();
        let inner = outer.remove_innermost();
        Plan { program, outer, inner, width, serial }
    }

    fn operands(&self) -> std::ops::Range<usize> {
        0..self.program.operands.len()
    }

    fn size_of(&self, operand: usize) -> usize {
        self.program.operands[operand].dtype.size()
    }

    fn count(&self) -> usize {
        self.outer.count() * self.inner.size
    }

    fn kernel(&self, scheme: Scheme, access: impl Fn(usize) -> Access) -> PointwiseKernel {
        PointwiseKernel {
            steps: SmallVec::from_slice(self.program.steps),
            operands: self.operands().map(|operand| (self.program.operands[operand].dtype, access(operand))).collect(),
            scheme,
            rank: self.outer.rank() as u8,
            width: self.width,
            leader: self.program.leader() as u8,
            unstored: self.program.unstored,
        }
    }

    /// The axis along which an input lies, if that is not the result's and there is enough work for tiles.
    fn transposed_axis(&self) -> Option<usize> {
        if self.serial.is_some() || self.count() < SMALL / 8 {
            return None;
        }
        let mut inputs = self.operands().filter(|&operand| !is_written(self.program.steps, operand));
        let axis = inputs.find_map(|operand| self.outer.finer_axis(operand, &self.inner))?;
        let row_bytes: usize = self.operands().map(|operand| self.size_of(operand)).sum();
        let fills_tiles = self.outer.axes()[axis].size * self.inner.size >= 4 * THREADS;
        (fills_tiles && row_bytes <= 64).then_some(axis)
    }

    /// Pushes the fields of `pointwise_rows.cu`, and returns the kernel with its number of blocks.
    fn rows(&self, params: &mut Params) -> (PointwiseKernel, usize) {
        let serial = self.serial.as_ref();
        let (length, leader, width) = (self.inner.size, self.program.leader(), self.width);
        let widest = self.operands().map(|operand| self.size_of(operand)).fold(1, usize::max);
        let is_aligned = |operand: usize, lanes: usize| {
            // A mask is quicker than a division, and every pack's size is a power of two.
            self.program.operands[operand].address.get() & (lanes * self.size_of(operand) - 1) == 0
                && self.outer.axes().iter().all(|axis| axis.strides[operand].is_multiple_of(lanes))
        };
        // Packs pay unless most of them would hang over the ends of short rows.
        let packs_pay = |lanes: usize| {
            self.outer.rank() == 0 || length >= 8 * lanes || length.is_multiple_of(lanes) && is_aligned(leader, lanes)
        };
        let packed = serial.is_none() && self.inner.strides[leader] == 1 && packs_pay(PACK_BYTES / widest);
        let lanes = if packed { PACK_BYTES / widest } else { 1 };
        let shifted = !is_aligned(leader, lanes) && lanes > 1;
        let in_memory = self.operands().len() - self.program.unstored.count_ones() as usize;
        let unroll = match serial.is_some() || self.count() < SMALL || in_memory > 4 {
            true => 1,
            false => (2 * PACK_BYTES / (lanes * widest)).min(4),
        };
        let packs_per_row = (length + if shifted { lanes - 1 } else { 0 }).div_ceil(lanes);
        let packs = self.outer.count() * packs_per_row;

        params.indices(width, &[packs, length]).indices(width, &self.inner.strides);
        if self.outer.rank() > 0 {
            params.divider(width, packs_per_row).offsets(width, &self.outer);
        }
        if let Some(serial) = serial {
            params.index(width, serial.count()).offsets(width, serial);
        }
        let serial_rank = serial.map_or(0, |serial| serial.rank() as u8);
        let scheme = Scheme::Rows { lanes: lanes as u8, unroll: unroll as u8, shifted, serial_rank };
        let kernel = self.kernel(scheme, |operand| match self.inner.strides[operand] {
            _ if lanes == 1 => Access::Strided,
            0 => Access::Broadcast,
            1 if (shifted && operand == leader) || (!shifted && is_aligned(operand, lanes)) => Access::Aligned,
            1 => Access::Adjacent,
            _ => Access::Strided,
        });
        (kernel, packs.div_ceil(unroll * THREADS))
    }

    /// Pushes the fields of `pointwise_tiles.cu`, and returns the kernel with its number of blocks.
    fn tiles(&mut self, axis: usize, params: &mut Params) -> (PointwiseKernel, usize) {
        let down = self.outer.remove(axis);
        let (across, index) = (&self.inner, self.width);
        // A tile's cells wait in registers, at least one each: up to 192 bytes of them per thread.
        let cell_bytes: usize = self.operands().map(|operand| self.size_of(operand).max(4)).sum();
        let per_thread = 1 << (192 / cell_bytes).clamp(1, 16).ilog2();
        let cells = (THREADS * per_thread).min((down.size * across.size).next_power_of_two());
        // Square, unless one side is too short for that.
        let height = down.size.next_power_of_two().min(1 << (cells.ilog2() / 2));
        let width = across.size.next_power_of_two().min(cells / height);
        let height = cells / width;
        let grid = [across.size.div_ceil(width), down.size.div_ceil(height)];

        params.indices(index, &[across.size, down.size]).indices(index, &across.strides).indices(index, &down.strides);
        params.divider(index, grid[0]).divider(index, grid[1]).offsets(index, &self.outer);
        // Shared memory is left to the first inputs that need it.
        let lies_down = |operand: &usize| {
            !is_written(self.program.steps, *operand) && (1..across.strides[*operand]).contains(&down.strides[*operand])
        };
        let turned_bytes = |last: usize| -> usize {
            (0..=last).filter(lies_down).map(|operand| self.size_of(operand) * width * (height + 1)).sum()
        };
        let kernel = self.kernel(Scheme::Tiles { width: width as u16, height: height as u16 }, |operand| {
            if lies_down(&operand) && turned_bytes(operand) <= 47 << 10 { Access::Transposed } else { Access::Strided }
        });
        (kernel, self.outer.count() * grid[0] * grid[1])
    }
}
