//! Criteria that add up one row of `backend::pointwise::layers` over the elements, and their gradients.

use std::borrow::Cow;

use super::{check_count, shaped};
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::MUL;
use crate::backend::reduce::Fold;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::ops::{pointwise, reduce};
use crate::tensor::Tensor;

pub struct Terms<'a> {
    pub input: &'a Tensor,
    pub target: &'a Tensor,
    /// One for each element, or for each column of the target.
    pub weights: Option<&'a Tensor>,
    pub margin: f64,
    pub is_averaged: bool,
}

impl Terms<'_> {
    /// Halves give terms that are floats.
    pub fn total(&self, ctx: &Context, op: &'static Op) -> Result<f64> {
        let weights = self.checked_weights(ctx)?;
        let class = self.input.class();
        // As stored, so that they take no hidden order, which the sum would have to restore.
        let mut terms = Tensor::new(ctx, class.with(class.dtype.compute()), self.input.sizes())?.into_stored();
        pointwise::apply(ctx, op, &mut terms, &[self.input, self.target], &[self.margin.into()])?;
        weigh(ctx, &terms, weights.as_deref())?;
        Ok(reduce::fold_all(ctx, Fold::Sum, &terms)?.to::<f64>() / self.divisor())
    }

    pub fn gradient(&self, ctx: &Context, op: &'static Op, result: &mut Tensor) -> Result<()> {
        let weights = self.checked_weights(ctx)?;
        let scalars = [self.divisor().recip().into(), self.margin.into()];
        pointwise::apply(ctx, op, result, &[self.input, self.target], &scalars)?;
        weigh(ctx, result, weights.as_deref())
    }

    fn divisor(&self) -> f64 {
        if self.is_averaged { self.input.count() as f64 } else { 1.0 }
    }

    /// Checks the sizes, and gives a weight for each element.
    fn checked_weights(&self, ctx: &Context) -> Result<Option<Cow<'_, Tensor>>> {
        ensure!(!self.input.is_empty(), "the input is empty");
        check_count("target", self.target, self.input.sizes())?;
        let Some(weights) = self.weights else { return Ok(None) };
        match *self.target.sizes() {
            [rows, columns] if weights.count() != rows * columns => {
                Ok(Some(Cow::Owned(shaped(ctx, "weights", weights, &[1, columns])?.expand(&[rows, columns])?)))
            }
            _ => shaped(ctx, "weights", weights, self.target.sizes()).map(Some),
        }
    }
}

fn weigh(ctx: &Context, terms: &Tensor, weights: Option<&Tensor>) -> Result<()> {
    weights.map_or(Ok(()), |weights| pointwise::apply(ctx, &MUL, &mut terms.clone(), &[terms, weights], &[]))
}
