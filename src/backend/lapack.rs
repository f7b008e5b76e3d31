//! The factorization primitives, with LAPACK's conventions. Each overwrites the matrices that it is given.

pub use rcutorch_dense::Triangle;

use super::{AddressMut, View, ViewMut};
use crate::dtype::DType;
use crate::error::{Error, Result};

/// A column-major matrix, or a vector as one column, under the rules of `View`. It overlaps no other operand.
///
/// On the host, its type is Double or ZDouble.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub dtype: DType,
    pub address: AddressMut<'a>,
    pub rows: usize,
    pub columns: usize,
    /// The distance between columns, in elements.
    pub pitch: usize,
}

impl<'a> From<ViewMut<'a>> for Columns<'a> {
    fn from(View { dtype, address, sizes, strides }: ViewMut<'a>) -> Columns<'a> {
        let (rows, columns) = (sizes[0], sizes.get(1).copied().unwrap_or(1));
        Columns { dtype, address, rows, columns, pitch: if columns == 1 { rows } else { strides[1] } }
    }
}

/// The position, counted from 0, of the pivot that stopped a factorization, if one did.
pub type BadPivot = Option<usize>;

pub fn no_convergence() -> Error {
    Error::invalid("the iteration did not converge")
}

pub trait Lapack {
    /// Replaces `a` by its LU factors, with rows pivoted, and `b` by the solution of `a x = b`.
    unsafe fn lu_solve(&self, a: Columns, b: Columns) -> Result<BadPivot>;

    /// Replaces `b` by the solution of the triangular system.
    unsafe fn triangular_solve(&self, a: Columns, triangle: Triangle, b: Columns) -> Result<()>;

    /// Replaces the lower triangle of a Hermitian matrix by its Cholesky factor. Only the host is sure to stop at a
    /// pivot that is not finite.
    unsafe fn cholesky(&self, a: Columns) -> Result<BadPivot>;

    /// Replaces `a` by R and, below it, the reflectors whose scales go to `tau`.
    unsafe fn qr(&self, a: Columns, tau: Columns) -> Result<()>;

    /// Multiplies `c` from the left by the Q of `qr`, or by its adjoint. There is one reflector per scale.
    unsafe fn apply_q(&self, reflectors: Columns, tau: Columns, adjoint: bool, c: Columns) -> Result<()>;

    /// Ascending real eigenvalues from the lower triangle of a finite Hermitian matrix, which its eigenvectors
    /// replace if `vectors` is set.
    unsafe fn hermitian_eigen(&self, a: Columns, values: Columns, vectors: bool) -> Result<()>;

    /// Complex eigenvalues of a finite matrix, and right eigenvectors of any length. A real matrix's conjugate pairs
    /// are neighbours, the one with the positive imaginary part first; their columns hold that one's two parts.
    unsafe fn eigen(&self, a: Columns, values: Columns, vectors: Option<Columns>) -> Result<()>;

    /// `a = u diag(values) vh`, for a finite matrix that is not wider than tall. `u` is square or shaped as `a`.
    unsafe fn svd(&self, a: Columns, values: Columns, u: Columns, vh: Columns) -> Result<()>;

    /// As `svd`, with `v` for its adjoint, by a polar decomposition, which a card does much sooner. The matrix has double
    /// precision, and its largest modulus is near 1. Gives the error that came of perturbing a singular one, or
    /// nothing if it fails.
    unsafe fn polar_svd(&self, _a: Columns, _values: Columns, _u: Columns, _v: Columns) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Gives the pseudo-inverses of a batch of finite matrices that are not wider than tall, or declines if it has no
    /// quicker way than the methods above. Both have three dimensions, any strides and one type, which is not an
    /// integer. Singular values up to `cutoff` times the largest count as 0.
    unsafe fn pseudo_inverses(&self, _results: ViewMut, _matrices: View, _cutoff: f64) -> Result<bool> {
        Ok(false)
    }
}
