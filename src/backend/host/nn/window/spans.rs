//! Where windows lie along one axis. `kernels/window/shared.cuh` has the same rules for the GPU.

use num_traits::Float;

use crate::backend::host::reserved;
use crate::backend::nn::window::{Axis, Combine, Rule, Windows};
use crate::dtype::Element;
use crate::error::Result;

/// The taps of a window that meet the input.
#[derive(Clone, Copy)]
pub struct Span<A> {
    pub first: usize,
    pub count: usize,
    pub step: usize,
    /// Taps in the padding before `first`.
    pub skipped: usize,
    /// Of the first tap, and of each other.
    pub weights: [A; 2],
    pub divisor: A,
}

impl<A: Float + Element> Span<A> {
    /// The spans of every position of the output, along each axis.
    pub fn all(windows: &Windows) -> Result<[Vec<Span<A>>; 3]> {
        let [deep, down, across] = windows.axes.map(|axis| {
            let mut spans = reserved(axis.output)?;
            spans.extend((0..axis.output).map(|position| Span::new(windows, &axis, position, A::zero())));
            Result::<_>::Ok(spans)
        });
        Ok([deep?, down?, across?])
    }

    /// Moves fractional spans to where a plane's samples put them.
    pub fn shift<T: Element>(all: &mut [Vec<Span<A>>; 3], windows: &Windows, samples: &[T]) {
        for ((spans, axis), sample) in all.iter_mut().zip(&windows.axes).rev().zip(samples) {
            for (position, span) in spans.iter_mut().enumerate() {
                *span = Span::new(windows, axis, position, sample.cast());
            }
        }
    }

    fn new(windows: &Windows, axis: &Axis, position: usize, sample: A) -> Span<A> {
        let real = |count: usize| (count as i64).cast::<A>();
        let scaled = |position: usize, rise: usize, run: usize| {
            let (product, run) = (position as u128 * rise as u128, run.max(1) as u128);
            ((product / run) as usize, (product % run) as usize)
        };
        let (start, last) = ((position * axis.stride) as isize - axis.padding, axis.input as isize - 1);
        let (mut skipped, mut weights) = (0, [A::one(); 2]);
        let (first, count) = match windows.rule {
            Rule::Sliding => {
                skipped = start.min(0).unsigned_abs().div_ceil(axis.dilation);
                let end = axis.size.min(((last + 1 - start) as usize).div_ceil(axis.dilation));
                (start + (skipped * axis.dilation) as isize, end.saturating_sub(skipped))
            }
            Rule::Adaptive => {
                let [(first, _), (end, rest)] = [position, position + 1].map(|at| scaled(at, axis.input, axis.output));
                (first as isize, end + usize::from(rest > 0) - first)
            }
            Rule::Fractional => {
                let room = axis.input - axis.size;
                let pace = real(room) / real(axis.output - 1);
                let first = (((real(position) + sample) * pace).trunc() - (sample * pace).trunc()).cast::<i64>();
                let first = if position + 1 == axis.output { room as i64 } else { first.clamp(0, room as i64) };
                (first as isize, axis.size)
            }
            Rule::Nearest => (scaled(position, axis.input, axis.output).0 as isize, 1),
            Rule::Linear => {
                let (first, rest) = scaled(position, axis.input - 1, axis.output - 1);
                let fraction = real(rest) / real((axis.output - 1).max(1));
                weights = [A::one() - fraction, fraction];
                (first as isize, 1 + usize::from(rest > 0))
            }
            Rule::Zeros => (start, usize::from((0..=last).contains(&start))),
            Rule::Replicate => (start.clamp(0, last), 1),
            Rule::Reflect => (if start > last { 2 * last - start } else { start.abs() }, 1),
        };
        let divisor = match windows.combine {
            Combine::Mean => count,
            Combine::PaddedMean => axis.size.min((last + 1 + axis.padding - start) as usize),
            Combine::Sum | Combine::Max(_) => 1,
        };
        let first = if count == 0 { 0 } else { first as usize };
        Span { first, count, step: axis.dilation, skipped, weights, divisor: real(divisor) }
    }

    /// The position and the weight of each tap.
    #[inline(always)]
    pub fn taps(&self) -> impl Iterator<Item = (usize, A)> {
        (0..self.count).map(|tap| (self.first + tap * self.step, self.weights[tap.min(1)]))
    }

    /// Which tap of the whole window lies at a position.
    #[inline]
    pub fn tap_at(&self, position: usize) -> usize {
        self.skipped + if self.step == 1 { position - self.first } else { (position - self.first) / self.step }
    }

    #[inline]
    pub fn position_of(&self, tap: usize) -> Option<usize> {
        tap.checked_sub(self.skipped).filter(|&tap| tap < self.count).map(|tap| self.first + tap * self.step)
    }
}
