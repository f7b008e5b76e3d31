//! Choosing between elements by a condition, and comparing them within a tolerance. These always broadcast by NumPy's
//! rule, where Torch7's ops pair equal counts.

use super::copy::converted;
use super::mask::as_bytes;
use super::pointwise::{apply, evaluate, run};
use super::reduce::count_nonzero;
use super::shape::common_shape;
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::*;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::layout::same;
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Tensor(&'a Tensor),
    Number(Scalar),
}

/// `x` where the condition is not 0, and else `y`. The result is of `class`, unless an operand needs a wider one.
pub fn choose(ctx: &Context, class: Class, condition: &Tensor, x: Operand, y: Operand) -> Result<Tensor> {
    let class = [x, y].into_iter().fold(class, |class, operand| match operand {
        Operand::Number(value) => class.beside(value),
        Operand::Tensor(_) => class,
    });
    let flags = as_bytes(ctx, condition)?;
    let flags = &*converted(ctx, &flags, class.with(flags.dtype()))?;
    let (op, inputs, numbers): (&Op, &[&Tensor], &[Scalar]) = match (x, y) {
        (Operand::Tensor(x), Operand::Tensor(y)) => (&WHERE, &[x, y, flags], &[]),
        (Operand::Tensor(x), Operand::Number(y)) => (&WHERE_ELSE, &[x, flags], &[y.rounded_to(class.dtype)]),
        (Operand::Number(x), Operand::Tensor(y)) => (&MASKED_FILL, &[y, flags], &[x.rounded_to(class.dtype)]),
        (Operand::Number(x), Operand::Number(y)) => {
            (&WHERE_VALUES, &[flags], &[x, y].map(|n| n.rounded_to(class.dtype)))
        }
    };
    broadcasting(ctx, op, class.dtype.compute(), class, inputs, numbers)
}

/// `x` is close to `y` within `absolute + relative * |y|`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    pub equal_nan: bool,
}

/// A mask on the side of `x`. The two may be of any classes, and are compared in one that holds both.
pub fn is_close(ctx: &Context, x: &Tensor, y: &Tensor, tolerance: Tolerance) -> Result<Tensor> {
    let Tolerance { relative, absolute, equal_nan } = tolerance;
    ensure!(relative >= 0.0 && absolute >= 0.0, "tolerances must be 0 or more, not {relative} and {absolute}");
    let inputs = [x, &*converted(ctx, y, x.class().with(y.dtype()))?];
    let are_single = inputs.iter().all(|x| x.dtype().compute().part() == DType::Float);
    let real = if are_single { DType::Float } else { DType::Double };
    let (op, dtype) = match inputs.iter().any(|x| x.dtype().is_complex()) {
        true => (&CLOSE_COMPLEX, real.complex()),
        false => (&CLOSE, real),
    };
    let class = x.class().with(DType::Byte);
    let mut flags = broadcasting(ctx, op, dtype, class, &inputs, &[relative.into(), absolute.into()])?;
    if equal_nan {
        let [x, y] = inputs.map(|x| evaluate(ctx, &IS_NAN, &[x], &[]));
        let both = broadcasting(ctx, &AND, DType::Byte, class, &[&x?, &y?], &[])?;
        let close = flags.clone();
        apply(ctx, &OR, &mut flags, &[&close, &both], &[])?;
    }
    Ok(flags)
}

pub fn all_close(ctx: &Context, x: &Tensor, y: &Tensor, tolerance: Tolerance) -> Result<bool> {
    let flags = is_close(ctx, x, y, tolerance)?;
    Ok(flags.is_empty() || count_nonzero(ctx, &flags)? == flags.count())
}

/// A formula in `dtype` as a new tensor of `class`, whose side the inputs are on.
fn broadcasting(
    ctx: &Context,
    op: &'static Op,
    dtype: DType,
    class: Class,
    inputs: &[&Tensor],
    numbers: &[Scalar],
) -> Result<Tensor> {
    let evaluated = |inputs: &[&Tensor]| {
        let result = Tensor::new(ctx, class, inputs[0].sizes())?;
        run(ctx, ctx.device_for(class), op, dtype, &result, inputs, numbers).map(|()| result)
    };
    if inputs.iter().all(|x| same(x.sizes(), inputs[0].sizes())) {
        return evaluated(inputs);
    }
    if inputs.iter().all(|x| x.count() <= 1) && inputs.iter().any(|x| x.is_empty()) {
        return Ok(Tensor::empty(class));
    }
    let sizes = common_shape(inputs.iter().map(|x| x.sizes()))?;
    let expanded = inputs.iter().map(|x| x.expand(&sizes)).collect::<Result<Vec<_>>>()?;
    evaluated(&expanded.iter().collect::<Vec<_>>())
}
