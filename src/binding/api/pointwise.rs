//! The overloads of the pointwise table's rows: one template per form.

use super::prelude::*;
use crate::backend::pointwise::{Form, table};
use crate::binding::call::Call;
use crate::binding::function::Scope;
use crate::binding::registry::{Candidate, Declared};
use crate::class::Device;
use crate::dtype::{DType, Types};
use crate::ops::copy;
use crate::ops::pointwise::{self, Destination};

functions! { |ctx, call|
    maths X {
        (res: LentDst, x: Src) => apply(call, res, &[x], &[]),
        (x: f64) -> "number" => on_numbers(call, &[x], &[]),
    }
    maths XValue {
        (res: LentDst, x: Src, value: Scalar) => apply(call, res, &[x], &[value]),
        (x: f64, value: f64) -> "number" => on_numbers(call, &[x], &[value.into()]),
    }
    maths XY {
        (res: LentDst, x: Src, y: Tensor) => apply(call, res, &[x, y], &[]),
        (x: f64, y: f64) -> "number" => on_numbers(call, &[x, y], &[]),
    }
    maths XYValue {
        (res: LentDst, x: Src, y: Tensor, value: Scalar) => apply(call, res, &[x, y], &[value]),
        (x: f64, y: f64, value: f64) -> "number" => on_numbers(call, &[x, y], &[value.into()]),
    }
    maths ValueX { (res: LentDst, value: Scalar, x: Src) => apply(call, res, &[x], &[value]) }
    maths XValueY { (res: LentDst, x: Src, value: Scalar, y: Tensor) => apply(call, res, &[x, y], &[value]) }
    maths XLowHigh { (res: LentDst, x: Src, low: Scalar, high: Scalar) => apply(call, res, &[x], &[low, high]) }
    maths XYZ { (res: LentDst, x: Src, y: Tensor, z: Tensor) => apply(call, res, &[x, y, z], &[]) }
    maths XValueYZ { (res: LentDst, x: Src, value: Scalar, y: Tensor, z: Tensor) => apply(call, res, &[x, y, z], &[value]) }
    maths TestValue { (res: OutMask, x: Tensor, value: Scalar) => apply(call, res, &[x], &[value]) }
    maths TestY { (res: OutMask, x: Tensor, y: Tensor) => apply(call, res, &[x, y], &[]) }
}

const ALIASES: [(&str, &str); 2] = [("fmod", "mod"), ("cfmod", "cmod")];

pub fn candidates() -> impl Iterator<Item = Declared> {
    let mut all = Vec::new();
    for &op in table::OPS {
        let form = format!("{:?}", op.form);
        let Some(template) = FUNCTIONS.iter().find(|template| template.name == form) else { continue };
        let candidate = |number: usize, types| Candidate {
            overload: &template.overloads[number],
            types,
            doc: op.doc,
            op: Some(op),
        };
        let alias = ALIASES.iter().find(|(name, _)| *name == op.name).map(|(_, alias)| *alias);
        all.extend(std::iter::once(op.name).chain(alias).map(|name| (Scope::maths, name, candidate(0, op.types))));
        // The functions of `math` take plain numbers too.
        let is_real_function = op.form == Form::X && op.types.contains(DType::Double);
        if is_real_function || [&table::POW_VALUE, &table::ATAN2, &table::LERP].contains(&op) {
            all.push((Scope::torch, op.name, candidate(1, Types::ALL)));
        }
    }
    all.into_iter()
}

#[inline]
fn apply(call: &Call, result: &mut impl Destination, inputs: &[&Tensor], scalars: &[Scalar]) -> Result<()> {
    pointwise::apply(call.ctx, call.op.expect("templates are called with a row"), result, inputs, scalars)
}

fn on_numbers(call: &Call, inputs: &[f64], scalars: &[Scalar]) -> Result<f64> {
    let tensors =
        inputs.iter().map(|&x| copy::from_slice(call.ctx, Device::Host, &[1], &[x])).collect::<Result<Vec<_>>>()?;
    let mut result = Tensor::empty(Class::host(DType::Double));
    apply(call, &mut result, &tensors.iter().collect::<Vec<_>>(), scalars)?;
    Ok(copy::to_vec(call.ctx, &result)?[0])
}
