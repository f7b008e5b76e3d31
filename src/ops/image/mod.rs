//! Pictures: host tensors of channels x height x width, or of height x width. The loops are in `crates/picture`.

pub mod planes;

use rcutorch_picture::colour::{self, Conversion};
use rcutorch_picture::resample::{self, Polar, Warp};
use rcutorch_picture::scale::{self, Filter};
use rcutorch_picture::{Job, Shape};

use super::copy;
use super::output::Output;
use crate::backend::host::check_room;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, Shape as Sizes, ensure};
use crate::tensor::Tensor;

/// Resizes `result` to `to`, with the rank of `x`, and lets `work` fill it.
fn transform(ctx: &Context, result: &mut Tensor, x: &Tensor, to: Shape, work: &dyn Fn(Job)) -> Result<()> {
    let from = planes::shape_of(x)?;
    ensure!(!x.class().cuda, "pictures are worked on in host memory: convert this {} with :float()", x.class());
    ensure!(to.height > 0 && to.width > 0, "the result would be {} x {} pixels", to.width, to.height);
    let source = planes::packed(ctx, x)?;
    let sizes = &[to.channels, to.height, to.width][3 - x.rank()..];
    let output = Output::contiguous(ctx, result, source.class(), sizes, &[&source])?;
    let on = ctx.on(source.class())?;
    // SAFETY: both are contiguous host tensors, and an output overlaps no operand.
    let (source, target) = unsafe { (planes::of(on.read(&source)?), planes::of_mut(on.write(&output)?)) };
    work(Job { source, from, target, to });
    output.commit(ctx)
}

pub fn scale(
    ctx: &Context,
    result: &mut Tensor,
    x: &Tensor,
    [height, width]: [usize; 2],
    filter: Filter,
) -> Result<()> {
    let from = planes::shape_of(x)?;
    let to = Shape { height, width, ..from };
    check_room(scale::working_bytes(from, to))?;
    transform(ctx, result, x, to, &|job| scale::scale(job, filter))
}

pub fn mirror(ctx: &Context, result: &mut Tensor, x: &Tensor) -> Result<()> {
    transform(ctx, result, x, planes::shape_of(x)?, &resample::mirror)
}

pub fn rotate(ctx: &Context, result: &mut Tensor, x: &Tensor, angle: f64, is_smooth: bool) -> Result<()> {
    ensure!((angle as f32).is_finite(), "the angle must be finite, not {angle}");
    transform(ctx, result, x, planes::shape_of(x)?, &|job| resample::rotate(job, angle as f32, is_smooth))
}

pub fn polar(ctx: &Context, result: &mut Tensor, x: &Tensor, [height, width]: [usize; 2], how: Polar) -> Result<()> {
    transform(ctx, result, x, Shape { height, width, ..planes::shape_of(x)? }, &|job| resample::polar(job, how))
}

pub fn warp(ctx: &Context, result: &mut Tensor, x: &Tensor, field: &Tensor, how: Warp) -> Result<()> {
    ensure!(matches!(field.sizes(), [2, _, _]), "the field must be 2 x height x width, not {}", Sizes(field.sizes()));
    copy::check_convertible(field.class(), Class::host(DType::Float))?;
    let to = Shape { channels: planes::shape_of(x)?.channels, ..planes::shape_of(field)? };
    let field = copy::to_vec(ctx, field)?;
    transform(ctx, result, x, to, &|job| resample::warp(job, &field, how))
}

/// A fourth channel is alpha, which is left out.
pub fn convert(ctx: &Context, result: &mut Tensor, x: &Tensor, conversion: Conversion) -> Result<()> {
    use Conversion::*;
    ensure!(matches!(x.sizes(), [3 | 4, _, _]), "the picture must be 3 x height x width, not {}", Sizes(x.sizes()));
    let fits_bytes = matches!(conversion, ToLuma | ToHsl | FromHsl | ToHsv | FromHsv);
    ensure!(fits_bytes || x.dtype() != DType::Byte, "not supported for torch.ByteTensor: use floats from 0 to 1");
    let to = Shape { channels: if conversion == ToLuma { 1 } else { 3 }, ..planes::shape_of(x)? };
    transform(ctx, result, x, to, &|job| colour::convert(job, conversion))
}
