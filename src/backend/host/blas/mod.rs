//! Matrix products in host memory: tiles of the result are dealt out to threads, and most are filled by faer.

pub(super) mod buffers;
mod rows;

use rcutorch_dense::{self as dense, Gemm, Strided};

use super::{Host, threads};
use crate::backend::Access;
use crate::backend::blas::{Blas, Matrices, Packed, Product};
use crate::dtype::{Element, Scalar, with_dtype};
use crate::error::Result;

/// The longest side of a tile. Tiles depend on the shape alone, so the number of threads changes no bit.
const TILE: usize = 384;

/// The sides of tiles are multiples of this, to fill the kernels' registers.
const TILE_STEP: usize = 48;

/// Multiplications that are worth waking another thread for.
const GRAIN: usize = 1 << 18;

impl Blas for Host {
    unsafe fn product(&self, product: &Product) -> Result<()> {
        let product = &product.row_major();
        let [batches, rows, columns] = product.result.sizes;
        // faer reads the left factor in place, which is slow across the columns of a large one.
        if product.left.strides[2] > TILE && rows.min(columns) > TILE {
            let copy = Packed::new(self, product.left.dtype, product.left.sizes)?;
            // SAFETY: the caller's promise, and the copy has the factor's shape.
            return unsafe {
                copy.matrices().assign(self, Scalar::ONE, &product.left)?;
                self.product(&Product { left: copy.matrices().read_only(), ..*product })
            };
        }
        let fill: unsafe fn(&Product) = match product.result.dtype {
            // SAFETY: the caller's promise.
            dtype if dtype.is_half() => return unsafe { product.in_floats(self) },
            dtype if dtype.is_integer() || dtype.is_float() && rows == 1 && rows::suits(product) => {
                with_dtype!(dtype, [Byte Char Short Int Long Float Double], T => rows::fill::<T>)
            }
            dtype => {
                let multiplications = (rows * columns).saturating_mul(product.depth());
                buffers::claim(multiplications, batches > 1 || rows.max(columns) > TILE)?;
                with_dtype!(dtype, [Float Double ZFloat ZDouble], T => fill_with_faer::<T>)
            }
        };
        if let Some(addend) = &product.addend {
            // SAFETY: the addend has the result's shape, and is the result or apart from it.
            unsafe { product.result.assign(self, product.beta, addend) }?;
        }
        if batches == 1 && rows.max(columns) <= TILE {
            // SAFETY: the caller's promise.
            unsafe { fill(product) };
            return Ok(());
        }
        let side = |size: usize| size.div_ceil(size.div_ceil(TILE)).next_multiple_of(TILE_STEP).min(size);
        let (height, width, depth) = (side(rows), side(columns), product.depth());
        let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
        threads::for_ranges(batches * down * across, GRAIN.div_ceil(depth.saturating_mul(height * width)), &|tiles| {
            for tile in tiles {
                let (batch, row, column) = (tile / across / down, tile / across % down * height, tile % across * width);
                let (height, width) = (height.min(rows - row), width.min(columns - column));
                let tile = Product {
                    result: part(&product.result, [batch, row, column], height, width),
                    left: part(&product.left, [batch, row, 0], height, depth),
                    right: part(&product.right, [batch, 0, column], depth, width),
                    ..*product
                };
                // SAFETY: the tile lies within the product's views, and no other tile has its part of the result.
                unsafe { fill(&tile) };
            }
        });
        Ok(())
    }
}

/// One matrix of `rows` by `columns` from a corner.
fn part<'a, A: Access>(whole: &Matrices<'a, A>, corner: [usize; 3], rows: usize, columns: usize) -> Matrices<'a, A> {
    let offset: usize = corner.iter().zip(whole.strides).map(|(position, stride)| position * stride).sum();
    Matrices { address: whole.address.offset(offset * whole.dtype.size()), sizes: [1, rows, columns], ..*whole }
}

/// As `rows::fill`.
///
/// # Safety
/// As `rows::fill`.
unsafe fn fill_with_faer<T: Element + Gemm>(tile: &Product) {
    // faer is at its best by columns, so it gets the transposed product.
    let Product { result, left, right, .. } = tile.transposed();
    let strided = |Matrices { address, sizes, strides, .. }: Matrices| {
        let stride = |dim: usize| if sizes[dim] == 1 { 1 } else { strides[dim] };
        Strided { start: address.get() as *mut T, row_stride: stride(1), column_stride: stride(2) }
    };
    let product = dense::Product {
        rows: result.sizes[1],
        columns: result.sizes[2],
        depth: tile.depth(),
        result: strided(result.read_only()),
        left: strided(left),
        right: strided(right),
        alpha: tile.alpha.to(),
        accumulate: tile.addend.is_some(),
    };
    // SAFETY: the caller's promise, and `Product`'s on overlaps.
    unsafe { T::gemm(&product) }
}
