//! Matrix products on a card: cuBLAS for the large ones, and our kernels where a call of it costs more than the work.

mod kernels;

use crate::backend::blas::{Blas, Product};
use crate::backend::cuda::libraries::cublas;
use crate::backend::cuda::runtime::Stream;
use crate::error::Result;

/// Multiplications that our kernel finishes in about the time that cuBLAS takes to choose and start one of its own.
const SMALL: usize = 1 << 23;

/// What finding and storing an output costs it, in multiplications.
const OUTPUT_COST: usize = 16;

/// Matrices with results this small leave most of a tile empty.
const TINY_RESULT: usize = 64;

/// A sum is not shared between blocks, so fewer outputs than this with longer sums would leave the card idle.
const FEW_OUTPUTS: usize = 1024;
const LONG_SUM: usize = 1 << 13;

impl Blas for Stream {
    unsafe fn product(&self, product: &Product) -> Result<()> {
        let product = &product.row_major();
        let ([batches, rows, columns], depth) = (product.result.sizes, product.depth());
        let outputs = batches * rows * columns;
        let is_small = rows * columns <= TINY_RESULT || outputs.saturating_mul(depth + OUTPUT_COST) <= SMALL;
        let is_thin = outputs < FEW_OUTPUTS && depth > LONG_SUM;
        let beats_cublas = !is_thin && (is_small || rows == 1 && kernels::lies_along_depth(product));
        if !beats_cublas && cublas::can_multiply(product) {
            // SAFETY: the caller's promise.
            unsafe { cublas::multiply(self, product) }
        } else if is_small || rows == 1 {
            kernels::by_teams(self, product)
        } else {
            kernels::by_tiles(self, product)
        }
    }
}
