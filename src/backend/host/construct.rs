//! Sequences, triangles, cross products and distances on the host.

use std::f64::consts::LN_10;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::runs::Runs;
use super::simd::vectorised;
use super::{Host, threads};
use crate::backend::construct::{Construct, Sequence};
use crate::backend::math::{Computed, Number};
use crate::backend::{View, ViewMut};
use crate::dtype::{Complex64, Element, Scalar, with_dtype};
use crate::error::Result;

/// The distances that are summed side by side, in the nearest cache.
const DISTANCES_AT_ONCE: usize = 512;

/// A position as a double, in a way that vectors have instructions for. It is below 2^52.
#[inline(always)]
fn exactly(position: i64) -> f64 {
    const MARK: f64 = (1u64 << 52) as f64;
    f64::from_bits(MARK.to_bits() | position as u64) - MARK
}

impl Construct for Host {
    unsafe fn sequence(&self, result: ViewMut, sequence: Sequence) -> Result<()> {
        let Sequence { start, rise, run, is_exponent } = sequence;
        if result.dtype.is_integer() {
            let (start, rise) = (start.to::<i64>(), rise.to::<i64>());
            let term = move |i: i64| start.wrapping_add(rise.wrapping_mul(i));
            with_dtype!(result.dtype, [Byte Char Short Int Long], T => generate(result, move |i| term(i).cast::<T>()));
            return Ok(());
        }
        let (start, rise) = (start.to::<Complex64>(), rise.to::<Complex64>());
        let term = move |start: f64, rise: f64, i: i64| start + i as f64 * rise / run;
        let (real, imaginary) = (move |i| term(start.re, rise.re, i), move |i| term(start.im, rise.im, i));
        // A loop for each case: given a choice inside one, the compiler works out the power in any case.
        match (result.dtype.is_complex(), is_exponent) {
            (false, false) if run == 1.0 => with_dtype!(result.dtype, [Half Float Double], T => {
                generate(result, move |i| (start.re + exactly(i) * rise.re).cast::<T>())
            }),
            (false, false) => with_dtype!(result.dtype, [Half Float Double], T => {
                generate(result, move |i| real(i).cast::<T>())
            }),
            (false, true) => with_dtype!(result.dtype, [Half Float Double], T => {
                generate(result, move |i| 10f64.powf(real(i)).cast::<T>())
            }),
            (true, false) => with_dtype!(result.dtype, [ZFloat ZDouble], T => {
                generate(result, move |i| Complex64::new(real(i), imaginary(i)).cast::<T>())
            }),
            (true, true) => with_dtype!(result.dtype, [ZFloat ZDouble], T => {
                generate(result, move |i| Complex64::from_polar(10f64.powf(real(i)), imaginary(i) * LN_10).cast::<T>())
            }),
        }
        Ok(())
    }

    unsafe fn band(&self, result: ViewMut, source: View, [lowest, highest]: [i64; 2]) -> Result<()> {
        let (columns, size) = (result.sizes[1], result.dtype.size());
        let (length, bytes_before) = (columns * size, |column: i64| column.clamp(0, columns as i64) as usize * size);
        threads::for_ranges(result.sizes[0], threads::GRAIN.div_ceil(columns), &|rows| {
            for row in rows {
                let (start, end) = (bytes_before(row as i64 + lowest), bytes_before(row as i64 + highest + 1));
                let (to, from) = (
                    result.address.offset(row * length).pointer::<u8>(),
                    source.address.offset(row * length).pointer::<u8>(),
                );
                // SAFETY: the three parts make up the row, and `copy` allows the source to be the result.
                unsafe {
                    to.write_bytes(0, start);
                    std::ptr::copy(from.add(start), to.add(start), end - start);
                    to.add(end).write_bytes(0, length - end);
                }
            }
        });
        Ok(())
    }

    unsafe fn cross(&self, result: ViewMut, x: View, y: View, dim: usize) -> Result<()> {
        with_dtype!(result.dtype, [Byte Char Short Int Long Float Double ZFloat ZDouble], T => {
            cross::<<T as Computed>::As>([result.read_only(), x, y], dim)
        });
        Ok(())
    }

    unsafe fn distances(&self, result: ViewMut, rows: View, columns: View, gain: Scalar) -> Result<()> {
        with_dtype!(result.dtype, [Byte Char Short Int Long Float Double], T => {
            distances::<<T as Computed>::As>(result, rows, columns, bytemuck::cast(gain.to::<T>()))
        });
        Ok(())
    }
}

fn generate<T: Element>(result: ViewMut, element: impl Fn(i64) -> T + Sync) {
    threads::for_ranges(result.count(), threads::GRAIN, &|positions| {
        // SAFETY: the result is contiguous, and the ranges are apart.
        let part = unsafe { from_raw_parts_mut(result.pointer::<T>().add(positions.start), positions.len()) };
        generate_from(positions.start as i64, part, &element);
    });
}

#[inline(never)]
fn generate_from<T>(first: i64, part: &mut [T], element: &impl Fn(i64) -> T) {
    vectorised(
        #[inline(always)]
        || part.iter_mut().enumerate().for_each(|(i, slot)| *slot = element(first + i as i64)),
    );
}

fn cross<T: Number>(views: [View; 3], dim: usize) {
    let mut walk = View::walk(&views);
    let along = walk.remove(dim).strides;
    let runs = Runs::new(walk.ordered_by(0).merged());
    threads::for_ranges(runs.count(), threads::GRAIN / 4, &|positions| {
        runs.for_each(positions, &|at, height, length| {
            for (row, column) in (0..height).flat_map(|row| (0..length).map(move |column| (row, column))) {
                let part = |k: usize, part: usize| {
                    let offset = at[k] + row * runs.down[k] + column * runs.strides[k] + part * along[k];
                    (views[k].address.get() as *mut T).wrapping_add(offset)
                };
                for (own, next, last) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
                    // SAFETY: each operand has three elements along `dim` here, and the result overlaps nothing.
                    unsafe { *part(0, own) = *part(1, next) * *part(2, last) - *part(1, last) * *part(2, next) };
                }
            }
        });
    });
}

/// Each sum goes in order, so vector instructions work across the sums.
fn distances<T: Number + Sync>(result: ViewMut, rows: View, columns: View, gain: T) {
    let (depth, width) = (columns.sizes[0], columns.sizes[1]);
    // SAFETY: both are contiguous, and of this type.
    let [rows, columns] =
        [rows, columns].map(|view| unsafe { from_raw_parts(view.address.get() as *const T, view.count()) });
    threads::for_ranges(result.sizes[0], threads::GRAIN.div_ceil(columns.len()), &|part| {
        for left in (0..width).step_by(DISTANCES_AT_ONCE) {
            for row in part.clone() {
                let length = DISTANCES_AT_ONCE.min(width - left);
                // SAFETY: this lies within a row of the result that only this thread has.
                let sums = unsafe { from_raw_parts_mut(result.address.pointer::<T>().add(row * width + left), length) };
                sums.fill(T::zero());
                vectorised(
                    #[inline(always)]
                    || {
                        for (&x, others) in rows[row * depth..].iter().zip(columns.chunks(width)) {
                            sums.iter_mut().zip(&others[left..]).for_each(|(sum, &y)| *sum = *sum + (x - y) * (x - y));
                        }
                    },
                );
                sums.iter_mut().for_each(|sum| *sum = gain * *sum);
            }
        }
    });
}
