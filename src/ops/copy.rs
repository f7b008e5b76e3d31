//! Copies between any two classes, devices and layouts.

use std::borrow::Cow;

use super::pairing::run;
use crate::backend::memory;
use crate::backend::pointwise::table::{COPY, FILL};
use crate::class::{Class, Device};
use crate::context::Context;
use crate::dtype::{DType, Element, Scalar};
use crate::error::{Error, Result, ensure};
use crate::layout::Layout;
use crate::memory::Allocation;
use crate::tensor::Tensor;

/// Pairs the elements in row-major order. A complex target also takes (re, im) pairs of real numbers.
#[inline]
pub fn copy(ctx: &Context, target: &Tensor, source: &Tensor) -> Result<()> {
    copy_with(ctx, target, source, Finish::BeforeReturning)
}

/// As `copy`, but the card may still be reading or writing a pinned tensor when this returns.
pub fn copy_async(ctx: &Context, target: &Tensor, source: &Tensor) -> Result<()> {
    copy_with(ctx, target, source, Finish::InStream)
}

/// When a copy is done with its host side.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Finish {
    BeforeReturning,
    InStream,
}

fn copy_with(ctx: &Context, target: &Tensor, source: &Tensor, finish: Finish) -> Result<()> {
    check_convertible(source.class(), target.class())?;
    if target.count() != source.count() {
        let takes_pairs = target.dtype().is_complex() && !source.dtype().is_complex();
        if takes_pairs && source.sizes().last() == Some(&2) && source.count() == 2 * target.count() {
            return copy_with(ctx, &target.as_pairs()?, source, finish);
        }
        return Err(Error::shapes("sizes do not match", target.sizes(), source.sizes()));
    }
    match (target.device(ctx), source.device(ctx)) {
        _ if target.is_empty() => Ok(()),
        (to, from) if to == from => run(ctx, to, &COPY, source.dtype(), target, &[source], &[]),
        _ => copy_across(ctx, target, source, finish),
    }
}

pub fn check_convertible(from: Class, to: Class) -> Result<()> {
    ensure!(
        to.dtype.is_complex() || !from.dtype.is_complex(),
        "cannot convert {from} to {to}: take re(), im() or abs() of a complex tensor first"
    );
    Ok(())
}

/// Moves one contiguous run of the narrower type; each side does its own striding and converting.
fn copy_across(ctx: &Context, target: &Tensor, source: &Tensor, finish: Finish) -> Result<()> {
    let (to, from) = (target.device(ctx), source.device(ctx));
    let dtype = if target.dtype().size() < source.dtype().size() { target.dtype() } else { source.dtype() };
    let is_ready = |tensor: &Tensor| tensor.is_contiguous() && tensor.dtype() == dtype;
    let landing = if is_ready(target) { None } else { Some(Tensor::on(ctx, to, dtype, target.sizes())?) };
    // One pass to a copy costs less than restoring the source, and leaves it as the next layer wants it.
    let packed = match is_ready(source) && source.hidden_planes_dim().is_none() {
        true => Cow::Borrowed(source),
        false => Cow::Owned(row_major_copy(ctx, from, dtype, source)?),
    };
    let written = landing.as_ref().unwrap_or(target);
    if written.may_be_tagged() {
        let (written, claim) = ctx.claim(written, None)?;
        transfer(ctx, &written, &packed, finish)?;
        claim.into_iter().for_each(|claim| claim.commit(ctx));
    } else {
        transfer(ctx, written, &packed, finish)?;
    }
    landing.map_or(Ok(()), |landing| copy(ctx, target, &landing))
}

/// Both tensors are contiguous, and of one type and count.
fn transfer(ctx: &Context, target: &Tensor, source: &Tensor, finish: Finish) -> Result<()> {
    let (to, from) = (target.device(ctx), source.device(ctx));
    if let (Device::Card(to), Device::Card(from)) = (to, from)
        && !ctx.devices.has_peer_access(from, to)?
    {
        return copy(ctx, target, &copy_on(ctx, Device::Host, source.dtype(), source)?);
    }
    let (receiver, sender) = (ctx.on_device(to)?, ctx.on_device(from)?);
    let (into, out_of) = (receiver.write(target)?.address, sender.read(source)?.address);
    let bytes = target.count() * target.dtype().size();
    let host_side = if to == Device::Host { target } else { source };
    let allocation = host_side.storage().filter(|_| finish == Finish::InStream).map(|storage| storage.allocation());
    let host_block = allocation.as_deref().map(Allocation::block);
    // SAFETY: each side's door has checked a run of that many bytes.
    unsafe { memory::transfer((&*receiver, into), (&*sender, out_of), bytes, host_block) }
}

/// A new contiguous tensor with the same sizes and values.
pub fn copy_on(ctx: &Context, device: Device, dtype: DType, source: &Tensor) -> Result<Tensor> {
    check_convertible(source.class(), device.class(dtype))?;
    let target = Tensor::on(ctx, device, dtype, source.sizes())?;
    copy(ctx, &target, source)?;
    Ok(target)
}

/// As `copy_on`, for a reader that would restore a hidden order at once.
fn row_major_copy(ctx: &Context, device: Device, dtype: DType, source: &Tensor) -> Result<Tensor> {
    let target = Tensor::on(ctx, device, dtype, source.sizes())?;
    copy(ctx, &target.clone().into_stored(), source)?;
    Ok(target)
}

/// A new contiguous tensor of the same class, on its current device.
pub fn clone(ctx: &Context, source: &Tensor) -> Result<Tensor> {
    copy_on(ctx, ctx.device_for(source.class()), source.dtype(), source)
}

/// The tensor itself if it is contiguous, else a copy.
pub fn contiguous<'a>(ctx: &Context, source: &'a Tensor) -> Result<Cow<'a, Tensor>> {
    match source.is_contiguous() {
        true => Ok(Cow::Borrowed(source)),
        false => row_major_copy(ctx, ctx.device_for(source.class()), source.dtype(), source).map(Cow::Owned),
    }
}

/// The elements under other sizes that hold as many: a view where strides allow one, else a copy.
pub fn in_shape(ctx: &Context, source: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    match source.reshaped(sizes) {
        Some(view) => Ok(view),
        None => {
            let packed = row_major_copy(ctx, ctx.device_for(source.class()), source.dtype(), source)?;
            Ok(packed.with_layout(Layout::contiguous(0, sizes)?))
        }
    }
}

/// The tensor itself if it has the class, else a converted copy.
pub fn converted<'a>(ctx: &Context, source: &'a Tensor, class: Class) -> Result<Cow<'a, Tensor>> {
    match source.class() == class {
        true => Ok(Cow::Borrowed(source)),
        false => copy_on(ctx, ctx.device_for(class), class.dtype, source).map(Cow::Owned),
    }
}

/// The values in row-major order, converted.
pub fn to_vec<T: Element>(ctx: &Context, source: &Tensor) -> Result<Vec<T>> {
    let is_ready = source.is_contiguous() && source.dtype() == T::DTYPE;
    let packed = if is_ready { source } else { &copy_on(ctx, source.device(ctx), T::DTYPE, source)? };
    match packed.storage().filter(|_| !packed.is_empty()) {
        Some(storage) => storage.read_elements(ctx, packed.layout().offset(), packed.count()),
        None => Ok(Vec::new()),
    }
}

/// Some element of a host tensor of `T`s that passes the test.
pub fn find<T: Element>(ctx: &Context, x: &Tensor, test: impl Fn(T) -> bool) -> Result<Option<T>> {
    assert_eq!(x.class(), Class::host(T::DTYPE));
    let on = ctx.on(x.class())?;
    // SAFETY: the view is of that type, in host memory.
    Ok(unsafe { crate::backend::host::strided::find(&on.read(x)?, test) })
}

/// A new vector of one element.
pub fn single(ctx: &Context, class: Class, value: Scalar) -> Result<Tensor> {
    let tensor = Tensor::new(ctx, class, &[1])?;
    run(ctx, ctx.device_for(class), &FILL, class.dtype, &tensor, &[], &[value]).map(|()| tensor)
}

/// A new tensor of these values in row-major order, as many as the sizes hold.
pub fn from_slice<T: Element>(ctx: &Context, device: Device, sizes: &[usize], values: &[T]) -> Result<Tensor> {
    let tensor = Tensor::on(ctx, device, T::DTYPE, sizes)?;
    tensor.storage().map(|storage| storage.write_bytes(ctx, 0, bytemuck::cast_slice(values))).transpose()?;
    Ok(tensor)
}
