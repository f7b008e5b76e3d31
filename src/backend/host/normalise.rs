//! Softmax and layer normalisation on the host. Each line passes through a small tile, once per step.

use super::Host;
use super::reduce::Moments;
use super::strips::{Strip, WIDTH, for_strips};
use super::threads::{GRAIN, for_ranges};
use super::tiles::{Buffer, Line, Real};
use super::totals::{Total, in_lanes};
use crate::backend::math::{exp, larger};
use crate::backend::reduce::{Normalisation, Normalise, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

impl Normalise for Host {
    unsafe fn normalise(&self, normalisation: Normalisation, result: ViewMut, x: View, dim: usize) -> Result<()> {
        let in_strips = |is_log| {
            for_strips(
                [result.read_only(), x],
                dim,
                &|strips| with_dtype!(x.dtype.compute(), [Float Double], T => softmax_of_strip::<T>(strips, is_log)),
            )
        };
        let is_done = match normalisation {
            Normalisation::Softmax => in_strips(false),
            Normalisation::LogSoftmax => in_strips(true),
            Normalisation::Layer { .. } => false,
        };
        if is_done {
            return Ok(());
        }
        let slices = Slices::along(&[result.read_only(), x], dim);
        let (dtype, length) = (x.dtype, slices.run().size);
        for_ranges(slices.outer.count(), GRAIN.div_ceil(4 * length), &|numbers| {
            for offsets in numbers.map(|number| slices.outer.offsets(number)) {
                let line = |operand: usize, view: &View| {
                    let address = view.address.get() + offsets[operand] * dtype.size();
                    Line { dtype, address, step: slices.run().strides[operand], length }
                };
                let (result, x) = (line(0, &result.read_only()), line(1, &x));
                with_dtype!(dtype.compute(), [Float Double], T => match normalisation {
                    Normalisation::Softmax => softmax::<T>(&result, &x, false),
                    Normalisation::LogSoftmax => softmax::<T>(&result, &x, true),
                    Normalisation::Layer { affine, epsilon } => layer_norm::<T>(&result, &x, affine, epsilon),
                });
            }
        });
        Ok(())
    }
}

fn softmax<T: Real>(result: &Line, x: &Line, is_log: bool) {
    let (mut largest, mut sum) = (T::neg_infinity(), 0.0);
    x.each_tile(
        #[inline(always)]
        |_, tile: &mut [T]| largest = in_lanes(tile, tile, largest, |x, _| x, larger),
    );
    x.each_tile(
        #[inline(always)]
        |_, tile: &mut [T]| {
            tile.iter_mut().for_each(|x| *x = exp(*x - largest));
            sum += in_lanes(tile, tile, 0.0, |x, _| x.widened(), Total::plus);
        },
    );
    let (log_sum, sum): (T, T) = (sum.ln().cast(), sum.cast());
    x.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            match is_log {
                true => tile.iter_mut().for_each(|x| *x = *x - largest - log_sum),
                false => tile.iter_mut().for_each(|x| *x = exp(*x - largest) / sum),
            }
            result.write(first, tile);
        },
    );
}

fn softmax_of_strip<T: Real>([result, x]: [Strip; 2], is_log: bool) {
    let (mut largest, mut sums) = ([T::neg_infinity(); WIDTH], [0.0; WIDTH]);
    x.each_row(
        #[inline(always)]
        |_, row: &mut [T]| largest.iter_mut().zip(row).for_each(|(largest, x)| *largest = larger(*largest, *x)),
    );
    x.each_row(
        #[inline(always)]
        |_, row: &mut [T]| {
            row.iter_mut().zip(&largest).for_each(|(x, largest)| *x = exp(*x - *largest));
            sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term.widened());
        },
    );
    let mut totals = [T::zero(); WIDTH];
    for (total, &sum) in totals.iter_mut().zip(&sums[..x.width()]) {
        *total = if is_log { sum.ln() } else { sum }.cast();
    }
    x.each_row(
        #[inline(always)]
        |place, row: &mut [T]| {
            let each = row.iter_mut().zip(&largest).zip(&totals);
            match is_log {
                true => each.for_each(|((x, largest), total)| *x = *x - *largest - *total),
                false => each.for_each(|((x, largest), total)| *x = exp(*x - *largest) / *total),
            }
            result.row(place).write(0, row);
        },
    );
}

/// What layer normalisation subtracts from a line, and then multiplies it by.
pub(super) fn mean_and_scale<T: Real>(x: &Line, epsilon: f64) -> (f64, f64) {
    let mut moments = Moments::NONE;
    x.each_tile(
        #[inline(always)]
        |_, tile: &mut [T]| moments = moments.join(Moments::of(tile)),
    );
    (moments.mean, (moments.spread / moments.count + epsilon).sqrt().recip())
}

fn layer_norm<T: Real>(result: &Line, x: &Line, affine: Option<[View; 2]>, epsilon: f64) {
    let (mean, scale) = mean_and_scale::<T>(x, epsilon);
    x.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            tile.iter_mut().for_each(|x| *x = ((x.widened() - mean) * scale).cast());
            if let Some(vectors) = affine {
                let [weight, bias] = vectors.map(|view| Line { address: view.address.get(), step: 1, ..*x });
                let (mut weights, mut biases) = (Buffer::uninit(), Buffer::uninit());
                let pairs = weight.read::<T>(first, &mut weights).iter().zip(bias.read::<T>(first, &mut biases));
                tile.iter_mut().zip(pairs).for_each(|(x, (weight, bias))| *x = *x * *weight + *bias);
            }
            result.write(first, tile);
        },
    );
}
