//! Factorizations and solvers.

use super::prelude::*;
use crate::error::Error;
use crate::ops::lapack::{self, Turn};
use crate::ops::reduce::only_element;

functions! { |ctx, call|
    /// Solves `a * x = b` for a square `a`. Also gives the LU factors of `a`, with its rows pivoted.
    maths gesv for LAPACK { (x: Out, lu: Out, b: Tensor, a: Tensor) => lapack::gesv(ctx, x, lu, b, a) }
    /// Solves `a * x = b` by least squares, or for the least norm if `a` is wide. Also gives the QR or LQ factors.
    maths gels for LAPACK { (x: Out, qr: Out, b: Tensor, a: Tensor) => lapack::gels(ctx, x, qr, b, a) }
    /// Solves `a * x = b` for the upper (`"U"`) or lower (`"L"`) triangle of `a`: as it is (`"N"`), transposed (`"T"`)
    /// or adjoint (`"C"`), and with its own diagonal (`"N"`) or ones (`"U"`). Also gives a copy of `a`.
    maths trtrs for LAPACK {
        (x: Out, copy: Out, b: Tensor, a: Tensor, uplo: Text = "U", trans: Text = "N", diag: Text = "N") =>
            lapack::trtrs(ctx, [x, copy], b, a, is_upper(uplo)?, turn(trans)?, option(diag, "NU")? == 'U'),
    }
    /// The inverse of a square matrix.
    maths inverse for LAPACK { (res: Out, a: Tensor) => lapack::inverse(ctx, res, a) }
    /// The pseudo-inverse of a matrix, or of each in a batch. Singular values up to `rtol` times the largest count
    /// as 0.
    maths pinv { (a: Tensor, rtol: Option<f64>) -> "Tensor" => lapack::pinv(ctx, a, rtol) }
    /// The determinant of a square matrix, or of each in a batch.
    maths det {
        (a: Matrix) -> "number" => only_element(ctx, &lapack::det(ctx, a)?),
        (a: Tensor) -> "Tensor" => lapack::det(ctx, a),
    }

    /// The Cholesky factor of a positive definite matrix: upper (`"U"`) or lower (`"L"`), from that triangle of it.
    maths potrf for LAPACK { (res: Out, a: Tensor, uplo: Text = "U") => lapack::potrf(ctx, res, a, is_upper(uplo)?) }
    /// Solves `a * x = b`, given the Cholesky factor of `a`.
    maths potrs for LAPACK {
        (x: Out, b: Tensor, factor: Tensor, uplo: Text = "U") => lapack::potrs(ctx, x, b, factor, is_upper(uplo)?),
    }
    /// The inverse of a matrix, given its Cholesky factor.
    maths potri for LAPACK {
        (res: Out, factor: Tensor, uplo: Text = "U") => lapack::potri(ctx, res, factor, is_upper(uplo)?),
    }
    /// The Cholesky factor with complete pivoting, and the rows' order. No pivot may be `tolerance` or less.
    maths pstrf for LAPACK {
        (res: Out, pivots: OutPivots, a: Tensor, uplo: Text = "U", tolerance: Option<f64>) =>
            lapack::pstrf(ctx, res, pivots, a, is_upper(uplo)?, tolerance),
    }

    /// `a = q * r`, with orthonormal columns in `q` and `r` upper triangular.
    maths qr for LAPACK { (q: Out, r: Out, a: Tensor) => lapack::qr(ctx, q, r, a) }
    /// The QR factorization as LAPACK packs it: R with the reflectors of Q below it, and their scales.
    maths geqrf for LAPACK { (packed: Out, tau: Out, a: Tensor) => lapack::geqrf(ctx, packed, tau, a) }
    /// The `q` of `qr`, from the results of `geqrf`.
    maths orgqr for LAPACK { (q: Out, packed: Tensor, tau: Tensor) => lapack::orgqr(ctx, q, packed, tau) }
    /// Multiplies `c` by the square Q of `geqrf`, from the left (`"L"`) or right (`"R"`): as it is (`"N"`), transposed
    /// (`"T"`) or adjoint (`"C"`).
    maths ormqr for LAPACK {
        (res: Out, packed: Tensor, tau: Tensor, c: Tensor, side: Text = "L", trans: Text = "N") =>
            lapack::ormqr(ctx, res, packed, tau, c, option(side, "LR")? == 'R', turn(trans)?),
    }

    /// The ascending eigenvalues of a symmetric or Hermitian matrix, from its upper (`"U"`) or lower (`"L"`) triangle,
    /// and with `"V"` its eigenvectors.
    maths symeig for LAPACK {
        (values: OutReal, vectors: Out, a: Tensor, job: Text = "N", uplo: Text = "U") =>
            lapack::symeig(ctx, values, vectors, a, option(job, "NV")? == 'V', is_upper(uplo)?),
    }
    /// The eigenvalues of a square matrix, as rows of (re, im) if it is real, and with `"V"` its right eigenvectors.
    maths eig for LAPACK {
        (values: Out, vectors: Out, a: Tensor, job: Text = "N") =>
            lapack::eig(ctx, values, vectors, a, option(job, "NV")? == 'V'),
    }
    /// `a = u * diag(s) * v'`, with only some (`"S"`) or all (`"A"`) of the columns of `u` and `v`.
    maths svd for LAPACK {
        (u: Out, s: OutReal, v: Out, a: Tensor, job: Text = "S") =>
            lapack::svd(ctx, [u, s, v], a, option(job, "SA")? == 'A'),
    }
}

/// As in LAPACK, the first letter decides.
fn option(given: &str, letters: &str) -> Result<char> {
    given.chars().next().filter(|&letter| letters.contains(letter)).ok_or_else(|| {
        let expected: Vec<_> = letters.chars().map(|letter| format!("'{letter}'")).collect();
        Error::invalid(format_args!("option {} expected, got '{given}'", expected.join(" or ")))
    })
}

fn is_upper(uplo: &str) -> Result<bool> {
    Ok(option(uplo, "UL")? == 'U')
}

fn turn(trans: &str) -> Result<Turn> {
    Ok(match option(trans, "NTC")? {
        'N' => Turn::None,
        'T' => Turn::Transpose,
        _ => Turn::Adjoint,
    })
}
