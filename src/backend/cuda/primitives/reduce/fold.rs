//! Reductions on a card: by rows or by columns, and in how many parts.

use super::teams::{Packing, SMALL, THREADS, Team, lanes_across};
use crate::backend::cuda::primitives::unit::PACK_BYTES;
use crate::backend::cuda::runtime::stream::COUNTERS;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::reduce::{Fold, Reduce, Reduction, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

/// Room for any fold's partial result.
const PARTIAL_BYTES: usize = 32;

/// A thread joins at most this many batches one after another, where parts can help it, to keep sums accurate.
const MAX_BATCHES: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ReduceKernel {
    fold: Fold,
    dtype: DType,
    result: DType,
    inputs: usize,
    is_indexed: bool,
    scheme: Scheme,
    rank: usize,
    run_rank: usize,
    width: Width,
}

/// A thread loads `unroll` times `lanes` elements before it computes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scheme {
    by_columns: bool,
    lanes: usize,
    unroll: usize,
    is_packed: bool,
}

params! {
    struct Params(kernel: ReduceKernel) {
        input: Ptr("T")[kernel.inputs],
        values: PtrMut("Result"),
        indices: Option<PtrMut>("i64"),
        /// What the parts leave for the last of them to join.
        partials: Option<PtrMut>("void"),
        counters: PtrMut("u32"),
        finish: Finish,
        slices: Index,
        parts: Index,
        /// For rows, in a team; for columns, side by side.
        threads: Index,
        /// For rows, by the parts; for columns, by the tiles.
        grid: Divider,
        /// In the input, the values and the indices.
        outer: Offsets(kernel.rank, 3),
        /// Of a run along the innermost axis.
        length: Index,
        step: Index[kernel.inputs],
        /// Whether runs may start or end between packs.
        is_ragged: bool,
        runs: Runs(kernel) if kernel.run_rank > 0,
    }

    /// Of a `Reduction`.
    pub struct Finish {
        power: f64,
        divisor: f64,
        root: bool,
        /// Negative if there is none.
        limit: f64,
    }

    /// Of a slice that has several.
    struct Runs(kernel: ReduceKernel) {
        count: Index,
        packs_in_each: Divider,
        offsets: Offsets(kernel.run_rank, kernel.inputs),
    }
}

impl Kernel for ReduceKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.scheme.by_columns { "reduce/columns.cu" } else { "reduce/rows.cu" }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.dtype)
            .dtype("Result", self.result)
            .define("FOLD", format_args!("{:?}", self.fold))
            .constant("INPUTS", self.inputs)
            .constant("INDEXED", self.is_indexed)
            .constant("LANES", self.scheme.lanes)
            .constant("UNROLL", self.scheme.unroll)
            .constant("PACKED", self.scheme.is_packed)
            .constant("THREADS", THREADS)
            .constant("PARTIAL_BYTES", PARTIAL_BYTES)
            .define("RUN_RANK", self.run_rank);
    }
}

/// How one reduction is laid over the card. The names are those of `Params`.
struct Plan {
    scheme: Scheme,
    launch: Launch,
    threads: usize,
    parts: usize,
    grid: usize,
    is_ragged: bool,
    /// How many partial results the parts leave.
    partials: usize,
}

impl Reduce for Stream {
    unsafe fn reduce(&self, reduction: &Reduction, x: View, results: &[ViewMut]) -> Result<()> {
        self.launch_reduction(reduction, &[x], results, &Slices::reduced_to(&x, results))
    }

    unsafe fn reduce_all(&self, reduction: &Reduction, inputs: &[View]) -> Result<Scalar> {
        let dtype = reduction.total_type(inputs[0].dtype);
        let mailbox = View { dtype, address: self.mailbox(), sizes: &[1], strides: &[1] };
        let slices = Slices::whole(inputs, false);
        let words =
            self.await_mailbox(dtype.size() / 8, || self.launch_reduction(reduction, inputs, &[mailbox], &slices))?;
        Ok(Scalar::from_bytes(dtype, bytemuck::bytes_of(&words)))
    }
}

impl Stream {
    fn launch_reduction(
        &self,
        reduction: &Reduction,
        inputs: &[View],
        results: &[ViewMut],
        slices: &Slices,
    ) -> Result<()> {
        let plan = if slices.are_columns() {
            self.by_columns(&inputs[0], slices)
        } else {
            self.by_rows(reduction.fold, inputs, slices)
        };
        let (run, width) = (slices.run(), Width::reaching(slices.reach()));
        let partials = (plan.parts > 1).then(|| self.scratch(plan.partials * PARTIAL_BYTES)).transpose()?;
        let runs = (slices.inner.rank() > 1).then(|| {
            let mut runs = slices.inner.clone();
            runs.remove_innermost();
            runs
        });
        let Reduction { power, divisor, root, limit, .. } = *reduction;
        let params = Params {
            input: &[inputs[0], inputs[inputs.len() - 1]].map(|input| input.address)[..inputs.len()],
            values: results[0].address,
            indices: results.get(1).map(|indices| indices.address),
            partials: partials.as_ref().map(|block| block.address()),
            counters: self.counters()?,
            finish: Finish { power, divisor, root, limit: limit.unwrap_or(-1.0) },
            slices: slices.outer.count(),
            parts: plan.parts,
            threads: plan.threads,
            grid: plan.grid,
            outer: &slices.outer,
            length: run.size,
            step: &run.strides,
            is_ragged: plan.is_ragged,
            runs: runs.as_ref().map(|offsets| Runs {
                count: offsets.count(),
                packs_in_each: run.size / plan.scheme.lanes,
                offsets,
            }),
        };
        let kernel = ReduceKernel {
            fold: reduction.fold,
            dtype: inputs[0].dtype,
            result: results[0].dtype,
            inputs: inputs.len(),
            is_indexed: results.len() > 1,
            scheme: plan.scheme,
            rank: slices.outer.rank(),
            run_rank: slices.inner.rank() - 1,
            width,
        };
        self.launch(&kernel, plan.launch, &params)
    }

    /// Into how many parts to cut each of `tasks`, given the batches that one block's threads would each have.
    fn parts(&self, tasks: usize, batches: usize, blocks_per_multiprocessor: usize) -> usize {
        let to_fill_the_card = blocks_per_multiprocessor * self.card.multiprocessors / tasks;
        match tasks <= COUNTERS {
            true => to_fill_the_card.max(batches.div_ceil(MAX_BATCHES)).min(batches / 2).max(1),
            false => 1,
        }
    }

    fn by_rows(&self, fold: Fold, inputs: &[View], slices: &Slices) -> Plan {
        let (count, packing, size) = (slices.outer.count(), Packing::along(slices, inputs), inputs[0].dtype.size());
        let Packing { lanes, is_ragged, is_in_step } = packing;
        let unroll = packing.unroll(size);
        let batches = (slices.inner.count() / lanes).div_ceil(unroll);
        // Joining across warps costs barriers, which several batches per thread make up for.
        let per_thread = if matches!(fold, Fold::Min | Fold::Max | Fold::Spread | Fold::LogSumExp) { 4 } else { 2 };
        let is_busy = count * slices.inner.count() >= 16 * SMALL && batches > WARP;
        let team = Team::of(if is_busy { batches.div_ceil(per_thread).max(WARP) } else { batches }, THREADS);
        let parts = if team.0 == THREADS { self.parts(count, batches / THREADS, 8) } else { 1 };
        let scheme = Scheme { by_columns: false, lanes, unroll, is_packed: is_in_step && lanes > 1 };
        let (launch, partials) = (team.launch(count * parts), count * parts);
        Plan { scheme, launch, threads: team.0, parts, grid: parts, is_ragged, partials }
    }

    fn by_columns(&self, x: &View, slices: &Slices) -> Plan {
        let (count, length, widest) = (slices.outer.count(), slices.inner.count(), PACK_BYTES / x.dtype.size());
        let packed_lanes = lanes_across(slices, &[*x], widest.min(8));
        let spreads = packed_lanes == 1 && count >= 4 * WARP && count * length >= SMALL;
        let lanes = if spreads { widest.min(4) } else { packed_lanes };
        let unroll = Packing::whole(lanes).unroll(x.dtype.size());
        // A warp side by side, unless slices are too short for that many rows, or so few that parts would be many.
        let columns = count.div_ceil(lanes);
        let most_down = length.div_ceil(2 * unroll).next_power_of_two().min(THREADS);
        let wanted = if spreads || lanes == 1 || columns >= 32 * WARP { WARP } else { 8 };
        let across = wanted.min(columns.next_power_of_two()).max(THREADS / most_down);
        let tiles = columns.div_ceil(across);
        let parts = self.parts(tiles, length / (unroll * THREADS / across), 4);
        let scheme = Scheme { by_columns: true, lanes, unroll, is_packed: packed_lanes > 1 };
        let (launch, partials) = (Launch::new(tiles * parts, THREADS), tiles * parts * across * lanes);
        Plan { scheme, launch, threads: across, parts, grid: tiles, is_ragged: false, partials }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_fold_compiles_for_every_kind_of_number() {
        use Fold::*;
        let (exact, inexact) =
            ([Sum, Product, Dot, Count, Min, Max], [Spread, OneNorm, TwoNorm, PowerNorm, MinNorm, MaxNorm]);
        let cases = [DType::Char, DType::Half, DType::ZDouble].into_iter().flat_map(|dtype| {
            exact
                .into_iter()
                .chain(inexact.into_iter().filter(move |_| !dtype.is_integer()))
                .map(move |fold| (fold, dtype))
        });
        let cases = cases.chain([DType::Half, DType::Double].map(|dtype| (LogSumExp, dtype)));
        assert_compiles(cases.enumerate().map(|(number, (fold, dtype))| {
            let by_columns = number % 3 == 1;
            ReduceKernel {
                fold,
                dtype,
                result: Reduction::of(fold).value_type(dtype),
                inputs: if by_columns { 1 } else { 2 },
                is_indexed: fold == Max,
                scheme: Scheme {
                    by_columns,
                    lanes: if dtype.is_complex() { 1 } else { 2 },
                    unroll: 2,
                    is_packed: number % 2 == 0,
                },
                rank: 2,
                run_rank: number % 3 / 2,
                width: if number % 4 == 0 { Width::U64 } else { Width::U32 },
            }
        }));
    }
}
