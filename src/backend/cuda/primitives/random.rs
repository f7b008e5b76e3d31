//! Random fills on a card.

use crate::backend::ViewMut;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, params};
use crate::backend::random::philox::Shuffle;
use crate::backend::random::{Distribution, Philox, Random, uniform_cap};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

const THREADS: usize = 256;

/// Philox blocks per thread. They share the key schedule.
const UNROLL: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Fill {
    distribution: &'static str,
    dtype: DType,
    wide: bool,
}

impl Fill {
    fn new(distribution: Distribution, dtype: DType) -> Fill {
        let name = match distribution {
            Distribution::Uniform { .. } => "UNIFORM",
            Distribution::Normal { .. } => "NORMAL",
            Distribution::LogNormal { .. } => "LOG_NORMAL",
            Distribution::Exponential { .. } => "EXPONENTIAL",
            Distribution::Cauchy { .. } => "CAUCHY",
            Distribution::Geometric { .. } => "GEOMETRIC",
            Distribution::Bernoulli { .. } => "BERNOULLI",
            Distribution::Integers { .. } => "INTEGERS",
            Distribution::Permutation => "PERMUTATION",
        };
        Fill { distribution: name, dtype, wide: distribution.is_wide(dtype) }
    }

    /// The type that it computes in.
    fn real(&self) -> DType {
        if self.wide { DType::Double } else { DType::Float }
    }

    /// The elements that one block of Philox gives.
    fn lanes(&self) -> usize {
        if self.wide { 2 } else { 4 }
    }
}

params! {
    /// A distribution uses those of the fields after `fills` that concern it.
    struct FillParams(kernel: Fill) {
        target: PtrMut("T"),
        count: usize,
        seed: u64,
        fills: u64,
        shift: Element(kernel.real()),
        scale: Element(kernel.real()),
        cap: Element(kernel.real()),
        /// Bernoulli's chance, out of 2^32.
        threshold: u64,
        low: i64,
        /// How many integers there are from `low` on. 0 stands for 2^64.
        choices: u64,
        shuffle: Cipher if kernel.distribution == "PERMUTATION",
    }

    /// Of a `Shuffle`.
    struct Cipher {
        low_bits: u32,
        high_bits: u32,
        keys: u32[Shuffle::ROUNDS],
    }
}

impl Kernel for Fill {
    type Params<'a> = FillParams<'a>;

    /// So that uniform numbers have the bits of the host back end's.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "random/fill.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.dtype)
            .dtype("F", self.real())
            .constant("WIDE", self.wide)
            .constant("LANES", self.lanes())
            .constant("THREADS", THREADS)
            .constant("ROUNDS", Shuffle::ROUNDS)
            .constant("UNROLL", UNROLL)
            .define(self.distribution, 1);
    }
}

impl Random for Stream {
    unsafe fn draw(&self, target: &ViewMut, distribution: Distribution, philox: Philox) -> Result<()> {
        let (kernel, count) = (Fill::new(distribution, target.dtype), target.count());
        let shuffle = (distribution == Distribution::Permutation).then(|| Shuffle::new(count, philox));
        let mut params = FillParams {
            target: target.address,
            count,
            seed: philox.seed,
            fills: philox.fills,
            shift: Scalar::ZERO,
            scale: Scalar::ZERO,
            cap: Scalar::ZERO,
            threshold: 0,
            low: 0,
            choices: 0,
            shuffle: shuffle.as_ref().map(|Shuffle { widths, keys, .. }| Cipher {
                low_bits: widths[0],
                high_bits: widths[1],
                keys,
            }),
        };
        let mut set = |shift, scale| (params.shift, params.scale) = (Scalar::Float(shift), Scalar::Float(scale));
        match distribution {
            Distribution::Uniform { low, high } => {
                set(low, high - low);
                params.cap = Scalar::Float(uniform_cap(low, high, target.dtype));
            }
            Distribution::Normal { mean: shift, deviation: scale }
            | Distribution::LogNormal { mean: shift, deviation: scale }
            | Distribution::Cauchy { median: shift, scale } => set(shift, scale),
            Distribution::Exponential { rate } => set(0.0, rate.recip()),
            Distribution::Geometric { log_failure } => set(0.0, log_failure),
            Distribution::Bernoulli { chance } => params.threshold = (chance * 4_294_967_296.0).ceil() as u64,
            Distribution::Integers { low, high } => {
                (params.low, params.choices) = (low, high.abs_diff(low).wrapping_add(1))
            }
            Distribution::Permutation => {}
        }
        self.launch(&kernel, Launch::new(count.div_ceil(kernel.lanes() * UNROLL * THREADS), THREADS), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn kernels_compile() {
        let samples = [
            (Distribution::Uniform { low: 0.0, high: 1.0 }, DType::Half),
            (Distribution::Normal { mean: 0.0, deviation: 1.0 }, DType::Float),
            (Distribution::LogNormal { mean: 0.0, deviation: 1.0 }, DType::Double),
            (Distribution::Exponential { rate: 1.0 }, DType::Float),
            (Distribution::Cauchy { median: 0.0, scale: 1.0 }, DType::Float),
            (Distribution::Geometric { log_failure: -1.0 }, DType::Int),
            (Distribution::Bernoulli { chance: 0.5 }, DType::Byte),
            (Distribution::Integers { low: 1, high: 6 }, DType::Long),
            (Distribution::Permutation, DType::Float),
        ];
        assert_compiles(samples.map(|(distribution, dtype)| Fill::new(distribution, dtype)));
    }
}
