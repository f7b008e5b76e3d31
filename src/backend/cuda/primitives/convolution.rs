//! Convolution on a card: a thread for several results where there are many, else a block for each.

use std::sync::LazyLock;

use crate::backend::convolution::{Convolution, Correlation};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, loader, params};
use crate::dtype::DType;
use crate::error::Result;

const THREADS: usize = 256;

/// Results that keep a card busy at one thread each.
const BUSY: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Columns { rows: usize },
    Blocks,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ConvolutionKernel {
    scheme: Scheme,
    dtype: DType,
    width: Width,
}

impl Scheme {
    fn rows(self) -> usize {
        if let Scheme::Columns { rows } = self { rows } else { 1 }
    }
}

params! {
    struct Params(kernel: ConvolutionKernel) {
        result: PtrMut("T"),
        input: Ptr("T"),
        kernel: Ptr("T"),
        /// Columns of `ROWS` results.
        units: Index,
        channels: Index,
        input_step: Index,
        flipped: bool,
        /// Depth, height and width.
        input_size: Index[3],
        kernel_size: Index[3],
        overhang: Index[3],
        result_height: Index,
        depth: Divider,
        bands: Divider,
        width: Divider,
    }
}

impl Kernel for ConvolutionKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.scheme == Scheme::Blocks { "convolution/blocks.cu" } else { "convolution/columns.cu" }
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype);
        header.constant("THREADS", THREADS).constant("ROWS", self.scheme.rows());
    }
}

impl Convolution for Stream {
    /// Scripts without networks do not need cuDNN.
    fn favours_layers(&self) -> bool {
        static HAS_CUDNN: LazyLock<bool> = LazyLock::new(|| loader::CUDNN.require().is_ok());
        *HAS_CUDNN
    }

    unsafe fn correlate(&self, job: &Correlation) -> Result<()> {
        let [depth, height, across] = job.result_sizes();
        let results = job.planes * depth * height * across;
        let [inputs, taps] = [job.input_sizes, job.kernel_sizes].map(|[d, h, w]| job.channels * d * h * w);
        let scheme = if results < BUSY && taps.min(inputs) >= THREADS.max(results / 4) {
            Scheme::Blocks
        } else {
            Scheme::Columns { rows: if results >= 4 * BUSY && height >= 8 { 8 } else { 1 } }
        };
        let width = Width::reaching(results.max(job.planes * taps).max(job.planes * job.input_step()).max(inputs));
        let bands = height.div_ceil(scheme.rows());
        let units = job.planes * depth * bands * across;

        let params = Params {
            result: job.result,
            input: job.input,
            kernel: job.kernel,
            units,
            channels: job.channels,
            input_step: job.input_step(),
            flipped: job.flipped,
            input_size: &job.input_sizes,
            kernel_size: &job.kernel_sizes,
            overhang: &job.overhang(),
            result_height: height,
            depth,
            bands,
            width: across,
        };
        let blocks = if scheme == Scheme::Blocks { units } else { units.div_ceil(THREADS) };
        self.launch(&ConvolutionKernel { scheme, dtype: job.dtype, width }, Launch::new(blocks, THREADS), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_scheme_compiles() {
        let samples = [(DType::Char, Width::U32), (DType::Float, Width::U32), (DType::ZDouble, Width::U64)];
        for scheme in [Scheme::Columns { rows: 8 }, Scheme::Blocks] {
            assert_compiles(samples.map(|(dtype, width)| ConvolutionKernel { scheme, dtype, width }));
        }
    }
}
