//! Passes that sum down the columns of matrices: the features of a batch of rows, or planes that lie last.
//!
//! Matrices and vectors are as the activities and vectors of `batch_norm`, with one position in each plane.

use super::batch_norm::Backward;
use crate::backend::blas::Product;
use crate::backend::pointwise::Program;
use crate::backend::{View, ViewMut};
use crate::error::Result;

pub enum ColumnPass<'a> {
    /// What `Statistics::Measured` does, without normalising.
    Statistics {
        x: View<'a>,
        running: [ViewMut<'a>; 2],
        momentum: f64,
        saved: [ViewMut<'a>; 2],
        epsilon: f64,
    },
    Gradient(Backward<'a>),
    /// Adds `scale` times each column's sum to `totals`.
    Total {
        x: View<'a>,
        totals: ViewMut<'a>,
        scale: f64,
    },
}

pub trait Columns {
    /// Runs `before`, and then the pass.
    ///
    /// # Safety
    /// As `BatchNorm::batch_norm`. The program has no flaw, and its operands are real matrices of as many rows and
    /// columns, with dense rows. It writes nothing that the pass uses, except a whole matrix that the pass reads, and
    /// uses nothing that the pass writes.
    unsafe fn through_columns(&self, before: Option<&Program>, pass: &ColumnPass) -> Result<()>;

    /// Runs a product of one batch, and adds its `alpha` times the sum of each row of the left factor to `totals`.
    ///
    /// # Safety
    /// As `Blas::product`, in a floating type. The transpose of the left factor is contiguous, and `totals` a
    /// contiguous vector of its type that is apart from the rest.
    unsafe fn product_with_totals(&self, product: &Product, totals: ViewMut) -> Result<()>;
}

/// `Columns::product_with_totals`, in two steps.
///
/// # Safety
/// As that.
pub unsafe fn product_then_totals<B>(on: &B, product: &Product, totals: ViewMut) -> Result<()>
where
    B: Columns + crate::backend::blas::Blas,
{
    let (left, [_, columns, rows]) = (product.left, product.left.sizes);
    let x = View { dtype: left.dtype, address: left.address, sizes: &[rows, columns, 1], strides: &[columns, 1, 1] };
    // SAFETY: the caller's promise.
    unsafe {
        on.product(product)?;
        on.through_columns(None, &ColumnPass::Total { x, totals, scale: product.alpha.to() })
    }
}
