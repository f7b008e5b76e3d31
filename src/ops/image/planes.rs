//! Tensors as the slices that `crates/picture` works on.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use rcutorch_picture::{Planes, PlanesMut, Shape};

use crate::backend::{View, ViewMut};
use crate::class::{Class, Device};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, Shape as Sizes, bail};
use crate::ops::copy;
use crate::tensor::Tensor;

pub fn shape_of(x: &Tensor) -> Result<Shape> {
    match *x.sizes() {
        [height, width] if !x.is_empty() => Ok(Shape { channels: 1, height, width }),
        [channels, height, width] if !x.is_empty() => Ok(Shape { channels, height, width }),
        _ => bail!("a picture is channels x height x width or height x width, not {}", Sizes(x.sizes())),
    }
}

/// The type in which pixels of this one are worked on.
pub fn working_type(dtype: DType) -> DType {
    match dtype.compute() {
        DType::Byte => DType::Byte,
        DType::Float => DType::Float,
        _ => DType::Double,
    }
}

/// The picture as a contiguous host tensor of its working type.
pub fn packed(ctx: &Context, x: &Tensor) -> Result<Tensor> {
    let class = Class::host(working_type(x.dtype()));
    match x.class() == class && x.is_contiguous() {
        true => Ok(x.clone()),
        false => copy::copy_on(ctx, Device::Host, class.dtype, x),
    }
}

/// # Safety
/// The view must be contiguous, in host memory and of a working type, and nothing may write to it meanwhile.
pub unsafe fn of(view: View<'_>) -> Planes<'_> {
    // SAFETY: the caller's promise.
    unsafe {
        match view.dtype {
            DType::Byte => Planes::Byte(from_raw_parts(view.pointer(), view.count())),
            DType::Float => Planes::Float(from_raw_parts(view.pointer(), view.count())),
            _ => Planes::Double(from_raw_parts(view.pointer(), view.count())),
        }
    }
}

/// # Safety
/// As `of`, and nothing else may read it either.
pub unsafe fn of_mut(view: ViewMut<'_>) -> PlanesMut<'_> {
    // SAFETY: the caller's promise.
    unsafe {
        match view.dtype {
            DType::Byte => PlanesMut::Byte(from_raw_parts_mut(view.pointer(), view.count())),
            DType::Float => PlanesMut::Float(from_raw_parts_mut(view.pointer(), view.count())),
            _ => PlanesMut::Double(from_raw_parts_mut(view.pointer(), view.count())),
        }
    }
}
