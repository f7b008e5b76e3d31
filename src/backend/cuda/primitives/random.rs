//! Random fills on a card.

use super::pointwise::Body;
use super::pointwise::attached::{Attached, Attachment};
use super::unit::PACK_BYTES;
use crate::backend::ViewMut;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::pointwise::{Pointwise, Program, is_written};
use crate::backend::random::philox::Shuffle;
use crate::backend::random::{Distribution, Philox, Random, uniform_cap};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

const THREADS: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Fill {
    distribution: &'static str,
    dtype: DType,
    wide: bool,
    /// The largest element that it stores or loads.
    widest_bytes: usize,
    /// Steps that follow. Their given operand is the target.
    after: Option<Body>,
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
        Fill { distribution: name, dtype, wide: distribution.is_wide(dtype), widest_bytes: dtype.size(), after: None }
    }

    /// The type that it computes in.
    fn real(&self) -> DType {
        if self.wide { DType::Double } else { DType::Float }
    }

    /// The elements that one block of Philox gives.
    fn per_block(&self) -> usize {
        if self.wide { 2 } else { 4 }
    }

    /// Packs per thread. They share the key schedule, which matters little beside the memory traffic of steps.
    fn unroll(&self) -> usize {
        if self.after.is_some() { 1 } else { 4 }
    }

    /// The elements that a thread stores at once. A pack of two accesses would write each sector in halves.
    fn lanes(&self) -> usize {
        self.per_block().min(PACK_BYTES / self.widest_bytes)
    }
}

params! {
    /// A distribution uses those of the fields after `is_backwards` that concern it.
    struct FillParams(kernel: Fill) {
        target: PtrMut("T"),
        count: usize,
        seed: u64,
        fills: u64,
        is_backwards: bool,
        shift: Element(kernel.real()),
        scale: Element(kernel.real()),
        cap: Element(kernel.real()),
        /// Bernoulli's chance, out of 2^32.
        threshold: u64,
        low: i64,
        /// How many integers there are from `low` on. 0 stands for 2^64.
        choices: u64,
        shuffle: Cipher if kernel.distribution == "PERMUTATION",
        after: Attached(kernel.after.as_ref().expect("it is there")) if kernel.after.is_some(),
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
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "random/fill.cu"
    }

    /// For the steps alone.
    fn width(&self) -> Width {
        Width::U32
    }

    fn specialise(&self, header: &mut Header) {
        if let Some(body) = &self.after {
            body.declare_with_result(header);
            header.constant("IS_OVERWRITTEN", is_written(&body.steps, body.given.trailing_zeros() as usize));
        }
        header
            .dtype("T", self.dtype)
            .dtype("F", self.real())
            .constant("WIDE", self.wide)
            .constant("PER_BLOCK", self.per_block())
            .constant("LANES", self.lanes())
            .constant("THREADS", THREADS)
            .constant("ROUNDS", Shuffle::ROUNDS)
            .constant("UNROLL", self.unroll())
            .define(self.distribution, 1);
    }
}

impl Random for Stream {
    unsafe fn draw(&self, target: &ViewMut, distribution: Distribution, philox: Philox) -> Result<()> {
        self.launch_fill(Fill::new(distribution, target.dtype), target, distribution, philox, None)
    }

    unsafe fn draw_then(&self, target: &ViewMut, what: Distribution, from: Philox, after: &Program) -> Result<()> {
        let steps = Attachment::new(Some(after));
        let widest_bytes = after.operands.iter().fold(1, |widest, view| view.dtype.size().max(widest));
        let kernel = Fill { widest_bytes, ..Fill::new(what, target.dtype) };
        if steps.fits(target.count(), kernel.lanes()) {
            return self.launch_fill(kernel, target, what, from, Some(&steps));
        }
        // SAFETY: the caller's promise.
        unsafe { self.draw(target, what, from).and_then(|()| self.pointwise(after)) }
    }
}

impl Stream {
    fn launch_fill(
        &self,
        mut kernel: Fill,
        target: &ViewMut,
        distribution: Distribution,
        philox: Philox,
        steps: Option<&Attachment>,
    ) -> Result<()> {
        let count = target.count();
        kernel.after = steps.map(|steps| steps.body_given(target.address.read_only(), kernel.lanes()));
        let shuffle = (distribution == Distribution::Permutation).then(|| Shuffle::new(count, philox));
        let mut params = FillParams {
            target: target.address,
            count,
            seed: philox.seed,
            fills: philox.fills,
            is_backwards: false,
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
            after: steps.map(|steps| steps.params(self)),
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
        let launch = Launch::new(count.div_ceil(kernel.lanes() * kernel.unroll() * THREADS), THREADS);
        self.launch_either_way(&kernel, launch, move |is_backwards| {
            params.is_backwards = is_backwards;
            params
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::primitives::pointwise::Access;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;
    use crate::backend::pointwise::{Step, table};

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

    #[test]
    fn steps_after_a_fill_compile() {
        assert_compiles([(DType::Half, 0), (DType::Double, 1)].map(|(dtype, output)| {
            let step = Step { op: &table::MUL, dtype: dtype.compute(), output, inputs: [0, 1, 0, 0, 0] };
            let operands = [(dtype, Access::Aligned); 2].into_iter().collect();
            let after = Some(Body { steps: [step].into(), operands, given: 0b10, ..Body::default() });
            Fill { after, ..Fill::new(Distribution::Bernoulli { chance: 0.5 }, dtype) }
        }));
    }
}
