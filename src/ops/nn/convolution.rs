//! The convolutions of layers, over one to three axes.
//!
//! A transposed one is a plain one run backwards: its input is the primitive's response, and its output the image.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{check_count, shaped};
use crate::backend::View;
use crate::backend::nn::columns::ColumnPass;
use crate::backend::nn::convolution::{Pass, Role, Search, Slide};
use crate::backend::pointwise::table::{ADD, ADD_SCALED};
use crate::backend::reduce::{Fold, Reduction};
use crate::context::{Context, Touched};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, ensure};
use crate::layout::{Dims, Layout};
use crate::ops::output::Output;
use crate::ops::{planes_last, pointwise};
use crate::tensor::Tensor;

/// cuDNN counts along an axis in 32 bits.
pub const LONGEST: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The weight is output planes × input planes of a group × the kernel.
    Plain,
    /// The weight is input planes × output planes of a group × the kernel.
    Transposed,
    /// As `Plain`, with the planes after the axes in the input, the output and the weight.
    Frames,
}

/// None of its numbers is above `LONGEST`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub kernel: usize,
    pub slide: Slide,
    /// Lengthens the output of a transposed convolution.
    pub extra: usize,
}

pub struct Convolution {
    pub form: Form,
    pub groups: usize,
    /// One to three.
    pub axes: SmallVec<[Axis; 3]>,
    pub search: Search,
    /// Whether it rounds to TF32 when the user has not said.
    pub prefers_tf32: bool,
}

/// How one pass is made.
#[derive(Clone, Copy)]
struct Way {
    /// The dimension of the planes, if they are to lie innermost.
    innermost: Option<usize>,
    allows_tf32: bool,
}

/// Multiplications that take a card about as long as their launch, so that rounding the factors would gain nothing.
const SMALL: usize = 1 << 23;

impl Axis {
    fn output_size(&self, form: Form, input: usize) -> Result<usize> {
        let Axis { kernel, slide: Slide { stride, padding, dilation }, extra } = *self;
        ensure!(kernel > 0 && stride > 0 && dilation > 0, "a kernel's size, stride and dilation must be at least 1");
        ensure!(extra < stride, "an adjustment of {extra} must be smaller than the stride, {stride}");
        let span = (kernel - 1) * dilation + 1;
        let size = match form {
            Form::Transposed => ((input - 1) * stride + span + extra).saturating_sub(2 * padding),
            _ => (input + 2 * padding).checked_sub(span).map_or(0, |room| room / stride + 1),
        };
        ensure!(
            size > 0,
            "the input is too small: {input} with a padding of {padding}, for a kernel that spans {span}"
        );
        Ok(size)
    }
}

fn check_lengths(name: &str, sizes: &[usize]) -> Result<()> {
    ensure!(sizes.iter().all(|&size| size <= LONGEST), "{name} is {}: no size may be above {LONGEST}", Shape(sizes));
    Ok(())
}

impl Convolution {
    pub fn forward(
        &self,
        ctx: &Context,
        result: &mut Tensor,
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
    ) -> Result<()> {
        let (filter_sizes, sizes) = self.sizes(input, weight)?;
        let planes = self.plane_dim(sizes.len());
        let filter = shaped(ctx, "weight", weight, &filter_sizes)?;
        let bias = bias.map(|bias| shaped(ctx, "bias", bias, &only(&sizes, planes))).transpose()?;
        let operands: SmallVec<[&Tensor; 3]> = [input, &filter].into_iter().chain(bias.as_deref()).collect();
        untag(ctx, [Some(&filter), bias.as_deref()])?;
        let way @ Way { innermost, .. } = self.way(ctx, &[input], &filter_sizes, &sizes);
        let output = Output::replacing(ctx, result, input.class(), &sizes, &operands, innermost)?;
        let [input] = planes_last::operands(ctx, [input], innermost)?;
        self.run(ctx, way, self.roles()[1], [&input, &*laid_out(ctx, &filter, innermost)?, &output])?;
        if let Some(bias) = &bias {
            pointwise::apply(ctx, &ADD, &mut output.clone(), &[&output, &bias.expand(&sizes)?], &[])?;
        }
        output.commit(ctx)
    }

    /// Reads only the sizes of `input`.
    pub fn grad_input(
        &self,
        ctx: &Context,
        result: &mut Tensor,
        input: &Tensor,
        grad_output: &Tensor,
        weight: &Tensor,
    ) -> Result<()> {
        let (filter_sizes, sizes) = self.sizes(input, weight)?;
        let filter = shaped(ctx, "weight", weight, &filter_sizes)?;
        let grad_output = shaped(ctx, "gradOutput", grad_output, &sizes)?;
        untag(ctx, [Some(&filter), None])?;
        let way @ Way { innermost, .. } = self.way(ctx, &[input, &grad_output], &filter_sizes, &sizes);
        let operands = [&*grad_output, &filter];
        let grad_input = Output::replacing(ctx, result, input.class(), input.sizes(), &operands, innermost)?;
        let [grad_output] = planes_last::operands(ctx, [&grad_output], innermost)?;
        self.run(ctx, way, self.roles()[0], [&grad_input, &*laid_out(ctx, &filter, innermost)?, &grad_output])?;
        grad_input.commit(ctx)
    }

    /// Adds `scale` times the gradients of the weight and the bias. Reads only the sizes of `weight`.
    pub fn accumulate(
        &self,
        ctx: &Context,
        [input, grad_output, weight]: [&Tensor; 3],
        scale: Scalar,
        [grad_weight, grad_bias]: [Option<&Tensor>; 2],
    ) -> Result<()> {
        let (filter_sizes, sizes) = self.sizes(input, weight)?;
        let grad_output = shaped(ctx, "gradOutput", grad_output, &sizes)?;
        untag(ctx, [grad_weight, grad_bias])?;
        let way @ Way { innermost, .. } = self.way(ctx, &[input, &grad_output], &filter_sizes, &sizes);
        let [input, grad_output] = planes_last::operands(ctx, [input, &grad_output], innermost)?;
        // The weight's gradient is worked out apart, so that nothing can fail between the two additions. It also keeps
        // the scale out of cuDNN's plans.
        let mut additions = SmallVec::<[(&Tensor, Tensor); 2]>::new();
        if let Some(total) = grad_weight {
            check_count("gradWeight", total, &filter_sizes)?;
            total.check_bounds().and_then(|()| ctx.check_card(total))?;
            let gradient = match innermost {
                Some(_) => planes_last::new(ctx, &input, &filter_sizes, 1)?,
                None => Tensor::new(ctx, input.class(), &filter_sizes)?,
            };
            self.run(ctx, way, Role::Filter, [&input, &gradient, &grad_output])?;
            additions.push((total, gradient));
        }
        if let Some(total) = grad_bias {
            let sizes = only(&sizes, self.plane_dim(sizes.len()));
            check_count("gradBias", total, &sizes)?;
            total.check_bounds().and_then(|()| ctx.check_card(total))?;
            if innermost.is_some() && total.is_contiguous() && !total.overlaps(&grad_output) {
                add_columns(ctx, total, &grad_output, scale)?;
            } else {
                let sums = Tensor::new(ctx, input.class().with(input.dtype().compute()), &sizes)?;
                let on = ctx.on(input.class())?;
                // SAFETY: the sums are new, and have the gradient's sizes or 1.
                unsafe { on.reduce(&Reduction::of(Fold::Sum), on.read(&grad_output)?, &[on.write(&sums)?]) }?;
                additions.push((total, sums.clone()));
            }
        }
        additions.iter().try_for_each(|(total, gradient)| {
            pointwise::apply(ctx, &ADD_SCALED, &mut Tensor::clone(total), &[total, gradient], &[scale])
        })
    }

    /// Tensor cores want the planes innermost, and the engines that do without them take that too, where it saves
    /// reordering. The input is the first of the activities.
    fn way(&self, ctx: &Context, activities: &[&Tensor], filter_sizes: &[usize], output_sizes: &[usize]) -> Way {
        let (class, dim) = (activities[0].class(), self.plane_dim(activities[0].rank()));
        let lies_so = activities.iter().any(|x| x.hidden_planes_dim() == Some(dim));
        let response = if self.form == Form::Transposed { activities[0].sizes() } else { output_sizes };
        let places = response.iter().enumerate().filter(|&(other, _)| other != dim).map(|(_, size)| size);
        let is_small = places.chain(filter_sizes).fold(1usize, |work, &size| work.saturating_mul(size)) <= SMALL;
        let allows_tf32 = ctx.allows_tf32.get().unwrap_or(self.prefers_tf32 && (lies_so || !is_small));
        let pays = match class.dtype {
            DType::Double => false,
            DType::Float => allows_tf32 || lies_so || ctx.channels_last.is_enabled.get().is_some(),
            _ => true,
        };
        Way {
            innermost: (self.form != Form::Frames && pays && ctx.keeps_planes_last(class)).then_some(dim),
            allows_tf32,
        }
    }

    /// Of the input and of the output.
    fn roles(&self) -> [Role; 2] {
        if self.form == Form::Transposed { [Role::Response, Role::Image] } else { [Role::Image, Role::Response] }
    }

    /// Where the planes are in a sample, a batch or a filter. Before them is the batch, or else nothing.
    fn plane_dim(&self, rank: usize) -> usize {
        if self.form == Form::Frames { rank - 1 } else { rank - self.axes.len() - 1 }
    }

    /// Where the axes start.
    fn axis_dim(&self, rank: usize) -> usize {
        rank - self.axes.len() - usize::from(self.form == Form::Frames)
    }

    /// Checks everything, and gives the sizes of the filter and of the output. A weight may be flattened after its rows.
    fn sizes(&self, input: &Tensor, weight: &Tensor) -> Result<(Dims, Dims)> {
        let (rank, sample_rank, given) = (input.rank(), self.axes.len() + 1, Shape(input.sizes()));
        let batch_rank = sample_rank + 1;
        ensure!(
            rank == sample_rank || rank == batch_rank,
            "{sample_rank}D or {batch_rank}D input expected, got {given}"
        );
        check_lengths("the input", input.sizes())?;
        input.check_work()?;
        let mut sizes = Dims::from_slice(input.sizes());
        for (size, axis) in sizes[self.axis_dim(rank)..].iter_mut().zip(&self.axes) {
            *size = axis.output_size(self.form, *size)?;
        }

        let kernel: Dims = self.axes.iter().map(|axis| axis.kernel).collect();
        let rows = weight.sizes().first().copied().unwrap_or(1);
        let elements = kernel.iter().fold(rows, |count, &size| count.saturating_mul(size));
        let is_flat = weight.rank() != batch_rank || self.form == Form::Frames;
        let fits = weight.count().is_multiple_of(elements) && (is_flat || weight.sizes()[2..] == kernel[..]);
        ensure!(
            fits && !weight.is_empty(),
            "the weight is {}, for a kernel of {}",
            Shape(weight.sizes()),
            Shape(&kernel)
        );
        ensure!(rows.is_multiple_of(self.groups), "{rows} planes cannot be split into {} groups", self.groups);
        let columns = weight.count() / elements;
        let (inputs, outputs) = match self.form {
            Form::Transposed => (rows, columns * self.groups),
            _ => (columns * self.groups, rows),
        };
        let planes = std::mem::replace(&mut sizes[self.plane_dim(rank)], outputs);
        ensure!(planes == inputs, "the input must have {inputs} planes, but {given} has {planes}");
        check_lengths("the output", &sizes)?;

        let mut filter_sizes: Dims = [rows].into_iter().chain(kernel).collect();
        filter_sizes.insert(self.plane_dim(batch_rank), columns);
        Ok((filter_sizes, sizes))
    }

    /// The sizes and the strides of a sample, a batch or a filter, as the primitive takes them.
    fn as_volumes(&self, x: &Tensor) -> [[usize; 5]; 2] {
        let (rank, axes) = (x.rank(), self.axes.len());
        [x.sizes(), x.strides()].map(|numbers| {
            let mut five = [if rank == axes + 2 { numbers[0] } else { 1 }, numbers[self.plane_dim(rank)], 1, 1, 1];
            five[5 - axes..].copy_from_slice(&numbers[self.axis_dim(rank)..][..axes]);
            five
        })
    }

    /// Works out one of the input, the filter and the output from the others. They have the sizes from `sizes`, and that one is apart.
    fn run(&self, ctx: &Context, way: Way, result: Role, mut arrays: [&Tensor; 3]) -> Result<()> {
        let (class, allows_tf32) = (arrays[0].class(), way.allows_tf32);
        if self.form == Form::Transposed {
            arrays.reverse();
        }
        arrays[..=result as usize].rotate_right(1);
        let volumes = arrays.map(|x| self.as_volumes(x));
        let mut slides = [Slide::STEP; 3];
        slides[3 - self.axes.len()..].iter_mut().zip(&self.axes).for_each(|(slide, axis)| *slide = axis.slide);
        let pass = Pass { result, slides, search: self.search, allows_tf32, allows_winograd: !class.cuda };
        let on = ctx.on(class)?;
        let written = View { sizes: &volumes[0][0], strides: &volumes[0][1], ..on.write(arrays[0])? };
        let read = |which: usize| {
            on.read(arrays[which]).map(|view| View { sizes: &volumes[which][0], strides: &volumes[which][1], ..view })
        };
        // SAFETY: `sizes` has made the three agree, the binding gives them one floating class, and the result is an
        // `Output` or new.
        unsafe { on.convolve(&pass, written, [read(1)?, read(2)?]) }
    }
}

/// Adds `scale` times each plane's sum to a contiguous total. The gradient is apart from it, and packed planes-last.
fn add_columns(ctx: &Context, total: &Tensor, gradient: &Tensor, scale: Scalar) -> Result<()> {
    let sizes = [gradient.count() / total.count(), total.count(), 1];
    let matrix = gradient.with_layout(Layout::contiguous(gradient.layout().offset(), &sizes)?);
    ctx.down_columns(&Touched { matrices: &[&matrix], read: &[], written: &[total] }, |on, before| {
        let pass = ColumnPass::Total { x: on.read(&matrix)?, totals: on.update(total)?, scale: scale.to() };
        // SAFETY: the binding gives both one floating class, and `down_columns` has checked the program.
        unsafe { on.through_columns(before, &pass) }
    })
}

/// Parameters that a script has made from activities go back to row-major order, before anything is taken as stored.
fn untag(ctx: &Context, parameters: [Option<&Tensor>; 2]) -> Result<()> {
    let tagged = parameters.into_iter().flatten().filter(|x| x.may_be_tagged());
    tagged.filter_map(Tensor::storage).try_for_each(|storage| ctx.restore_all(storage))
}

/// The filter in the order of the activities.
fn laid_out<'a>(ctx: &Context, filter: &'a Tensor, innermost: Option<usize>) -> Result<Cow<'a, Tensor>> {
    if innermost.is_some() { planes_last::filter(ctx, filter).map(Cow::Owned) } else { Ok(Cow::Borrowed(filter)) }
}

/// The sizes, with 1 for all but one.
fn only(sizes: &[usize], kept: usize) -> Dims {
    sizes.iter().enumerate().map(|(dim, &size)| if dim == kept { size } else { 1 }).collect()
}
