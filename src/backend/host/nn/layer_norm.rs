//! The gradient of layer normalisation on the host.

use crate::backend::View;
use crate::backend::host::Host;
use crate::backend::host::normalise::mean_and_scale;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Line, Real};
use crate::backend::host::totals::{Total, in_lanes};
use crate::backend::nn::layer_norm::{LayerNormGradient, LayerSlopes};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

impl LayerNormGradient for Host {
    unsafe fn layer_norm_gradient(&self, slopes: &LayerSlopes) -> Result<()> {
        let (rows, length) = (slopes.x.sizes[0], slopes.x.sizes[1]);
        for_ranges(rows, GRAIN.div_ceil(8 * length), &|numbers| {
            // SAFETY: the caller's promise, and each row is this thread's alone.
            with_dtype!(slopes.x.dtype.compute(), [Float Double], T => numbers.for_each(|row| unsafe {
                through_row::<T>(slopes, row)
            }));
        });
        Ok(())
    }
}

/// # Safety
/// As `layer_norm_gradient`, for one of its rows.
unsafe fn through_row<T: Real>(slopes: &LayerSlopes, row: usize) {
    let length = slopes.x.sizes[1];
    // SAFETY: each view has this row, and the weight is as long.
    let line = |view: View, row: usize| unsafe { Line::within(&view, row * length, 1, length) };
    let [x, gradient] = [slopes.x, slopes.gradient].map(|view| line(view, row));
    let [of_input, terms] = [slopes.of_input, slopes.terms].map(|view| view.map(|view| line(view.read_only(), row)));
    let (weight, (mean, scale)) = (slopes.weight.map(|view| line(view, 0)), mean_and_scale::<T>(&x, slopes.epsilon));
    let normalise = |tile: &mut [T]| tile.iter_mut().for_each(|x| *x = ((x.widened() - mean) * scale).cast());
    let weigh = |first: usize, tile: &mut [T]| {
        let Some(weight) = weight else { return };
        tile.iter_mut().zip(&*weight.read::<T>(first, &mut Buffer::uninit())).for_each(|(g, w)| *g = *g * *w);
    };
    let (mut buffer, mut sum, mut along) = (Buffer::uninit(), 0.0, 0.0);
    x.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            let incoming = gradient.read::<T>(first, &mut buffer);
            normalise(tile);
            tile.iter_mut().zip(&*incoming).for_each(|(x, g)| *x = *x * *g);
            terms.inspect(|terms| terms.write(first, tile));
            weigh(first, tile);
            weigh(first, incoming);
            sum += in_lanes(incoming, incoming, 0.0, |g, _| g.widened(), Total::plus);
            along += in_lanes(tile, tile, 0.0, |term, _| term.widened(), Total::plus);
        },
    );
    let Some(of_input) = of_input else { return };
    let [shift, along, scale]: [T; 3] = [sum / length as f64, along / length as f64, scale].map(Element::cast);
    x.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            let incoming = gradient.read::<T>(first, &mut buffer);
            normalise(tile);
            weigh(first, incoming);
            tile.iter_mut().zip(&*incoming).for_each(|(x, g)| *x = (*g - shift - *x * along) * scale);
            of_input.write(first, tile);
        },
    );
}
