//! The coordinates of grids, and the frequencies of their Fourier transforms.

use super::construct::range;
use super::copy::{clone, in_shape};
use super::output::Output;
use super::pointwise;
use crate::backend::pointwise::table::MUL_VALUE;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

/// Each axis, repeated along the dimensions of the others. In a Cartesian grid the first two dimensions change places.
pub fn mesh(ctx: &Context, axes: &[Tensor], is_cartesian: bool, copies: bool) -> Result<Vec<Tensor>> {
    let place = |number: usize| if is_cartesian && axes.len() > 1 && number < 2 { 1 - number } else { number };
    let sizes: Dims = (0..axes.len()).map(|dim| axes[place(dim)].count()).collect();
    let grid = |(number, axis): (usize, &Tensor)| {
        if sizes.contains(&0) {
            return Ok(Tensor::empty(axis.class()));
        }
        let (line, mut strides) = (in_shape(ctx, axis, &[axis.count()])?, Dims::from_elem(0, sizes.len()));
        strides[place(number)] = line.strides()[0];
        let view = line.with_layout(Layout::new(line.layout().offset(), &sizes, &strides)?);
        if copies { clone(ctx, &view) } else { Ok(view) }
    };
    axes.iter().enumerate().map(grid).collect()
}

/// In cycles per unit of `spacing`, for a transform of `length` samples, or for the half that a real one keeps.
pub fn frequencies(ctx: &Context, result: &mut Tensor, length: usize, spacing: f64, is_halved: bool) -> Result<()> {
    ensure!(length > 0, "the number of samples must be at least 1");
    ensure!(spacing != 0.0 && spacing.is_finite(), "the spacing of the samples cannot be {spacing}");
    let (rising, negative) = if is_halved { (length / 2 + 1, 0) } else { (length.div_ceil(2), length / 2) };
    // Whole numbers first, so that each negative frequency is exactly the opposite of a positive one.
    let class = result.class().with(result.dtype().compute());
    let cycles = Output::contiguous(ctx, result, class, &[rising + negative], &[])?;
    for (start, count, first) in [(0, rising, 0), (rising, negative, -(negative as i64))] {
        if count > 0 {
            let last = Scalar::Int(first + count as i64 - 1);
            range(ctx, &mut cycles.narrow(0, start, count)?, Scalar::Int(first), last, Scalar::ONE)?;
        }
    }
    let step = (length as f64 * spacing).recip().into();
    pointwise::run(ctx, ctx.device_for(class), &MUL_VALUE, DType::Double, &cycles, &[&cycles], &[step])?;
    cycles.commit(ctx)
}
