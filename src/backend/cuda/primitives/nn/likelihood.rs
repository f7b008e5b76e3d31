//! Losses of classes on a card. One launch adds up and checks the targets; a large gradient, or margins, take a second.

use crate::backend::cuda::primitives::reduce::Team;
use crate::backend::cuda::primitives::unit::lanes_within;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::nn::likelihood::{self, Likelihood, Margin, Slope, Tally, bad_target};
use crate::backend::{AddressMut, ViewMut};
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// In a block, and also the most blocks of a tally.
const THREADS: usize = 256;
const UNROLL: usize = 4;

/// In a gradient of up to this many blocks, each tallies a small batch for itself, which saves a launch.
const MAX_TALLYING_BLOCKS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TallyKernel {
    dtype: DType,
    target: DType,
    width: Width,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct GradientKernel {
    types: TallyKernel,
    lanes: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct MarginsKernel {
    types: TallyKernel,
    is_gradient: bool,
    has_lists: bool,
}

params! {
    struct Samples {
        x: Ptr("T"),
        targets: Ptr("Target"),
        weights: Option<Ptr>("T"),
        ignored: i64,
        classes: Divider,
        plane: Divider,
        /// Of labels, which a tally only checks.
        has_lists: bool,
    }

    struct TallyParams(kernel: TallyKernel) {
        samples: Samples,
        total: PtrMut("struct Tally"),
        partials: Option<PtrMut>("struct Tally"),
        counter: PtrMut("u32"),
        /// Of the targets.
        count: Index,
    }

    struct GradientParams(kernel: GradientKernel) {
        samples: Samples,
        result: PtrMut("T"),
        /// Without it, each block works it out.
        total: Option<Ptr>("struct Tally"),
        fault: Fault,
        targets: Index,
        /// Of the elements.
        count: Index,
        is_averaged: bool,
        through_softmax: bool,
    }

    struct MarginsParams(kernel: MarginsKernel) {
        samples: Samples,
        result: PtrMut("Result"),
        total: Ptr("struct Tally"),
        fault: Fault,
        width: f64,
        scale: f64,
        targets: Index,
        /// In a team.
        threads: u32,
        is_squared: bool,
    }
}

impl Kernel for TallyKernel {
    type Params<'a> = TallyParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "likelihood/tally.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).dtype("Target", self.target).constant("THREADS", THREADS);
    }
}

impl Kernel for GradientKernel {
    type Params<'a> = GradientParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "likelihood/gradient.cu"
    }

    fn width(&self) -> Width {
        self.types.width
    }

    fn specialise(&self, header: &mut Header) {
        self.types.specialise(header.constant("LANES", self.lanes).constant("UNROLL", UNROLL));
    }
}

impl Kernel for MarginsKernel {
    type Params<'a> = MarginsParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        if self.has_lists { "likelihood/labels.cu" } else { "likelihood/margins.cu" }
    }

    fn width(&self) -> Width {
        self.types.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("Result", if self.is_gradient { self.types.dtype } else { DType::Double });
        self.types.specialise(header.constant("IS_GRADIENT", self.is_gradient).constant("UNROLL", UNROLL));
    }
}

fn describe<'a>(samples: &likelihood::Samples<'a>) -> (TallyKernel, Samples<'a>) {
    let likelihood::Samples { x, targets, weights, ignored } = *samples;
    let (classes, plane, weights) = (x.sizes[1], x.sizes[2], weights.map(|weights| weights.address));
    let kernel = TallyKernel { dtype: x.dtype, target: targets.dtype, width: Width::reaching(x.count()) };
    let has_lists = targets.count() * classes > x.count();
    (kernel, Samples { x: x.address, targets: targets.address, weights, ignored, classes, plane, has_lists })
}

impl Stream {
    fn launch_tally(&self, samples: &likelihood::Samples, total: AddressMut) -> Result<()> {
        let ((kernel, described), count) = (describe(samples), samples.targets.count());
        let blocks = count.div_ceil(THREADS * UNROLL).min(THREADS);
        let scratch = (blocks > 1).then(|| self.scratch(blocks * size_of::<Tally>())).transpose()?;
        let partials = scratch.as_ref().map(|block| block.address());
        let params = TallyParams { samples: described, total, partials, counter: self.counters()?, count };
        self.launch(&kernel, Launch::new(blocks, THREADS), &params)
    }
}

impl Likelihood for Stream {
    unsafe fn tally(&self, samples: &likelihood::Samples) -> Result<Tally> {
        let [loss, weight] = self.await_mailbox(2, || self.launch_tally(samples, self.mailbox()))?.map(f64::from_bits);
        ensure!(weight != f64::NEG_INFINITY, "{}", bad_target(loss as i64, samples.x.sizes[1] as i64));
        Ok(Tally { loss, weight })
    }

    unsafe fn likelihood_gradient(&self, samples: &likelihood::Samples, slope: Slope, result: ViewMut) -> Result<()> {
        let ((types, described), count) = (describe(samples), result.count());
        let run = if described.plane == 1 { described.classes } else { 1 };
        let lanes = lanes_within(run, &[samples.x, result.read_only()]);
        let (blocks, targets) = (count.div_ceil(THREADS * UNROLL * lanes), samples.targets.count());
        let is_large = blocks > MAX_TALLYING_BLOCKS || targets > THREADS * UNROLL;
        let total = is_large.then(|| self.scratch(size_of::<Tally>())).transpose()?;
        total.iter().try_for_each(|total| self.launch_tally(samples, total.address()))?;
        let params = GradientParams {
            samples: described,
            result: result.address,
            total: total.as_ref().map(|total| total.address().read_only()),
            fault: self.fault("criterion", bad_target),
            targets,
            count,
            is_averaged: slope.is_averaged,
            through_softmax: slope.through_softmax,
        };
        self.launch(&GradientKernel { types, lanes }, Launch::new(blocks, THREADS), &params)
    }

    unsafe fn margins(
        &self,
        samples: &likelihood::Samples,
        margin: Margin,
        is_gradient: bool,
        result: ViewMut,
    ) -> Result<()> {
        let ((types, described), total) = (describe(samples), self.scratch(size_of::<Tally>())?);
        self.launch_tally(samples, total.address())?;
        let (Margin { width, is_squared, scale, has_lists }, targets) = (margin, samples.x.sizes[0]);
        let team = Team::of((described.classes / (4 * UNROLL)).max(if has_lists { WARP } else { 1 }), THREADS);
        let params = MarginsParams {
            samples: described,
            result: result.address,
            total: total.address().read_only(),
            fault: self.fault("criterion", bad_target),
            width,
            scale,
            targets,
            threads: team.0 as u32,
            is_squared,
        };
        self.launch(&MarginsKernel { types, is_gradient, has_lists }, team.launch(targets), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_kernel_compiles() {
        let cases = [(DType::Half, DType::Half, Width::U32), (DType::Double, DType::Long, Width::U64)];
        let kernels = cases.map(|(dtype, target, width)| TallyKernel { dtype, target, width });
        assert_compiles(kernels);
        assert_compiles(kernels.map(|types| GradientKernel { types, lanes: 2 }));
        for has_lists in [false, true] {
            assert_compiles(kernels.map(|types| MarginsKernel {
                types,
                is_gradient: types.dtype == DType::Half,
                has_lists,
            }));
        }
    }
}
