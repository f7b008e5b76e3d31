//! The logarithm of a sum of exponentials, which are taken relative to the largest element so far.

use std::marker::PhantomData;

use num_traits::Float;

use super::folders::{Answer, Folder};
use crate::backend::host::totals::{Total, in_lanes};
use crate::backend::math::{Elementary, exp, larger, when};
use crate::dtype::{Element, Scalar};

pub struct LogSumExp<T>(pub PhantomData<T>);

/// An infinite peak has the weight 1 too.
#[inline(always)]
fn weight<T: Element + Elementary>(x: T, peak: T) -> f64 {
    when(x == peak, T::one(), exp(x - peak)).cast()
}

impl<T: Element + Elementary + Float> Folder for LogSumExp<T> {
    type Item = T;
    /// The peak, and the sum of the weights.
    type Partial = (T, f64);

    fn identity(&self) -> (T, f64) {
        (T::neg_infinity(), 0.0)
    }

    #[inline(always)]
    fn term(&self, x: T, _: T, _: usize) -> (T, f64) {
        (x, 1.0)
    }

    #[inline(always)]
    fn join(&self, earlier: (T, f64), later: (T, f64)) -> (T, f64) {
        let (high, low) = if earlier.0 < later.0 { (later, earlier) } else { (earlier, later) };
        (high.0, high.1 + low.1 * weight(low.0, high.0))
    }

    fn finish(&self, (peak, sum): (T, f64)) -> Answer {
        (Scalar::Float(peak.cast::<f64>() + sum.ln()), 0)
    }

    #[inline(always)]
    fn run(&self, x: &[T], y: &[T], _: usize) -> (T, f64) {
        let peak = in_lanes(x, y, T::neg_infinity(), |x, _| x, larger);
        (peak, in_lanes(x, y, 0.0, |x, _| weight(x, peak), Total::plus))
    }
}
