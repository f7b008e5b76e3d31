//! Batch normalisation on a card: one launch where whole channels fill it, and otherwise two.

use crate::backend::cuda::primitives::reduce::Finish;
use crate::backend::cuda::primitives::unit::{PACK_BYTES, lanes_within};
use crate::backend::cuda::runtime::params::Field;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::nn::batch_norm::{Backward, BatchNorm, Forward, Statistics};
use crate::backend::{Address, View};
use crate::dtype::DType;
use crate::error::Result;

/// In a block. Two blocks fit a multiprocessor.
const MAX_THREADS: usize = 512;

/// Channels that share a block when their planes are shorter than a sector of memory.
const MAX_ACROSS: usize = 8;
const SECTOR_BYTES: usize = 32;

/// A block gets through this many batches of loads sooner than a second launch would start.
const FEW_BATCHES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ChannelsKernel {
    dtype: DType,
    /// Of the vectors.
    parameters: DType,
    is_backward: bool,
    gathers: bool,
    applies: bool,
    lanes: usize,
    width: Width,
}

params! {
    struct Params(kernel: ChannelsKernel) {
        operands: Operands,
        /// The sums of each part of each channel, between two launches.
        partials: Option<PtrMut>("struct Partial"),
        parts: Index,
        channels: Index,
        /// In a channel, and in each of its parts.
        packs: Index,
        share: Index,
        packs_per_plane: Divider,
        /// The channels of a block.
        across: u32,
        /// The elements of a channel.
        count: usize,
    }

    pub(super) struct Operands {
        result: Option<PtrMut>("T"),
        x: Ptr("T"),
        gradient: Option<Ptr>("T"),
        weight: Option<Ptr>("P"),
        bias: Option<Ptr>("P"),
        /// Variances, or the inverse deviations that training saved.
        mean: Ptr("Compute<T>"),
        spread: Ptr("Compute<T>"),
        saved_mean: Option<PtrMut>("Compute<T>"),
        saved_inverse: Option<PtrMut>("Compute<T>"),
        /// The running means and variances, or the gradients of the weight and the bias.
        first_updated: Option<PtrMut>("P"),
        second_updated: Option<PtrMut>("P"),
        /// The momentum, or the scale of those gradients.
        factor: f64,
        epsilon: f64,
        is_training: bool,
    }
}

impl ChannelsKernel {
    /// As many packs as hide the memory's latency and still fit the registers.
    fn unroll(&self) -> usize {
        let wanted = if self.lanes * self.dtype.size() < PACK_BYTES { 8 } else { 4 };
        wanted.min(if self.is_backward { 16 } else { 32 } / self.lanes)
    }
}

impl Kernel for ChannelsKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "batch_norm/channels.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        Finish::declare(self.width, &(), header);
        header.dtype("T", self.dtype).dtype("P", self.parameters).constant("BACKWARD", self.is_backward);
        header.constant("GATHERS", self.gathers).constant("APPLIES", self.applies);
        header.constant("LANES", self.lanes).constant("UNROLL", self.unroll());
        header.constant("MAX_THREADS", MAX_THREADS).constant("MAX_ACROSS", MAX_ACROSS);
    }
}

impl<'a> Operands<'a> {
    /// With no vector and no result.
    pub fn of(x: &View<'a>) -> Operands<'a> {
        Operands {
            result: None,
            x: x.address,
            gradient: None,
            weight: None,
            bias: None,
            mean: Address::NULL,
            spread: Address::NULL,
            saved_mean: None,
            saved_inverse: None,
            first_updated: None,
            second_updated: None,
            factor: 0.0,
            epsilon: 0.0,
            is_training: false,
        }
    }

    pub fn with_statistics(self, statistics: Statistics<'a>, epsilon: f64) -> Operands<'a> {
        match statistics {
            Statistics::Given([mean, spread]) => {
                Operands { mean: mean.address, spread: spread.address, epsilon, ..self }
            }
            Statistics::Measured { running, momentum, saved } => Operands {
                saved_mean: Some(saved[0].address),
                saved_inverse: Some(saved[1].address),
                first_updated: Some(running[0].address),
                second_updated: Some(running[1].address),
                factor: momentum,
                epsilon,
                is_training: true,
                ..self
            },
        }
    }

    pub fn backward(pass: &Backward<'a>) -> Operands<'a> {
        Operands {
            result: pass.result.map(|result| result.address),
            gradient: Some(pass.gradient.address),
            weight: pass.weight.map(|weight| weight.address),
            first_updated: pass.totals[0].map(|total| total.address),
            second_updated: pass.totals[1].map(|total| total.address),
            factor: pass.scale,
            is_training: pass.epsilon.is_none(),
            ..Operands::of(&pass.x).with_statistics(Statistics::Given(pass.statistics), pass.epsilon.unwrap_or(0.0))
        }
    }

    /// Whether anything depends on the sums of a channel.
    pub fn needs_sums(&self) -> bool {
        self.is_training || self.first_updated.or(self.second_updated).is_some()
    }
}

impl BatchNorm for Stream {
    unsafe fn batch_norm(&self, pass: &Forward) -> Result<()> {
        let parameters = match pass.statistics {
            Statistics::Given(given) => pass.weight.or(pass.bias).unwrap_or(given[0]).dtype,
            Statistics::Measured { running, .. } => running[0].dtype,
        };
        let operands = Operands {
            result: Some(pass.result.address),
            weight: pass.weight.map(|weight| weight.address),
            bias: pass.bias.map(|bias| bias.address),
            ..Operands::of(&pass.x).with_statistics(pass.statistics, pass.epsilon)
        };
        self.through_channels(operands, &[pass.x, pass.result.read_only()], parameters)
    }

    unsafe fn batch_norm_gradient(&self, pass: &Backward) -> Result<()> {
        let activities = [pass.x, pass.gradient, pass.result.map_or(pass.x, |result| result.read_only())];
        self.through_channels(Operands::backward(pass), &activities, pass.parameter_type())
    }
}

impl Stream {
    fn through_channels(&self, operands: Operands, activities: &[View], parameters: DType) -> Result<()> {
        let x = &activities[0];
        let (samples, channels, plane, dtype) = (x.sizes[0], x.sizes[1], x.sizes[2], x.dtype);
        let gathers = operands.needs_sums();
        let (is_backward, lanes) = (operands.gradient.is_some(), lanes_within(plane, activities));
        let width = Width::reaching(x.count());
        let kernel = ChannelsKernel { dtype, parameters, is_backward, gathers, applies: true, lanes, width };

        let across = if plane * dtype.size() < SECTOR_BYTES { MAX_ACROSS.min(channels.next_power_of_two()) } else { 1 };
        let (groups, packs) = (channels.div_ceil(across), samples * plane / lanes);
        let threads = (packs.div_ceil(kernel.unroll()) * across).next_multiple_of(WARP).min(MAX_THREADS);
        let batch = threads / across * kernel.unroll();
        let (batches, slots) = (packs.div_ceil(batch), 2 * self.card.multiprocessors);
        let wanted = match gathers {
            true if batches <= FEW_BATCHES || 4 * groups >= 3 * slots => 1,
            true => 2 * slots / groups,
            false => (8 * slots).div_ceil(groups),
        };
        let share = batches.div_ceil(wanted) * batch;
        let parts = packs.div_ceil(share);

        let partial_bytes = 3 * dtype.compute().size();
        let scratch = (gathers && parts > 1).then(|| self.scratch(channels * parts * partial_bytes)).transpose()?;
        let params = Params {
            // Built again, as its lifetime must shrink to that of the scratch.
            operands: Operands { ..operands },
            partials: scratch.as_ref().map(|block| block.address()),
            parts,
            channels,
            packs,
            share,
            packs_per_plane: plane / lanes,
            across: across as u32,
            count: samples * plane,
        };
        let launch = |parts| Launch { blocks: [groups, parts, 1], ..Launch::new(1, threads) };
        if scratch.is_none() {
            return self.launch(&kernel, launch(parts), &params);
        }
        self.launch(&ChannelsKernel { applies: false, ..kernel }, launch(parts), &params)?;
        let applying = launch(if operands.result.is_some() { parts } else { 1 });
        self.launch(&ChannelsKernel { gathers: false, ..kernel }, applying, &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_phase_of_both_passes_compiles() {
        use DType::*;
        let phases = [
            (true, true, Half, Float, 8, Width::U32),
            (true, false, Double, Double, 1, Width::U64),
            (false, true, Half, Half, 2, Width::U32),
        ];
        assert_compiles([false, true].into_iter().flat_map(|is_backward| {
            phases.map(|(gathers, applies, dtype, parameters, lanes, width)| ChannelsKernel {
                dtype,
                parameters,
                is_backward,
                gathers,
                applies,
                lanes,
                width,
            })
        }));
    }
}
