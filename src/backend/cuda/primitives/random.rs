//! Random fills on a card, and the search that turns them into categories.

use crate::backend::cuda::runtime::{Header, Kernel, Launch, Params, Stream, Width};
use crate::backend::random::philox::Shuffle;
use crate::backend::random::{Distribution, Philox, Random, uniform_cap};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// As in `kernels/random/fill.cu`.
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
}

impl Kernel for Fill {
    /// So that uniform numbers have the bits of the host back end's.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "random/fill.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.dtype)
            .constant("WIDE", self.wide)
            .constant("UNROLL", UNROLL)
            .define(self.distribution, 1);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Search;

impl Kernel for Search {
    fn file(&self) -> &'static str {
        "random/search.cu"
    }

    fn specialise(&self, _: &mut Header) {}
}

impl Random for Stream {
    unsafe fn draw(&self, target: &ViewMut, distribution: Distribution, philox: Philox) -> Result<()> {
        let (kernel, count) = (Fill::new(distribution, target.dtype), target.count());
        let mut params = Params::new();
        params.push(target.address.get()).push([count as u64, philox.seed, philox.fills]);
        let reals = |params: &mut Params, shift: f64, scale: f64, cap: f64| {
            let values = [shift, scale, cap];
            if kernel.wide {
                params.push(values)
            } else {
                params.push(values.map(|value| value as f32))
            };
        };
        match distribution {
            Distribution::Uniform { low, high } => {
                reals(&mut params, low, high - low, uniform_cap(low, high, target.dtype));
            }
            Distribution::Normal { mean: shift, deviation: scale }
            | Distribution::LogNormal { mean: shift, deviation: scale }
            | Distribution::Cauchy { median: shift, scale } => reals(&mut params, shift, scale, 0.0),
            Distribution::Exponential { rate } => reals(&mut params, 0.0, rate.recip(), 0.0),
            Distribution::Geometric { log_failure } => reals(&mut params, 0.0, log_failure, 0.0),
            Distribution::Bernoulli { chance } => _ = params.push((chance * 4_294_967_296.0).ceil() as u64),
            Distribution::Integers { low, high } => _ = params.push(low).push(high.abs_diff(low).wrapping_add(1)),
            Distribution::Permutation => {
                let shuffle = Shuffle::new(count, philox);
                params.push(shuffle.widths).push(shuffle.keys);
            }
        }
        let lanes = if kernel.wide { 2 } else { 4 };
        self.launch(&kernel, Launch::new(count.div_ceil(lanes * UNROLL * THREADS), THREADS), &params)
    }

    unsafe fn search(&self, values: &ViewMut, ladders: &View) -> Result<()> {
        let mut params = Params::new();
        params.push([values.address.get(), ladders.address.get(), values.count(), ladders.sizes[1]]);
        params.divider(Width::U64, values.sizes[1]);
        self.launch(&Search, Launch::new(values.count().div_ceil(THREADS), THREADS), &params)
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
        assert_compiles([Search]);
    }
}
