//! A fully connected layer. A vector is a batch of one row.
//!
//! Complex gradients are those of a real loss, so each takes the conjugate of the other factor.

use std::borrow::Cow;

use super::shaped;
use crate::backend::blas::{Product, is_small};
use crate::backend::pointwise::table::{ADD, ADD_SCALED, CONJ};
use crate::backend::reduce::{Fold, Reduction};
use crate::context::Context;
use crate::dtype::Scalar;
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::ops::blas::{self, Update, matrices};
use crate::ops::{pointwise, reduce};
use crate::tensor::Tensor;

pub fn forward(
    ctx: &Context,
    output: &mut Tensor,
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
) -> Result<()> {
    let [rows, outputs] = batch_sizes(input, weight)?;
    let bias = bias.map(|bias| shaped(ctx, "bias", bias, &[outputs])).transpose()?;
    let biases = match &bias {
        Some(bias) if input.rank() == 2 => Some(Cow::Owned(bias.unsqueeze(0)?.expand(&[rows, outputs])?)),
        bias => bias.as_deref().map(Cow::Borrowed),
    };
    // cuBLAS would need the bias copied into the output first. Added afterwards, it shares the activation's kernel.
    let is_large = input.class().cuda && rows > 1 && !is_small(rows * outputs, weight.sizes()[1]);
    if let Some(biases) = biases.as_deref().filter(|biases| is_large && are_apart(biases, output)) {
        biases.check_bounds().and_then(|()| ctx.check_card(biases))?;
        blas::mm(ctx, output, Update::NONE, input, &weight.transpose(0, 1)?)?;
        return pointwise::apply(ctx, &ADD, &mut output.clone(), &[output, biases], &[]);
    }
    let update = biases.as_deref().map_or(Update::NONE, |biases| Update::new(Scalar::ONE, biases, Scalar::ONE));
    match input.rank() {
        1 => blas::mv(ctx, output, update, weight, input),
        _ => blas::mm(ctx, output, update, input, &weight.transpose(0, 1)?),
    }
}

pub fn grad_input(
    ctx: &Context,
    grad_input: &mut Tensor,
    input: &Tensor,
    grad_output: &Tensor,
    weight: &Tensor,
) -> Result<()> {
    let sizes = batch_sizes(input, weight)?;
    let grad_output = shaped(ctx, "gradOutput", grad_output, &sizes[2 - input.rank()..])?;
    let weight = conjugate(ctx, weight)?;
    match input.rank() {
        1 => blas::mv(ctx, grad_input, Update::NONE, &weight.transpose(0, 1)?, &grad_output),
        _ => blas::mm(ctx, grad_input, Update::NONE, &grad_output, &weight),
    }
}

pub fn accumulate(
    ctx: &Context,
    input: &Tensor,
    grad_output: &Tensor,
    scale: Scalar,
    grad_weight: &Tensor,
    grad_bias: Option<&Tensor>,
) -> Result<()> {
    let [rows, outputs] = batch_sizes(input, grad_weight)?;
    let grad_output = shaped(ctx, "gradOutput", grad_output, &[rows, outputs])?;
    let input = shaped(ctx, "input", input, &[rows, grad_weight.sizes()[1]])?;
    let input = conjugate(ctx, &input)?;
    let suits =
        |total: &&Tensor| scale.to::<f64>() != 0.0 && suits_one_pass([&input, &grad_output], grad_weight, total);
    if let Some(grad_bias) = grad_bias.filter(suits) {
        return accumulate_in_one_pass(ctx, [&input, &grad_output], scale, grad_weight, grad_bias);
    }
    // The sums come first, so that nothing can fail between the two additions.
    let mut sums = Tensor::empty(grad_output.class());
    if let Some(grad_bias) = grad_bias {
        super::check_count("gradBias", grad_bias, &[outputs])?;
        ensure!(grad_bias.class() == grad_weight.class(), "gradBias and gradWeight differ in class");
        grad_bias.check_bounds().and_then(|()| ctx.check_card(grad_bias))?;
        reduce::along(ctx, &Reduction::of(Fold::Sum), &mut sums, &grad_output, 0)?;
    }
    let update = Update::new(Scalar::ONE, grad_weight, scale);
    blas::mm(ctx, &mut grad_weight.clone(), update, &grad_output.transpose(0, 1)?, &input)?;
    grad_bias.map_or(Ok(()), |total| pointwise::apply(ctx, &ADD_SCALED, &mut total.clone(), &[total, &sums], &[scale]))
}

/// Whether both gradients can be added to as they lie, as a layer's own can.
fn suits_one_pass(factors @ [input, _]: [&Tensor; 2], grad_weight: &Tensor, grad_bias: &Tensor) -> bool {
    let class = input.class();
    class.cuda
        && class.dtype.is_float()
        && grad_bias.count() == grad_weight.sizes()[0]
        && factors.iter().chain(&[grad_weight, grad_bias]).all(|x| x.class() == class && x.is_contiguous())
        && factors.iter().all(|x| are_apart(x, grad_weight) && are_apart(x, grad_bias))
        && !grad_weight.overlaps(grad_bias)
}

fn accumulate_in_one_pass(
    ctx: &Context,
    [input, grad_output]: [&Tensor; 2],
    scale: Scalar,
    grad_weight: &Tensor,
    grad_bias: &Tensor,
) -> Result<()> {
    let on = ctx.on(input.class())?;
    let (left, right) = (matrices(on.read(grad_output)?).transposed(), matrices(on.read(input)?));
    let (result, totals) = (matrices(on.update(grad_weight)?), on.update(grad_bias)?);
    let (addend, allows_tf32) = (Some(result.read_only()), ctx.allows_tf32.get().unwrap_or(false));
    let product = Product { result, left, right, addend, alpha: scale, beta: Scalar::ONE, allows_tf32 };
    // SAFETY: `accumulate` has made the sizes agree, and `suits_one_pass` has checked the rest.
    unsafe { on.product_with_totals(&product, totals) }
}

fn are_apart(x: &Tensor, y: &Tensor) -> bool {
    x.storage().zip(y.storage()).is_none_or(|(x, y)| !x.may_alias(y))
}

/// The rows of the batch, and the outputs of each.
fn batch_sizes(input: &Tensor, weight: &Tensor) -> Result<[usize; 2]> {
    let (rows, features) = match *input.sizes() {
        [features] => (1, features),
        [rows, features] => (rows, features),
        _ => bail!("input must be vector or matrix, not {}", Shape(input.sizes())),
    };
    match features == weight.sizes()[1] {
        true => Ok([rows, weight.sizes()[0]]),
        false => Err(Error::shapes("size mismatch between the input and the weight", input.sizes(), weight.sizes())),
    }
}

fn conjugate<'a>(ctx: &Context, x: &'a Tensor) -> Result<Cow<'a, Tensor>> {
    if x.dtype().is_complex() {
        pointwise::evaluate(ctx, &CONJ, &[x], &[]).map(Cow::Owned)
    } else {
        Ok(Cow::Borrowed(x))
    }
}
