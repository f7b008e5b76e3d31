//! Pointwise ops: the rules on shapes, broadcasting and zero divisors.

mod integers;
mod statement;

pub use statement::run_statement;

use super::copy::{clone, find};
use super::pairing;
use crate::backend::pointwise::{Flaw, Gives, MAX_INPUTS, Op, table};
use crate::class::{Class, Device};
use crate::context::Context;
use crate::dtype::{DType, Scalar, with_dtype};
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::layout::{broadcast_shapes, same};
use crate::tensor::Tensor;

/// A result that is cheaper to look at than to resize.
pub trait Destination {
    fn tensor(&self) -> &Tensor;
    fn tensor_mut(&mut self) -> &mut Tensor;
}

impl Destination for Tensor {
    #[inline(always)]
    fn tensor(&self) -> &Tensor {
        self
    }

    #[inline(always)]
    fn tensor_mut(&mut self) -> &mut Tensor {
        self
    }
}

/// Resizes `result` and sets it to the op's formula. There is at least one input.
///
/// It computes in the result's type, or in the inputs' if the formula gives another type than it takes.
pub fn apply(
    ctx: &Context,
    op: &'static Op,
    result: &mut impl Destination,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    let class = if op.gives == Gives::Same { result.tensor().class() } else { common_class(inputs) };
    if class.dtype.is_integer() && table::DIVISIONS.contains(&op) {
        check_divisor(ctx, class, op, inputs, scalars)?;
    } else if let Some(flaw) = op.flaw_in(class.dtype) {
        // A number for an exponent keeps its sign, which a narrow type might lose, and is safe unless negative.
        let is_negative = (op == &table::POW_VALUE).then(|| scalars[0].to::<i64>() < 0);
        let class = if is_negative == Some(true) { class.with(DType::Long) } else { class };
        if !class.cuda && is_negative != Some(false) {
            check_flaw(ctx, flaw, class, inputs, scalars)?;
        }
        return apply_in(ctx, op, class, result, inputs, scalars);
    }
    if class.dtype.is_integer()
        && let Some((op, bounds)) = integers::restated(op, class.dtype, scalars)
    {
        return apply_in(ctx, op, class, result, inputs, &bounds);
    }
    if op == &table::TAN && class.dtype != class.dtype.compute() {
        return apply_in(ctx, &table::ROUGH_TAN, class, result, inputs, scalars);
    }
    if let [value] = scalars {
        if op == &table::POW_VALUE
            && let Some(shortcut) = power_shortcut(*value).filter(|_| !class.dtype.is_integer())
        {
            return apply(ctx, shortcut, result, inputs, &[]);
        }
        // Otherwise a half that was set to 0.1 would differ from 0.1.
        if op.gives == Gives::Flag && class.dtype != class.dtype.compute() {
            return apply_in(ctx, op, class, result, inputs, &[value.rounded_to(class.dtype)]);
        }
    }
    apply_in(ctx, op, class, result, inputs, scalars)
}

#[inline(always)]
fn apply_in(
    ctx: &Context,
    op: &'static Op,
    class: Class,
    result: &mut impl Destination,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    if result.tensor().class().cuda != class.cuda || inputs.iter().any(|x| x.count() != inputs[0].count()) {
        return apply_unevenly(ctx, op, class, result.tensor_mut(), inputs, scalars);
    }
    if !same(result.tensor().sizes(), inputs[0].sizes()) {
        result.tensor_mut().resize_paired(ctx, inputs[0].sizes())?;
    }
    run(ctx, ctx.device_for(class), op, class.dtype.compute(), result.tensor(), inputs, scalars)
}

/// For inputs that need broadcasting, and for a result on the other side from them.
#[inline(never)]
fn apply_unevenly(
    ctx: &Context,
    op: &'static Op,
    class: Class,
    result: &mut Tensor,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    if result.class().cuda != class.cuda {
        let mut staged = Tensor::empty(class.with(result.dtype()));
        apply_in(ctx, op, class, &mut staged, inputs, scalars)?;
        result.resize_paired(ctx, staged.sizes())?;
        return super::copy::copy(ctx, result, &staged);
    }
    let place = (0..inputs.len()).fold(0, |most, at| if inputs[at].count() > inputs[most].count() { at } else { most });
    let largest = inputs[place];
    let expand = |(at, x): (usize, &&Tensor)| broadcast(x, largest, at < place, result);
    let expanded = inputs.iter().enumerate().map(expand).collect::<Result<Vec<_>>>()?;
    let inputs: &[_] = &expanded.iter().collect::<Vec<_>>();
    result.resize_paired(ctx, largest.sizes())?;
    run(ctx, ctx.device_for(class), op, class.dtype.compute(), result, inputs, scalars)
}

/// As `pairing::run`. An op that has no operand but its result changes each element once, however often that repeats it.
#[inline(always)]
pub fn run(
    ctx: &Context,
    device: Device,
    op: &'static Op,
    dtype: DType,
    result: &Tensor,
    inputs: &[&Tensor],
    scalars: &[Scalar],
) -> Result<()> {
    if !result.overlaps_itself() || !inputs.iter().all(|x| x.is_set_to(result)) {
        return pairing::run(ctx, device, op, dtype, result, inputs, scalars);
    }
    let [result, before] = &each_element_once(ctx, result)?;
    pairing::run(ctx, device, op, dtype, result, &[before; MAX_INPUTS][..inputs.len()], scalars)
}

/// Views to write and to read. Where repeats are left, the second is a copy, so that they all get the same value.
#[cold]
fn each_element_once(ctx: &Context, x: &Tensor) -> Result<[Tensor; 2]> {
    let x = x.with_layout(x.layout().without_repeats()?);
    x.check_work()?;
    Ok([x.clone(), if x.overlaps_itself() { clone(ctx, &x)? } else { x }])
}

/// As `apply`, into a new tensor.
pub fn evaluate(ctx: &Context, op: &'static Op, inputs: &[&Tensor], scalars: &[Scalar]) -> Result<Tensor> {
    let class = common_class(inputs);
    let mut result = Tensor::empty(class.with(op.value_type(class.dtype)));
    apply(ctx, op, &mut result, inputs, scalars)?;
    Ok(result)
}

pub fn fill(ctx: &Context, target: &Tensor, value: Scalar) -> Result<()> {
    run(ctx, ctx.device_for(target.class()), &table::FILL, target.dtype(), target, &[], &[value])
}

/// A real operand may stand beside complex ones.
#[inline]
fn common_class(inputs: &[&Tensor]) -> Class {
    inputs.iter().find(|x| x.dtype().is_complex()).unwrap_or(&inputs[0]).class()
}

/// Errors name the two shapes in the order of the call.
fn broadcast(x: &Tensor, largest: &Tensor, comes_first: bool, result: &Tensor) -> Result<Tensor> {
    if x.count() == largest.count() {
        return Ok(x.clone());
    }
    let [left, right] = if comes_first { [x, largest] } else { [largest, x] }.map(Tensor::sizes);
    if x.is_empty() {
        return Err(Error::shapes("sizes do not match", left, right));
    }
    let (small, large) = (Shape(x.sizes()), Shape(largest.sizes()));
    let sizes = broadcast_shapes(left, right)?;
    if let Some(dim) = (0..sizes.len()).find(|&dim| largest.sizes().get(dim) != Some(&sizes[dim])) {
        let (left, right, dim) = (Shape(left), Shape(right), dim + 1);
        bail!("sizes do not match: {left} and {right} differ in dimension {dim}; torch.broadcast expands both ways");
    }
    ensure!(!result.is_set_to(x), "sizes do not match: the receiver is {small} and cannot grow to {large} in place");
    x.expand(&sizes)
}

/// Powers that have a quicker or more exact formula.
fn power_shortcut(exponent: Scalar) -> Option<&'static Op> {
    use table::*;
    let shortcuts = [
        (1.0, &COPY),
        (2.0, &SQUARE),
        (3.0, &CUBE),
        (0.5, &SQRT),
        (-0.5, &RSQRT),
        (-1.0, &CINV),
        (-2.0, &INVERSE_SQUARE),
    ];
    let exponent = exponent.to::<crate::dtype::Complex64>();
    shortcuts.into_iter().find(|(value, _)| exponent == value.into()).map(|(_, op)| op)
}

/// A divisor on a card is left to the kernel, since looking would mean a wait.
fn check_divisor(ctx: &Context, class: Class, op: &Op, inputs: &[&Tensor], scalars: &[Scalar]) -> Result<()> {
    let divisor = inputs[inputs.len() - 1];
    let has_zero = if op.inputs.len() == 1 {
        scalars[0].rounded_to(class.dtype) == Scalar::ZERO
    } else if class.cuda || divisor.is_empty() {
        false
    } else {
        divisor.check_work()?;
        with_dtype!(class.dtype, [Byte Char Short Int Long], T => find(ctx, divisor, |x: T| x == 0)?.is_some())
    };
    ensure!(!has_zero, "integer division by zero");
    Ok(())
}

/// Looks through host operands before anything is written.
#[inline(never)]
fn check_flaw(ctx: &Context, flaw: &'static Flaw, class: Class, inputs: &[&Tensor], scalars: &[Scalar]) -> Result<()> {
    inputs.iter().try_for_each(|x| x.check_work())?;
    let mut flags = Tensor::empty(class.with(DType::Byte));
    apply_in(ctx, &flaw.test, class, &mut flags, inputs, scalars)?;
    ensure!(flags.is_empty() || find(ctx, &flags, |flag: u8| flag != 0)?.is_none(), "{}", (flaw.describe)(0, 0));
    Ok(())
}
