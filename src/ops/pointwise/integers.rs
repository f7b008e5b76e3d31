//! Comparing integers with a number that their type does not hold, which converting would truncate or wrap.

use smallvec::{SmallVec, smallvec};

use crate::backend::pointwise::table::*;
use crate::backend::pointwise::{Form, MAX_SCALARS, Op};
use crate::dtype::{DType, Scalar};

type Call = (&'static Op, SmallVec<[Scalar; MAX_SCALARS]>);

/// For an op that compares, a call to the same effect whose numbers `dtype` holds.
#[inline]
pub fn restated(op: &'static Op, dtype: DType, scalars: &[Scalar]) -> Option<Call> {
    if op.form == Form::TestValue {
        return Some(test(op, dtype, scalars[0]));
    }
    let within = |&bound: &Scalar| {
        let (least, greatest) = dtype.whole_range();
        Scalar::Int(neighbours(bound)[usize::from(bound.to::<f64>() < 0.0)].clamp(least.into(), greatest.into()) as i64)
    };
    [&CLAMP, &MAX_VALUE, &MIN_VALUE].contains(&op).then(|| (op, scalars.iter().map(within).collect()))
}

/// The whole numbers at or below, and at or above.
fn neighbours(value: Scalar) -> [i128; 2] {
    match value {
        Scalar::Int(whole) => [whole.into(); 2],
        _ => [f64::floor, f64::ceil].map(|round| round(value.to()) as i128),
    }
}

fn test(op: &'static Op, dtype: DType, value: Scalar) -> Call {
    let ([below, above], (least, greatest), number) = (neighbours(value), dtype.whole_range(), value.to::<f64>());
    let (bound, holds_for_zero) = match op {
        _ if op == &LT_VALUE => (Some(above), 0.0 < number),
        _ if op == &LE_VALUE => (Some(below), 0.0 <= number),
        _ if op == &GT_VALUE => (Some(below), 0.0 > number),
        _ if op == &GE_VALUE => (Some(above), 0.0 >= number),
        _ => ((below == above).then_some(below), op == &NE_VALUE),
    };
    match bound.filter(|bound| !number.is_nan() && (least.into()..=greatest.into()).contains(bound)) {
        Some(bound) => (op, smallvec![Scalar::Int(bound as i64)]),
        // Every element compares as 0 does.
        None => (if holds_for_zero { &GE_VALUE } else { &LT_VALUE }, smallvec![Scalar::Int(least)]),
    }
}
