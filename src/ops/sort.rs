//! Sorting, and picking elements by their place in the order. A `dim` of `None` is the last dimension.

use super::output::{Output, check_holds};
use crate::backend::sort::Slices;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::tensor::Tensor;

pub fn sort(
    ctx: &Context,
    values: &mut Tensor,
    indices: &mut Tensor,
    x: &Tensor,
    dim: Option<usize>,
    descending: bool,
) -> Result<()> {
    let (dim, length) = slicing(x, dim)?;
    Picked::new(ctx, values, indices, x, dim, length)?.sorted_from(ctx, x, 0, descending)
}

/// The first `k` of each sorted slice.
pub fn topk(
    ctx: &Context,
    values: &mut Tensor,
    indices: &mut Tensor,
    x: &Tensor,
    k: usize,
    dim: Option<usize>,
    largest: bool,
) -> Result<()> {
    let (dim, length) = slicing(x, dim)?;
    check_k(k, dim, length)?;
    Picked::new(ctx, values, indices, x, dim, k)?.sorted_from(ctx, x, 0, largest)
}

/// `k` counts from 1.
pub fn kthvalue(
    ctx: &Context,
    values: &mut Tensor,
    indices: &mut Tensor,
    x: &Tensor,
    k: usize,
    dim: Option<usize>,
) -> Result<()> {
    let (dim, length) = slicing(x, dim)?;
    check_k(k, dim, length)?;
    Picked::new(ctx, values, indices, x, dim, 1)?.sorted_from(ctx, x, k - 1, false)
}

/// The elements that have these places, counted from 0, in each sorted slice.
pub fn ranked(ctx: &Context, x: &Tensor, dim: usize, places: std::ops::Range<usize>) -> Result<Tensor> {
    check_k(places.end, dim, slicing(x, Some(dim))?.1)?;
    let (mut values, mut indices) = (Tensor::empty(x.class()), Tensor::empty(x.class().with(DType::Long)));
    let picked = Picked::new(ctx, &mut values, &mut indices, x, dim, places.len())?;
    Picked { needs_indices: false, ..picked }.sorted_from(ctx, x, places.start, false).map(|()| values)
}

/// The lower of two middle elements.
pub fn median(ctx: &Context, values: &mut Tensor, indices: &mut Tensor, x: &Tensor, dim: Option<usize>) -> Result<()> {
    kthvalue(ctx, values, indices, x, slicing(x, dim)?.1.div_ceil(2), dim)
}

/// The smallest of the most frequent values, at its last appearance.
pub fn mode(ctx: &Context, values: &mut Tensor, indices: &mut Tensor, x: &Tensor, dim: Option<usize>) -> Result<()> {
    let (dim, last) = (slicing(x, dim)?.0, x.rank() - 1);
    let (mut sorted, mut origins) = (Tensor::empty(x.class()), Tensor::empty(x.class().with(DType::Long)));
    sort(ctx, &mut sorted, &mut origins, &x.transpose(dim, last)?, None, false)?;
    let sorted = sorted.transpose(dim, last)?;
    let picked = Picked::new(ctx, values, indices, x, dim, 1)?;
    let on = ctx.on(x.class())?;
    let slices = Slices::new(on.read(&sorted)?, on.write(&picked.values)?, on.write(&picked.indices)?, dim);
    // SAFETY: the slices are sorted runs, and the origins lie as they do.
    unsafe { on.longest_runs(&slices, on.read(&origins)?.address) }?;
    picked.commit(ctx)
}

/// The dimension and its size.
fn slicing(x: &Tensor, dim: Option<usize>) -> Result<(usize, usize)> {
    ensure!(!x.is_empty(), "the tensor is empty");
    let dim = dim.unwrap_or(x.rank() - 1);
    Ok((dim, x.layout().size(dim)?))
}

fn check_k(k: usize, dim: usize, length: usize) -> Result<()> {
    ensure!((1..=length).contains(&k), "k = {k} out of range: dimension {} has size {length}", dim + 1);
    Ok(())
}

/// Where the elements that are picked along `dim` go.
struct Picked {
    values: Output,
    indices: Output,
    dim: usize,
    needs_indices: bool,
}

impl Picked {
    fn new(
        ctx: &Context,
        values: &mut Tensor,
        indices: &mut Tensor,
        x: &Tensor,
        dim: usize,
        picks: usize,
    ) -> Result<Picked> {
        let mut sizes = Dims::from_slice(x.sizes());
        check_holds(indices, sizes[dim])?;
        sizes[dim] = picks;
        let picked = Picked {
            values: Output::new(ctx, values, x.class(), &sizes, &[x])?,
            indices: Output::new(ctx, indices, x.class().with(DType::Long), &sizes, &[x])?,
            dim,
            needs_indices: true,
        };
        ensure!(!values.overlaps(indices), "the values and the indices cannot share memory");
        Ok(picked)
    }

    fn sorted_from(self, ctx: &Context, x: &Tensor, first: usize, descending: bool) -> Result<()> {
        let on = ctx.on(x.class())?;
        let slices = Slices::new(on.read(x)?, on.write(&self.values)?, on.write(&self.indices)?, self.dim);
        // SAFETY: the results differ from `x` along `dim` alone, and the picks lie within a slice.
        unsafe { on.sort(&Slices { needs_indices: self.needs_indices, ..slices }, first, descending) }?;
        self.commit(ctx)
    }

    fn commit(self, ctx: &Context) -> Result<()> {
        self.values.commit(ctx)?;
        self.indices.commit(ctx)
    }
}
