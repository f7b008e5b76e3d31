//! Flipping, rolling and padding.

use super::copy::in_shape;
use super::output::Output;
use crate::backend::remap::{Border, Remap};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

pub fn flip(ctx: &Context, result: &mut Tensor, x: &Tensor, dims: &[usize]) -> Result<()> {
    x.layout().check_dims(dims)?;
    // The mirror image lies just before the tensor itself.
    let origins: Dims = (0..x.rank()).map(|dim| if dims.contains(&dim) { x.sizes()[dim] } else { 0 }).collect();
    window(ctx, result, x, x.sizes(), &origins, Border::Symmetric)
}

/// Moves the elements toward the end of each dimension by its shift. The shifts of one dimension add up.
pub fn roll(ctx: &Context, result: &mut Tensor, x: &Tensor, shifts: impl Iterator<Item = (usize, i64)>) -> Result<()> {
    let mut origins = Dims::from_elem(0, x.rank());
    for (dim, shift) in shifts {
        let size = x.layout().size(dim)?;
        origins[dim] = (origins[dim] + shift.rem_euclid(size as i64) as usize) % size;
    }
    window(ctx, result, x, x.sizes(), &origins, Border::Wrap)
}

/// As `roll`, of all the elements in row-major order.
pub fn roll_all(ctx: &Context, x: &Tensor, shift: i64) -> Result<Tensor> {
    let mut rolled = Tensor::empty(x.class());
    if !x.is_empty() {
        roll(ctx, &mut rolled, &in_shape(ctx, x, &[x.count()])?, [(0, shift)].into_iter())?;
    }
    Ok(rolled.with_layout(Layout::contiguous(0, x.sizes())?))
}

/// `widths` has, for each dimension, how much is added before and after it.
pub fn pad(ctx: &Context, result: &mut Tensor, x: &Tensor, widths: &[[usize; 2]], border: Border) -> Result<()> {
    ensure!(!x.is_empty(), "cannot pad an empty tensor");
    ensure!(widths.len() == x.rank(), "a {}D tensor needs as many pairs of widths, not {}", x.rank(), widths.len());
    let padded = |(size, [before, after]): (&usize, &[usize; 2])| size.saturating_add(*before).saturating_add(*after);
    let sizes: Dims = x.sizes().iter().zip(widths).map(padded).collect();
    window(ctx, result, x, &sizes, &widths.iter().map(|[before, _]| *before).collect::<Dims>(), border)
}

fn window(
    ctx: &Context,
    result: &mut Tensor,
    x: &Tensor,
    sizes: &[usize],
    origins: &[usize],
    border: Border,
) -> Result<()> {
    let output = Output::contiguous(ctx, result, x.class(), sizes, &[x])?;
    if !x.is_empty() {
        let on = ctx.on(x.class())?;
        // SAFETY: the output is contiguous, apart, and at least as large as `x` in each dimension.
        unsafe { on.remap(&Remap { result: on.write(&output)?, source: on.read(x)?, origins, border }) }?;
    }
    output.commit(ctx)
}
