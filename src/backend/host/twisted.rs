//! Random fills of host classes, with the bits that Torch7 makes of the twister's words.

use std::f64::consts::PI;

use super::random::{TILE, fill_tiles};
use super::simd::vectorised;
use crate::backend::ViewMut;
use crate::backend::math::series;
use crate::backend::random::twister::{exponential, radius};
use crate::backend::random::{Distribution, Twister, uniform_cap};
use crate::dtype::DType;

/// Bounds, with much to spare, how far vector code's functions are from the C library's, relative to their size.
const DOUBT: f64 = 1e-13;

/// Whether every double so near rounds to the same float.
#[inline(always)]
fn is_settled(value: f64, doubt: f64) -> bool {
    (value - doubt) as f32 == (value + doubt) as f32
}

impl Twister {
    /// # Safety
    /// The view must be contiguous, real, and live in host memory.
    pub unsafe fn fill(&mut self, target: &ViewMut, distribution: Distribution) {
        let (tiles, is_float) = (0..target.count().div_ceil(TILE), target.dtype == DType::Float);
        match distribution {
            Distribution::Integers { .. } => {
                fill_tiles::<i64>(target, tiles, &mut |_, tile| tile.fill_with(|| self.sample(distribution).to()));
            }
            Distribution::Uniform { low, high } => {
                let cap = uniform_cap(low, high, target.dtype);
                fill_tiles(target, tiles, &mut |_, tile| self.fill_by(tile, |unit| cap.min(unit * (high - low) + low)));
            }
            Distribution::Bernoulli { chance } => {
                fill_tiles(target, tiles, &mut |_, tile| {
                    self.fill_by(tile, |unit| ((unit <= chance) & (chance > 0.0)).into())
                });
            }
            Distribution::Normal { mean, deviation } if is_float => {
                fill_tiles(target, tiles, &mut |_, tile| self.fill_normal_floats(tile, mean, deviation));
            }
            Distribution::Exponential { rate } if is_float => {
                fill_tiles(target, tiles, &mut |_, tile| self.fill_exponential_floats(tile, rate));
            }
            _ => fill_tiles::<f64>(target, tiles, &mut |_, tile| tile.fill_with(|| self.sample(distribution).to())),
        }
    }

    fn fill_by(&mut self, tile: &mut [f64], function: impl Fn(f64) -> f64) {
        vectorised(
            #[inline(always)]
            || self.map_units(tile, function),
        );
    }

    /// Vector code does them all, and the C library again those whose rounding to a float is in doubt.
    fn fill_exponential_floats(&mut self, tile: &mut [f64], rate: f64) {
        let units = &mut [0.0; TILE][..tile.len()];
        self.fill_by(units, |unit| unit);
        vectorised(
            #[inline(always)]
            || {
                for (value, unit) in tile.iter_mut().zip(&*units) {
                    *value = -1.0 / rate * series::log(1.0 - unit);
                }
            },
        );
        for (value, &unit) in tile.iter_mut().zip(&*units).filter(|(value, _)| !is_settled(**value, DOUBT * **value)) {
            *value = exponential(unit, rate);
        }
    }

    /// As `fill_exponential_floats`. The last pair is drawn in the usual way, since the twister's state holds it.
    fn fill_normal_floats(&mut self, tile: &mut [f64], mean: f64, deviation: f64) {
        let (spare, rest) = tile.split_at_mut(usize::from(self.has_spare()));
        let (pairs, last) = rest.split_at_mut(rest.len().saturating_sub(1) / 2 * 2);
        spare.fill_with(|| self.sample(Distribution::Normal { mean, deviation }).to());
        let units = &mut [0.0; TILE][..pairs.len()];
        self.fill_by(units, |unit| unit);
        let (pairs, units) = (pairs.as_chunks_mut::<2>().0, units.as_chunks::<2>().0);
        vectorised(
            #[inline(always)]
            || {
                for (pair, &[turn, depth]) in pairs.iter_mut().zip(units) {
                    let (angle, radius) = (2.0 * PI * turn, (-2.0 * series::log(1.0 - depth)).sqrt());
                    let (cosine, sine) = (series::shifted_sine(angle, 0.5, 10), series::shifted_sine(angle, 0.0, 10));
                    *pair = [radius * cosine * deviation + mean, radius * sine * deviation + mean];
                }
            },
        );
        // No radius is above 7.
        let doubt = DOUBT * (7.0 * deviation.abs() + mean.abs());
        for (pair, &[turn, depth]) in pairs.iter_mut().zip(units) {
            if !(is_settled(pair[0], doubt) & is_settled(pair[1], doubt)) {
                *pair = [f64::cos, f64::sin].map(|part| radius(depth) * part(2.0 * PI * turn) * deviation + mean);
            }
        }
        last.fill_with(|| self.sample(Distribution::Normal { mean, deviation }).to());
    }
}
