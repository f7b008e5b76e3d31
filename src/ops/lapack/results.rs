//! Handing what a factorization found to the caller's results.

use crate::context::Context;
use crate::error::Result;
use crate::layout::{Layout, same};
use crate::ops::copy::copy;
use crate::tensor::Tensor;

/// How a matrix is laid out in a result that has no strides of its own to keep. Torch7 decides for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Rows,
    Columns,
}

/// Sets each result to its values. All are sized before any is written, since sizing may fail.
pub fn deliver(ctx: &Context, operands: &[&Tensor], results: &mut [(&mut Tensor, &Tensor, Order)]) -> Result<()> {
    for (result, values, order) in results.iter_mut() {
        let layout = layout(result.layout().offset(), values.sizes(), *order)?;
        if result.storage().is_none() && result.class() == values.class() && *values.layout() == layout {
            **result = values.clone();
        } else if keeps_elements(result, values, operands) {
            result.resize_result(ctx, values.sizes())?;
        } else {
            result.set_layout(ctx, layout)?;
        }
    }
    results
        .iter()
        .filter(|(result, values, _)| !result.is_set_to(values))
        .try_for_each(|(to, from, _)| copy(ctx, to, from))
}

fn layout(offset: usize, sizes: &[usize], order: Order) -> Result<Layout> {
    match (sizes, order) {
        (&[rows, _], Order::Columns) => Layout::new(offset, sizes, &[1, rows]),
        _ => Layout::contiguous(offset, sizes),
    }
}

/// A result with gaps is not spread over its neighbours, and an operand that is overwritten stays the view it was.
fn keeps_elements(result: &Tensor, values: &Tensor, operands: &[&Tensor]) -> bool {
    let has_neighbours = result.layout().has_gaps() || result.overlaps_itself();
    let is_overwritten = same(result.sizes(), values.sizes()) && operands.iter().any(|x| x.is_set_to(result));
    result.count() == values.count() && (has_neighbours || is_overwritten)
}
