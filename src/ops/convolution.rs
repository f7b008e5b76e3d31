//! Convolution and cross-correlation of images and volumes.

use std::borrow::Cow;

use super::copy::{contiguous, converted};
use super::output::Output;
use super::remap::flip;
use crate::backend::convolution::{Correlation, result_size};
use crate::backend::nn::convolution::{Pass, Role, Search, Slide};
use crate::class::Class;
use crate::context::Context;
use crate::error::{Error, Result, bail};
use crate::layout::Dims;
use crate::tensor::Tensor;

/// With this many planes in and out, the work is a matrix product in disguise.
const MANY_PLANES: usize = 8;

/// Multiplications that are worth a library's plan.
const MUCH_WORK: usize = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Convolution,
    Correlation,
}

/// Slides `kernel` over the last `rank` dimensions of `x`. `extent` is "V" for valid positions or "F" for all.
///
/// With one more dimension each, planes go in pairs. A kernel with two more is output planes × planes of `x`.
pub fn slide(
    ctx: &Context,
    kind: Kind,
    rank: usize,
    result: &mut Tensor,
    x: &Tensor,
    kernel: &Tensor,
    extent: &str,
) -> Result<()> {
    let full = match extent {
        "V" => false,
        "F" => true,
        other => bail!("the type of convolution can be 'V' or 'F', not '{other}'"),
    };
    let refuse = |problem| Err(Error::shapes(problem, x.sizes(), kernel.sizes()));
    let (Some((x_planes, x_sizes)), Some((kernel_planes, kernel_sizes))) = (split(x, rank), split(kernel, rank)) else {
        return refuse("the input or the kernel has too few dimensions");
    };
    let (planes, channels) = match (x_planes, kernel_planes) {
        ([], []) => (1, 1),
        (&[planes], &[kernels]) if planes == kernels => (planes, 1),
        (&[channels], &[planes, kernels]) if channels == kernels => (planes, channels),
        ([_], [_] | [_, _]) => return refuse("the input and the kernel have different numbers of input planes"),
        _ => return refuse("the dimensions of the input and the kernel do not go together"),
    };
    if !full && x_sizes.iter().zip(kernel_sizes).any(|(input, kernel)| input < kernel) {
        return refuse("the input is smaller than the kernel");
    }

    let slid = x_sizes.iter().zip(kernel_sizes).map(|(&input, &kernel)| result_size(input, kernel, full));
    let sizes: Dims = kernel_planes.first().copied().into_iter().chain(slid).collect();
    let class = result.class().with(result.dtype().compute());
    let (input, weights) = (packed(ctx, x, class)?, packed(ctx, kernel, class)?);
    let output = Output::contiguous(ctx, result, class, &sizes, &[&input, &weights])?;
    let is_layer = kernel_planes.len() == 2 && planes.min(channels) >= MANY_PLANES && class.dtype.is_float();
    let is_large = (output.count() / planes).saturating_mul(weights.count()) >= MUCH_WORK;
    let fits = [&*input, &*weights, &*output].iter().all(|x| i32::try_from(x.count()).is_ok());
    // A layer pads with zeros, and an infinite weight would turn those into NaN.
    if is_layer && is_large && fits && !full && ctx.on(class)?.favours_layers() {
        return as_layer(ctx, kind, rank, &output, &input, &weights).and_then(|()| output.commit(ctx));
    }
    let on = ctx.on(class)?;
    let correlation = Correlation {
        dtype: class.dtype,
        result: on.write(&output)?.address,
        input: on.read(&input)?.address,
        kernel: on.read(&weights)?.address,
        planes,
        channels,
        shares_input: kernel_planes.len() == 2,
        input_sizes: as_volume(x_sizes),
        kernel_sizes: as_volume(kernel_sizes),
        full,
        flipped: kind == Kind::Convolution,
    };
    // SAFETY: the three are contiguous, of one class, and have these sizes. The output is apart.
    unsafe { on.correlate(&correlation) }?;
    output.commit(ctx)
}

/// The valid positions, as a network's layer finds them for one sample. The operands are as for `Correlation`.
fn as_layer(ctx: &Context, kind: Kind, rank: usize, result: &Tensor, x: &Tensor, kernel: &Tensor) -> Result<()> {
    let mut filter = kernel.clone();
    if kind == Kind::Convolution {
        filter = Tensor::empty(kernel.class());
        flip(ctx, &mut filter, kernel, &[2, 3, 4][..rank])?;
    }
    let as_five = |first: usize, x: &Tensor| {
        let (outer, axes) = x.sizes().split_at(x.rank() - rank);
        let [depth, height, width] = as_volume(axes);
        x.reshaped(&[first, outer[outer.len() - 1], depth, height, width]).expect("it is contiguous")
    };
    let (response, image, filter) = (as_five(1, result), as_five(1, x), as_five(kernel.sizes()[0], &filter));
    let pass = Pass {
        result: Role::Response,
        slides: [Slide::STEP; 3],
        search: Search::Repeatable,
        allows_tf32: false,
        allows_winograd: false,
    };
    let on = ctx.on(x.class())?;
    // SAFETY: the caller has checked the types and sizes, and the result is apart.
    unsafe { on.convolve(&pass, on.write(&response)?, [on.read(&image)?, on.read(&filter)?]) }
}

/// The sizes that count planes, and the last `rank`.
fn split(tensor: &Tensor, rank: usize) -> Option<(&[usize], &[usize])> {
    Some(tensor.sizes().split_at(tensor.rank().checked_sub(rank)?))
}

fn as_volume(sizes: &[usize]) -> [usize; 3] {
    let mut volume = [1; 3];
    volume[3 - sizes.len()..].copy_from_slice(sizes);
    volume
}

fn packed<'a>(ctx: &Context, tensor: &'a Tensor, class: Class) -> Result<Cow<'a, Tensor>> {
    if tensor.class() == class { contiguous(ctx, tensor) } else { converted(ctx, tensor, class) }
}
