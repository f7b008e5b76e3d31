//! Ops that change a tensor's shape: those views that take more than a layout's rule, and the copies.

use super::cat::cat;
use super::copy::{copy, in_shape};
use super::output::Output;
use crate::backend::host::{check_room, reserved};
use crate::context::Context;
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::layout::{Dims, Layout, broadcast_shapes, numbered_dim, same};
use crate::tensor::Tensor;

/// The most views that one call returns.
const MAX_PIECES: usize = 1 << 24;

/// Makes the result a view. It keeps its class, which its metatable stands for.
pub fn alias(result: &mut Tensor, view: Tensor) -> Result<()> {
    ensure!(result.class() == view.class(), "a {} cannot view a {}", result.class(), view.class());
    *result = view;
    Ok(())
}

pub fn view(x: &Tensor, wanted: &[i64]) -> Result<Tensor> {
    let sizes = x.layout().infer_sizes(wanted)?;
    ensure!(x.is_contiguous(), "expecting a contiguous tensor, but the strides are {:?}", x.strides());
    Ok(x.with_layout(Layout::contiguous(x.layout().offset(), &sizes)?))
}

/// All the memory from the first element of `x` to its last, as a vector.
pub fn spanned(x: &Tensor) -> Result<Tensor> {
    Ok(x.with_layout(Layout::contiguous(x.layout().offset(), &[x.layout().span()])?))
}

pub fn reshape(ctx: &Context, result: &mut Tensor, x: &Tensor, wanted: &[i64]) -> Result<()> {
    let sizes = x.layout().infer_sizes(wanted)?;
    ctx.check_card(x)?;
    ctx.check_card(result)?;
    result.resize_result(ctx, &sizes)?;
    copy(ctx, result, x)
}

/// Joins the dimensions from `first` to `last` into one: in a view where strides allow one, and else in a copy.
pub fn flatten(ctx: &Context, x: &Tensor, first: usize, last: usize) -> Result<Tensor> {
    x.layout().check_dim(first).and(x.layout().check_dim(last))?;
    ensure!(first <= last, "the first dimension, {}, comes after the last, {}", first + 1, last + 1);
    let mut sizes = Dims::from_slice(x.sizes());
    sizes[first] = x.sizes()[first..=last].iter().product();
    sizes.drain(first + 1..last + 1);
    in_shape(ctx, x, &sizes)
}

/// A view with a dimension of size 1, which has this number in the result: from 1, or back from -1.
pub fn unsqueeze(x: &Tensor, number: i64) -> Result<Tensor> {
    ensure!(!x.is_empty(), "the tensor is empty");
    let rank = x.rank() + 1;
    match numbered_dim(number, rank) {
        Some(dim) => x.unsqueeze(dim),
        None => bail!("dimension {number} out of range: the new one can be from 1 to {rank}, or back from -1"),
    }
}

/// Joins tensors of one shape along a new dimension, numbered as for `unsqueeze`.
pub fn stack(ctx: &Context, result: &mut Tensor, list: &[Tensor], number: i64) -> Result<()> {
    ensure!(!list.is_empty(), "at least one tensor expected");
    if let Some(odd) = list.iter().find(|x| !same(x.sizes(), list[0].sizes())) {
        return Err(Error::shapes("the tensors must have one shape", list[0].sizes(), odd.sizes()));
    }
    if list[0].is_empty() {
        return result.resize(ctx, &[]);
    }
    check_room(list.len() * unsqueeze(&list[0], number)?.layout().heap_bytes())?;
    let mut slices = reserved(list.len())?;
    for x in list {
        slices.push(unsqueeze(x, number)?);
    }
    cat(ctx, result, slices.iter(), number)
}

pub fn repeat(ctx: &Context, result: &mut Tensor, x: &Tensor, repeats: &[usize]) -> Result<()> {
    ensure!(!x.is_empty(), "cannot repeat an empty tensor");
    ensure!(repeats.len() >= x.rank(), "{} repeats given for a {}D tensor", repeats.len(), x.rank());
    let added = repeats.len() - x.rank();
    let own = |dim: usize| dim.checked_sub(added).map_or((1, 0), |dim| (x.sizes()[dim], x.strides()[dim]));
    let sizes: Dims = (0..repeats.len()).map(|dim| repeats[dim].saturating_mul(own(dim).0)).collect();
    // Each dimension is split in two: the repeats, which stand still in `x`, and its own.
    let split = (0..repeats.len()).flat_map(|dim| [(repeats[dim], 0), own(dim)]).filter(|(size, _)| *size != 1);
    let (tiled_sizes, tiled_strides): (Dims, Dims) = split.chain([(1, 0)]).unzip();
    let tiled = x.with_layout(Layout::new(x.layout().offset(), &tiled_sizes, &tiled_strides)?);
    let output = Output::new(ctx, result, x.class(), &sizes, &[x])?;
    copy(ctx, &output, &tiled)?;
    output.commit(ctx)
}

/// Views of `length` along `dim`; the last may be shorter.
pub fn split(x: &Tensor, length: usize, dim: usize) -> Result<Vec<Tensor>> {
    let size = x.layout().size(dim)?;
    ensure!(length > 0, "the size of a piece must be positive");
    ensure!(
        size.div_ceil(length) <= MAX_PIECES,
        "cannot split {} into more than {MAX_PIECES} pieces",
        Shape(x.sizes())
    );
    let starts = (0..size).step_by(length);
    let mut pieces = reserved(starts.len())?;
    check_room(starts.len() * x.layout().heap_bytes())?;
    for start in starts {
        pieces.push(x.narrow(dim, start, length.min(size - start))?);
    }
    Ok(pieces)
}

/// At most `pieces` views along `dim`, all but the last of one size.
pub fn chunk(x: &Tensor, pieces: usize, dim: usize) -> Result<Vec<Tensor>> {
    ensure!(pieces > 0, "the number of pieces must be positive");
    split(x, x.layout().size(dim)?.div_ceil(pieces), dim)
}

/// The shape that all the shapes expand to.
pub fn common_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Dims> {
    shapes.into_iter().try_fold(Dims::new(), |common, sizes| {
        ensure!(!sizes.is_empty() && !sizes.contains(&0), "an empty tensor cannot be broadcast");
        broadcast_shapes(&common, sizes)
    })
}
