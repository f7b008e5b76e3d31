//! Convolution on the host, a row of the result at a time, with neighbouring sums side by side in registers.

use std::borrow::Cow;
use std::ops::Range;

use super::simd::vectorised;
use super::{Host, filled, threads};
use crate::backend::convolution::{Convolution, Correlation};
use crate::backend::math::{Computed, Number};
use crate::dtype::with_dtype;
use crate::error::Result;

impl Convolution for Host {
    unsafe fn correlate(&self, job: &Correlation) -> Result<()> {
        let [depth, height, width] = job.result_sizes();
        let row_work = job.kernel_sizes.iter().fold(job.channels * width, |work, &size| work.saturating_mul(size));
        with_dtype!(job.dtype, [Byte Char Short Int Long Float Double ZFloat ZDouble], T => {
            let input = Input::<<T as Computed>::As>::new(job)?;
            threads::for_ranges(job.planes * depth * height, (4 * threads::GRAIN).div_ceil(row_work), &|rows| {
                // `for_each` would not be inlined, and so lose the wide vectors.
                vectorised(#[inline(always)] || for row in rows { Row::new(job, &input, row).fill() })
            });
        });
        Ok(())
    }
}

/// Results at which the kernel hangs over a side are summed one by one, so a copy with zeros there is quicker.
struct Input<'a, T: Clone> {
    elements: Cow<'a, [T]>,
    kernels: &'a [T],
    sizes: [usize; 3],
    overhang: [usize; 3],
}

impl<'a, T: Number> Input<'a, T> {
    fn new(job: &Correlation<'a>) -> Result<Self> {
        let (mut sizes @ [.., width], mut overhang @ [.., margin]) = (job.input_sizes, job.overhang());
        let [inputs, weights] = [sizes, job.kernel_sizes].map(|[d, h, w]| job.channels * d * h * w);
        // SAFETY: these are the arrays' sizes, and only the result is written meanwhile.
        let (elements, kernels) = unsafe {
            (
                std::slice::from_raw_parts(job.input.pointer::<T>(), (job.planes - 1) * job.input_step() + inputs),
                std::slice::from_raw_parts(job.kernel.pointer::<T>(), job.planes * weights),
            )
        };
        // An infinite weight would make NaN of a zero.
        if !(1..=width).contains(&margin) || !kernels.iter().all(|&weight| (weight * T::zero()).is_zero()) {
            return Ok(Input { elements: elements.into(), kernels, sizes, overhang });
        }
        (sizes[2], overhang[2]) = (width + 2 * margin, 0);
        let mut padded = filled(T::zero(), elements.len() / width * sizes[2])?;
        for (to, from) in padded.chunks_exact_mut(sizes[2]).zip(elements.chunks_exact(width)) {
            to[margin..][..width].copy_from_slice(from);
        }
        Ok(Input { elements: padded.into(), kernels, sizes, overhang })
    }
}

struct Row<'a, T> {
    job: &'a Correlation<'a>,
    /// The channels of this row's plane.
    input: &'a [T],
    sizes: [usize; 3],
    overhang: [usize; 3],
    kernel: &'a [T],
    result: *mut T,
    z: usize,
    y: usize,
}

impl<'a, T: Number> Row<'a, T> {
    #[inline(always)]
    fn new(job: &'a Correlation, all: &'a Input<T>, row: usize) -> Self {
        let [depth, height, width] = job.result_sizes();
        let plane = row / (depth * height);
        let [inputs, weights] = [all.sizes, job.kernel_sizes].map(|[d, h, w]| job.channels * d * h * w);
        Row {
            job,
            input: &all.elements[if job.shares_input { 0 } else { plane * inputs }..][..inputs],
            sizes: all.sizes,
            overhang: all.overhang,
            kernel: &all.kernels[plane * weights..][..weights],
            result: job.result.pointer::<T>().wrapping_add(row * width),
            z: row / height % depth,
            y: row % height,
        }
    }

    #[inline(always)]
    fn fill(&self) {
        // Neighbours go together where the kernel's whole width lies within the input.
        let (width, overhang) = (self.job.result_sizes()[2], self.overhang[2]);
        let inner = overhang..width.saturating_sub(overhang).max(overhang);
        let inner = match inner.len() {
            32.. => self.cover::<32>(inner),
            16.. => self.cover::<16>(inner),
            4.. => self.cover::<4>(inner),
            _ => 0..0,
        };
        for x in (0..inner.start).chain(inner.end..width) {
            self.sum::<1>(x);
        }
    }

    /// The last `N` results overlap those before them.
    #[inline(always)]
    fn cover<const N: usize>(&self, results: Range<usize>) -> Range<usize> {
        for x in results.clone().step_by(N) {
            self.sum::<N>(x.min(results.end - N));
        }
        results
    }

    /// The kernel's positions along an axis that meet the input, at this position of the result.
    #[inline(always)]
    fn taps(&self, axis: usize, position: usize) -> Range<usize> {
        let overhang = self.overhang[axis];
        let end = self.job.kernel_sizes[axis].min(self.sizes[axis] + overhang - position);
        overhang.saturating_sub(position)..end
    }

    /// Writes `N` results from `x` on. Each row of the kernel is summed on its own first, which rounds less.
    #[inline(always)]
    fn sum<const N: usize>(&self, x: usize) {
        let ([depth, height, width], [kd, kh, kw]) = (self.sizes, self.job.kernel_sizes);
        let ([front, top, left], [deep, down, across]) =
            (self.overhang, [self.taps(0, self.z), self.taps(1, self.y), self.taps(2, x)]);
        let (volume, mut totals) = (kd * kh * kw, [T::zero(); N]);
        let (origin, step) = if self.job.flipped { (volume - 1, -1) } else { (0, 1) };
        // SAFETY: the taps lie within the kernel and meet the input, for all `N` results. Those lie within the row,
        // which no other thread has.
        unsafe {
            for channel in 0..self.job.channels {
                for kz in deep.clone() {
                    for ky in down.clone() {
                        let row = (channel * depth + self.z + kz - front) * height + self.y + ky - top;
                        let inputs = self.input.as_ptr().add(row * width + x + across.start - left);
                        let first = ((kz * kh + ky) * kw + across.start) as isize;
                        let weights = self.kernel.as_ptr().add(channel * volume + origin).offset(step * first);
                        let mut sums = [T::zero(); N];
                        for tap in 0..across.len() {
                            let window = *inputs.add(tap).cast::<[T; N]>();
                            let weight = *weights.offset(step * tap as isize);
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
            self.result.add(x).cast::<[T; N]>().write(totals);
        }
    }
}
