//! Reductions on the host: choosing the arithmetic for a fold and a type.

mod engine;
mod exponentials;
mod folders;
mod plan;

pub use folders::Moments;

use std::marker::PhantomData;

use bytemuck::Zeroable;
use num_complex::ComplexFloat;

use super::Host;
use super::search::any_pair;
use super::totals::{Accumulated, SHORT, Total};
use crate::backend::math::{larger, series, smaller};
use crate::backend::reduce::{Fold, Reduce, Reduction, Slices};
use crate::backend::{Address, View, ViewMut};
use crate::dtype::{Complex64, DType, Element, Scalar, with_dtype};
use crate::error::Result;
use engine::{Work, run};
use exponentials::LogSumExp;
use folders::{Extreme, Inexact, Spread};
use plan::{Plan, Tile};

impl Reduce for Host {
    unsafe fn reduce(&self, reduction: &Reduction, x: View, results: &[ViewMut]) -> Result<()> {
        let (slices, inputs) = (&mut Slices::reduced_to(&x, results), [x]);
        let (is_short, is_strided) = (slices.inner.count() <= SHORT, slices.run().strides[0] != 1);
        let plan = Plan::new(&inputs, results, slices, is_exact(reduction, x.dtype));
        let work = Work::Planned(&plan);
        // To give Torch7's bits: it keeps floats in doubles only along a stride of 1, and divides floats.
        let mean = |sum: f32| sum.over(reduction.divisor).to_scalar();
        match (reduction.fold, x.dtype == DType::Float && is_short, is_strided) {
            (Fold::Sum, true, true) => run(work, folders::sum::<f32, f32>(mean)),
            (Fold::Sum, true, false) => run(work, folders::sum::<f32, f64>(|sum| mean(sum as f32))),
            (Fold::Product, true, true) => run(work, folders::product::<f32, f32>()),
            _ => run_widened(work, reduction, x.dtype),
        }
        Ok(())
    }

    unsafe fn reduce_all(&self, reduction: &Reduction, inputs: &[View]) -> Result<Scalar> {
        if let Some(tile) = Tile::whole(inputs) {
            let mut value = Scalar::ZERO;
            run_widened(Work::Direct(&tile, &mut value), reduction, inputs[0].dtype);
            return Ok(value);
        }
        let (mut room, dtype) = (Complex64::ZERO, reduction.total_type(inputs[0].dtype));
        // SAFETY: the room outlasts the reduction.
        let address = unsafe { Address::new(&raw mut room as usize) };
        let results = [View { dtype, address, sizes: &[1], strides: &[1] }];
        let slices = &mut Slices::whole(inputs, inputs[0].count() <= SHORT);
        let plan = Plan::new(inputs, &results, slices, is_exact(reduction, inputs[0].dtype));
        run_widened(Work::Planned(&plan), reduction, inputs[0].dtype);
        Ok(Scalar::from_bytes(dtype, bytemuck::bytes_of(&room)))
    }

    unsafe fn somewhere(&self, are_equal: bool, inputs: &[View]) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(with_dtype!(inputs[0].dtype, T => unsafe {
            match inputs {
                [x, y] => any_pair(x, y, |x: T, y| (x == y) == are_equal),
                _ => any_pair(&inputs[0], &inputs[0], |x: T, _| (x == T::zeroed()) == are_equal),
            }
        }))
    }
}

fn is_exact(reduction: &Reduction, dtype: DType) -> bool {
    dtype.is_integer() || matches!(reduction.fold, Fold::Min | Fold::Max)
}

fn run_widened(work: Work, reduction: &Reduction, dtype: DType) {
    macro_rules! for_any_type {
        ($T:ident => $folder:expr) => {
            with_dtype!(dtype.compute(), [Byte Char Short Int Long Float Double ZFloat ZDouble], $T => {
                run(work, $folder)
            })
        };
    }
    type Wide<T> = <T as Accumulated>::Total;
    match reduction.fold {
        Fold::Sum => for_any_type!(T => folders::sum::<T, Wide<T>>(|sum| sum.over(reduction.divisor).to_scalar())),
        Fold::Product => for_any_type!(T => folders::product::<T, Wide<T>>()),
        Fold::Dot => for_any_type!(T => folders::dot::<T>()),
        Fold::Count => for_any_type!(T => folders::count::<T>()),
        Fold::Min => for_any_type!(T => Extreme::<T, false>(PhantomData)),
        Fold::Max => for_any_type!(T => Extreme::<T, true>(PhantomData)),
        Fold::LogSumExp => with_dtype!(dtype.compute(), [Float Double], T => run(work, LogSumExp::<T>(PhantomData))),
        _ => with_dtype!(dtype.compute(), [Float Double ZFloat ZDouble], T => run_inexact::<T>(work, reduction)),
    }
}

/// By squaring, in a fixed number of steps, as vector code needs. The power is below 16.
#[inline(always)]
fn small_power(x: f64, power: u8) -> f64 {
    let step = |product: f64, bit: u8| product * product * if power & bit == 0 { 1.0 } else { x };
    step(step(step(step(1.0, 8), 4), 2), 1)
}

fn run_inexact<T: Accumulated<Total: Inexact>>(work: Work, reduction: &Reduction) {
    use folders::norm;
    let (modulus, same, power) = (<T::Total as ComplexFloat>::abs, std::convert::identity, reduction.power);
    let (raised, root) = (|x| modulus(x).powf(power), |sum: f64| sum.powf(1.0 / power));
    match reduction.fold {
        Fold::OneNorm => run(work, norm::<T>(reduction, 0.0, modulus, f64::plus, same)),
        Fold::TwoNorm => run(work, norm::<T>(reduction, 0.0, |x| x.inner(x), f64::plus, f64::sqrt)),
        Fold::PowerNorm if f64::from(power as u8) == power && power < 16.0 => run(
            work,
            norm::<T>(
                reduction,
                0.0,
                #[inline(always)]
                |x| small_power(modulus(x), power as u8),
                f64::plus,
                root,
            ),
        ),
        // Its error grows with the logarithm, but stays far below the last place of a float.
        Fold::PowerNorm if T::DTYPE == DType::Float => run(
            work,
            norm::<T>(
                reduction,
                0.0,
                #[inline(always)]
                |x| series::exp(power * series::log(modulus(x))),
                f64::plus,
                root,
            ),
        ),
        Fold::PowerNorm => run(work, norm::<T>(reduction, 0.0, raised, f64::plus, root)),
        Fold::MinNorm => run(work, norm::<T>(reduction, f64::INFINITY, modulus, smaller, same)),
        Fold::MaxNorm => run(work, norm::<T>(reduction, 0.0, modulus, larger, same)),
        _ => run(work, Spread::<T>(reduction, PhantomData)),
    }
}
