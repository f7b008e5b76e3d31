//! Matrix products on a card: cuBLAS for the large ones, and our kernels where a call of it costs more than the work.

mod kernels;

use crate::backend::ViewMut;
use crate::backend::blas::{Blas, Product, is_small, is_thin};
use crate::backend::cuda::libraries::cublas;
use crate::backend::cuda::primitives::pointwise::attached::Attachment;
use crate::backend::cuda::runtime::Stream;
use crate::backend::pointwise::{Pointwise, Program};
use crate::error::Result;
use kernels::Extra;

/// Matrices with results this small leave most of a tile empty.
const TINY_RESULT: usize = 64;

/// Whether our kernel for small products suits one that is `row_major`, and whether it beats cuBLAS.
fn judge(product: &Product) -> (bool, bool) {
    let ([batches, rows, columns], depth) = (product.result.sizes, product.depth());
    let outputs = batches * rows * columns;
    let is_small = rows * columns <= TINY_RESULT || is_small(outputs, depth);
    (is_small || rows == 1, !is_thin(outputs, depth) && (is_small || rows == 1 && kernels::lies_along_depth(product)))
}

impl Blas for Stream {
    unsafe fn product(&self, product: &Product) -> Result<()> {
        let product = &product.row_major();
        let (suits_teams, beats_cublas) = judge(product);
        if !beats_cublas && cublas::can_multiply(product) {
            // SAFETY: the caller's promise.
            unsafe {
                match self.card.has_type(product.result.dtype) {
                    true => cublas::multiply(self, product),
                    false => product.in_floats(self),
                }
            }
        } else if suits_teams {
            kernels::by_teams(self, product, Extra::None)
        } else {
            kernels::by_tiles(self, product)
        }
    }

    unsafe fn product_then(&self, product: &Product, after: &Program) -> Result<()> {
        let steps = Attachment::new(Some(after));
        if judge(product) == (true, true) && kernels::can_attach(product, &steps) {
            return kernels::by_teams(self, product, Extra::Steps(&steps));
        }
        // SAFETY: the caller's promise.
        unsafe { self.product(product).and_then(|()| self.pointwise(after)) }
    }
}

/// `Columns::product_with_totals` in one launch, if the product is one for our kernel as it lies.
///
/// # Safety
/// As that.
pub unsafe fn with_totals(stream: &Stream, product: &Product, totals: ViewMut) -> Option<Result<()>> {
    let is_ours = product.row_major().result == product.result && judge(product) == (true, true);
    is_ours.then(|| kernels::by_teams(stream, product, Extra::Totals(totals.address)))
}
