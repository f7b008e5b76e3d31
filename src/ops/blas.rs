//! Matrix products. Each form says how its operands lie in a batch of matrices, and one path serves them all.

use std::borrow::Cow;

use super::copy::{clone, converted, copy, in_shape};
use super::output::Output;
use super::pointwise;
use crate::backend::blas::{Matrices, Product};
use crate::backend::pointwise::table::{ADD_SCALED, CONJ, MUL_VALUE};
use crate::backend::{Access, View};
use crate::context::Context;
use crate::dtype::{Complex64, Scalar};
use crate::error::{Error, Result, bail};
use crate::layout::same;
use crate::tensor::Tensor;

/// What becomes of a product `p`: `beta * addend + alpha * p`.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub beta: Scalar,
    pub addend: Option<&'a Tensor>,
    pub alpha: Scalar,
}

impl<'a> Update<'a> {
    /// The product alone.
    pub const NONE: Update<'static> = Update { beta: Scalar::ZERO, addend: None, alpha: Scalar::ONE };

    pub fn new(beta: Scalar, addend: &'a Tensor, alpha: Scalar) -> Update<'a> {
        Update { beta, addend: Some(addend), alpha }
    }
}

/// `x * y` for a matrix times a vector or a matrix.
pub fn product(ctx: &Context, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let mut result = Tensor::empty(if y.dtype().is_complex() { y.class() } else { x.class() });
    match (x.rank(), y.rank()) {
        (2, 1) => mv(ctx, &mut result, Update::NONE, x, y)?,
        (2, 2) => mm(ctx, &mut result, Update::NONE, x, y)?,
        (left, right) => bail!("multiplication between {left}D and {right}D tensors not yet supported"),
    }
    Ok(result)
}

pub fn mv(ctx: &Context, result: &mut Tensor, update: Update, matrix: &Tensor, vector: &Tensor) -> Result<()> {
    check_sizes(matrix.sizes()[1] == vector.sizes()[0], matrix, vector)?;
    multiply(ctx, result, &matrix.sizes()[..1], update, matrix, vector)
}

pub fn mm(ctx: &Context, result: &mut Tensor, update: Update, left: &Tensor, right: &Tensor) -> Result<()> {
    check_sizes(left.sizes()[1] == right.sizes()[0], left, right)?;
    multiply(ctx, result, &[left.sizes()[0], right.sizes()[1]], update, left, right)
}

/// The outer product, with `y` conjugated.
pub fn ger(ctx: &Context, result: &mut Tensor, update: Update, x: &Tensor, y: &Tensor) -> Result<()> {
    if !y.dtype().is_complex() {
        return geru(ctx, result, update, x, y);
    }
    geru(ctx, result, update, x, &pointwise::evaluate(ctx, &CONJ, &[y], &[])?)
}

pub fn geru(ctx: &Context, result: &mut Tensor, update: Update, x: &Tensor, y: &Tensor) -> Result<()> {
    multiply(ctx, result, &[x.count(), y.count()], update, x, &y.unsqueeze(0)?)
}

pub fn bmm(ctx: &Context, result: &mut Tensor, update: Update, left: &Tensor, right: &Tensor) -> Result<()> {
    let sizes = check_batches(left, right)?;
    let Some(addend) = update.addend.filter(|addend| result.overlaps_itself() && addend.is_set_to(result)) else {
        return multiply(ctx, result, &sizes, update, left, right);
    };
    // Batches that share their result accumulate in it, one after another.
    check_addend(addend, &sizes)?;
    let products = Tensor::new(ctx, result.class(), &sizes)?;
    multiply(ctx, &mut products.clone(), &sizes, Update::new(Scalar::ZERO, &products, update.alpha), left, right)?;
    match is_zero(update.beta, result) {
        true => copy(ctx, result, &products),
        false => pointwise::apply(ctx, &ADD_SCALED, result, &[&products, addend], &[update.beta]),
    }
}

/// The sum of a batch of products, as one product whose sums run over the batches too.
pub fn summed_bmm(ctx: &Context, result: &mut Tensor, update: Update, left: &Tensor, right: &Tensor) -> Result<()> {
    let [batches, rows, columns] = check_batches(left, right)?;
    let depth = batches * left.sizes()[2];
    let left = in_shape(ctx, &left.transpose(0, 1)?, &[rows, depth])?;
    mm(ctx, result, update, &left, &in_shape(ctx, right, &[depth, columns])?)
}

fn check_sizes(agree: bool, left: &Tensor, right: &Tensor) -> Result<()> {
    if agree { Ok(()) } else { Err(Error::shapes("size mismatch", left.sizes(), right.sizes())) }
}

/// The sizes of the batch of products.
fn check_batches(left: &Tensor, right: &Tensor) -> Result<[usize; 3]> {
    if left.sizes()[0] != right.sizes()[0] {
        return Err(Error::shapes("equal number of batches expected", left.sizes(), right.sizes()));
    }
    check_sizes(left.sizes()[2] == right.sizes()[1], left, right)?;
    Ok([left.sizes()[0], left.sizes()[1], right.sizes()[2]])
}

fn check_addend(addend: &Tensor, sizes: &[usize]) -> Result<()> {
    match same(addend.sizes(), sizes) {
        true => Ok(()),
        false => Err(Error::shapes("size mismatch between the addend and the product", addend.sizes(), sizes)),
    }
}

/// As in BLAS, what is scaled by 0 is not read, so a NaN there does no harm.
fn is_zero(scale: Scalar, result: &Tensor) -> bool {
    scale.rounded_to(result.dtype().compute()).to::<Complex64>() == Complex64::ZERO
}

/// A vector is one column, and a matrix one batch.
pub fn matrices<A: Access>(view: View<A>) -> Matrices<A> {
    let padded = |numbers: &[usize], missing: usize| match *numbers {
        [rows] => [missing, rows, missing],
        [rows, columns] => [missing, rows, columns],
        _ => [numbers[0], numbers[1], numbers[2]],
    };
    Matrices {
        dtype: view.dtype,
        address: view.address,
        sizes: padded(view.sizes, 1),
        strides: padded(view.strides, 0),
    }
}

/// The factors agree with each other and with `sizes`.
fn multiply(
    ctx: &Context,
    result: &mut Tensor,
    sizes: &[usize],
    update: Update,
    left: &Tensor,
    right: &Tensor,
) -> Result<()> {
    update.addend.map(|addend| check_addend(addend, sizes)).transpose()?;
    let class = result.class();
    let addend = update.addend.filter(|_| !is_zero(update.beta, result));
    if update.addend.is_some() && is_zero(update.alpha, result) {
        result.resize_result(ctx, sizes)?;
        return match addend {
            Some(addend) => pointwise::apply(ctx, &MUL_VALUE, result, &[addend], &[update.beta]),
            None => pointwise::fill(ctx, result, Scalar::ZERO),
        };
    }
    let addend = addend.map(|addend| converted(ctx, addend, class)).transpose()?;
    let (mut left, mut right) = (converted(ctx, left, class)?, converted(ctx, right, class)?);
    // Two expanded factors could ask for sums without end. A copy ties their length to the memory there is.
    if left.strides()[left.rank() - 1] == 0 && right.strides()[right.rank().saturating_sub(2)] == 0 {
        left = Cow::Owned(clone(ctx, &left)?);
    }
    let output = match addend.as_deref().filter(|addend| !addend.is_set_to(result)) {
        Some(addend) => Output::new(ctx, result, class, sizes, &[&left, &right, addend])?,
        None => Output::new(ctx, result, class, sizes, &[&left, &right])?,
    };
    // Planes that lie last are only a transposed matrix, such as a Gram matrix is made from.
    let writes_to_tags = || output.may_be_tagged() || addend.as_deref().is_some_and(Tensor::may_be_tagged);
    if (left.may_be_tagged() || right.may_be_tagged()) && !writes_to_tags() {
        [left, right] = ctx.as_stored([&left, &right])?.map(Cow::Owned);
    }
    let on = ctx.on(class)?;
    let accumulates = addend.as_deref().is_some_and(|addend| addend.is_set_to(result));
    let product = Product {
        result: matrices(if accumulates { on.update(&output) } else { on.write(&output) }?),
        left: matrices(on.read(&left)?),
        right: matrices(on.read(&right)?),
        addend: addend.as_deref().map(|addend| on.read(addend).map(matrices)).transpose()?,
        alpha: update.alpha,
        beta: update.beta,
        allows_tf32: ctx.allows_tf32.get().unwrap_or(false),
    };
    // SAFETY: the sizes agree, all have one type, and the output overlaps at most an addend that it is.
    unsafe { on.submit_product(&product, &output, &[&left, &right, addend.as_deref().unwrap_or(&left)]) }?;
    output.commit(ctx)
}
