//! The gradient of a softmax on the host.

use crate::backend::host::Host;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Line, Real};
use crate::backend::host::totals::{Total, in_lanes};
use crate::backend::math::exp;
use crate::backend::nn::softmax::SoftmaxGradient;
use crate::backend::{View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

impl SoftmaxGradient for Host {
    unsafe fn softmax_gradient(&self, result: ViewMut, output: View, gradient: View, is_log: bool) -> Result<()> {
        let (length, plane) = (output.sizes[1], output.sizes[2]);
        for_ranges(output.count() / length, GRAIN.div_ceil(4 * length), &|numbers| {
            for offset in numbers.map(|number| number / plane * length * plane + number % plane) {
                let views = [result.read_only(), output, gradient];
                // SAFETY: this is a line along the second dimension of each view.
                let lines = views.map(|view| unsafe { Line::within(&view, offset, plane, length) });
                with_dtype!(output.dtype.compute(), [Float Double], T => through_line::<T>(lines, is_log));
            }
        });
        Ok(())
    }
}

fn through_line<T: Real>([result, output, gradient]: [Line; 3], is_log: bool) {
    let (mut sum, mut buffer) = (0.0, Buffer::uninit());
    gradient.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| match is_log {
            true => sum += in_lanes(tile, tile, 0.0, |g, _| g.widened(), Total::plus),
            false => sum += in_lanes(tile, output.read(first, &mut buffer), 0.0, |g, y| (g * y).widened(), Total::plus),
        },
    );
    let sum: T = sum.cast();
    gradient.each_tile(
        #[inline(always)]
        |first, tile: &mut [T]| {
            let pairs = tile.iter_mut().zip(&*output.read::<T>(first, &mut buffer));
            match is_log {
                true => pairs.for_each(|(g, y)| *g = *g - exp(*y) * sum),
                false => pairs.for_each(|(g, y)| *g = *y * (*g - sum)),
            }
            result.write(first, tile);
        },
    );
}
