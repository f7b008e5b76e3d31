//! Factorizations and solvers. Each works on column-major copies, and touches its results only once it has succeeded.

mod cholesky;
mod determinant;
mod orient;
mod pinv;
mod qr;
mod results;
mod solve;
mod spectral;
mod work;

pub use cholesky::{potrf, potri, potrs, pstrf};
pub use determinant::det;
pub use pinv::pinv;
pub use qr::{gels, geqrf, orgqr, ormqr, qr};
pub use solve::{gesv, inverse, trtrs};
pub use spectral::{eig, svd, symeig};

use crate::error::{Error, Result, Shape, ensure};
use crate::tensor::Tensor;

/// How a matrix acts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    None,
    Transpose,
    Adjoint,
}

/// The rows and columns of `A`.
fn matrix_sizes(a: &Tensor) -> Result<[usize; 2]> {
    a.sizes().try_into().map_err(|_| Error::invalid(format_args!("A should have 2 dimensions, but has {}", a.rank())))
}

/// The sizes of a batch of matrices, which may be none, and the rows and columns of each.
fn batch_sizes(a: &Tensor) -> Result<(&[usize], [usize; 2])> {
    let sizes = a.sizes().split_last_chunk().map(|(batch, matrix)| (batch, *matrix));
    sizes.ok_or_else(|| Error::invalid(format_args!("A should have 2 dimensions or more, but has {}", a.rank())))
}

fn square_side(a: &Tensor) -> Result<usize> {
    let [rows, columns] = matrix_sizes(a)?;
    ensure!(rows == columns, "A should be square, but is {}", Shape(a.sizes()));
    Ok(rows)
}

/// The right-hand sides of `A X = B` as a matrix: a vector is one column.
fn right_sides(b: &Tensor, a: &Tensor) -> Result<Tensor> {
    ensure!(matches!(b.rank(), 1 | 2), "B should have 1 or 2 dimensions, but has {}", b.rank());
    let (expected, rows) = (matrix_sizes(a)?[0], b.sizes()[0]);
    ensure!(rows == expected, "A,B size incompatible: A has {expected} rows, B has {rows}");
    if b.rank() == 1 { b.unsqueeze(1) } else { Ok(b.clone()) }
}
