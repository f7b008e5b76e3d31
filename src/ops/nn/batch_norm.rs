//! Batch normalisation of the second dimension. Halves may have their parameters and statistics in floats.
//!
//! On a card, where planes lie last or have one position, the sums are a pass down columns. Normalising is then a
//! pointwise step, as it is in evaluation, which the activation and any sum after it join.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::planes::Planes;
use super::staged::Staged;
use super::{check_count, shaped};
use crate::backend::ViewMut;
use crate::backend::nn::batch_norm::{Backward, Forward, Statistics};
use crate::backend::nn::columns::ColumnPass;
use crate::backend::pointwise::{MAX_INPUTS, Program, layers, table};
use crate::class::Class;
use crate::context::{Context, Executor, Touched};
use crate::error::{Result, Shape, ensure};
use crate::layout::Layout;
use crate::ops::copy::{contiguous, converted};
use crate::ops::output::Output;
use crate::ops::{pairing, planes_last};
use crate::tensor::Tensor;

/// What training needs beside the running statistics.
pub struct Training<'a> {
    pub momentum: f64,
    /// Are set to the batch's means and inverse deviations, in the type that the input computes in.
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
    let features = Features::new(ctx, input, running[0].count(), running[0].class(), epsilon)?;
    let (weight, bias) = (features.given("weight", affine[0])?, features.given("bias", affine[1])?);
    let mut statistics = SmallVec::<[Staged; 4]>::new();
    for (name, vector) in ["running_mean", "running_var"].into_iter().zip(running) {
        statistics.push(features.updated(name, vector)?);
    }
    for (name, vector) in ["save_mean", "save_std"].into_iter().zip(training.iter().flat_map(|training| training.saved))
    {
        statistics.push(features.widened().updated(name, vector)?);
    }
    let is_measurable = input.count() > features.planes.channels();
    ensure!(training.is_none() || is_measurable, "training needs more than one value for each feature");

    let vectors = statistics.iter().map(|vector| &**vector).chain(weight.as_deref()).chain(bias.as_deref());
    let operands: SmallVec<[&Tensor; 7]> = vectors.chain([input]).collect();
    let (vectors, affine) = (&operands[..operands.len() - 1], [weight.as_deref(), bias.as_deref()]);
    let order = Order::new(ctx, features.planes, input, vectors);
    let result = Output::arranged(ctx, output, input.class(), input.sizes(), &operands, order.planes_dim())?;
    let ([x], target) = (order.activities(ctx, [input])?, order.view(&result)?);
    match &training {
        None if x.class().cuda => normalise(ctx, &target, &x, [vectors[0], vectors[1]], Some(epsilon), affine)?,
        Some(training) if order.is_in_columns => {
            ctx.down_columns(&Touched { matrices: &[&x], read: &[], written: &vectors[..4] }, |on, before| {
                let ((running, saved), momentum) = (measured(on, vectors)?, training.momentum);
                let pass = ColumnPass::Statistics { x: on.read(&x)?, running, momentum, saved, epsilon };
                // SAFETY: `Features` has checked each vector, and `down_columns` the program.
                unsafe { on.through_columns(before, &pass) }
            })?;
            normalise(ctx, &target, &x, [vectors[2], vectors[3]], None, affine)?;
        }
        _ => {
            let given;
            let on = ctx.on(x.class())?;
            let [weight, bias] = affine.map(|vector| vector.map(|vector| on.read(vector)).transpose());
            let statistics = match &training {
                None => {
                    let widened = |vector| features.statistic("the running statistics", vector);
                    given = [widened(vectors[0])?, widened(vectors[1])?];
                    Statistics::Given([on.read(&given[0])?, on.read(&given[1])?])
                }
                Some(training) => {
                    let (running, saved) = measured(&on, vectors)?;
                    Statistics::Measured { running, momentum: training.momentum, saved }
                }
            };
            let (result, x) = (on.write(&target)?, on.read(&x)?);
            // SAFETY: `Features` has checked each vector, the activities are in its planes, and an `Output` is apart.
            unsafe { on.batch_norm(&Forward { result, x, statistics, epsilon, weight: weight?, bias: bias? })? };
        }
    }
    statistics.iter().filter(|_| training.is_some()).try_for_each(|vector| vector.commit(ctx))?;
    result.commit(ctx)
}

/// The running and the saved statistics, which are the first four vectors.
fn measured<'e>(on: &'e Executor, vectors: &[&'e Tensor]) -> Result<([ViewMut<'e>; 2], [ViewMut<'e>; 2])> {
    Ok(([on.update(vectors[0])?, on.update(vectors[1])?], [on.write(vectors[2])?, on.write(vectors[3])?]))
}

/// `statistics` are the means and, with an `epsilon`, the variances. Without, they are what training saves.
fn normalise(
    ctx: &Context,
    result: &Tensor,
    x: &Tensor,
    statistics: [&Tensor; 2],
    epsilon: Option<f64>,
    affine: [Option<&Tensor>; 2],
) -> Result<()> {
    let sizes = &x.sizes()[..if x.sizes()[2] == 1 { 2 } else { 3 }];
    let lying = |x: &Tensor, strides| Ok(x.with_layout(Layout::new(x.layout().offset(), sizes, strides)?));
    let (result, repeated) = (&lying(result, x.strides())?, |vector| lying(vector, &[0, 1, 0]));
    let is_affine = affine.iter().all(Option::is_some);
    let vectors = statistics.into_iter().chain(affine.into_iter().flatten().filter(|_| is_affine)).map(repeated);
    let inputs = [lying(x, x.strides())].into_iter().chain(vectors).collect::<Result<SmallVec<[_; MAX_INPUTS]>>>()?;
    let op = match (epsilon, is_affine) {
        (None, false) => &layers::NORMALISE_BY_INVERSE,
        (None, true) => &layers::AFFINE_BY_INVERSE,
        (Some(_), false) => &layers::NORMALISE_BY_VARIANCE,
        (Some(_), true) => &layers::AFFINE_BY_VARIANCE,
    };
    let inputs: SmallVec<[&Tensor; MAX_INPUTS]> = inputs.iter().collect();
    pairing::run_arranged(ctx, op, result, &inputs, &[epsilon.unwrap_or(0.0).into()])?;
    match affine {
        [Some(weight), None] => pairing::run_arranged(ctx, &table::MUL, result, &[result, &repeated(weight)?], &[]),
        [None, Some(bias)] => pairing::run_arranged(ctx, &table::ADD, result, &[result, &repeated(bias)?], &[]),
        _ => Ok(()),
    }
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
    let class = weight.or(gradients.totals[0]).or(gradients.totals[1]).unwrap_or(statistics[0]).class();
    let features = Features::new(ctx, input, statistics[0].count(), class, epsilon.unwrap_or(0.0))?;
    let grad_output = shaped(ctx, "gradOutput", grad_output, input.sizes())?;
    let (mean, spread) =
        (features.statistic("the mean", statistics[0])?, features.statistic("the spread", statistics[1])?);
    let weight = features.given("weight", weight)?;
    let total = |name, total: Option<_>| total.map(|total| features.updated(name, total)).transpose();
    let totals = [total("gradWeight", gradients.totals[0])?, total("gradBias", gradients.totals[1])?];

    let read: SmallVec<[&Tensor; 3]> = [&*mean, &*spread].into_iter().chain(weight.as_deref()).collect();
    let vectors = read.iter().copied().chain(totals.iter().filter_map(Option::as_deref));
    let operands: SmallVec<[&Tensor; 7]> = [input, &grad_output].into_iter().chain(vectors).collect();
    let order = Order::new(ctx, features.planes, input, &operands[2..]);
    let arranged = |result| Output::arranged(ctx, result, input.class(), input.sizes(), &operands, order.planes_dim());
    let result = gradients.input.map(arranged).transpose()?;
    let [x, gradient] = &order.activities(ctx, [input, &grad_output])?;
    let target = result.as_ref().map(|result| order.view(result)).transpose()?;
    let run = |on: &Executor, before: Option<&Program>| {
        let [of_weight, of_bias] =
            totals.each_ref().map(|total| total.as_deref().map(|total| on.update(total)).transpose());
        let pass = Backward {
            result: target.as_ref().map(|target| on.write(target)).transpose()?,
            x: on.read(x)?,
            gradient: on.read(gradient)?,
            statistics: [on.read(&mean)?, on.read(&spread)?],
            epsilon,
            weight: weight.as_deref().map(|weight| on.read(weight)).transpose()?,
            totals: [of_weight?, of_bias?],
            scale: gradients.scale,
        };
        // SAFETY: as in `forward`.
        unsafe {
            match order.is_in_columns {
                true => on.through_columns(before, &ColumnPass::Gradient(pass)),
                false => on.batch_norm_gradient(&pass),
            }
        }
    };
    if order.is_in_columns {
        let written: SmallVec<[&Tensor; 3]> = totals.iter().filter_map(Option::as_deref).chain(&target).collect();
        ctx.down_columns(&Touched { matrices: &[x, gradient], read: &read, written: &written }, run)?;
    } else {
        run(&ctx.on(x.class())?, None)?;
    }
    totals.iter().flatten().try_for_each(|total| total.commit(ctx))?;
    result.map_or(Ok(()), |result| result.commit(ctx))
}

/// How a pass sees its activities.
struct Order {
    /// Where planes lie last, each position counts as a sample.
    planes: Planes,
    is_last: bool,
    is_in_columns: bool,
}

impl Order {
    fn new(ctx: &Context, planes: Planes, input: &Tensor, vectors: &[&Tensor]) -> Order {
        // Restoring a vector could move the input from under its view.
        let is_last = ctx.lies_planes_last(input) && !vectors.iter().any(|vector| vector.may_be_tagged());
        let Planes([samples, channels, positions]) = planes;
        let planes = if is_last { Planes([samples * positions, channels, 1]) } else { planes };
        Order { planes, is_last, is_in_columns: input.class().cuda && (is_last || positions == 1) }
    }

    fn planes_dim(&self) -> Option<usize> {
        self.is_last.then_some(1)
    }

    /// Of a tensor that lies in this order without gaps.
    fn view(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.with_layout(Layout::contiguous(x.layout().offset(), &self.planes.0)?))
    }

    /// Views of operands that have the input's sizes, or of copies of those that lie otherwise.
    fn activities<const N: usize>(&self, ctx: &Context, operands: [&Tensor; N]) -> Result<[Tensor; N]> {
        let mut activities = if self.is_last { ctx.as_stored(operands)? } else { operands.map(Tensor::clone) };
        for x in &mut activities {
            *x = if self.is_last { self.view(&*planes_last::packed(ctx, x, 1)?) } else { self.planes.of(ctx, x) }?;
        }
        Ok(activities)
    }
}

/// Checks the vectors that hold a number for each feature.
#[derive(Clone, Copy)]
struct Features<'c> {
    ctx: &'c Context,
    planes: Planes,
    class: Class,
}

impl<'c> Features<'c> {
    fn new(ctx: &'c Context, input: &Tensor, count: usize, class: Class, epsilon: f64) -> Result<Self> {
        ensure!(input.rank() >= 2, "only mini-batch supported, and the input is {}", Shape(input.sizes()));
        let (planes, own) = (Planes::around(input.sizes(), 1), input.class());
        ensure!(planes.channels() == count, "got {}-feature tensor, expected {count}", planes.channels());
        ensure!(
            class == own || class == own.with(own.dtype.compute()),
            "the input is a {own}, but the layer has {class}"
        );
        ensure!(epsilon >= 0.0, "eps cannot be {epsilon}");
        Ok(Features { ctx, planes, class })
    }

    fn widened(self) -> Self {
        Features { class: self.class.with(self.class.dtype.compute()), ..self }
    }

    fn check(&self, name: &str, vector: &Tensor) -> Result<()> {
        ensure!(vector.class() == self.class, "{name} must be a {}, not a {}", self.class, vector.class());
        check_count(name, vector, &[self.planes.channels()])
    }

    fn read<'a>(&self, name: &str, vector: &'a Tensor) -> Result<Cow<'a, Tensor>> {
        self.check(name, vector).and_then(|()| contiguous(self.ctx, vector))
    }

    /// In the type that the activities compute in. Converting a layer has converted what it saved too.
    fn statistic<'a>(&self, name: &str, vector: &'a Tensor) -> Result<Cow<'a, Tensor>> {
        match self.class.dtype.is_half() && vector.class() == self.class {
            true => self.check(name, vector).and_then(|()| converted(self.ctx, vector, self.widened().class)),
            false => self.widened().read(name, vector),
        }
    }

    fn given<'a>(&self, name: &str, vector: Option<&'a Tensor>) -> Result<Option<Cow<'a, Tensor>>> {
        vector.map(|vector| self.read(name, vector)).transpose()
    }

    fn updated<'a>(&self, name: &str, vector: &'a Tensor) -> Result<Staged<'a>> {
        self.check(name, vector).and_then(|()| Staged::new(self.ctx, name, vector))
    }
}
