//! Batch normalisation of the second dimension. Halves may have their parameters and statistics in floats.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::check_count;
use super::planes::Planes;
use super::staged::Staged;
use crate::backend::nn::batch_norm::{Backward, Forward, Statistics};
use crate::class::Class;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::ops::copy::contiguous;
use crate::ops::output::Output;
use crate::tensor::Tensor;

/// What training needs beside the running statistics.
pub struct Training<'a> {
    pub momentum: f64,
    /// Are set to the batch's means and inverse deviations.
    pub saved: [&'a Tensor; 2],
}

/// Where a backward pass puts its results. Any may be left out.
pub struct Gradients<'a> {
    pub input: Option<&'a mut Tensor>,
    /// Get `scale` times the gradients of the weight and of the bias added.
    pub totals: [Option<&'a Tensor>; 2],
    pub scale: f64,
}

/// `running` are the means and the variances, and `affine` the weight and the bias.
pub fn forward(
    ctx: &Context,
    output: &mut Tensor,
    input: &Tensor,
    running: [&Tensor; 2],
    epsilon: f64,
    affine: [Option<&Tensor>; 2],
    training: Option<Training>,
) -> Result<()> {
    let features = Features::new(ctx, input, running[0], epsilon)?;
    let (weight, bias) = (features.given("weight", affine[0])?, features.given("bias", affine[1])?);
    let mut statistics = SmallVec::<[Staged; 4]>::new();
    let saved = training.iter().flat_map(|training| training.saved);
    for (name, vector) in
        ["running_mean", "running_var", "save_mean", "save_std"].iter().zip(running.into_iter().chain(saved))
    {
        statistics.push(features.updated(name, vector)?);
    }
    let is_measurable = input.count() > features.planes.channels();
    ensure!(training.is_none() || is_measurable, "training needs more than one value for each feature");

    let x = features.planes.of(ctx, input)?;
    let vectors = statistics.iter().map(|vector| &**vector).chain(weight.as_deref()).chain(bias.as_deref());
    let operands: SmallVec<[&Tensor; 7]> = vectors.chain([&x]).collect();
    let result = Output::contiguous(ctx, output, x.class(), input.sizes(), &operands)?;
    let (target, on) = (features.planes.of(ctx, &result)?, ctx.on(x.class())?);
    let pass = Forward {
        result: on.write(&target)?,
        x: on.read(&x)?,
        statistics: match &training {
            None => Statistics::Given([on.read(&statistics[0])?, on.read(&statistics[1])?]),
            Some(training) => Statistics::Measured {
                running: [on.update(&statistics[0])?, on.update(&statistics[1])?],
                momentum: training.momentum,
                saved: [on.write(&statistics[2])?, on.write(&statistics[3])?],
            },
        },
        epsilon,
        weight: weight.as_deref().map(|weight| on.read(weight)).transpose()?,
        bias: bias.as_deref().map(|bias| on.read(bias)).transpose()?,
    };
    // SAFETY: `Features` has checked each vector, the activities are in its planes, and an `Output` is apart.
    unsafe { on.batch_norm(&pass)? };
    statistics.iter().filter(|_| training.is_some()).try_for_each(|vector| vector.commit(ctx))?;
    result.commit(ctx)
}

/// With an `epsilon`, `statistics` are the running means and variances. Without, they are what training saved.
pub fn backward(
    ctx: &Context,
    gradients: Gradients,
    input: &Tensor,
    grad_output: &Tensor,
    statistics: [&Tensor; 2],
    epsilon: Option<f64>,
    weight: Option<&Tensor>,
) -> Result<()> {
    let features = Features::new(ctx, input, statistics[0], epsilon.unwrap_or(0.0))?;
    check_count("gradOutput", grad_output, input.sizes())?;
    let (mean, spread) = (features.read("the mean", statistics[0])?, features.read("the spread", statistics[1])?);
    let weight = features.given("weight", weight)?;
    let total = |name, total: Option<_>| total.map(|total| features.updated(name, total)).transpose();
    let totals = [total("gradWeight", gradients.totals[0])?, total("gradBias", gradients.totals[1])?];

    let (x, gradient) = (features.planes.of(ctx, input)?, features.planes.of(ctx, grad_output)?);
    let vectors = totals.iter().filter_map(Option::as_deref).chain(weight.as_deref());
    let operands: SmallVec<[&Tensor; 7]> = vectors.chain([&x, &gradient, &*mean, &*spread]).collect();
    let result = gradients.input.map(|result| Output::contiguous(ctx, result, x.class(), input.sizes(), &operands));
    let result = result.transpose()?;
    let target = result.as_ref().map(|result| features.planes.of(ctx, result)).transpose()?;
    let on = ctx.on(x.class())?;
    let [of_weight, of_bias] =
        totals.each_ref().map(|total| total.as_deref().map(|total| on.update(total)).transpose());
    let pass = Backward {
        result: target.as_ref().map(|target| on.write(target)).transpose()?,
        x: on.read(&x)?,
        gradient: on.read(&gradient)?,
        statistics: [on.read(&mean)?, on.read(&spread)?],
        epsilon,
        weight: weight.as_deref().map(|weight| on.read(weight)).transpose()?,
        totals: [of_weight?, of_bias?],
        scale: gradients.scale,
    };
    // SAFETY: as in `forward`.
    unsafe { on.batch_norm_gradient(&pass)? };
    totals.iter().flatten().try_for_each(|total| total.commit(ctx))?;
    result.map_or(Ok(()), |result| result.commit(ctx))
}

/// Checks the vectors that hold a number for each feature.
struct Features<'c> {
    ctx: &'c Context,
    planes: Planes,
    class: Class,
}

impl<'c> Features<'c> {
    fn new(ctx: &'c Context, input: &Tensor, mean: &Tensor, epsilon: f64) -> Result<Self> {
        ensure!(input.rank() >= 2, "only mini-batch supported, and the input is {}", Shape(input.sizes()));
        let (planes, class, own) = (Planes::around(input.sizes(), 1), mean.class(), input.class());
        ensure!(
            planes.channels() == mean.count(),
            "got {}-feature tensor, expected {}",
            planes.channels(),
            mean.count()
        );
        ensure!(
            class == own || class == own.with(own.dtype.compute()),
            "the input is a {own}, but the layer has {class}"
        );
        ensure!(epsilon >= 0.0, "eps cannot be {epsilon}");
        Ok(Features { ctx, planes, class })
    }

    fn check(&self, name: &str, vector: &Tensor) -> Result<()> {
        ensure!(vector.class() == self.class, "{name} must be a {}, not a {}", self.class, vector.class());
        check_count(name, vector, &[self.planes.channels()])
    }

    fn read<'a>(&self, name: &str, vector: &'a Tensor) -> Result<Cow<'a, Tensor>> {
        self.check(name, vector).and_then(|()| contiguous(self.ctx, vector))
    }

    fn given<'a>(&self, name: &str, vector: Option<&'a Tensor>) -> Result<Option<Cow<'a, Tensor>>> {
        vector.map(|vector| self.read(name, vector)).transpose()
    }

    fn updated<'a>(&self, name: &str, vector: &'a Tensor) -> Result<Staged<'a>> {
        self.check(name, vector).and_then(|()| Staged::new(self.ctx, name, vector))
    }
}
