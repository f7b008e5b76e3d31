//! Ops that take a mask, which pairs with the tensor in row-major order, and `nonzero`.

use std::borrow::Cow;

use super::copy::{contiguous, converted, copy, find};
use super::index::{Update, apart, numbered_cells, update_slices};
use super::output::{Output, check_holds};
use super::pointwise::{evaluate, run};
use crate::backend::mask::{Marks, Visit};
use crate::backend::pointwise::table::{MASKED_FILL, NE_VALUE};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, bail, ensure};
use crate::layout::Layout;
use crate::tensor::Tensor;

pub fn fill(ctx: &Context, x: &Tensor, mask: &Tensor, value: Scalar) -> Result<()> {
    let (mask, dtype) = (checked(ctx, x, mask)?, x.dtype());
    run(ctx, ctx.device_for(x.class()), &MASKED_FILL, dtype.compute(), x, &[x, &mask], &[value.rounded_to(dtype)])
}

pub fn select(ctx: &Context, result: &mut Tensor, x: &Tensor, mask: &Tensor) -> Result<()> {
    let Some(marks) = mark(ctx, &*checked(ctx, x, mask)?)? else { return result.resize(ctx, &[]) };
    let whole = contiguous(ctx, x)?;
    let output = Output::contiguous(ctx, result, x.class(), &[marks.chosen], &[&whole])?;
    let on = ctx.on(x.class())?;
    // SAFETY: the marks are of as many positions, and the output has room for those chosen.
    unsafe { on.visit_marked(&marks, Visit::Extract { whole: on.read(&whole)?, packed: on.write(&output)? }) }?;
    output.commit(ctx)
}

/// Sets the chosen elements of `x` to the first elements of `source`.
pub fn copy_into(ctx: &Context, x: &Tensor, mask: &Tensor, source: &Tensor) -> Result<()> {
    let Some(marks) = mark(ctx, &*checked(ctx, x, mask)?)? else { return Ok(()) };
    let (chosen, given) = (marks.chosen, source.count());
    ensure!(given >= chosen, "Number of elements of src < number of ones in mask: {given} and {chosen}");
    // Only the slices that will be used are copied, however far the source is expanded.
    let used = source.narrow(0, 0, chosen.div_ceil(given / source.sizes()[0]))?;
    let used = apart(ctx, &used, x)?;
    let packed = contiguous(ctx, &used)?;
    if x.overlaps_itself() {
        let (cells, numbers) = numbered_cells(ctx, x)?;
        let mut indices = Tensor::empty(numbers.class());
        select(ctx, &mut indices, &numbers, mask)?;
        let values = packed.with_layout(Layout::contiguous(packed.layout().offset(), &[chosen])?);
        return update_slices(ctx, &cells, 0, &indices, Update::Copy(&values));
    }
    let whole = contiguous(ctx, x)?;
    let on = ctx.on(x.class())?;
    // SAFETY: the marks are of as many positions, and the source has an element for each one chosen.
    unsafe { on.visit_marked(&marks, Visit::Deposit { whole: on.write(&whole)?, packed: on.read(&packed)? }) }?;
    if x.is_contiguous() { Ok(()) } else { copy(ctx, x, &whole) }
}

/// A row of subscripts for each element that is not 0.
pub fn nonzero(ctx: &Context, result: &mut Tensor, x: &Tensor) -> Result<()> {
    let Some(marks) = mark(ctx, &*as_bytes(ctx, x)?)? else { return result.resize(ctx, &[]) };
    x.sizes().iter().try_for_each(|&size| check_holds(result, size))?;
    let output = Output::contiguous(ctx, result, x.class().with(DType::Long), &[marks.chosen, x.rank()], &[])?;
    let on = ctx.on(x.class())?;
    // SAFETY: the output has a row for each position chosen.
    unsafe { on.visit_marked(&marks, Visit::Subscripts { sizes: x.sizes(), rows: on.write(&output)? }) }?;
    output.commit(ctx)
}

/// The mask as bytes on the side of `x`. A host mask holds only 0 and 1, as in Torch7; in a Cuda one, as in cutorch,
/// any other value counts as 1.
fn checked<'a>(ctx: &Context, x: &Tensor, mask: &'a Tensor) -> Result<Cow<'a, Tensor>> {
    ctx.check_card(x)?;
    ctx.check_card(mask)?;
    if mask.count() != x.count() {
        let (whole, part) = (Shape(x.sizes()), Shape(mask.sizes()));
        bail!("sizes do not match for the tensor and its mask: {whole} and {part}; x[{{key}}] chooses slices");
    }
    mask.check_work()?;
    if !mask.class().cuda
        && !mask.is_empty()
        && let Some(value) = find(ctx, mask, |flag: u8| flag > 1)?
    {
        bail!("Mask tensor can take 0 and 1 values only, not {value}");
    }
    match mask.dtype() {
        DType::Byte => converted(ctx, mask, x.class().with(DType::Byte)),
        _ => as_bytes(ctx, mask),
    }
}

/// Bytes that are 0 just where `x` is.
pub fn as_bytes<'a>(ctx: &Context, x: &'a Tensor) -> Result<Cow<'a, Tensor>> {
    match x.dtype().size() {
        1 => Ok(Cow::Borrowed(x)),
        _ => evaluate(ctx, &NE_VALUE, &[x], &[Scalar::ZERO]).map(Cow::Owned),
    }
}

/// The marks, unless there are none.
fn mark(ctx: &Context, flags: &Tensor) -> Result<Option<Marks>> {
    if flags.is_empty() {
        return Ok(None);
    }
    let flags = contiguous(ctx, flags)?;
    let on = ctx.on(flags.class())?;
    // SAFETY: the flags are contiguous bytes.
    let marks = unsafe { on.mark(on.read(&flags)?) }?;
    Ok(Some(marks).filter(|marks| marks.chosen > 0))
}
