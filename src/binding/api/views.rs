//! Tensors that share another's storage.

use super::indexing::{element_or_view, narrow_between};
use super::prelude::*;
use crate::binding::call::{integers, sizes};
use crate::error::ensure;
use crate::layout::Dims;
use crate::ops::shape::{self, alias};

functions! { |ctx, call|
    /// `length` slices from `start` along a dimension.
    method narrow { (x: Tensor, dim: Dim, start: Position, length: usize) -> "Tensor" => x.narrow(dim, start, length) }
    /// One slice along a dimension; of a vector, one element, whatever `dim` is (as in Torch7).
    method select {
        (x: Tensor, dim: Dim, index: Position) -> "Tensor|number" => {
            let is_vector = x.rank() == 1;
            element_or_view(ctx, x, x.layout().select(if is_vector { 0 } else { dim }, index)?, is_vector)
        },
    }
    /// Narrows the leading dimensions, each by a first and a last index. Negative ones count from the end.
    method sub { (x: Tensor, bounds: Rest) -> "Tensor" => sub(x, bounds) }
    /// Swaps two dimensions.
    method transpose { (x: Tensor, dim1: Dim, dim2: Dim) -> "Tensor" => x.transpose(dim1, dim2) }
    /// The transpose of a matrix.
    method t {
        (x: Tensor) -> "Tensor" => {
            ensure!(x.rank() == 2, "Tensor must have 2 dimensions, not {}", x.rank());
            x.transpose(0, 1)
        },
    }
    /// Puts the dimensions in the given order.
    maths permute {
        (x: Tensor, dims: Rest) -> "Tensor" => {
            let order = dims.iter().map(|dim| dim.dim(|| x.rank())).collect::<Result<Dims>>()?;
            Ok(x.with_layout(x.layout().permute(&order)?))
        },
    }
    /// Windows of `length` along a dimension, `step` apart, as a new last dimension.
    method unfold {
        (x: Tensor, dim: Dim, length: usize, step: usize) -> "Tensor" => Ok(x.with_layout(x.layout().unfold(dim, length, step)?)),
    }
    /// Drops the dimensions of size 1, or one of them. A single element comes back as a number.
    maths squeeze {
        (res: Out, x: Tensor, dim: Option<Dim>) -> "Tensor|number" => {
            let layout = x.layout().squeeze(dim)?;
            let is_number = x.count() == 1 && (dim.is_none() || x.rank() == 1);
            alias(res, x.with_layout(layout.clone()))?;
            if is_number { element_or_view(ctx, x, layout, true) } else { Ok(Value::Results) }
        },
    }
    /// A view with a new dimension of size 1, which is `dim` of the result.
    maths unsqueeze { (x: Tensor, dim: i64) -> "Tensor" => shape::unsqueeze(x, dim) }
    /// Joins the dimensions from `first` to `last`, by default all. It is a view where strides allow, and else a copy.
    maths flatten {
        (x: Tensor, first: Dim = 1, last: Option<Dim>) -> "Tensor" => match x.rank().checked_sub(1) {
            Some(end) => shape::flatten(ctx, x, first, last.unwrap_or(end)),
            None => Ok(x.clone()),
        },
    }
    /// A contiguous tensor under other sizes, one of which may be -1.
    maths view { (res: Out, x: Tensor, sizes: SignedSizes) => alias(res, shape::view(x, sizes)?) }
    /// A contiguous tensor under the sizes of another.
    maths viewAs {
        (res: Out, x: Tensor, template: AnyTensor) => {
            alias(res, shape::view(x, &template.sizes().iter().map(|&size| size as i64).collect::<Vec<_>>())?)
        },
    }
    /// Repeats dimensions of size 1, and adds leading ones, without copying.
    maths expand { (res: Out, x: Tensor, sizes: Sizes) => alias(res, x.expand(sizes)?) }
    /// Expands to the sizes of another tensor.
    maths expandAs { (res: Out, x: Tensor, template: AnyTensor) => alias(res, x.expand(template.sizes())?) }
    native overlaps_itself { (x: Tensor) => Ok(x.overlaps_itself()) }
    native spanned { (x: Tensor) => shape::spanned(x) }
    native split { (x: Tensor, size: usize, dim: Option<Dim>) => shape::split(x, size, dim.unwrap_or(0)).map(Value::Tensors) }
    native chunk { (x: Tensor, count: usize, dim: Option<Dim>) => shape::chunk(x, count, dim.unwrap_or(0)).map(Value::Tensors) }
    /// Views of the tensors, each expanded to their common shape by NumPy's rule.
    torch broadcast { (tensors: Rest) -> "Tensor ..." => broadcast(tensors) }
    /// The common shape of tensors, LongStorages of sizes or tables of sizes, by NumPy's rule.
    torch broadcastShapes {
        (shapes: Rest) -> "LongStorage" => {
            let shapes = shapes.iter().map(|&arg| shape_of(ctx, arg)).collect::<Result<Vec<_>>>()?;
            super::queries::long_storage(ctx, &shape::common_shape(shapes.iter().map(|shape| &shape[..]))?)
        },
    }
}

fn sub(x: &Tensor, bounds: &[Arg]) -> Result<Tensor> {
    ensure!(
        !bounds.is_empty() && bounds.len().is_multiple_of(2),
        "a first and a last index expected for each dimension"
    );
    let mut layout = x.layout().clone();
    for (dim, pair) in bounds.chunks(2).enumerate() {
        layout = narrow_between(&layout, dim, pair[0].integer()?, pair[1].integer()?)?;
    }
    Ok(x.with_layout(layout))
}

fn broadcast(args: &[Arg]) -> Result<Value> {
    let tensors = args.iter().map(Arg::tensor).collect::<Result<Vec<_>>>()?;
    let sizes = shape::common_shape(tensors.iter().map(Tensor::sizes))?;
    tensors.iter().map(|x| x.expand(&sizes).map(Value::from)).collect::<Result<_>>().map(Value::Many)
}

fn shape_of(ctx: &Context, arg: Arg) -> Result<Dims> {
    match arg {
        Arg::Table(table) => sizes(&table.items(|item| item.integer())?),
        _ if arg.is_long_storage() => sizes(&integers(ctx, &[arg])?),
        _ => Ok(arg.tensor()?.sizes().into()),
    }
}
