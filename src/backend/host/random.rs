//! Random fills on the host for Cuda classes: the stream of `kernels/random/fill.cu`.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use super::strided::convert;
use super::{Host, threads};
use crate::backend::ViewMut;
use crate::backend::random::philox::Shuffle;
use crate::backend::random::{Distribution, Philox, Random, uniform_cap};
use crate::dtype::{DType, Element};
use crate::error::Result;

/// Elements made at a time, in the widest type, before they are converted. A whole number of Philox blocks.
pub const TILE: usize = 512;

/// Sets a range of tiles of a contiguous view. `make` is given each tile with the position of its first element.
pub fn fill_tiles<T: Element>(target: &ViewMut, tiles: Range<usize>, make: &mut dyn FnMut(usize, &mut [T])) {
    let mut values = [T::zeroed(); TILE];
    for start in tiles.map(|tile| tile * TILE) {
        let length = TILE.min(target.count() - start);
        make(start, &mut values[..length]);
        let address = target.address.get() + start * target.dtype.size();
        // SAFETY: the run lies within the view, which is contiguous, and no other tile has it.
        unsafe { convert((address, target.dtype), (values.as_ptr() as usize, T::DTYPE), length) };
    }
}

impl Random for Host {
    unsafe fn draw(&self, target: &ViewMut, distribution: Distribution, philox: Philox) -> Result<()> {
        let lanes = if distribution.is_wide(target.dtype) { 2 } else { 4 };
        let work = |tiles| match distribution {
            Distribution::Permutation => {
                let shuffle = Shuffle::new(target.count(), philox);
                fill_tiles::<i64>(target, tiles, &mut |start, tile| {
                    tile.iter_mut()
                        .zip(start as u64..)
                        .for_each(|(value, place)| *value = shuffle.at(place) as i64 + 1);
                });
            }
            Distribution::Integers { low, high } => fill_tiles(target, tiles, &mut |start, tile| {
                let count = u128::from(high.abs_diff(low)) + 1;
                let pick = |bits: u64| low.wrapping_add_unsigned(((u128::from(bits) * count) >> 64) as u64);
                each_block(philox, start, tile, lanes, |words| joined(words).map(pick));
            }),
            _ => fill_tiles(target, tiles, &mut |start, tile| {
                each_block(philox, start, tile, lanes, |words| real_values(distribution, target.dtype, words));
            }),
        };
        threads::for_ranges(target.count().div_ceil(TILE), threads::GRAIN / 8 / TILE, &work);
        Ok(())
    }
}

/// Gives each run of `lanes` elements the first values that its block makes.
fn each_block<T: Copy, const N: usize>(
    philox: Philox,
    start: usize,
    tile: &mut [T],
    lanes: usize,
    values: impl Fn([u32; 4]) -> [T; N],
) {
    for (run, number) in tile.chunks_mut(lanes).zip((start / lanes) as u64..) {
        run.copy_from_slice(&values(philox.block(number))[..run.len()]);
    }
}

fn joined(words: [u32; 4]) -> [u64; 2] {
    [0, 2].map(|at| u64::from(words[at]) | u64::from(words[at + 1]) << 32)
}

/// The values of one block. A wide distribution has only the first two.
fn real_values(distribution: Distribution, dtype: DType, words: [u32; 4]) -> [f64; 4] {
    let (wide, [first, second]) = (distribution.is_wide(dtype), joined(words));
    // In [0, 1), and in (0, 1] with the fine steps near 0 that the tail of a logarithm needs.
    let (units, positives) = if wide {
        let units = [first, second, 0, 0].map(|bits| (bits >> 11) as f64 * (f64::EPSILON / 2.0));
        (units, units.map(|unit| unit + f64::EPSILON / 2.0))
    } else {
        let positive = |word: u32| f64::from((word as f32 + 0.5) / 4_294_967_296.0);
        (words.map(|word| f64::from(word >> 8) / 16_777_216.0), words.map(positive))
    };
    let normals = |mean: f64, deviation: f64| -> [f64; 4] {
        bytemuck::cast([0, 2].map(|at| {
            let radius = (-2.0 * positives[at].ln()).sqrt() * deviation;
            let (sin, cos) = (TAU * (units[at + 1] - 0.5)).sin_cos();
            [radius * cos + mean, radius * sin + mean]
        }))
    };
    match distribution {
        Distribution::Uniform { low, high } => {
            let cap = uniform_cap(low, high, dtype);
            let narrow = |unit: f64| f64::from(unit as f32 * (high - low) as f32 + low as f32);
            units.map(|unit| cap.min(if wide { unit * (high - low) + low } else { narrow(unit) }))
        }
        Distribution::Normal { mean, deviation } => normals(mean, deviation),
        Distribution::LogNormal { mean, deviation } => normals(mean, deviation).map(f64::exp),
        Distribution::Exponential { rate } => positives.map(|positive| positive.ln().abs() / rate),
        Distribution::Cauchy { median, scale } => units.map(|unit| median + scale * (PI * (unit - 0.5)).tan()),
        Distribution::Geometric { log_failure } => {
            positives.map(|positive| (positive.ln() / log_failure).trunc() + 1.0)
        }
        Distribution::Bernoulli { chance } => words.map(|word| (f64::from(word) < chance * 4_294_967_296.0).into()),
        Distribution::Integers { .. } | Distribution::Permutation => unreachable!("these are drawn as Longs"),
    }
}
