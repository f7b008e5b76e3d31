//! Ops that turn each line along a dimension into a line as long: scans, softmax and layer normalisation.

use super::integers;
use crate::backend::reduce::{Normalisation, Scan};
use crate::backend::{View, ViewMut};
use crate::context::{Context, Executor};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::copy::{contiguous, copy_on};
use crate::ops::output::Output;
use crate::tensor::Tensor;

/// Sizes the result like `x`, and gives both to `primitive`. `others` are its further operands.
fn map_lines(
    ctx: &Context,
    result: &mut Tensor,
    x: &Tensor,
    others: &[&Tensor],
    primitive: impl FnOnce(&Executor, ViewMut, View) -> Result<()>,
) -> Result<()> {
    // A line is read before it is written, so the result may be `x` itself.
    let input = (!result.is_set_to(x)).then_some(x);
    let operands: smallvec::SmallVec<[&Tensor; 3]> = others.iter().copied().chain(input).collect();
    let output = Output::new(ctx, result, x.class(), x.sizes(), &operands)?;
    let on = ctx.on(x.class())?;
    primitive(&on, on.write(&output)?, on.read(x)?)?;
    output.commit(ctx)
}

pub fn scan(ctx: &Context, scan: Scan, result: &mut Tensor, x: &Tensor, dim: usize) -> Result<()> {
    x.layout().check_dim(dim)?;
    if scan == Scan::Sum && integers::is_narrow(x.dtype()) {
        let sums = copy_on(ctx, ctx.device_for(x.class()), DType::Long, x)?;
        self::scan(ctx, scan, &mut sums.clone(), &sums, dim)?;
        return integers::store(ctx, result, &sums);
    }
    // SAFETY: `map_lines` gives views of one shape, the same or apart.
    map_lines(ctx, result, x, &[], |on, result, x| unsafe { on.scan(scan, result, x, dim) })
}

/// Along the last dimension, unless another is given.
pub fn normalise(ctx: &Context, how: Normalisation, result: &mut Tensor, x: &Tensor, dim: Option<usize>) -> Result<()> {
    super::check_not_empty(x)?;
    let dim = dim.unwrap_or(x.rank() - 1);
    x.layout().check_dim(dim)?;
    // SAFETY: as in `scan`.
    map_lines(ctx, result, x, &[], |on, result, x| unsafe { on.normalise(how, result, x, dim) })
}

/// `affine` is the weight and the bias.
pub fn layer_norm(
    ctx: &Context,
    result: &mut Tensor,
    x: &Tensor,
    affine: Option<[&Tensor; 2]>,
    epsilon: f64,
) -> Result<()> {
    ensure!(epsilon >= 0.0, "epsilon cannot be {epsilon}");
    let Some([weight, bias]) = affine else {
        return normalise(ctx, Normalisation::Layer { affine: None, epsilon }, result, x, None);
    };
    super::check_not_empty(x)?;
    let dim = x.rank() - 1;
    if let Some(odd) = [weight, bias].into_iter().find(|vector| vector.count() != x.sizes()[dim]) {
        return Err(Error::shapes("weight and bias must be as long as the last dimension", x.sizes(), odd.sizes()));
    }
    let (weight, bias) = (contiguous(ctx, weight)?, contiguous(ctx, bias)?);
    map_lines(ctx, result, x, &[&weight, &bias], |on, result, x| {
        // SAFETY: as in `scan`, and the vectors are contiguous and as long as a line.
        unsafe {
            on.normalise(
                Normalisation::Layer { affine: Some([on.read(&weight)?, on.read(&bias)?]), epsilon },
                result,
                x,
                dim,
            )
        }
    })
}
