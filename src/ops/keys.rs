//! A tensor as the key for one dimension, as in `x[{key, {}}]`: a mask if it is of Bytes, and else indices.

use super::copy::{converted, in_shape};
use super::index::{Update, select, update_slices};
use super::mask;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, ensure};
use crate::layout::Dims;
use crate::tensor::Tensor;

pub struct Key {
    pub dim: usize,
    pub tensor: Tensor,
}

impl Key {
    /// A copy of the slices of `x` that it names.
    pub fn take(&self, ctx: &Context, x: &Tensor) -> Result<Tensor> {
        let mut slices = Tensor::empty(x.class());
        let Some((indices, sizes)) = self.places(ctx, x)? else { return Ok(slices) };
        select(ctx, &mut slices, x, self.dim, &indices)?;
        in_shape(ctx, &slices, &sizes)
    }

    /// Sets those slices to as many elements, or to a tensor that expands to their shape.
    pub fn put(&self, ctx: &Context, x: &Tensor, source: &Tensor) -> Result<()> {
        let Some((indices, sizes)) = self.places(ctx, x)? else { return Ok(()) };
        let is_whole = sizes.iter().try_fold(1usize, |count, size| count.checked_mul(*size)) == Some(source.count());
        let whole = if is_whole { Ok(source.clone()) } else { source.expand(&sizes) };
        ensure!(whole.is_ok(), "sizes do not match: {} cannot be set to {}", Shape(&sizes), Shape(source.sizes()));
        let mut slices = Dims::from_slice(x.sizes());
        slices[self.dim] = indices.count();
        update_slices(ctx, x, self.dim, &indices, Update::Copy(&in_shape(ctx, &whole?, &slices)?))
    }

    pub fn fill(&self, ctx: &Context, x: &Tensor, value: Scalar) -> Result<()> {
        // Turning a mask into indices would wait for a card.
        if x.class().cuda && self.tensor.class().cuda && self.is_mask(x)? {
            let mut sizes = Dims::from_elem(1, x.rank());
            sizes[self.dim] = self.tensor.count();
            return mask::fill(ctx, x, &in_shape(ctx, &self.tensor, &sizes)?.expand(x.sizes())?, value);
        }
        let Some((indices, _)) = self.places(ctx, x)? else { return Ok(()) };
        update_slices(ctx, x, self.dim, &indices, Update::Fill(value))
    }

    fn is_mask(&self, x: &Tensor) -> Result<bool> {
        let (key, size) = (&self.tensor, x.sizes()[self.dim]);
        ensure!(
            key.dtype().is_integer(),
            "a {} is not a key: convert indices with :long(), or a mask with :byte()",
            key.class()
        );
        let is_line = key.count() == size && key.sizes().contains(&size);
        ensure!(
            key.dtype() != DType::Byte || is_line,
            "a mask for a dimension of size {size} must be a vector as long, not {}; indices are Longs",
            Shape(key.sizes())
        );
        Ok(key.dtype() == DType::Byte)
    }

    /// A vector of indices, and the sizes of what they name, unless that is nothing.
    fn places(&self, ctx: &Context, x: &Tensor) -> Result<Option<(Tensor, Dims)>> {
        let (is_mask, mut indices) = (self.is_mask(x)?, Tensor::empty(self.tensor.class().with(DType::Long)));
        if self.tensor.is_empty() {
            return Ok(None);
        }
        let line = in_shape(ctx, &self.tensor, &[self.tensor.count()])?;
        match is_mask {
            true => mask::nonzero(ctx, &mut indices, &line)?,
            false => indices = converted(ctx, &line, indices.class())?.into_owned(),
        }
        let (count, mut sizes) = ([indices.count()], Dims::from_slice(x.sizes()));
        sizes.remove(self.dim);
        sizes.insert_from_slice(self.dim, if is_mask { &count } else { self.tensor.sizes() });
        Ok(indices.reshaped(&count).filter(|indices| !indices.is_empty()).map(|indices| (indices, sizes)))
    }
}
