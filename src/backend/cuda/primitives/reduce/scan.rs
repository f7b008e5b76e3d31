//! Scans on a card: by rows or by columns, and in how many tiles.

use super::teams::{Packing, THREADS, Team, lanes_across};
use crate::backend::cuda::primitives::unit::PACK_BYTES;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::reduce::{Scan, Scanning, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// The most threads that share a row.
const MAX_TEAM: usize = 512;

/// The room for the ticket counter, after which what the tiles publish is aligned.
const TICKET_BYTES: usize = 128;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ScanKernel {
    scan: Scan,
    dtype: DType,
    by_columns: bool,
    packing: Packing,
    unroll: usize,
    is_chained: bool,
    rank: usize,
    width: Width,
}

params! {
    struct Params(kernel: ScanKernel) {
        result: PtrMut("T"),
        x: Ptr("T"),
        /// Zeros: a ticket counter, and then what the tiles publish.
        chain: Option<PtrMut>("u64"),
        lines: Index,
        length: Index,
        /// In the result and in `x`.
        step: Index[2],
        /// For rows, in a team; for columns, along a line.
        threads: Index,
        /// For rows, how many tiles ahead to prefetch.
        ahead: Index,
        /// For rows, by the tiles of a line; for columns, by the strips of lines.
        grid: Divider,
        outer: Offsets(kernel.rank, 2),
    }
}

impl Kernel for ScanKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.by_columns { "reduce/scan_columns.cu" } else { "reduce/scan_rows.cu" }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        self.packing
            .declare(header)
            .dtype("T", self.dtype)
            .constant("THREADS", if self.by_columns { column_threads(self.packing.lanes) } else { MAX_TEAM })
            .constant("TICKET_BYTES", TICKET_BYTES)
            .constant("IS_PRODUCT", self.scan == Scan::Product)
            .constant("UNROLL", self.unroll)
            .constant("CHAINED", self.is_chained);
    }
}

/// How one scan is laid over the card. `threads` and `grid` are those of `Params`.
struct Plan {
    packing: Packing,
    unroll: usize,
    launch: Launch,
    threads: usize,
    grid: usize,
    /// Along a line.
    tiles: usize,
    /// How many values the tiles publish between them.
    published: usize,
}

/// The size of the type that kernels scan in.
fn value_size(dtype: DType) -> usize {
    dtype.size().max(4)
}

/// The most threads in a block that scans columns.
fn column_threads(lanes: usize) -> usize {
    if lanes == 1 { 2 * THREADS } else { THREADS }
}

impl Scanning for Stream {
    unsafe fn scan(&self, scan: Scan, result: ViewMut, x: View, dim: usize) -> Result<()> {
        let views = [result.read_only(), x];
        let slices = Slices::along(&views, dim);
        let (by_columns, width) = (slices.are_columns(), Width::reaching(slices.reach()));
        let plan = if by_columns { plan_columns(&slices, &views) } else { plan_rows(&slices, &views) };
        let chain_bytes = TICKET_BYTES + 2 * value_size(x.dtype) * plan.published;
        let chain = (plan.tiles > 1).then(|| self.scratch(chain_bytes)).transpose()?;
        if let Some(chain) = &chain {
            self.set_bytes(chain.address(), 0, chain_bytes)?;
        }
        let params = Params {
            result: result.address,
            x: x.address,
            chain: chain.as_ref().map(|block| block.address()),
            lines: slices.outer.count(),
            length: slices.run().size,
            step: &slices.run().strides,
            threads: plan.threads,
            ahead: self.card.multiprocessors / 3,
            grid: plan.grid,
            outer: &slices.outer,
        };
        let (Plan { packing, unroll, .. }, is_chained, rank) = (&plan, chain.is_some(), slices.outer.rank());
        let kernel = ScanKernel {
            scan,
            dtype: x.dtype,
            by_columns,
            packing: *packing,
            unroll: *unroll,
            is_chained,
            rank,
            width,
        };
        self.launch(&kernel, plan.launch, &params)
    }
}

fn plan_rows(slices: &Slices, views: &[View; 2]) -> Plan {
    let (lines, packing) = (slices.outer.count(), Packing::along(slices, views));
    let (packs, dtype) = (slices.run().size / packing.lanes, views[0].dtype);
    // Waiting for other tiles takes time, so a tile of a longer line is as large as the registers hold.
    let unroll = packing.unroll(dtype.size());
    let unroll = if packs > unroll * MAX_TEAM && dtype.size() <= 4 { 8 } else { unroll }.min(32 / packing.lanes);
    let tiles = packs.div_ceil(unroll * MAX_TEAM);
    // Two threads at least, so that together they write whole sectors of memory.
    let fewest = if packing.is_ragged { packing.lanes } else { packs.min(2) };
    let team = Team::of(packs.div_ceil(tiles * unroll).max(fewest), MAX_TEAM);
    let launch = team.launch(lines * tiles);
    Plan { packing, unroll, launch, threads: team.0, grid: tiles, tiles, published: lines * tiles }
}

fn plan_columns(slices: &Slices, views: &[View; 2]) -> Plan {
    let (length, dtype) = (slices.run().size, views[0].dtype);
    let lanes = lanes_across(slices, views, PACK_BYTES / value_size(dtype));
    let unroll = if length <= 16 { 4 } else { 8 * PACK_BYTES / (lanes * value_size(dtype)) };
    let columns = slices.outer.count() / lanes;
    // Rows that are not aligned share their first and last sector with the next strip, so their strips are wider.
    let (threads, strip_bytes) = (column_threads(lanes), if lanes == 1 { 256 } else { 128 });
    let wanted =
        (strip_bytes / (lanes * dtype.size())).min(columns.next_power_of_two()).clamp(threads / WARP, threads / 8);
    let down = (threads / wanted).min(length.div_ceil(unroll).next_power_of_two());
    let across = if down == WARP { columns.min(threads / down) } else { threads / down };
    let (strips, tiles) = (columns.div_ceil(across), length.div_ceil(down * unroll));
    let (packing, launch) = (Packing::whole(lanes), Launch::new(strips * tiles, across * down));
    Plan { packing, unroll, launch, threads: down, grid: strips, tiles, published: strips * tiles * across * lanes }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_schemes_compile_for_every_kind_of_number() {
        let cases = [
            (Scan::Sum, DType::Char, Width::U64),
            (Scan::Sum, DType::Half, Width::U32),
            (Scan::Product, DType::ZFloat, Width::U32),
        ];
        assert_compiles(cases.into_iter().flat_map(|(scan, dtype, width)| {
            let packing = Packing { lanes: 2, is_ragged: scan == Scan::Product, is_in_step: scan == Scan::Sum };
            [false, true].map(|by_columns| ScanKernel {
                scan,
                dtype,
                by_columns,
                packing,
                unroll: 2,
                is_chained: true,
                rank: 2,
                width,
            })
        }));
    }
}
