//! Looking rows up in a table, and the gradient of that.

use super::check_count;
use super::staged::Staged;
use crate::backend::nn::embedding::Additions;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, Shape, ensure};
use crate::layout::Dims;
use crate::ops::copy::{contiguous, converted, in_shape};
use crate::ops::index::{apart, select};
use crate::ops::output::Output;
use crate::ops::sort::sort;
use crate::tensor::Tensor;

/// `output` gets the sizes of `input`, and then the width of the table.
pub fn forward(ctx: &Context, output: &mut Tensor, input: &Tensor, table: &Tensor) -> Result<()> {
    let (indices, width) = (as_vector(ctx, input)?, table.sizes()[1]);
    let sizes: Dims = input.sizes().iter().copied().chain([width]).collect();
    let result = Output::contiguous(ctx, output, table.class(), &sizes, &[table, &indices])?;
    select(ctx, &mut in_shape(ctx, &result, &[indices.count(), width])?, table, 0, &indices)?;
    result.commit(ctx)
}

#[derive(Clone, Copy)]
pub struct Accumulation {
    /// An index whose row learns nothing.
    pub padding: i64,
    pub scale: f64,
    /// Whether an index that occurs several times gets the mean of its gradients, and not their sum.
    pub is_averaged: bool,
}

impl Accumulation {
    /// Sorting brings equal indices together, and shows at its ends whether any is out of range.
    pub fn run(&self, ctx: &Context, total: &Tensor, input: &Tensor, grad_output: &Tensor) -> Result<()> {
        let indices = as_vector(ctx, input)?;
        let sizes = [indices.count(), total.sizes()[1]];
        check_count("gradOutput", grad_output, &sizes)?;
        let rows = apart(ctx, grad_output, total)?;
        let (rows, table) = (contiguous(ctx, &rows)?, Staged::new(ctx, "gradWeight", total)?);
        let indices = converted(ctx, &indices, total.class().with(indices.dtype()))?;
        let (mut keys, mut origins) = (Tensor::empty(indices.class()), Tensor::empty(total.class().with(DType::Long)));
        sort(ctx, &mut keys, &mut origins, &indices, None, false)?;

        let (Accumulation { padding, scale, is_averaged }, on) = (*self, ctx.on(total.class())?);
        let (rows, keys, origins) = (on.read(&rows)?, on.read(&keys)?, on.read(&origins)?);
        let additions = Additions { table: on.update(&table)?, rows, keys, origins, padding, scale, is_averaged };
        // SAFETY: the rows are contiguous, apart and one for each key, and the sort has made the keys and origins.
        unsafe { on.add_rows(&additions)? };
        table.commit(ctx)
    }
}

fn as_vector(ctx: &Context, input: &Tensor) -> Result<Tensor> {
    ensure!(matches!(input.rank(), 1 | 2), "input must be a vector or matrix, not {}", Shape(input.sizes()));
    ensure!(!input.dtype().is_complex(), "indices must be real, not {}", input.class());
    in_shape(ctx, input, &[input.count()])
}
