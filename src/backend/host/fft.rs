//! Fourier transforms of contiguous rows, by rustfft.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;

use lru::LruCache;
use num_complex::Complex;
use rcutorch_fourier::{Fft, FftDirection, Precision};

use super::room::{Workers, check_room};
use super::{Host, threads};
use crate::backend::fft::{Direction, Fourier, KEPT_PLANS};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;

type Key = (DType, usize, Direction);

thread_local! {
    static PLANS: RefCell<LruCache<Key, Box<dyn Any>>> = RefCell::new(LruCache::new(KEPT_PLANS));
}

impl Fourier for Host {
    fn fft_rank(&self) -> usize {
        1
    }

    unsafe fn fft(&self, target: &ViewMut, source: &View, _rank: usize, direction: Direction) -> Result<()> {
        let length = row_length(&target.read_only()).max(row_length(source));
        with_dtype!(target.dtype.part(), [Float Double], F => {
            let plan = plan::<F>(length, direction)?;
            let (rows, grain) = (target.count() / row_length(&target.read_only()), (threads::GRAIN / 4).div_ceil(length));
            // A real row goes through a whole complex one.
            let whole = if target.dtype == source.dtype { 0 } else { length };
            let room = whole + plan.get_inplace_scratch_len();
            // SAFETY: the views are as `Fourier::fft` asks, and each row falls to one range. The block has this size
            // and is this thread's alone, and none of it is read before it is written.
            Workers::new(rows, grain, room * size_of::<Complex<F>>())?.run(&|rows, block| unsafe {
                let (whole, scratch) = from_raw_parts_mut(block.pointer(), room).split_at_mut(whole);
                transform_rows(&*plan, target, source, rows, [whole, scratch]);
            });
        });
        Ok(())
    }
}

fn row_length(view: &View) -> usize {
    view.sizes[view.rank() - 1]
}

pub(super) fn forget_plans() {
    PLANS.with_borrow_mut(LruCache::clear);
}

fn plan<F: Precision + Element>(length: usize, direction: Direction) -> Result<Arc<dyn Fft<F>>> {
    let way = if direction == Direction::Forward { FftDirection::Forward } else { FftDirection::Inverse };
    let make = || -> Result<Box<dyn Any>> {
        check_room(planning_room(length).saturating_mul(size_of::<Complex<F>>()))?;
        Ok(Box::new(F::plan(length, way)))
    };
    PLANS.with_borrow_mut(|plans| {
        let plan = plans.try_get_or_insert((F::DTYPE, length, direction), make)?;
        Ok(plan.downcast_ref::<Arc<dyn Fft<F>>>().expect("the key names the type").clone())
    })
}

/// The most complex numbers that planning holds: twiddles, and for large prime factors the tables of a convolution
/// that is up to four times as long.
fn planning_room(length: usize) -> usize {
    let mut rough = length;
    for prime in [2, 3, 5, 7, 11] {
        while rough.is_multiple_of(prime) {
            rough /= prime;
        }
    }
    3 * length + 14 * rough
}

/// # Safety
/// The views must be as `Fourier::fft` asks, with parts of type `F`, and nothing else may touch these rows.
unsafe fn transform_rows<F: Precision>(
    plan: &dyn Fft<F>,
    target: &ViewMut,
    source: &View,
    rows: Range<usize>,
    [whole, scratch]: [&mut [Complex<F>]; 2],
) {
    let (length, half) = (plan.len(), plan.len() / 2 + 1);
    for row in rows {
        let start = |view: &View| view.address.get() + row * row_length(view) * view.dtype.size();
        let (to, from) = (start(&target.read_only()), start(source));
        // SAFETY: the caller's promise. Where both rows are borrowed, they are apart.
        unsafe {
            if !source.dtype.is_complex() {
                whole.iter_mut().zip(from_raw_parts(from as *const F, length)).for_each(|(z, &x)| *z = x.into());
                plan.process_with_scratch(whole, scratch);
                from_raw_parts_mut(to as *mut Complex<F>, half).copy_from_slice(&whole[..half]);
            } else if !target.dtype.is_complex() {
                let given = from_raw_parts(from as *const Complex<F>, half);
                whole[..half].copy_from_slice(given);
                whole[half..].iter_mut().rev().zip(&given[1..]).for_each(|(z, mirror)| *z = mirror.conj());
                plan.process_with_scratch(whole, scratch);
                from_raw_parts_mut(to as *mut F, length).iter_mut().zip(&*whole).for_each(|(x, z)| *x = z.re);
            } else {
                std::ptr::copy(from as *const Complex<F>, to as *mut Complex<F>, length);
                plan.process_with_scratch(from_raw_parts_mut(to as *mut Complex<F>, length), scratch);
            }
        }
    }
}
