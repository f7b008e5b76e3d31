//! Local response normalisation on the host. A thread takes a strip of positions through all the channels.

use crate::backend::host::Host;
use crate::backend::host::simd::vectorised;
use crate::backend::host::strips::{Strip, in_strips};
use crate::backend::host::tiles::{Buffer, Real};
use crate::backend::nn::response_norm::{ResponseNorm, Window};
use crate::backend::reduce::Slices;
use crate::backend::{View, ViewMut, math};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// In positions: hundreds of channels of it stay in the cache.
const STRIP: usize = 64;

impl ResponseNorm for Host {
    unsafe fn response_norm(&self, window: Window, result: ViewMut, x: View, gradient: Option<View>) -> Result<()> {
        let views = [result.read_only(), x, gradient.unwrap_or(x)];
        let work = |[result, input, incoming]: [Strip; 3]| {
            with_dtype!(x.dtype.compute(), [Float Double], T => {
                through_strip::<T>(window, result, input, gradient.and(Some(incoming)));
            });
        };
        // SAFETY: the slices are of these views.
        unsafe { in_strips(views, Slices::along(&views, 1), STRIP, 16, &work) };
        Ok(())
    }
}

fn through_strip<T: Real + math::Number>(window: Window, result: Strip, x: Strip, gradient: Option<Strip>) {
    let width = x.width();
    let read = |strip: Strip| {
        let mut values = Vec::<T>::with_capacity(strip.rows().len() * width);
        strip.rows().for_each(|row| values.extend_from_slice(row.read(0, &mut Buffer::uninit())));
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
    result.rows().zip(values.chunks(width)).for_each(|(row, values)| row.write(0, values));
}

/// Adds to each row of `width` terms those from `before` rows below it to `after` above.
fn window_sums<T: Real>(terms: Vec<T>, width: usize, before: usize, after: usize) -> Vec<T> {
    let mut sums = terms.clone();
    let add = |sums: &mut [T], terms: &[T]| sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
    (1..=before).for_each(|rows| add(&mut sums[rows * width..], &terms));
    (1..=after).for_each(|rows| add(&mut sums, &terms[rows * width..]));
    sums
}
