//! cuBLAS: a stream's handle, and matrix products in the column-major terms that it takes.

use std::ffi::c_void;
use std::rc::Rc;

pub use cudarc::cublas::sys;
use sys::cublasComputeType_t::*;
use sys::cublasMath_t::{CUBLAS_DEFAULT_MATH, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION};
use sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use sys::cudaDataType::*;

use crate::backend::blas::{Matrices, MatricesMut, Packed, Product};
use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::cuda::runtime::loader::CUBLAS;
use crate::backend::cuda::runtime::{DeviceBlock, Effort, Library, Stream};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, ErrorKind, Result};

/// What NVIDIA recommends for the fastest kernels of recent cards.
const WORKSPACE_BYTES: usize = 32 << 20;

/// Tensor cores run several times faster when the rows of each operand, as it lies, are multiples of this many halves.
const HALF_LANES: usize = 8;

/// From this many multiplications, and with no side short, that gain is worth padded copies.
const WORTH_PADDING: usize = 1 << 29;
const SHORT_SIDE: usize = 256;

struct Handle {
    raw: sys::cublasHandle_t,
    workspace: DeviceBlock,
}

impl Handle {
    fn of(stream: &Stream) -> Result<Rc<Handle>> {
        stream.handle(|| {
            CUBLAS.require()?;
            let workspace = stream.scratch(WORKSPACE_BYTES)?;
            let mut raw = std::ptr::null_mut();
            // SAFETY: the library is loaded and the card bound.
            unsafe {
                check(sys::cublasCreate_v2(&mut raw))?;
                let handle = Handle { raw, workspace };
                stream.queue().call_now(|stream| handle.set_stream(stream))?;
                Ok(handle)
            }
        })
    }
}

impl Library for Handle {
    fn set_stream(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the handle is live, and owns the workspace. Setting a stream makes cuBLAS forget that.
        unsafe {
            check(sys::cublasSetStream_v2(self.raw, stream.cast()))?;
            check(sys::cublasSetWorkspace_v2(self.raw, self.workspace.address().pointer(), WORKSPACE_BYTES))
        }
    }
}

/// Submits a call, which is given the stream's handle and is never replayed.
pub fn submit(stream: &Stream, call: impl FnOnce(sys::cublasHandle_t) -> sys::cublasStatus_t + 'static) -> Result<()> {
    let handle = Handle::of(stream)?;
    stream.queue().call(move |_| check(call(handle.raw)))
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { sys::cublasDestroy_v2(self.raw) };
    }
}

fn check(status: sys::cublasStatus_t) -> Result<()> {
    match status {
        sys::cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => Err(ErrorKind::OutOfMemory("in cuBLAS".into()).into()),
        status => Err(Error::device(format_args!("cuBLAS failed: {status:?}"))),
    }
}

/// A scalar's bytes in a type, aligned so that cuBLAS can read them.
pub fn aligned(value: Scalar, dtype: DType) -> u128 {
    u128::from_ne_bytes(value.to_bytes(dtype))
}

pub fn can_multiply(product: &Product) -> bool {
    let [batches, rows, columns] = product.result.sizes;
    let largest = batches.max(rows).max(columns).max(product.depth());
    !product.result.dtype.is_integer() && i32::try_from(largest + HALF_LANES).is_ok()
}

/// The distance between rows, if they are dense and apart.
fn pitch(matrices: &Matrices) -> Option<i32> {
    let [_, rows, columns] = matrices.sizes;
    let pitch = if rows == 1 { columns } else { matrices.strides[1] };
    i32::try_from(pitch).ok().filter(|_| matrices.has_dense_rows() && pitch >= columns)
}

fn lies_by_columns(matrices: &Matrices) -> bool {
    pitch(matrices).is_none() && matrices.transposed().has_dense_rows()
}

/// The rows, columns and depth at which a product is best made.
fn padded_sizes(product: &Product) -> [usize; 3] {
    let ([batches, rows, columns], depth) = (product.result.sizes, product.depth());
    let is_large = (batches * rows * columns).saturating_mul(depth) >= WORTH_PADDING;
    let pads = product.result.dtype.is_half() && is_large && rows.min(columns).min(depth) >= SHORT_SIDE;
    let [left_turned, right_turned] = [&product.left, &product.right].map(lies_by_columns);
    [(rows, left_turned), (columns, true), (depth, !left_turned || right_turned)]
        .map(|(size, is_innermost)| if pads && is_innermost { size.next_multiple_of(HALF_LANES) } else { size })
}

/// Matrices as cuBLAS takes them: the caller's own, or a copy.
struct Operand<'a> {
    given: Matrices<'a>,
    operation: sys::cublasOperation_t,
    pitch: i32,
    copy: Option<Packed>,
}

impl<'a> Operand<'a> {
    /// A copy has these rows and columns, which may be more than the given ones, and nothing in it yet.
    fn by_rows(stream: &Stream, given: Matrices<'a>, [rows, columns]: [usize; 2]) -> Result<Operand<'a>> {
        let sizes = [given.sizes[0], rows, columns];
        if let Some(pitch) = pitch(&given).filter(|_| sizes == given.sizes) {
            return Ok(Operand { given, operation: CUBLAS_OP_N, pitch, copy: None });
        }
        let copy = Packed::new(stream, given.dtype, sizes)?;
        Ok(Operand { given, operation: CUBLAS_OP_N, pitch: sizes[2] as i32, copy: Some(copy) })
    }

    /// A factor, which may also lie by columns. One matrix that serves every batch is copied only once.
    ///
    /// Padding that enters the sums `is_summed`, and is zeros. Any other only reaches results that are dropped.
    fn factor(stream: &Stream, matrices: Matrices<'a>, padded: [usize; 2], is_summed: bool) -> Result<Operand<'a>> {
        let [batches, rows, columns] = matrices.sizes;
        let distinct =
            Matrices { sizes: [if matrices.strides[0] == 0 { 1 } else { batches }, rows, columns], ..matrices };
        let by_columns = lies_by_columns(&distinct);
        let (source, padded) =
            if by_columns { (distinct.transposed(), [padded[1], padded[0]]) } else { (distinct, padded) };
        let operand = Operand::by_rows(stream, source, padded)?;
        if let Some(copy) = operand.copy.as_ref().map(Packed::matrices).filter(|_| is_summed) {
            stream.set_bytes(copy.address, 0, copy.view().count() * copy.dtype.size())?;
        }
        // SAFETY: the copy is new, and has the source's shape.
        operand.copied().map(|copy| unsafe { copy.assign(stream, Scalar::ONE, &source) }).transpose()?;
        Ok(Operand { operation: if by_columns { CUBLAS_OP_T } else { CUBLAS_OP_N }, ..operand })
    }

    /// The part of the copy that stands for the given matrices.
    fn copied(&self) -> Option<MatricesMut<'_>> {
        self.copy.as_ref().map(|copy| Matrices { sizes: self.given.sizes, ..copy.matrices() })
    }

    /// The first element, and the distance between batches.
    fn place(&self) -> (*mut c_void, i64) {
        let Matrices { address, sizes, strides, .. } = self.copied().map_or(self.given, Matrices::read_only);
        (address.get() as *mut c_void, if sizes[0] > 1 { strides[0] as i64 } else { 0 })
    }
}

/// Rows here are cuBLAS's columns, so it computes the transposed product, `right * left`.
///
/// # Safety
/// As `Blas::product`, for a product that `can_multiply` passes.
pub unsafe fn multiply(stream: &Stream, product: &Product) -> Result<()> {
    let ([batches, rows, columns], depth, dtype) = (product.result.sizes, product.depth(), product.result.dtype);
    let [n, m, k] = padded_sizes(product);
    let a = Operand::factor(stream, product.right, [k, m], k > depth)?;
    let b = Operand::factor(stream, product.left, [n, k], k > depth)?;
    let c = Operand::by_rows(stream, product.result.read_only(), [n, m])?;
    let sums = c.copied().unwrap_or(product.result);
    // SAFETY: the addend has the result's shape, and is the result or apart from it.
    product.addend.map(|addend| unsafe { sums.assign(stream, Scalar::ONE, &addend) }).transpose()?;
    let [(a_start, a_step), (b_start, b_step), (c_start, c_step)] = [&a, &b, &c].map(Operand::place);

    let single = if product.allows_tf32 { CUBLAS_COMPUTE_32F_FAST_TF32 } else { CUBLAS_COMPUTE_32F };
    let (data, compute) = match dtype {
        DType::Half => (CUDA_R_16F, CUBLAS_COMPUTE_32F),
        DType::BFloat16 => (CUDA_R_16BF, CUBLAS_COMPUTE_32F),
        DType::Float => (CUDA_R_32F, single),
        DType::ZFloat => (CUDA_C_32F, single),
        DType::Double => (CUDA_R_64F, CUBLAS_COMPUTE_64F),
        _ => (CUDA_C_64F, CUBLAS_COMPUTE_64F),
    };
    let scales = [product.alpha, product.addend.map_or(Scalar::ZERO, |_| product.beta)]
        .map(|scale| aligned(scale, dtype.compute()));
    let ([a_turn, b_turn], [a_pitch, b_pitch, c_pitch]) = ([a.operation, b.operation], [a.pitch, b.pitch, c.pitch]);
    let [m, n, k] = [m, n, k].map(|size| size as i32);
    // Partial sums of halves must not be rounded to halves. For other types that rule would only bar ways to split sums.
    let mode =
        if dtype == dtype.compute() { CUBLAS_DEFAULT_MATH } else { CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION };
    let algorithm = sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT;
    // SAFETY: each operand is live for its shape, and `can_multiply` has checked the sizes.
    #[rustfmt::skip]
    let call = move |handle| unsafe {
        // It fails only for a mode that does not exist.
        sys::cublasSetMathMode(handle, mode);
        let (alpha, beta) = ((&raw const scales[0]).cast(), (&raw const scales[1]).cast());
        match batches {
            1 => sys::cublasGemmEx(
                handle, a_turn, b_turn, m, n, k,
                alpha, a_start, data, a_pitch, b_start, data, b_pitch,
                beta, c_start, data, c_pitch, compute, algorithm,
            ),
            _ => sys::cublasGemmStridedBatchedEx(
                handle, a_turn, b_turn, m, n, k,
                alpha, a_start, data, a_pitch, a_step, b_start, data, b_pitch, b_step,
                beta, c_start, data, c_pitch, c_step, batches as i32, compute, algorithm,
            ),
        }
    };
    let (places, pitches) = ([(a_start, a_step), (b_start, b_step), (c_start, c_step)], [a_pitch, b_pitch, c_pitch]);
    let key = (places, pitches, [m, n, k, batches as i32], [a_turn, b_turn], scales, data, compute);
    let (handle, effort) = (Handle::of(stream)?, Effort::of_products((batches * rows * columns).saturating_mul(depth)));
    let raw = handle.raw;
    stream.queue().call_keyed(handle, key, effort, move |_| check(call(raw)))?;
    // SAFETY: the sums are the result, or a copy of its shape.
    unsafe { product.result.assign(stream, Scalar::ONE, &sums.read_only()) }
}
