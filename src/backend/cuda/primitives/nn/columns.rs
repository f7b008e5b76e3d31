//! Sums down columns on a card: one launch, and a second for a gradient whose strips take several blocks.

use super::batch_norm::Operands;
use crate::backend::blas::Product;
use crate::backend::cuda::primitives::blas;
use crate::backend::cuda::primitives::pointwise::Body;
use crate::backend::cuda::primitives::pointwise::attached::{Attached, Attachment};
use crate::backend::cuda::primitives::reduce::Finish;
use crate::backend::cuda::primitives::unit::{PACK_BYTES, lanes_within};
use crate::backend::cuda::runtime::params::Field;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::nn::batch_norm::Statistics;
use crate::backend::nn::columns::{ColumnPass, Columns, product_then_totals};
use crate::backend::pointwise::{Pointwise, Program};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// In a block. Two blocks fit a multiprocessor.
const THREADS: usize = 512;

/// A strip is as wide as a line of the cache. In a matrix that the cache holds, it may narrow to a sector.
const LINE_BYTES: usize = 128;
const SECTOR_BYTES: usize = 32;
const CACHED_BYTES: usize = 4 << 20;

/// A block gets through this many batches of loads sooner than several could join their sums.
const FEW_BATCHES: usize = 4;

/// The packs that a thread keeps in flight, if they are whole. Of narrower ones it keeps twice as many.
const PACKS_IN_FLIGHT: usize = 4;

/// Steps may raise that, as far as the registers go that the sums leave.
const MOST_PACKS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Purpose {
    Statistics,
    Gradient,
    Total,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ColumnsKernel {
    purpose: Purpose,
    dtype: DType,
    /// Of the vectors.
    parameters: DType,
    body: Body,
    /// The operands of the body that are `x` and the gradient.
    sources: [u8; 2],
    gathers: bool,
    applies: bool,
    lanes: u8,
    unroll: u8,
    width: Width,
}

params! {
    struct Params(kernel: ColumnsKernel) {
        operands: Operands,
        before: Attached(&kernel.body),
        /// The sums of each block, and of each column between two launches.
        parts: Option<PtrMut>("struct Pair"),
        sums: Option<PtrMut>("struct Pair"),
        counters: Option<PtrMut>("u32"),
        rows: Index,
        columns: Index,
        /// What the rounds that every block of a strip completes give to each, and what is left for the last round.
        rows_in_each: Index,
        rows_left_over: Index,
        /// A strip is 2^across_bits threads wide.
        across_bits: u32,
    }
}

impl Kernel for ColumnsKernel {
    type Params<'a> = Params<'a>;

    /// So that attached steps give the bits that they give alone.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "batch_norm/columns.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        Finish::declare(self.width, &(), header);
        self.body.declare(header);
        header.dtype("T", self.dtype).dtype("P", self.parameters);
        header.enumeration("Purpose", &[Purpose::Statistics, Purpose::Gradient, Purpose::Total]);
        header.constant("PURPOSE", format_args!("{:?}", self.purpose));
        header.constant("GATHERS", self.gathers).constant("APPLIES", self.applies);
        header.constant("LANES", self.lanes).constant("UNROLL", self.unroll);
        header.constant("THREADS", THREADS).constant("WIDEST", LINE_BYTES / self.dtype.size());
        header.define("X_PACK", format_args!("pack{}", self.sources[0]));
        header.define("GRADIENT_PACK", format_args!("pack{}", self.sources[1]));
    }
}

impl Columns for Stream {
    unsafe fn through_columns(&self, before: Option<&Program>, pass: &ColumnPass) -> Result<()> {
        match *pass {
            ColumnPass::Statistics { x, running, momentum, saved, epsilon } => {
                let operands =
                    Operands::of(&x).with_statistics(Statistics::Measured { running, momentum, saved }, epsilon);
                Work { purpose: Purpose::Statistics, operands, matrices: [x; 3], parameters: running[0].dtype }
            }
            ColumnPass::Gradient(ref pass) => Work {
                purpose: Purpose::Gradient,
                operands: Operands::backward(pass),
                matrices: [pass.x, pass.gradient, pass.result.map_or(pass.x, |result| result.read_only())],
                parameters: pass.parameter_type(),
            },
            ColumnPass::Total { x, totals, scale } => {
                let operands = Operands { first_updated: Some(totals.address), factor: scale, ..Operands::of(&x) };
                Work { purpose: Purpose::Total, operands, matrices: [x; 3], parameters: totals.dtype }
            }
        }
        .launch(self, before)
    }

    unsafe fn product_with_totals(&self, product: &Product, totals: ViewMut) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            blas::with_totals(self, product, totals).unwrap_or_else(|| product_then_totals(self, product, totals))
        }
    }
}

struct Work<'a> {
    purpose: Purpose,
    operands: Operands<'a>,
    /// `x`, the gradient and the result. `x` stands in for those that are missing.
    matrices: [View<'a>; 3],
    parameters: DType,
}

impl Work<'_> {
    fn kernel<'a>(&'a self, before: Option<&'a Program>) -> (ColumnsKernel, Attachment<'a>) {
        let ([x, gradient, _], mut attachment) = (self.matrices, Attachment::new(before));
        let sources = [x, gradient].map(|matrix| attachment.want(matrix) as u8);
        let lanes = attachment.lanes(x.sizes[1]).min(lanes_within(x.sizes[1], &self.matrices));
        let body = attachment.body(lanes);
        let loads = (0..body.operands.len()).filter(|&k| body.is_loaded(k) && body.repeated >> k & 1 == 0).count();
        let packs = if before.is_some() { MOST_PACKS } else { PACKS_IN_FLIGHT };
        let in_flight = if lanes * x.dtype.size() == PACK_BYTES { packs } else { 2 * packs };
        let kernel = ColumnsKernel {
            purpose: self.purpose,
            dtype: x.dtype,
            parameters: self.parameters,
            body,
            sources,
            gathers: before.is_some() || self.operands.needs_sums(),
            applies: self.operands.result.is_some(),
            lanes: lanes as u8,
            unroll: (in_flight / loads.max(1)).clamp(1, in_flight / packs * PACKS_IN_FLIGHT) as u8,
            width: Width::reaching(attachment.reach()),
        };
        (kernel, attachment)
    }

    fn launch(&self, stream: &Stream, before: Option<&Program>) -> Result<()> {
        // The plain kernel lays the work out, so that the sums have the same bits with steps or without.
        let (plain, unattached) = self.kernel(None);
        let attached = before.map(|program| self.kernel(Some(program)));
        let attached = attached.filter(|(kernel, _)| kernel.lanes == plain.lanes && kernel.width == plain.width);
        if let Some(program) = before.filter(|_| attached.is_none()) {
            // SAFETY: the promise to `through_columns`.
            unsafe { stream.pointwise(program) }?;
        }
        let (kernel, attachment) = attached.as_ref().map_or((&plain, &unattached), |(kernel, steps)| (kernel, steps));
        let (rows, columns, slots) =
            (self.matrices[0].sizes[0], self.matrices[0].sizes[1], 2 * stream.card.multiprocessors);
        let strips = Strips::new(&plain, rows, columns);
        let batches = rows.div_ceil(strips.batch);
        let parts = if batches <= FEW_BATCHES { 1 } else { (slots / strips.count).clamp(1, batches) };
        let is_in_two = kernel.gathers && kernel.applies && parts > 1;

        let row_bytes = strips.count * strips.across * usize::from(kernel.lanes) * 2 * kernel.dtype.compute().size();
        let scratch = |rows: usize, is_needed: bool| is_needed.then(|| stream.scratch(rows * row_bytes)).transpose();
        let (of_parts, sums) = (scratch(parts, kernel.gathers && parts > 1)?, scratch(1, is_in_two)?);
        let rows_left_over = rows % (parts * THREADS / strips.across);
        let params = Params {
            // Built again, as its lifetime must shrink to that of the scratch.
            operands: Operands { ..self.operands },
            before: attachment.params(stream),
            parts: of_parts.as_ref().map(|block| block.address()),
            sums: sums.as_ref().map(|block| block.address()),
            counters: of_parts.as_ref().map(|_| stream.counters()).transpose()?,
            rows,
            columns,
            rows_in_each: (rows - rows_left_over) / parts,
            rows_left_over,
            across_bits: strips.across.ilog2(),
        };
        let launch = Launch { blocks: [strips.count, parts, 1], ..Launch::new(1, THREADS) };
        if !is_in_two {
            return stream.launch(kernel, launch, &params);
        }
        stream.launch(&ColumnsKernel { applies: false, ..kernel.clone() }, launch, &params)?;
        let params = Params { before: unattached.params(stream), ..params };
        stream.launch(&ColumnsKernel { gathers: false, ..plain.clone() }, launch, &params)
    }
}

/// How blocks divide the columns.
struct Strips {
    count: usize,
    /// Threads in a row of a block: a power of two, up to a warp.
    across: usize,
    /// The rows that a block takes at a time.
    batch: usize,
}

impl Strips {
    fn new(kernel: &ColumnsKernel, rows: usize, columns: usize) -> Strips {
        let (lanes, size) = (usize::from(kernel.lanes), kernel.dtype.size());
        let of_bytes = |bytes: usize| {
            let across = (bytes / (lanes * size)).min(WARP).min((columns / lanes).next_power_of_two());
            let batch = THREADS / across * usize::from(kernel.unroll);
            Strips { count: columns.div_ceil(across * lanes), across, batch }
        };
        let is_cached = rows * columns * size <= CACHED_BYTES;
        let mut choices = [LINE_BYTES, 2 * SECTOR_BYTES, SECTOR_BYTES].into_iter().map(of_bytes);
        choices.find(|strips| is_cached && rows <= FEW_BATCHES * strips.batch).unwrap_or_else(|| of_bytes(LINE_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::primitives::pointwise::Access::{Adjacent, Aligned};
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;
    use crate::backend::pointwise::{Step, table};

    #[test]
    fn every_purpose_and_phase_compiles() {
        use DType::*;
        let samples = [
            (Purpose::Statistics, true, false, Half, Float, 8, Width::U32),
            (Purpose::Gradient, true, true, Double, Double, 1, Width::U64),
            (Purpose::Gradient, false, true, Half, Half, 2, Width::U32),
            (Purpose::Total, true, false, Float, Float, 4, Width::U32),
        ];
        assert_compiles(samples.map(|(purpose, gathers, applies, dtype, parameters, lanes, width)| {
            let step = Step { op: &table::ADD_SCALED, dtype: dtype.compute(), output: 0, inputs: [0, 1, 0, 0, 0] };
            let operands = [Aligned, Adjacent, Aligned].into_iter().map(|access| (dtype, access)).collect();
            let body = Body { steps: [step].into(), operands, repeated: 0b010, wanted: 0b101, ..Body::default() };
            ColumnsKernel {
                purpose,
                dtype,
                parameters,
                body,
                sources: [0, 2],
                gathers,
                applies,
                lanes,
                unroll: 2,
                width,
            }
        }));
    }
}
