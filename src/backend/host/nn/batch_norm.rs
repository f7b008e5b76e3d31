//! Batch normalisation on the host. Threads take whole channels, and add up in doubles.

use crate::backend::View;
use crate::backend::host::Host;
use crate::backend::host::reduce::Moments;
use crate::backend::host::simd::vectorised;
use crate::backend::host::strided::Patch;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Real, TILE, Tile, change_element, element};
use crate::backend::host::totals::{Total, in_lanes};
use crate::backend::nn::batch_norm::{Backward, BatchNorm, Forward, Statistics, inverse_deviation};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

impl BatchNorm for Host {
    unsafe fn batch_norm(&self, pass: &Forward) -> Result<()> {
        // SAFETY: the caller's promise, and each channel has one thread.
        each_channel(&pass.x, &|channel| unsafe {
            with_dtype!(pass.x.dtype.compute(), [Float Double], T => forward::<T>(pass, channel));
        });
        Ok(())
    }

    unsafe fn batch_norm_gradient(&self, pass: &Backward) -> Result<()> {
        // SAFETY: as above.
        each_channel(&pass.x, &|channel| unsafe {
            with_dtype!(pass.x.dtype.compute(), [Float Double], T => backward::<T>(pass, channel));
        });
        Ok(())
    }
}

fn each_channel(x: &View, work: &(dyn Fn(usize) + Sync)) {
    let channels = x.sizes[1];
    for_ranges(channels, GRAIN.div_ceil(2 * x.count() / channels), &|range| range.for_each(work));
}

/// Covers a channel with pieces of long planes, or with several short ones at a time.
fn tiles_of(view: View, channel: usize) -> impl Iterator<Item = Tile> {
    let (samples, channels, plane) = (view.sizes[0], view.sizes[1], view.sizes[2]);
    // A plane of this length is better worked on where it lies than copied beside others.
    const LONG: usize = 512;
    let height = if plane >= LONG { 1 } else { TILE / plane };
    let corners =
        (0..samples).step_by(height).flat_map(move |top| (0..plane).step_by(TILE).map(move |left| (top, left)));
    corners.map(move |(top, left)| {
        let address = view.address.get() + ((top * channels + channel) * plane + left) * view.dtype.size();
        let (rows, columns) = (height.min(samples - top), TILE.min(plane - left));
        match plane {
            1 => Tile { dtype: view.dtype, patch: Patch { address, down: 0, across: channels }, shape: [1, rows] },
            _ => Tile {
                dtype: view.dtype,
                patch: Patch { address, down: channels * plane, across: 1 },
                shape: [rows, columns],
            },
        }
    })
}

/// # Safety
/// As `BatchNorm::batch_norm`, and no other thread may work on the channel.
unsafe fn forward<T: Real>(pass: &Forward, channel: usize) {
    // SAFETY: each vector has an element for the channel.
    let entry = |vector: View| unsafe { element::<f64>(&vector, channel) };
    let mut buffer = Buffer::uninit();
    let (mean, inverse) = match pass.statistics {
        Statistics::Given([mean, variance]) => (entry(mean), inverse_deviation(entry(variance), pass.epsilon)),
        Statistics::Measured { running, momentum, saved } => {
            let Moments { count, mean, spread } = tiles_of(pass.x, channel).fold(Moments::NONE, |moments, tile| {
                let values = tile.show::<T>(&mut buffer);
                vectorised(
                    #[inline(always)]
                    || moments.join(Moments::of(values)),
                )
            });
            let inverse = inverse_deviation(spread / count, pass.epsilon);
            for (k, (latest, kept)) in [(mean, mean), (spread / (count - 1.0), inverse)].into_iter().enumerate() {
                // SAFETY: as above, and the channel is this thread's.
                unsafe {
                    change_element(&running[k], channel, |earlier| momentum * latest + (1.0 - momentum) * earlier);
                    change_element(&saved[k], channel, |_| kept);
                }
            }
            (mean, inverse)
        }
    };
    let [mean, scale, bias]: [T; 3] =
        [mean, inverse * pass.weight.map_or(1.0, entry), pass.bias.map_or(0.0, entry)].map(Element::cast);
    for (x, result) in tiles_of(pass.x, channel).zip(tiles_of(pass.result.read_only(), channel)) {
        let x = x.show::<T>(&mut buffer);
        result.set_from(x, x, move |x, _| (x - mean) * scale + bias);
    }
}

/// # Safety
/// As `forward`.
unsafe fn backward<T: Real>(pass: &Backward, channel: usize) {
    // SAFETY: each vector has an element for the channel.
    let entry = |vector: View| unsafe { element::<f64>(&vector, channel) };
    let [mean, spread] = pass.statistics.map(entry);
    let inverse = pass.epsilon.map_or(spread, |epsilon| inverse_deviation(spread, epsilon));
    let (scale, is_training) = (inverse * pass.weight.map_or(1.0, entry), pass.epsilon.is_none());
    let pairs = || tiles_of(pass.x, channel).zip(tiles_of(pass.gradient, channel));
    let (mut inputs, mut gradients) = (Buffer::uninit(), Buffer::uninit());

    let (mut plain, mut centred) = (0.0, 0.0);
    for (x, g) in pairs().filter(|_| is_training || pass.totals.iter().any(Option::is_some)) {
        let (x, g) = (x.show::<T>(&mut inputs), g.show::<T>(&mut gradients));
        vectorised(
            #[inline(always)]
            || {
                plain += in_lanes(g, g, 0.0, |g, _| g.widened(), Total::plus);
                centred += in_lanes(x, g, 0.0, |x, g| (x.widened() - mean) * g.widened(), Total::plus);
            },
        );
    }
    for (total, term) in pass.totals.iter().zip([centred * inverse, plain]) {
        // SAFETY: as above, and the channel is this thread's.
        total.inspect(|total| unsafe { change_element(total, channel, |earlier| earlier + pass.scale * term) });
    }

    let Some(result) = pass.result else { return };
    let count = (pass.x.sizes[0] * pass.x.sizes[2]) as f64;
    let [mean, shift, slope, scale]: [T; 4] =
        [mean, plain / count, centred * inverse * inverse / count, scale].map(Element::cast);
    for ((x, g), result) in pairs().zip(tiles_of(result.read_only(), channel)) {
        let g = g.show::<T>(&mut gradients);
        match is_training {
            true => result.set_from(x.show(&mut inputs), g, move |x, g| (g - shift - (x - mean) * slope) * scale),
            false => result.set_from(g, g, move |g, _| g * scale),
        }
    }
}
