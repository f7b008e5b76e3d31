//! Matrix products on any strides, in the calling thread.

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::{Complex32, Complex64};

/// Where a matrix's elements are: `start + row * row_stride + column * column_stride`.
#[derive(Clone, Copy)]
pub struct Strided<T> {
    pub start: *mut T,
    pub row_stride: usize,
    pub column_stride: usize,
}

/// `result = alpha * left * right`, added to what `result` holds if `accumulate` is set.
pub struct Product<T> {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub result: Strided<T>,
    pub left: Strided<T>,
    pub right: Strided<T>,
    pub alpha: T,
    pub accumulate: bool,
}

/// The types that have tuned kernels, chosen for the processor at run time.
pub trait Gemm: Sized {
    /// # Safety
    /// Every element of the three matrices is valid, and the result overlaps neither an operand nor itself.
    unsafe fn gemm(product: &Product<Self>);
}

macro_rules! implement_gemm {
    ($($type:ty),*) => {$(
        impl Gemm for $type {
            #[inline(never)]
            unsafe fn gemm(product: &Product<Self>) {
                // SAFETY: the caller's promise is passed on.
                unsafe { multiply(product) }
            }
        }
    )*};
}

implement_gemm!(f32, f64, Complex32, Complex64);

unsafe fn multiply<T: ComplexField + Copy>(product: &Product<T>) {
    let &Product { rows, columns, depth, result, left, right, alpha, .. } = product;
    let strides = |matrix: Strided<T>| (matrix.row_stride as isize, matrix.column_stride as isize);
    let (c, a, b) = (strides(result), strides(left), strides(right));
    // SAFETY: the caller vouches for the elements, and that nothing else refers to the result's.
    let (result, left, right) = unsafe {
        (
            MatMut::from_raw_parts_mut(result.start, rows, columns, c.0, c.1),
            MatRef::from_raw_parts(left.start, rows, depth, a.0, a.1),
            MatRef::from_raw_parts(right.start, depth, columns, b.0, b.1),
        )
    };
    let accumulate = if product.accumulate { Accum::Add } else { Accum::Replace };
    matmul(result, accumulate, left, right, alpha, Par::Seq);
}
