//! Dense linear algebra on the host, for rcutorch.
//!
//! faer is generic throughout and slow to compile. This crate instantiates it once, behind the methods of [`Gemm`]
//! and [`Lapack`], so that a change to rcutorch does not compile it again. Factorizations exist in double precision
//! alone, which halves the build; callers widen single precision.

mod factor;
mod householder;
mod product;
mod schur;
mod spectral;
mod substitution;

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::{MatMut, Par};
use num_complex::Complex64;

pub use product::{Gemm, Product, Strided};

/// A column-major matrix whose columns start `stride` elements apart.
pub struct Matrix<'a, T> {
    pub data: &'a mut [T],
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    fn into_faer(self) -> MatMut<'a, T> {
        let Matrix { data, rows, columns, stride } = self;
        assert!(rows <= stride && (columns - 1) * stride + rows <= data.len());
        // SAFETY: the assertion keeps the columns apart and inside `data`, which is borrowed uniquely for 'a.
        unsafe { MatMut::from_raw_parts_mut(data.as_mut_ptr(), rows, columns, 1, stride as isize) }
    }
}

/// Which triangle of a matrix a solve reads, and how.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub upper: bool,
    pub adjoint: bool,
    pub unit_diagonal: bool,
}

/// The position, counted from 0, of the pivot at which a factorization stopped.
#[derive(Debug, PartialEq, Eq)]
pub struct BadPivot(pub usize);

/// An iteration for eigenvalues or singular values did not converge.
#[derive(Debug, PartialEq, Eq)]
pub struct NoConvergence;

/// Factorizations with LAPACK's conventions. Matrices are finite and not empty.
pub trait Lapack: Sized {
    /// Replaces `a` by its LU factors, with rows pivoted, and `b` by the solution of `a x = b`.
    fn lu_solve(a: Matrix<Self>, b: Matrix<Self>) -> Result<(), BadPivot>;
    /// Replaces `b` by the solution of the triangular system.
    fn triangular_solve(a: Matrix<Self>, triangle: Triangle, b: Matrix<Self>);
    /// Replaces the lower triangle of a Hermitian matrix by its Cholesky factor. A pivot that is not finite stops it.
    fn cholesky(a: Matrix<Self>) -> Result<(), BadPivot>;
    /// The same with complete pivoting, giving the order of the rows. Stops at a pivot of `tolerance` or less.
    fn pivoted_cholesky(a: Matrix<Self>, tolerance: f64) -> Result<Vec<usize>, BadPivot>;
    /// Replaces `a` by R and, below it, the reflectors whose scales go to `tau`.
    fn qr(a: Matrix<Self>, tau: &mut [Self]);
    /// Multiplies `c` from the left by the Q of `qr`, or by its adjoint.
    fn apply_q(reflectors: Matrix<Self>, tau: &[Self], adjoint: bool, c: Matrix<Self>);
    /// Ascending eigenvalues from the lower triangle of a Hermitian matrix, which its eigenvectors may replace.
    fn hermitian_eigen(a: Matrix<Self>, values: &mut [f64], vectors: bool) -> Result<(), NoConvergence>;
    /// Eigenvalues, and right eigenvectors of any length. A real matrix's conjugate pairs are neighbours, the one
    /// with the positive imaginary part first; their two columns hold its vector's real and imaginary parts.
    fn eigen(a: Matrix<Self>, values: &mut [Complex64], vectors: Option<Matrix<Self>>) -> Result<(), NoConvergence>;
    /// `a = u diag(values) vh`, for a matrix that is not wider than tall. `u` is square or has the shape of `a`.
    fn svd(a: Matrix<Self>, values: &mut [f64], u: Matrix<Self>, vh: Matrix<Self>) -> Result<(), NoConvergence>;
}

macro_rules! implement_lapack {
    ($type:ty, $eigen:path) => {
        impl Lapack for $type {
            fn lu_solve(a: Matrix<Self>, b: Matrix<Self>) -> Result<(), BadPivot> {
                factor::lu_solve(a.into_faer(), b.into_faer())
            }
            fn triangular_solve(a: Matrix<Self>, triangle: Triangle, b: Matrix<Self>) {
                factor::triangular_solve(a.into_faer().as_ref(), triangle, b.into_faer())
            }
            fn cholesky(a: Matrix<Self>) -> Result<(), BadPivot> {
                factor::cholesky(a.into_faer())
            }
            fn pivoted_cholesky(a: Matrix<Self>, tolerance: f64) -> Result<Vec<usize>, BadPivot> {
                factor::pivoted_cholesky(a.into_faer(), tolerance)
            }
            fn qr(a: Matrix<Self>, tau: &mut [Self]) {
                householder::qr(a.into_faer(), tau)
            }
            fn apply_q(reflectors: Matrix<Self>, tau: &[Self], adjoint: bool, c: Matrix<Self>) {
                householder::apply_q(reflectors.into_faer().as_ref(), tau, adjoint, c.into_faer())
            }
            fn hermitian_eigen(a: Matrix<Self>, values: &mut [f64], vectors: bool) -> Result<(), NoConvergence> {
                spectral::hermitian_eigen(a.into_faer(), values, vectors)
            }
            fn eigen(
                a: Matrix<Self>,
                values: &mut [Complex64],
                vectors: Option<Matrix<Self>>,
            ) -> Result<(), NoConvergence> {
                spectral::eigen(a.into_faer(), values, vectors.map(Matrix::into_faer), $eigen)
            }
            fn svd(
                a: Matrix<Self>,
                values: &mut [f64],
                u: Matrix<Self>,
                vh: Matrix<Self>,
            ) -> Result<(), NoConvergence> {
                spectral::svd(a.into_faer(), values, u.into_faer(), vh.into_faer())
            }
        }
    };
}

implement_lapack!(f64, spectral::real_eigen);
implement_lapack!(Complex64, spectral::complex_eigen);

/// What the factorizations need of `f64` and `Complex64`.
trait Field: faer::traits::ComplexField<Real = f64> + num_complex::ComplexFloat<Real = f64> + From<f64> {
    fn divided(self, by: f64) -> Self;
}

impl Field for f64 {
    fn divided(self, by: f64) -> Self {
        self / by
    }
}

impl Field for Complex64 {
    fn divided(self, by: f64) -> Self {
        self / by
    }
}

/// Threads pay from about a million multiplications. They are those of the pool that the caller runs in, if any.
fn threads_for(multiplications: usize) -> Par {
    if multiplications < 1 << 20 || rayon::current_thread_index().is_none() { Par::Seq } else { Par::rayon(0) }
}

/// Gives `work` scratch of this size. A little comes from the stack, since aligned blocks are slow to allocate.
fn with_scratch<R>(wanted: StackReq, work: impl FnOnce(&mut MemStack) -> R) -> R {
    const LITTLE: usize = 8 << 10;
    let (mut little, mut much) = ([MaybeUninit::uninit(); LITTLE], None);
    let is_little = wanted.unaligned_bytes_required() <= LITTLE;
    work(MemStack::new(if is_little { &mut little[..] } else { much.insert(MemBuffer::new(wanted)) }))
}

fn real<T: Field>(value: f64) -> T {
    value.into()
}
