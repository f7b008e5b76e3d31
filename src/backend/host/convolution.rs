//! Convolution on the host, a row of the result at a time, with neighbouring sums side by side in registers.

use std::ops::Range;

use super::simd::vectorised;
use super::{Host, threads};
use crate::backend::convolution::{Convolution, Correlation};
use crate::backend::math::{Computed, Number};
use crate::dtype::with_dtype;
use crate::error::Result;

impl Convolution for Host {
    unsafe fn correlate(&self, job: &Correlation) -> Result<()> {
        let [depth, height, width] = job.result_sizes();
        let row_work = job.kernel_sizes.iter().fold(job.channels * width, |work, &size| work.saturating_mul(size));
        threads::for_ranges(job.planes * depth * height, (4 * threads::GRAIN).div_ceil(row_work), &|rows| {
            with_dtype!(job.dtype, [Byte Char Short Int Long Float Double ZFloat ZDouble], T => vectorised(
                #[inline(always)]
                || rows.for_each(#[inline(always)] |row| Row::<<T as Computed>::As>::new(job, row).fill()),
            ))
        });
        Ok(())
    }
}

struct Row<'a, T> {
    job: &'a Correlation<'a>,
    /// The channels of this row's plane.
    input: &'a [T],
    kernel: &'a [T],
    result: *mut T,
    z: usize,
    y: usize,
}

impl<'a, T: Number> Row<'a, T> {
    #[inline(always)]
    fn new(job: &'a Correlation, row: usize) -> Self {
        let [depth, height, width] = job.result_sizes();
        let plane = row / (depth * height);
        let [inputs, weights] = [job.input_sizes, job.kernel_sizes].map(|[d, h, w]| job.channels * d * h * w);
        // SAFETY: the plane and the row lie within their arrays, and only the result is written meanwhile.
        unsafe {
            Row {
                job,
                input: std::slice::from_raw_parts(job.input.pointer::<T>().add(plane * job.input_step()), inputs),
                kernel: std::slice::from_raw_parts(job.kernel.pointer::<T>().add(plane * weights), weights),
                result: job.result.pointer::<T>().add(row * width),
                z: row / height % depth,
                y: row % height,
            }
        }
    }

    #[inline(always)]
    fn fill(&self) {
        let (width, overhang) = (self.job.result_sizes()[2], self.job.overhang()[2]);
        let mut x = 0;
        while x < width {
            // Neighbours go together where the kernel's whole width lies within the input.
            x += match if x < overhang { 0 } else { (width - overhang).saturating_sub(x) } {
                32.. => self.sum::<32>(x),
                8.. => self.sum::<8>(x),
                _ => self.sum::<1>(x),
            };
        }
    }

    /// The kernel's positions along an axis that meet the input, at this position of the result.
    #[inline(always)]
    fn taps(&self, axis: usize, position: usize) -> Range<usize> {
        let overhang = self.job.overhang()[axis];
        let end = self.job.kernel_sizes[axis].min(self.job.input_sizes[axis] + overhang - position);
        overhang.saturating_sub(position)..end
    }

    /// Writes `N` results from `x` on. Each row of the kernel is summed on its own first, which rounds less.
    #[inline(always)]
    fn sum<const N: usize>(&self, x: usize) -> usize {
        let ([depth, height, width], [kd, kh, kw]) = (self.job.input_sizes, self.job.kernel_sizes);
        let ([front, top, left], across, volume) = (self.job.overhang(), self.taps(2, x), kd * kh * kw);
        let mut totals = [T::zero(); N];
        for (channel, weights) in self.kernel.chunks_exact(volume).enumerate() {
            for kz in self.taps(0, self.z) {
                for ky in self.taps(1, self.y) {
                    let row = (channel * depth + self.z + kz - front) * height + self.y + ky - top;
                    let inputs = &self.input[row * width + x + across.start - left..][..across.len() + N - 1];
                    let mut sums = [T::zero(); N];
                    for (window, tap) in inputs.windows(N).zip((kz * kh + ky) * kw + across.start..) {
                        let weight = weights[if self.job.flipped { volume - 1 - tap } else { tap }];
                        for lane in 0..N {
                            sums[lane] = sums[lane] + window[lane] * weight;
                        }
                    }
                    for lane in 0..N {
                        totals[lane] = totals[lane] + sums[lane];
                    }
                }
            }
        }
        // SAFETY: these results lie within the row, which no other thread has.
        unsafe { self.result.add(x).cast::<[T; N]>().write(totals) };
        N
    }
}
