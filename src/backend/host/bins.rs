//! Searching and tallying on the host.

use std::hint::select_unpredictable;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::totals::Total;
use super::{Host, threads};
use crate::backend::bins::{Bins, row_shares};
use crate::backend::{View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// Searches that go step by step together, so that their waits for memory overlap.
const ABREAST: usize = 16;

impl Bins for Host {
    unsafe fn find_places(&self, places: ViewMut, sorted: View, values: View, after_equals: bool) -> Result<()> {
        let (length, per_row) = row_shares(&sorted, &values);
        threads::for_ranges(values.count(), threads::GRAIN / 16, &|range| {
            for row in range.start / per_row..range.end.div_ceil(per_row) {
                let part = range.start.max(row * per_row)..range.end.min((row + 1) * per_row);
                // SAFETY: the places are contiguous Longs, and the ranges are apart.
                let places = unsafe { from_raw_parts_mut(places.pointer::<i64>().add(part.start), part.len()) };
                with_dtype!(sorted.dtype, [Byte Char Short Int Long Half Float Double], T => {
                    search::<T>(places, &elements(&sorted)[row * length..][..length], &elements(&values)[part], after_equals)
                });
            }
        });
        Ok(())
    }

    unsafe fn add_to_bins(&self, totals: ViewMut, bins: View, weights: Option<View>) -> Result<()> {
        with_dtype!(bins.dtype, [Byte Char Short Int Long], T => match &weights {
            None => tally(totals, elements::<T>(&bins), std::iter::repeat(1i64)),
            Some(weights) => with_dtype!(weights.dtype, [Float Double], W => {
                tally(totals, elements::<T>(&bins), elements::<W>(weights).iter().map(|weight| weight.cast::<f64>()))
            }),
        });
        Ok(())
    }
}

fn elements<'a, T: Element>(view: &View<'a>) -> &'a [T] {
    // SAFETY: the views of these primitives are contiguous, and those that are read are not written.
    unsafe { from_raw_parts(view.pointer(), view.count()) }
}

/// In the order of sorting, with NaN the largest.
#[inline(always)]
fn is_before<T: PartialOrd>(x: &T, y: &T) -> bool {
    (x < y) | (x.eq(x) & y.ne(y))
}

fn search<T: PartialOrd>(places: &mut [i64], sorted: &[T], values: &[T], after_equals: bool) {
    let goes_past = |value: &T, at: usize| match after_equals {
        true => !is_before(value, &sorted[at]),
        false => is_before(&sorted[at], value),
    };
    for (places, values) in places.chunks_mut(ABREAST).zip(values.chunks(ABREAST)) {
        let (mut lows, mut left) = ([0; ABREAST], sorted.len());
        while left > 1 {
            for (low, value) in lows.iter_mut().zip(values) {
                *low = select_unpredictable(goes_past(value, *low + left / 2), *low + left / 2, *low);
            }
            left -= left / 2;
        }
        for ((place, low), value) in places.iter_mut().zip(lows).zip(values) {
            *place = low as i64 + i64::from(goes_past(value, low)) + 1;
        }
    }
}

/// In order, so that sums have the same bits every time.
fn tally<T: Element, A: Total>(totals: ViewMut, bins: &[T], terms: impl Iterator<Item = A>) {
    // SAFETY: the totals are contiguous, of this type, and apart from the rest.
    let totals = unsafe { from_raw_parts_mut(totals.pointer::<A>(), totals.count()) };
    for (bin, term) in bins.iter().zip(terms) {
        if let Some(total) = totals.get_mut((bin.cast::<i64>() as usize).wrapping_sub(1)) {
            *total = total.plus(term);
        }
    }
}
