//! Pooling, resampling and padding. They differ only in where their windows lie.

use std::borrow::Cow;

use super::shaped;
use crate::backend::nn::window::{Axis, Combine, Numbering, Rule, Windows};
use crate::backend::reduce::{Fold, Reduction};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, Shape, bail, ensure};
use crate::layout::{Dims, Layout, same};
use crate::ops::copy::contiguous;
use crate::ops::output::Output;
use crate::ops::{planes_last, reduce};
use crate::tensor::Tensor;

/// The largest size, stride, padding or factor. Products of two of these and sums of those fit an `i64`.
const LARGEST: i64 = i32::MAX as i64;

/// The windows of one input, which have passed their checks.
pub struct Plan {
    windows: Windows,
    sizes: Dims,
}

impl Plan {
    /// `numbers` has a group for each axis, the outermost first:
    ///
    /// | `placement` | A group |
    /// |---|---|
    /// | floor, ceil | size, stride, padding, dilation |
    /// | adaptive | size of the output |
    /// | fractional | size of the output, size of a window |
    pub fn pooling(input: &Tensor, combine: &str, placement: &str, numbers: &[i64]) -> Result<Plan> {
        let combine = match combine {
            "sum" => Combine::Sum,
            "mean" => Combine::Mean,
            "padded mean" => Combine::PaddedMean,
            "max" => Combine::Max(Numbering::Positions),
            "max by tap" => Combine::Max(Numbering::Taps),
            other => bail!("there is no pooling by '{other}'"),
        };
        let plan = match (placement, combine) {
            ("floor" | "ceil", _) => Plan::new(input, Rule::Sliding, combine, numbers, |length, group| {
                sliding(length, group, placement == "ceil")
            }),
            ("adaptive", Combine::Mean | Combine::Max(Numbering::Positions)) => {
                Plan::new(input, Rule::Adaptive, combine, numbers, resized)
            }
            ("fractional", Combine::Max(Numbering::Positions)) => {
                Plan::new(input, Rule::Fractional, combine, numbers, fractional)
            }
            _ => bail!("there is no such pooling with '{placement}' windows"),
        }?;
        let Windows { axes, rank, .. } = plan.windows;
        let taps_fit = rank == 1 || axes.iter().all(|axis| axis.size <= 256);
        ensure!(taps_fit || combine != Combine::Max(Numbering::Taps), "a byte cannot number more than 256 taps");
        Ok(plan)
    }

    /// As `pooling`. A group is a factor (nearest, linear), the size of the output (linear to), or the padding before
    /// and after (zeros, replicate, reflect).
    pub fn resampling(input: &Tensor, rule: &str, numbers: &[i64]) -> Result<Plan> {
        let pad = |rule| Plan::new(input, rule, Combine::Sum, numbers, |length, group| padded(length, group, rule));
        match rule {
            "nearest" => Plan::new(input, Rule::Nearest, Combine::Sum, numbers, scaled),
            "linear" => Plan::new(input, Rule::Linear, Combine::Sum, numbers, scaled),
            "linear to" => Plan::new(input, Rule::Linear, Combine::Sum, numbers, resized),
            "zeros" => pad(Rule::Zeros),
            "replicate" => pad(Rule::Replicate),
            "reflect" => pad(Rule::Reflect),
            other => bail!("there is no resampling by '{other}'"),
        }
    }

    /// The input is planes × the axes, or frames × features if there is one axis. A batch comes in front.
    fn new<const N: usize>(
        input: &Tensor,
        rule: Rule,
        combine: Combine,
        numbers: &[i64],
        axis_of: impl Fn(usize, [i64; N]) -> Result<Axis>,
    ) -> Result<Plan> {
        let (groups, rest) = numbers.as_chunks::<N>();
        let (rank, mut sizes) = (groups.len(), Dims::from_slice(input.sizes()));
        ensure!(rest.is_empty() && (1..=3).contains(&rank), "{N} numbers for each of 1 to 3 axes expected");
        ensure!(
            (rank + 1..=rank + 2).contains(&sizes.len()),
            "{}D or {}D (batch mode) input expected, but got {}",
            rank + 1,
            rank + 2,
            Shape(&sizes)
        );
        input.check_work()?;
        let first = sizes.len() - rank - usize::from(rank == 1);
        let mut axes = [Axis::UNIT; 3];
        for ((axis, size), &group) in axes[3 - rank..].iter_mut().zip(&mut sizes[first..]).zip(groups) {
            *axis = axis_of(*size, group)?;
            *size = axis.output;
        }
        let (planes, features) = (sizes[..first].iter().product(), sizes[first + rank..].iter().product());
        Ok(Plan { windows: Windows { rule, combine, planes, axes, rank, features }, sizes })
    }

    /// A maximum sets `indices` if there are any. Fractional windows need `samples`, from 0 to 1.
    pub fn forward(
        &self,
        ctx: &Context,
        output: &mut Tensor,
        indices: Option<&mut Tensor>,
        input: &Tensor,
        samples: Option<&Tensor>,
    ) -> Result<()> {
        let (class, windows) = (input.class(), &self.windows);
        ensure!(indices.is_none() || matches!(windows.combine, Combine::Max(_)), "only a maximum has indices");
        ensure!(samples.is_some() || windows.rule != Rule::Fractional, "must call updateOutput/forward first");
        let samples = samples.map(|x| packed(ctx, "randomSamples", x, &[windows.planes, windows.rank])).transpose()?;
        let (windows, innermost) = &self.arranged(ctx, &[input]);
        let read = [input, samples.as_ref().unwrap_or(input)];
        let output = Output::arranged(ctx, output, class, &self.sizes, &read, *innermost)?;
        let (longs, apart) = (class.with(DType::Long), [read[0], read[1], &output]);
        let indices = indices.map(|x| Output::arranged(ctx, x, longs, &self.sizes, &apart, *innermost)).transpose()?;
        let [input] = without_gaps(ctx, [input], *innermost)?;
        if self.is_reduction() {
            reduce_planes(ctx, windows, &output, indices.as_deref(), &input)?;
        } else {
            let on = ctx.on(class)?;
            let samples = samples.as_ref().map(|samples| on.read(samples)).transpose()?;
            let found = indices.as_deref().map(|indices| on.write(indices)).transpose()?;
            // SAFETY: the plan fits the input, everything is without gaps and sized by it, and outputs overlap nothing.
            unsafe { on.gather(windows, on.read(&input)?, samples, on.write(&output)?, found)? };
        }
        output.commit(ctx)?;
        indices.map_or(Ok(()), |indices| indices.commit(ctx))
    }

    /// The input is read only by a maximum without the `indices` of a forward pass of this shape, to find them again.
    pub fn backward(
        &self,
        ctx: &Context,
        grad_input: &mut Tensor,
        input: &Tensor,
        grad_output: &Tensor,
        indices: Option<&Tensor>,
    ) -> Result<()> {
        let (class, longs) = (input.class(), input.class().with(DType::Long));
        let grad_output = shaped(ctx, "gradOutput", grad_output, &self.sizes)?;
        let (windows, innermost) = &self.arranged(ctx, &[input, &grad_output]);
        let indices = match (self.windows.combine, indices) {
            (Combine::Max(_), Some(indices)) if indices.class() == longs && same(indices.sizes(), &self.sizes) => {
                Some(indices.clone())
            }
            (Combine::Max(_), _) => {
                let mut indices = Tensor::empty(longs);
                self.forward(ctx, &mut Tensor::empty(class), Some(&mut indices), input, None)?;
                Some(indices)
            }
            _ => None,
        };
        let read = [&*grad_output, indices.as_ref().unwrap_or(&grad_output)];
        let grad_input = Output::arranged(ctx, grad_input, class, input.sizes(), &read, *innermost)?;
        let (grad_output, indices) = match indices {
            Some(_) => without_gaps(ctx, read, *innermost).map(|[gradient, indices]| (gradient, Some(indices))),
            None => without_gaps(ctx, [read[0]], *innermost).map(|[gradient]| (gradient, None)),
        }?;
        let on = ctx.on(class)?;
        let indices = indices.as_deref().map(|indices| on.read(indices)).transpose()?;
        // SAFETY: as in `forward`, and a maximum has its indices.
        unsafe { on.spread(windows, on.read(&grad_output)?, indices, on.write(&grad_input)?)? };
        grad_input.commit(ctx)
    }

    /// Where an activity has its planes innermost, so has the pass: they are then its features, and the dimension of
    /// the planes comes with it. Fractional windows differ from plane to plane, which features cannot.
    fn arranged(&self, ctx: &Context, activities: &[&Tensor]) -> (Windows, Option<usize>) {
        let Windows { rule, rank, planes, .. } = self.windows;
        let dim = self.sizes.len() - rank - 1;
        let follows = |x: &&Tensor| x.hidden_planes_dim() == Some(dim) && ctx.keeps_planes_last(x.class());
        match rank > 1 && rule != Rule::Fractional && activities.iter().any(follows) {
            true => {
                (Windows { planes: planes / self.sizes[dim], features: self.sizes[dim], ..self.windows }, Some(dim))
            }
            false => (self.windows, None),
        }
    }

    /// Whether the one window is the whole plane, which a reduction shares out among more threads.
    fn is_reduction(&self) -> bool {
        let Windows { rule, combine, axes, .. } = self.windows;
        let slides_over_all = |axis: &Axis| axis.size >= axis.input && axis.padding == 0 && axis.dilation == 1;
        let is_whole = rule == Rule::Adaptive || rule == Rule::Sliding && axes.iter().all(slides_over_all);
        is_whole && axes.iter().all(|axis| axis.output == 1) && combine != Combine::Max(Numbering::Taps)
    }
}

/// All three are without gaps, in the order that the windows say.
fn reduce_planes(
    ctx: &Context,
    windows: &Windows,
    output: &Tensor,
    indices: Option<&Tensor>,
    input: &Tensor,
) -> Result<()> {
    let (Windows { planes, features, combine, .. }, count) = (*windows, input.count() / output.count());
    let in_memory = |x: &Tensor, count| {
        Layout::contiguous(x.layout().offset(), &[planes, count, features]).map(|layout| x.with_layout(layout))
    };
    let (input, output) = (in_memory(input, count)?, &mut in_memory(output, 1)?);
    match combine {
        Combine::Sum => reduce::along(ctx, &Reduction::of(Fold::Sum), output, &input, 1),
        Combine::Mean | Combine::PaddedMean => reduce::mean(ctx, output, &input, &[1]),
        Combine::Max(_) => {
            let unwanted = Tensor::empty(input.class().with(DType::Long));
            let mut indices = indices.map_or(Ok(unwanted), |indices| in_memory(indices, 1))?;
            reduce::extremes(ctx, Fold::Max, output, &mut indices, &input, 1)
        }
    }
}

/// With that dimension innermost, or else contiguous.
fn without_gaps<'a, const N: usize>(
    ctx: &Context,
    tensors: [&'a Tensor; N],
    innermost: Option<usize>,
) -> Result<[Cow<'a, Tensor>; N]> {
    let mut operands = planes_last::operands(ctx, tensors, innermost)?;
    for (operand, x) in operands.iter_mut().zip(tensors).filter(|_| innermost.is_none()) {
        *operand = contiguous(ctx, x)?;
    }
    Ok(operands)
}

fn packed(ctx: &Context, name: &str, x: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    Ok(contiguous(ctx, &*shaped(ctx, name, x, sizes)?)?.into_owned())
}

fn positive(name: &str, number: i64) -> Result<usize> {
    ensure!(number > 0, "{name} should be greater than zero, but got {number}");
    ensure!(number <= LARGEST, "{name} is too large: {number}");
    Ok(number as usize)
}

fn sliding(input: usize, [size, stride, padding, dilation]: [i64; 4], rounds_up: bool) -> Result<Axis> {
    let mut axis = Axis {
        input,
        output: 0,
        size: positive("kernel size", size)?,
        stride: positive("stride", stride)?,
        padding: padding as isize,
        dilation: positive("dilation", dilation)?,
    };
    ensure!((0..=size / 2).contains(&padding), "pad should be from 0 to half of kernel size {size}, but got {padding}");
    let room = input as i64 + 2 * padding - axis.extent() as i64 + if rounds_up { stride - 1 } else { 0 };
    ensure!(room >= 0, "input size {input} is too small for a kernel that spans {}", axis.extent());
    // Rounding up must not add a window that starts past the input.
    axis.output = (room.min(input as i64 + padding - 1) / stride) as usize + 1;
    Ok(axis)
}

fn resized(input: usize, [output]: [i64; 1]) -> Result<Axis> {
    Ok(Axis { input, output: positive("output size", output)?, ..Axis::UNIT })
}

fn scaled(input: usize, [factor]: [i64; 1]) -> Result<Axis> {
    Ok(Axis { input, output: input.saturating_mul(positive("scale_factor", factor)?), ..Axis::UNIT })
}

fn fractional(input: usize, [output, size]: [i64; 2]) -> Result<Axis> {
    let axis = Axis { size: positive("pool size", size)?, ..resized(input, [output])? };
    ensure!(axis.output + axis.size - 1 <= input, "input size {input} is too small for {output} windows of {size}");
    Ok(axis)
}

fn padded(input: usize, [before, after]: [i64; 2], rule: Rule) -> Result<Axis> {
    ensure!([before, after].iter().all(|pad| (-LARGEST..=LARGEST).contains(pad)), "padding is too large");
    let (output, most) = (input as i64 + before + after, before.max(after));
    ensure!(output > 0, "input is too small: padding of {before} and {after} leaves nothing of size {input}");
    ensure!(
        rule != Rule::Reflect || most < input as i64,
        "padding {most} should be less than the input's size {input}"
    );
    Ok(Axis { input, output: output as usize, padding: before as isize, ..Axis::UNIT })
}
