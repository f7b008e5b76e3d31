//! Histograms on a card. Counts are whole numbers, so the order of the atomic additions does not show.

use super::teams::{THREADS, Team};
use crate::backend::cuda::runtime::{Header, Kernel, Stream, WARP, params};
use crate::backend::reduce::{Histogram, binning_type};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

const SHARED_BINS: usize = 4096;

/// Elements that a thread should have, to make up for clearing and adding up shared counts.
const PER_THREAD: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
struct HistogramKernel(DType);

params! {
    struct Params(kernel: HistogramKernel) {
        x: Ptr("T"),
        counts: PtrMut("u64"),
        low: f64,
        high: f64,
        rows: usize,
        length: usize,
        step: usize[2],
        bins: usize,
        parts: usize,
        /// In a team.
        threads: usize,
        /// Whether it counts in shared memory first.
        is_shared: bool,
    }
}

impl Kernel for HistogramKernel {
    type Params<'a> = Params<'a>;

    /// So that an element falls into the same bin as on the host.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "reduce/histogram.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.0).dtype("Real", binning_type(self.0));
        header.constant("THREADS", THREADS).constant("SHARED_BINS", SHARED_BINS);
    }
}

impl Histogram for Stream {
    unsafe fn histogram(&self, counts: ViewMut, x: View, [low, high]: [f64; 2]) -> Result<()> {
        let (rows, length, bins) = (x.sizes[0], x.sizes[1], counts.sizes[1]);
        let team = Team::of(length.div_ceil(PER_THREAD), THREADS);
        // A part's shared counts have 32 bits.
        let parts =
            (8 * self.card.multiprocessors / rows).min(length / (THREADS * PER_THREAD)).max(length.div_ceil(1 << 31));
        let is_shared = team.0 > WARP && bins <= SHARED_BINS.min(length / parts);
        let params = Params {
            x: x.address,
            counts: counts.address,
            low,
            high,
            rows,
            length,
            step: x.strides,
            bins,
            parts,
            threads: team.0,
            is_shared,
        };
        self.launch(&HistogramKernel(x.dtype), team.launch(rows * parts), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn compiles_for_both_binning_types() {
        assert_compiles([DType::Half, DType::Long].map(HistogramKernel));
    }
}
