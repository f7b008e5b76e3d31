//! Windows on the host, a row of the output at a time. Whole rows of the input are combined first, in vectors.

mod spans;

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use num_traits::Float;
use spans::Span;

use crate::backend::host::room::{Workers, check_room};
use crate::backend::host::simd::vectorised;
use crate::backend::host::sort::{Entry, Keyed};
use crate::backend::host::{Host, threads};
use crate::backend::nn::window::{Combine, Numbering, Rule, Window, Windows};
use crate::backend::{AddressMut, View, ViewMut};
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;

/// Calls a function with the type of the elements, and the type that they compute in.
macro_rules! with_floats {
    ($dtype:expr, $function:ident $arguments:tt) => {
        match $dtype {
            dtype if dtype.is_half() => with_dtype!(dtype, [Half], T => $function::<T, f32> $arguments),
            DType::Float => $function::<f32, f32> $arguments,
            _ => $function::<f64, f64> $arguments,
        }
    };
}

impl Window for Host {
    unsafe fn gather(
        &self,
        windows: &Windows,
        input: View,
        samples: Option<View>,
        output: ViewMut,
        indices: Option<ViewMut>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_floats!(input.dtype, gather(windows, input, samples, output, indices)) }
    }

    unsafe fn spread(&self, windows: &Windows, from: View, indices: Option<View>, into: ViewMut) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_floats!(from.dtype, spread(windows, from, indices, into)) }
    }
}

/// # Safety
/// The view is contiguous, and nothing writes to it meanwhile.
unsafe fn elements<T: Element>(view: View<'_>) -> &[T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(view.pointer(), view.count()) }
}

/// # Safety
/// The view is contiguous and has these runs of `length` elements, which nothing else uses meanwhile.
unsafe fn runs<'a, T: Element>(view: &ViewMut<'a>, runs: &Range<usize>, length: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(view.pointer::<T>().add(runs.start * length), runs.len() * length) }
}

/// Two lists of zeros, the one of the wider type first.
///
/// # Safety
/// The block has room for them, and nothing else uses it meanwhile.
unsafe fn zeroed<'a, P: Pod, Q: Pod>(block: AddressMut<'a>, [first, second]: [usize; 2]) -> (&'a mut [P], &'a mut [Q]) {
    let (split, bytes) = (first * size_of::<P>(), first * size_of::<P>() + second * size_of::<Q>());
    // SAFETY: the caller's promise.
    let (first, second) = unsafe {
        block.pointer::<u8>().write_bytes(0, bytes);
        std::slice::from_raw_parts_mut(block.pointer::<u8>(), bytes).split_at_mut(split)
    };
    (cast_slice_mut(first), cast_slice_mut(second))
}

/// # Safety
/// As for `Window::gather`.
unsafe fn gather<T: Keyed, A: Float + Element>(
    windows: &Windows,
    input: View,
    samples: Option<View>,
    output: ViewMut,
    indices: Option<ViewMut>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (input, samples) = unsafe { (elements::<T>(input), samples.map(|samples| elements::<T>(samples))) };
    let ([depth, height, width], [inputs, outputs]) = (windows.axes, windows.plane_counts());
    let (plane_rows, row_length) = (depth.output * height.output, width.output * windows.features);
    let (grain, line_length) =
        (threads::GRAIN.div_ceil((inputs + outputs) / plane_rows), width.input * windows.features);
    let workers = Workers::new(windows.planes * plane_rows, grain, line_length * size_of::<u128>())?;
    let common = Span::<A>::all(windows)?;
    if samples.is_some() {
        check_room(workers.count() * common.iter().map(|spans| size_of_val(&spans[..])).sum::<usize>())?;
    }
    workers.run(&|rows, block| {
        // SAFETY: these rows are this thread's alone.
        let (output, mut indices) = unsafe {
            (runs::<T>(&output, &rows, row_length), indices.as_ref().map(|view| runs::<i64>(view, &rows, row_length)))
        };
        // SAFETY: the block has room for the line, in its widest type.
        let (line, _) = unsafe { zeroed::<u128, u8>(block, [line_length, 0]) };
        let is_narrow = T::LAST_KEY <= u32::MAX.into() && inputs < u64::LAST_POSITION;
        let mut spans = Cow::Borrowed(&common);
        for (done, (row, output)) in rows.zip(output.chunks_exact_mut(row_length)).enumerate() {
            let (plane, row) = (row / plane_rows, row % plane_rows);
            if let Some(samples) = samples.filter(|_| row == 0 || done == 0) {
                Span::shift(spans.to_mut(), windows, &samples[plane * windows.rank..][..windows.rank]);
            }
            let (input, row) = (&input[plane * inputs..][..inputs], Row::new(windows, &spans, row));
            let indices = indices.as_mut().map(|indices| &mut indices[done * row_length..][..row_length]);
            vectorised(
                #[inline(always)]
                || match windows.combine {
                    Combine::Max(numbering) if is_narrow => row.maxima::<T, u64>(
                        input,
                        &mut cast_slice_mut(line)[..line_length],
                        output,
                        indices,
                        numbering,
                    ),
                    Combine::Max(numbering) => row.maxima(input, line, output, indices, numbering),
                    _ if only_moves(windows) => row.picks(input, output),
                    _ => row.sums(input, &mut cast_slice_mut(line)[..line_length], output),
                },
            );
        }
    });
    Ok(())
}

/// # Safety
/// As for `Window::spread`.
unsafe fn spread<T: Element, A: Float + Element>(
    windows: &Windows,
    from: View,
    indices: Option<View>,
    into: ViewMut,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (from, indices) = unsafe { (elements::<T>(from), indices.map_or(&[][..], |indices| elements::<i64>(indices))) };
    let ([inputs, outputs], width) = (windows.plane_counts(), windows.axes[2]);
    let (spans, row_length) = (Span::<A>::all(windows)?, width.output * windows.features);
    let (grain, line_length) = (threads::GRAIN.div_ceil(inputs + outputs), width.input * windows.features);
    // Halves are summed apart.
    let apart = if T::DTYPE == A::DTYPE { 0 } else { inputs };
    Workers::new(windows.planes, grain, (apart + line_length) * size_of::<A>())?.run(&|planes, block| {
        // SAFETY: these planes are this thread's alone.
        let into = unsafe { runs::<T>(&into, &planes, inputs) };
        // SAFETY: the block has room for both.
        let (wide, line) = unsafe { zeroed::<A, A>(block, [apart, line_length]) };
        for (plane, into) in planes.zip(into.chunks_exact_mut(inputs)) {
            let places = plane * outputs..(plane + 1) * outputs;
            let totals = if apart > 0 { &mut *wide } else { cast_slice_mut(&mut *into) };
            totals.fill(A::zero());
            if windows.combine == Combine::Max(Numbering::Positions) && windows.features == 1 {
                // The windows do not matter.
                for (&index, from) in indices[places.clone()].iter().zip(&from[places]) {
                    if let Some(total) = totals.get_mut((index as usize).wrapping_sub(1)) {
                        *total = *total + from.cast();
                    }
                }
            } else {
                for (row, start) in places.step_by(row_length).enumerate() {
                    let (row, from) = (Row::new(windows, &spans, row), &from[start..][..row_length]);
                    match windows.combine {
                        Combine::Max(numbering) => row.route(from, &indices[start..], totals, numbering),
                        _ if only_moves(windows) => row.put_back(from, totals),
                        _ => row.share(from, line, totals),
                    }
                }
            }
            into.iter_mut().zip(&*wide).for_each(|(into, total)| *into = total.cast());
        }
    });
    Ok(())
}

/// Whether each window is one element, or none.
fn only_moves(windows: &Windows) -> bool {
    matches!(windows.rule, Rule::Nearest | Rule::Zeros | Rule::Replicate | Rule::Reflect)
}

/// The windows of one row of a plane of the output. A line has room for a row of the input.
struct Row<'a, A> {
    windows: &'a Windows,
    deep: &'a Span<A>,
    down: &'a Span<A>,
    across: &'a [Span<A>],
}

impl<'a, A: Float + Element> Row<'a, A> {
    #[inline(always)]
    fn new(windows: &'a Windows, [deep, down, across]: &'a [Vec<Span<A>>; 3], row: usize) -> Self {
        Row { windows, deep: &deep[row / down.len()], down: &down[row % down.len()], across }
    }

    /// Visits the rows of the input that the windows cross, with their weights.
    #[inline(always)]
    fn each_source(&self, mut visit: impl FnMut(usize, A)) {
        for (z, deep) in self.deep.taps() {
            for (y, down) in self.down.taps() {
                visit(z * self.windows.axes[1].input + y, deep * down);
            }
        }
    }

    /// Visits each place in the row with its span, its feature, and the number of features.
    #[inline(always)]
    fn each_place(&self, mut visit: impl FnMut(usize, &Span<A>, usize, usize)) {
        let features = self.windows.features;
        if features == 1 {
            return self.across.iter().enumerate().for_each(|(x, span)| visit(x, span, 0, 1));
        }
        for (x, span) in self.across.iter().enumerate() {
            (0..features).for_each(|feature| visit(x * features + feature, span, feature, features));
        }
    }

    #[inline(always)]
    fn sums<T: Element>(&self, input: &[T], line: &mut [A], output: &mut [T]) {
        let (length, divisor) = (line.len(), self.deep.divisor * self.down.divisor);
        line.fill(A::zero());
        self.each_source(|row, weight| {
            line.iter_mut().zip(&input[row * length..]).for_each(|(sum, x)| *sum = *sum + weight * x.cast());
        });
        self.each_place(|place, span, feature, features| {
            let sum = span.taps().fold(A::zero(), |sum, (x, weight)| sum + weight * line[x * features + feature]);
            output[place] = (sum / (divisor * span.divisor)).cast();
        });
    }

    /// Where the one row of the input starts, for windows that only move elements.
    #[inline(always)]
    fn source(&self) -> Option<usize> {
        let ([_, height, width], features) = (self.windows.axes.map(|axis| axis.input), self.windows.features);
        (self.deep.count * self.down.count > 0).then(|| (self.deep.first * height + self.down.first) * width * features)
    }

    /// As `sums`, for such windows.
    #[inline(always)]
    fn picks<T: Element>(&self, input: &[T], output: &mut [T]) {
        let Some(row) = self.source().map(|start| &input[start..]) else { return output.fill(T::zeroed()) };
        self.each_place(|place, span, feature, features| {
            output[place] = if span.count > 0 { row[span.first * features + feature] } else { T::zeroed() };
        });
    }

    /// The gradient of `picks`.
    fn put_back<T: Element>(&self, from: &[T], totals: &mut [A]) {
        let Some(row) = self.source().map(|start| &mut totals[start..]) else { return };
        self.each_place(|place, span, feature, features| {
            if span.count > 0 {
                row[span.first * features + feature] = row[span.first * features + feature] + from[place].cast();
            }
        });
    }

    /// The gradient of `sums`.
    fn share<T: Element>(&self, from: &[T], line: &mut [A], totals: &mut [A]) {
        let divisor = self.deep.divisor * self.down.divisor;
        line.fill(A::zero());
        self.each_place(|place, span, feature, features| {
            let share = from[place].cast::<A>() / (divisor * span.divisor);
            for (x, weight) in span.taps() {
                line[x * features + feature] = line[x * features + feature] + weight * share;
            }
        });
        self.each_source(|row, weight| {
            totals[row * line.len()..].iter_mut().zip(&*line).for_each(|(sum, &x)| *sum = *sum + weight * x);
        });
    }

    /// The line keeps the best of each column. Entries order as the elements do, the largest and then the first ahead.
    #[inline(always)]
    fn maxima<T: Keyed, E: Entry>(
        &self,
        input: &[T],
        line: &mut [E],
        output: &mut [T],
        mut indices: Option<&mut [i64]>,
        numbering: Numbering,
    ) {
        let (length, none) = (line.len(), E::new(T::LAST_KEY, E::LAST_POSITION));
        line.fill(none);
        self.each_source(
            #[inline(always)]
            |row, _| {
                for (n, (best, value)) in line.iter_mut().zip(&input[row * length..][..length]).enumerate() {
                    *best = E::new(value.key() ^ T::LAST_KEY, row * length + n).min(*best);
                }
            },
        );
        self.each_place(
            #[inline(always)]
            |place, span, feature, features| {
                let mut best = none;
                for tap in 0..span.count {
                    let entry = line[(span.first + tap * span.step) * features + feature];
                    best = std::hint::select_unpredictable(entry < best, entry, best);
                }
                output[place] = if best == none { f64::NEG_INFINITY.cast() } else { input[best.position()] };
                if let Some(indices) = &mut indices {
                    let position = if features == 1 { best.position() } else { best.position() / features };
                    indices[place] = if best == none { 0 } else { self.index(numbering, span, position) as i64 };
                }
            },
        );
    }

    #[inline(always)]
    fn index(&self, numbering: Numbering, span: &Span<A>, position: usize) -> usize {
        if numbering == Numbering::Positions {
            return position + 1;
        } else if self.windows.rank == 1 {
            return span.tap_at(position);
        }
        let [_, height, width] = self.windows.axes.map(|axis| axis.input);
        let (row, column) = (position / width, position % width);
        let taps = [self.deep.tap_at(row / height), self.down.tap_at(row % height), span.tap_at(column)];
        taps[3 - self.windows.rank..].iter().rev().fold(0, |index, tap| index << 8 | tap)
    }

    /// The position in the plane that an index names. It may lie past the end.
    #[inline(always)]
    fn position(&self, numbering: Numbering, span: &Span<A>, index: i64) -> Option<usize> {
        if numbering == Numbering::Positions {
            return (index as usize).checked_sub(1);
        } else if self.windows.rank == 1 {
            return span.position_of(index as u32 as usize);
        }
        let [_, height, width] = self.windows.axes.map(|axis| axis.input);
        let taps = ((index as u32) << (8 * (3 - self.windows.rank))).to_le_bytes().map(usize::from);
        let row = self.deep.position_of(taps[0])? * height + self.down.position_of(taps[1])?;
        Some(row * width + span.position_of(taps[2])?)
    }

    /// The gradient of `maxima`.
    fn route<T: Element>(&self, from: &[T], indices: &[i64], totals: &mut [A], numbering: Numbering) {
        self.each_place(|place, span, feature, features| {
            let position = self.position(numbering, span, indices[place]);
            let start = position.and_then(|position| position.checked_mul(features));
            if let Some(total) = start.and_then(|start| totals.get_mut(start.saturating_add(feature))) {
                *total = *total + from[place].cast();
            }
        });
    }
}
