//! Local response normalisation on the host. A thread takes a strip of positions through all the channels.

use crate::backend::host::Host;
use crate::backend::host::simd::vectorised;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Line, Real};
use crate::backend::nn::response_norm::{ResponseNorm, Window};
use crate::backend::{View, ViewMut, math};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// In positions: hundreds of channels of it stay in the cache.
const STRIP: usize = 64;

impl ResponseNorm for Host {
    unsafe fn response_norm(&self, window: Window, result: ViewMut, x: View, gradient: Option<View>) -> Result<()> {
        let (samples, channels, plane) = (x.sizes[0], x.sizes[1], x.sizes[2]);
        let strips = plane.div_ceil(STRIP);
        for_ranges(samples * strips, GRAIN.div_ceil(16 * channels * STRIP), &|numbers| {
            for (sample, left) in numbers.map(|number| (number / strips, number % strips * STRIP)) {
                let rows = |view: View| -> Vec<Line> {
                    let starts = (0..channels).map(|channel| (sample * channels + channel) * plane + left);
                    // SAFETY: each row is a piece of one of the view's planes.
                    starts.map(|start| unsafe { Line::within(&view, start, 1, STRIP.min(plane - left)) }).collect()
                };
                let (result, x_rows, gradient) = (rows(result.read_only()), rows(x), gradient.map(rows));
                with_dtype!(x.dtype.compute(), [Float Double], T => {
                    through_strip::<T>(window, &result, &x_rows, gradient.as_deref());
                });
            }
        });
        Ok(())
    }
}

fn through_strip<T: Real + math::Number>(window: Window, result: &[Line], x: &[Line], gradient: Option<&[Line]>) {
    let width = x[0].length;
    let read = |rows: &[Line]| {
        let mut values = Vec::<T>::with_capacity(rows.len() * width);
        rows.iter().for_each(|row| values.extend_from_slice(row.read(0, &mut Buffer::uninit())));
        values
    };
    let [floor, gain, power]: [T; 3] = [window.floor, window.gain, window.power].map(Element::cast);
    let x = read(x);
    let mut bases = window_sums(x.iter().map(|&x| x * x).collect(), width, window.before, window.after);
    bases.iter_mut().for_each(|sum| *sum = floor + gain * *sum);

    let mut values = gradient.map_or_else(|| x.clone(), read);
    vectorised(
        #[inline(always)]
        || values.iter_mut().zip(&bases).for_each(|(value, &base)| *value = *value * math::power(base, -power)),
    );
    if gradient.is_some() {
        // An element also acts through the bases of the channels whose windows it is in.
        let ratios = values.iter().zip(&x).zip(&bases).map(|((&value, &x), &base)| value * x / base).collect();
        let sums = window_sums(ratios, width, window.after, window.before);
        let pull = (gain + gain) * power;
        values.iter_mut().zip(&x).zip(sums).for_each(|((value, &x), sum)| *value = *value - pull * x * sum);
    }
    result.iter().zip(values.chunks(width)).for_each(|(row, values)| row.write(0, values));
}

/// Adds to each row of `width` terms those from `before` rows below it to `after` above.
fn window_sums<T: Real>(terms: Vec<T>, width: usize, before: usize, after: usize) -> Vec<T> {
    let mut sums = terms.clone();
    let add = |sums: &mut [T], terms: &[T]| sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
    (1..=before).for_each(|rows| add(&mut sums[rows * width..], &terms));
    (1..=after).for_each(|rows| add(&mut sums, &terms[rows * width..]));
    sums
}
