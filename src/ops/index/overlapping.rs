//! Updating a table that overlaps itself: its places become offsets in one vector, taken in Torch7's order.

use std::borrow::Cow;

use super::{Places, Update};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::{Dims, Layout};
use crate::ops::construct::range;
use crate::ops::copy::copy;
use crate::ops::pointwise::fill;
use crate::ops::shape::spanned;
use crate::tensor::Tensor;

/// All the memory that `x` spans as a vector, and Longs in the shape of `x` that give each element's index in it.
pub fn numbered_cells(ctx: &Context, x: &Tensor) -> Result<(Tensor, Tensor)> {
    let (span, mut numbers) = (x.layout().span(), Tensor::empty(x.class().with(DType::Long)));
    range(ctx, &mut numbers, Scalar::ONE, Scalar::Int(span as i64), Scalar::ONE)?;
    Ok((spanned(x)?, numbers.with_layout(Layout::new(0, x.sizes(), x.strides())?)))
}

impl Places<'_> {
    pub(super) fn update_in_sequence(&self, ctx: &Context, table: &Tensor, update: Update) -> Result<()> {
        let (cells, numbers) = numbered_cells(ctx, table)?;
        let mut named = Tensor::new(ctx, numbers.class(), &self.sizes)?;
        // A card skips a bad index, and must then skip what stands in for it too.
        fill(ctx, &named, Scalar::ZERO)?;
        self.take(ctx, &mut named, &numbers)?;

        // Slices go one after another. Single elements go a vector at a time, the first dimension moving fastest.
        let others = (0..self.sizes.len()).filter(|&other| other != self.dim);
        let order: Dims = match self.indices.rank() {
            1 => [self.dim].into_iter().chain(others).collect(),
            _ => others.rev().chain([self.dim]).collect(),
        };
        let in_sequence = |x: &Tensor| -> Result<Tensor> {
            let vector = Tensor::new(ctx, x.class(), &[x.count()])?;
            copy(ctx, &vector, &x.with_layout(x.layout().permute(&order)?))?;
            Ok(vector)
        };
        let (indices, source) = (Cow::Owned(in_sequence(&named)?), update.source().map(in_sequence).transpose()?);
        let places = Places { op: self.op, dim: 0, indices, sizes: Dims::from_elem(named.count(), 1) };
        places.update(ctx, &cells, update.with_source(source.as_ref()))
    }
}
