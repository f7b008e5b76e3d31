//! Losses of classes, for one sample, a batch, or each pixel of a batch of pictures.

use std::borrow::Cow;

use super::check_count;
use super::planes::Planes;
use crate::backend::ViewMut;
use crate::backend::nn::likelihood::{Margin, Samples, Slope, Tally};
use crate::backend::reduce::Fold;
use crate::context::{Context, Executor};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, ensure};
use crate::ops::copy::{contiguous, converted};
use crate::ops::output::Output;
use crate::ops::reduce::fold_all;
use crate::tensor::Tensor;

/// Checked operands, on the input's side.
pub struct Classified<'a> {
    input: &'a Tensor,
    planes: Planes,
    x: Tensor,
    targets: Tensor,
    weights: Option<Cow<'a, Tensor>>,
    ignored: i64,
}

impl<'a> Classified<'a> {
    /// The classes lie along the second dimension of `input`, or along a vector.
    pub fn new(
        ctx: &Context,
        input: &'a Tensor,
        target: &Tensor,
        weights: Option<&'a Tensor>,
        ignored: i64,
    ) -> Result<Self> {
        Classified::checked(ctx, input, target, weights, ignored, false)
    }

    /// For a margin that `has_lists`.
    pub fn with_lists(ctx: &Context, input: &'a Tensor, target: &Tensor) -> Result<Self> {
        Classified::checked(ctx, input, target, None, 0, true)
    }

    fn checked(
        ctx: &Context,
        input: &'a Tensor,
        target: &Tensor,
        weights: Option<&'a Tensor>,
        ignored: i64,
        has_lists: bool,
    ) -> Result<Self> {
        ensure!(!input.is_empty(), "the input is empty");
        ensure!(!target.dtype().is_complex(), "targets must be real, not {}", target.class());
        let planes = Planes::around(input.sizes(), usize::from(input.rank() > 1));
        let (wanted, given) = (input.count() / if has_lists { 1 } else { planes.channels() }, Shape(target.sizes()));
        ensure!(target.count() == wanted, "size mismatch: {wanted} targets expected, but the target is {given}");
        weights.map_or(Ok(()), |weights| check_count("the tensor of weights", weights, &[planes.channels()]))?;
        let targets = converted(ctx, target, input.class().with(target.dtype()))?;
        let (x, targets) = (planes.of(ctx, input)?, contiguous(ctx, &targets)?.into_owned());
        let weights = weights.map(|weights| contiguous(ctx, weights)).transpose()?;
        Ok(Classified { input, planes, x, targets, weights, ignored })
    }

    /// The loss, and the sum of the targets' weights.
    pub fn loss(&self, ctx: &Context, is_averaged: bool) -> Result<[f64; 2]> {
        let on = ctx.on(self.x.class())?;
        // SAFETY: `new` has seen to the sizes and to contiguity, and the binding to the class of the weights.
        let Tally { loss, weight } = unsafe { on.tally(&self.samples(&on)?)? };
        Ok([if is_averaged && weight != 0.0 { loss / weight } else { loss }, weight])
    }

    pub fn gradient(&self, ctx: &Context, grad_input: &mut Tensor, slope: Slope) -> Result<()> {
        // SAFETY: as in `loss`, and the result is like the input and apart.
        self.derive(ctx, grad_input, |on, samples, result| unsafe { on.likelihood_gradient(samples, slope, result) })
    }

    pub fn margin_loss(&self, ctx: &Context, margin: Margin) -> Result<Scalar> {
        self.check_rows()?;
        let losses = Tensor::new(ctx, self.x.class().with(DType::Double), &self.x.sizes()[..1])?;
        let on = ctx.on(self.x.class())?;
        // SAFETY: as in `loss`, with a new Double for each sample.
        unsafe { on.margins(&self.samples(&on)?, margin, false, on.write(&losses)?) }?;
        fold_all(ctx, Fold::Sum, &losses)
    }

    pub fn margin_gradient(&self, ctx: &Context, grad_input: &mut Tensor, margin: Margin) -> Result<()> {
        self.check_rows()?;
        // SAFETY: as in `gradient`.
        self.derive(ctx, grad_input, |on, samples, result| unsafe { on.margins(samples, margin, true, result) })
    }

    fn derive(
        &self,
        ctx: &Context,
        grad_input: &mut Tensor,
        primitive: impl FnOnce(&Executor, &Samples, ViewMut) -> Result<()>,
    ) -> Result<()> {
        let operands = [&self.x, &self.targets, self.weights.as_deref().unwrap_or(&self.x)];
        let result = Output::contiguous(ctx, grad_input, self.x.class(), self.input.sizes(), &operands)?;
        let (target, on) = (self.planes.of(ctx, &result)?, ctx.on(self.x.class())?);
        primitive(&on, &self.samples(&on)?, on.write(&target)?)?;
        result.commit(ctx)
    }

    fn check_rows(&self) -> Result<()> {
        ensure!(self.input.rank() <= 2, "1D or 2D input expected, got {}", Shape(self.input.sizes()));
        Ok(())
    }

    fn samples<'e>(&'e self, on: &'e Executor) -> Result<Samples<'e>> {
        let weights = self.weights.as_deref().map(|weights| on.read(weights)).transpose()?;
        Ok(Samples { x: on.read(&self.x)?, targets: on.read(&self.targets)?, weights, ignored: self.ignored })
    }
}
