//! Histograms on the host. Counts are whole numbers, so the order in which threads add to them does not show.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use num_traits::Float;

use super::Host;
use super::threads::{GRAIN, for_ranges};
use crate::backend::reduce::{Histogram, binning_type};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;

/// Up to this many bins, a thread counts by itself and adds its counts at the end.
const LOCAL_BINS: usize = 1 << 16;

impl Histogram for Host {
    unsafe fn histogram(&self, counts: ViewMut, x: View, range: [f64; 2]) -> Result<()> {
        let (length, bins) = (x.sizes[1], counts.sizes[1]);
        // SAFETY: the counts are contiguous Longs, aligned as atomics are, and only reached through this slice.
        let counts = unsafe { std::slice::from_raw_parts(counts.address.get() as *const AtomicI64, counts.count()) };
        let count_part = match binning_type(x.dtype) {
            DType::Float => with_dtype!(x.dtype, [Half Float], T => count_part::<T, f32> as CountPart),
            _ => with_dtype!(x.dtype, [Byte Char Short Int Long Double], T => count_part::<T, f64> as CountPart),
        };
        for_ranges(x.count(), GRAIN, &|positions| {
            for row in positions.start / length..positions.end.div_ceil(length) {
                let columns = positions.start.saturating_sub(row * length)..length.min(positions.end - row * length);
                count_part(&counts[row * bins..][..bins], &x, row, columns, range);
            }
        });
        Ok(())
    }
}

type CountPart = fn(&[AtomicI64], &View, usize, Range<usize>, [f64; 2]);

fn count_part<T: Element, F: Element + Float>(
    counts: &[AtomicI64],
    x: &View,
    row: usize,
    columns: Range<usize>,
    range: [f64; 2],
) {
    let ([low, high], bins): ([F; 2], F) = (range.map(Element::cast), (counts.len() as i64).cast());
    // How far rounding may move a position, or an edge, in bins.
    let slack = 4.0.cast::<F>() * F::epsilon() * bins * (F::one() + low.abs().max(high.abs()) / (high - low));
    let mut local = vec![0; if counts.len() <= LOCAL_BINS.min(columns.len()) { counts.len() } else { 0 }];
    let (first, step) = (x.pointer::<T>().wrapping_add(row * x.strides[0]), x.strides[1]);
    for column in columns {
        // SAFETY: the row and the column lie within the view.
        let value: F = unsafe { *first.add(column * step) }.cast();
        if low <= value && value <= high {
            let position = (value - low) / (high - low) * bins;
            let bin = match [position - slack, position + slack].map(Element::cast::<i64>) {
                [first, last] if first == last => first as usize,
                _ => bin_near_edge(value, range, counts.len() as f64),
            };
            let bin = bin.min(counts.len() - 1);
            match local.get_mut(bin) {
                Some(count) => *count += 1,
                None => _ = counts[bin].fetch_add(1, Relaxed),
            }
        }
    }
    counts.iter().zip(local).for_each(|(count, own)| _ = count.fetch_add(own, Relaxed));
}

/// Compares with the nearest edge, rounded as the value was. `kernels/reduce/histogram.cu` does the same.
#[inline]
fn bin_near_edge<F: Element + Float>(value: F, [low, high]: [f64; 2], bins: f64) -> usize {
    let nearest = ((value.cast::<f64>() - low) / (high - low) * bins + 0.5) as i64 as f64;
    // In a range across 0, adding an offset to `low` would leave its rounding error in the edges near 0.
    let edge = match low < 0.0 && high > 0.0 {
        true => (low * (bins - nearest) + high * nearest) / bins,
        false => low + (high - low) * nearest / bins,
    };
    (nearest as usize).saturating_sub((value < edge.cast()).into())
}
