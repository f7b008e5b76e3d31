//! The gradient of a softmax on the host.

use crate::backend::host::Host;
use crate::backend::host::strips::{Strip, WIDTH, for_strips};
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Line, Real, TILE};
use crate::backend::host::totals::{Total, in_lanes};
use crate::backend::math::exp;
use crate::backend::nn::softmax::SoftmaxGradient;
use crate::backend::{View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

impl SoftmaxGradient for Host {
    unsafe fn softmax_gradient(&self, result: ViewMut, output: View, gradient: View, is_log: bool) -> Result<()> {
        let in_strips =
            |strips| with_dtype!(output.dtype.compute(), [Float Double], T => through_strip::<T>(strips, is_log));
        if for_strips([result.read_only(), output, gradient], 1, &in_strips) {
            return Ok(());
        }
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

fn through_strip<T: Real>([result, output, gradient]: [Strip; 3], is_log: bool) {
    let (mut sums, mut buffer) = ([0.0; WIDTH], Buffer::uninit());
    gradient.each_row(
        #[inline(always)]
        |place, row: &mut [T]| {
            if !is_log {
                row.iter_mut().zip(output.row(place).read::<T>(0, &mut buffer)).for_each(|(g, y)| *g = *g * *y);
            }
            sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term.widened());
        },
    );
    let sums: [T; WIDTH] = sums.map(Element::cast);
    gradient.each_row(
        #[inline(always)]
        |place, row: &mut [T]| {
            set_slopes(row, output.row(place).read(0, &mut buffer), sums.iter().copied(), is_log);
            result.row(place).write(0, row);
        },
    );
}

/// Turns the gradients of outputs into those of their inputs, given the sum of each one's line.
#[inline(always)]
fn set_slopes<T: Real>(gradients: &mut [T], outputs: &[T], sums: impl Iterator<Item = T>, is_log: bool) {
    let each = gradients.iter_mut().zip(outputs).zip(sums);
    match is_log {
        true => each.for_each(|((g, y), sum)| *g = *g - exp(*y) * sum),
        false => each.for_each(|((g, y), sum)| *g = *y * (*g - sum)),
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
            set_slopes(tile, output.read(first, &mut buffer), (0..TILE).map(|_| sum), is_log);
            result.write(first, tile);
        },
    );
}
