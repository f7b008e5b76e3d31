//! Factorizations on a card, by cuSOLVER, and triangular solves by cuBLAS.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::backend::cuda::libraries::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use crate::backend::cuda::libraries::cusolver::sys::cublasOperation_t::{CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T};
use crate::backend::cuda::libraries::cusolver::sys::cudaDataType::{self, *};
use crate::backend::cuda::libraries::cusolver::sys::cusolverEigMode_t::{self, *};
use crate::backend::cuda::libraries::cusolver::{Solver, Workspace, check, sys};

use crate::backend::cuda::libraries::cublas;
use crate::backend::cuda::runtime::{DeviceBlock, Stream};
use crate::backend::lapack::{BadPivot, Columns, Lapack, Triangle, no_convergence};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, ensure};

/// A matrix as cuSOLVER's 64-bit routines take it: type, start and pitch.
fn parts(x: &Columns) -> (cudaDataType, *mut c_void, i64) {
    let data = match x.dtype {
        DType::Float => CUDA_R_32F,
        DType::Double => CUDA_R_64F,
        DType::ZFloat => CUDA_C_32F,
        _ => CUDA_C_64F,
    };
    (data, x.address.get() as *mut c_void, x.pitch as i64)
}

/// Rows, columns and pitch, for the routines that count in 32 bits.
fn narrow_sizes(x: &Columns) -> Result<[i32; 3]> {
    let sizes = [x.rows, x.columns, x.pitch];
    ensure!(sizes.iter().all(|&size| size < 1 << 31), "a matrix with a side of 2^31 or more is too large for this");
    Ok(sizes.map(|size| size as i32))
}

fn mode(vectors: bool) -> cusolverEigMode_t {
    if vectors { CUSOLVER_EIG_MODE_VECTOR } else { CUSOLVER_EIG_MODE_NOVECTOR }
}

fn converged(info: usize) -> Result<()> {
    if info == 0 { Ok(()) } else { Err(no_convergence()) }
}

/// Runs one of the 64-bit routines, whose query for workspace takes the same arguments, and gives its `info`.
macro_rules! solve {
    ($stream:expr, $measure:ident, $routine:ident($($argument:expr),*) $(, $last:expr)?) => {{
        let solver = Solver::of($stream)?;
        let (handle, params, report) = (solver.raw, solver.params, solver.report());
        solver.run(
            $stream,
            // SAFETY: the matrices are live for the sizes given, by the rules of `Columns`.
            |on_card, on_host| unsafe { sys::$measure(handle, params, $($argument,)* on_card, on_host) },
            // SAFETY: as above, and the workspaces have the sizes asked for and outlast the work.
            |Workspace(card, card_bytes, host, host_bytes)| unsafe {
                sys::$routine(handle, params, $($argument,)* card, card_bytes, host, host_bytes, report $(, $last)?)
            },
        )
    }};
}

impl Stream {
    /// Replaces a square matrix by its LU factors. Gives LAPACK's swaps as Longs, and the first pivot that is zero.
    ///
    /// # Safety
    /// As for any primitive.
    pub(super) unsafe fn lu(&self, a: Columns) -> Result<(DeviceBlock, BadPivot)> {
        let ((data, lu, pitch), n) = (parts(&a), a.rows as i64);
        let (solver, pivots) = (Solver::of(self)?, self.scratch(a.rows * size_of::<i64>())?);
        let (handle, params, report, order) =
            (solver.raw, solver.params, solver.report(), pivots.address().pointer::<i64>());
        let info = solver.run(
            self,
            // SAFETY: the matrix is live for the sizes given, by the rules of `Columns`.
            |on_card, on_host| unsafe {
                sys::cusolverDnXgetrf_bufferSize(handle, params, n, n, data, lu, pitch, data, on_card, on_host)
            },
            // SAFETY: as above, with a pivot per row and the workspaces asked for.
            |Workspace(card, card_bytes, host, host_bytes)| unsafe {
                sys::cusolverDnXgetrf(
                    handle, params, n, n, data, lu, pitch, order, data, card, card_bytes, host, host_bytes, report,
                )
            },
        )?;
        Ok((pivots, info.checked_sub(1)))
    }
}

impl Lapack for Stream {
    unsafe fn lu_solve(&self, a: Columns, b: Columns) -> Result<BadPivot> {
        let ((data, lu, lu_pitch), (_, x, x_pitch), n) = (parts(&a), parts(&b), a.rows as i64);
        // SAFETY: the caller's promise.
        let (solver, (pivots, bad_pivot)) = (Solver::of(self)?, unsafe { self.lu(a) }?);
        let (handle, params, report, order) =
            (solver.raw, solver.params, solver.report(), pivots.address().pointer::<i64>());
        if bad_pivot.is_none() {
            let (plain, count) = (CUBLAS_OP_N, b.columns as i64);
            // SAFETY: the matrices are live for the sizes given, with a pivot per row.
            self.queue().call_now(|_| unsafe {
                check(sys::cusolverDnXgetrs(
                    handle, params, plain, n, count, data, lu, lu_pitch, order, data, x, x_pitch, report,
                ))
            })?;
        }
        Ok(bad_pivot)
    }

    unsafe fn triangular_solve(&self, a: Columns, triangle: Triangle, b: Columns) -> Result<()> {
        use cublas::sys::{self, cublasDiagType_t::*, cublasFillMode_t::*, cublasOperation_t::*, cublasSideMode_t::*};
        let ([_, _, a_pitch], [m, n, b_pitch]) = (narrow_sizes(&a)?, narrow_sizes(&b)?);
        let fill = if triangle.upper { CUBLAS_FILL_MODE_UPPER } else { CUBLAS_FILL_MODE_LOWER };
        let operation = if triangle.adjoint { CUBLAS_OP_C } else { CUBLAS_OP_N };
        let diagonal = if triangle.unit_diagonal { CUBLAS_DIAG_UNIT } else { CUBLAS_DIAG_NON_UNIT };
        let one = cublas::aligned(Scalar::ONE, a.dtype);
        macro_rules! call {
            ($routine:ident) => {{
                let (side, a, b) = (CUBLAS_SIDE_LEFT, a.address.pointer(), b.address.pointer());
                // SAFETY: the matrices are live for the sizes given, in the routine's type.
                cublas::submit(self, move |handle| unsafe {
                    let one = (&raw const one).cast();
                    sys::$routine(handle, side, fill, operation, diagonal, m, n, one, a, a_pitch, b, b_pitch)
                })
            }};
        }
        match a.dtype {
            DType::Float => call!(cublasStrsm_v2),
            DType::Double => call!(cublasDtrsm_v2),
            DType::ZFloat => call!(cublasCtrsm_v2),
            _ => call!(cublasZtrsm_v2),
        }
    }

    unsafe fn cholesky(&self, a: Columns) -> Result<BadPivot> {
        let ((data, start, pitch), n) = (parts(&a), a.rows as i64);
        let info = solve!(self, cusolverDnXpotrf_bufferSize, cusolverDnXpotrf(LOWER, n, data, start, pitch, data))?;
        Ok(info.checked_sub(1))
    }

    unsafe fn qr(&self, a: Columns, tau: Columns) -> Result<()> {
        let ((data, start, pitch), (_, tau, _), m, n) = (parts(&a), parts(&tau), a.rows as i64, a.columns as i64);
        solve!(self, cusolverDnXgeqrf_bufferSize, cusolverDnXgeqrf(m, n, data, start, pitch, data, tau, data)).map(drop)
    }

    unsafe fn apply_q(&self, reflectors: Columns, tau: Columns, adjoint: bool, c: Columns) -> Result<()> {
        let (solver, [_, k, v_pitch], [m, n, c_pitch]) =
            (Solver::of(self)?, narrow_sizes(&reflectors)?, narrow_sizes(&c)?);
        let (handle, side, size) = (solver.raw, sys::cublasSideMode_t::CUBLAS_SIDE_LEFT, c.dtype.size());
        let turned = if c.dtype.is_complex() { CUBLAS_OP_C } else { CUBLAS_OP_T };
        let op = if adjoint { turned } else { CUBLAS_OP_N };
        macro_rules! call {
            ($measure:ident, $routine:ident) => {{
                let (v, tau, c) = (reflectors.address.get() as _, tau.address.get() as _, c.address.get() as *mut _);
                let measure = |on_card: &mut usize, _: &mut usize| {
                    let mut count = 0;
                    let status =
                        // SAFETY: the matrices are live for the sizes given, in the routine's type.
                        unsafe { sys::$measure(handle, side, op, m, n, k, v, v_pitch, tau, c, c_pitch, &mut count) };
                    *on_card = (count as usize).saturating_mul(size);
                    status
                };
                solver.run(self, measure, |Workspace(work, bytes, ..)| {
                    let (work, count, report) = (work.cast(), (bytes / size) as i32, solver.report());
                    // SAFETY: as above, with the workspace asked for.
                    unsafe {
                        sys::$routine(handle, side, op, m, n, k, v, v_pitch, tau, c, c_pitch, work, count, report)
                    }
                })
            }};
        }
        match c.dtype {
            DType::Float => call!(cusolverDnSormqr_bufferSize, cusolverDnSormqr),
            DType::Double => call!(cusolverDnDormqr_bufferSize, cusolverDnDormqr),
            DType::ZFloat => call!(cusolverDnCunmqr_bufferSize, cusolverDnCunmqr),
            _ => call!(cusolverDnZunmqr_bufferSize, cusolverDnZunmqr),
        }
        .map(drop)
    }

    unsafe fn hermitian_eigen(&self, a: Columns, values: Columns, vectors: bool) -> Result<()> {
        let ((data, start, pitch), (real, values, _), n) = (parts(&a), parts(&values), a.rows as i64);
        converged(solve!(
            self,
            cusolverDnXsyevd_bufferSize,
            cusolverDnXsyevd(mode(vectors), LOWER, n, data, start, pitch, real, values, data)
        )?)
    }

    unsafe fn eigen(&self, a: Columns, values: Columns, vectors: Option<Columns>) -> Result<()> {
        Solver::of(self)?;
        // SAFETY: the library is loaded, and the symbol is only looked for.
        unsafe { sys::culib().get::<*const c_void>(b"cusolverDnXgeev") }
            .map_err(|_| Error::device("this needs the cuSOLVER of CUDA 12.6 or later: run `rcutorch fetch-cuda`"))?;
        let ((data, start, pitch), (complex, values, _), n) = (parts(&a), parts(&values), a.rows as i64);
        let (left, right, none) = (mode(false), mode(vectors.is_some()), null_mut::<c_void>());
        let v = vectors.map_or(none, |vectors| parts(&vectors).1);
        converged(solve!(
            self,
            cusolverDnXgeev_bufferSize,
            cusolverDnXgeev(left, right, n, data, start, pitch, complex, values, data, none, n, data, v, n, data)
        )?)
    }

    unsafe fn svd(&self, a: Columns, values: Columns, u: Columns, vh: Columns) -> Result<()> {
        let (m, n, extent) = (a.rows as i64, a.columns as i64, if u.columns == a.columns { b'S' } else { b'A' } as i8);
        let ((data, start, pitch), (real, values, _)) = (parts(&a), parts(&values));
        let ((_, u, _), (_, vh, _)) = (parts(&u), parts(&vh));
        converged(solve!(
            self,
            cusolverDnXgesvd_bufferSize,
            cusolverDnXgesvd(extent, extent, m, n, data, start, pitch, real, values, data, u, m, data, vh, n, data)
        )?)
    }

    unsafe fn polar_svd(&self, a: Columns, values: Columns, u: Columns, v: Columns) -> Result<Option<f64>> {
        let (m, n, is_thin) = (a.rows as i64, a.columns as i64, i32::from(u.columns == a.columns));
        let ((data, start, pitch), (real, values, _)) = (parts(&a), parts(&values));
        let ((_, u, _), (_, v, _), mut perturbation) = (parts(&u), parts(&v), 0.0);
        let info = solve!(
            self,
            cusolverDnXgesvdp_bufferSize,
            cusolverDnXgesvdp(
                mode(true),
                is_thin,
                m,
                n,
                data,
                start,
                pitch,
                real,
                values,
                data,
                u,
                m,
                data,
                v,
                n,
                data
            ),
            &mut perturbation
        )?;
        Ok((info == 0).then_some(perturbation))
    }

    unsafe fn pseudo_inverses(&self, results: ViewMut, matrices: View, cutoff: f64) -> Result<bool> {
        super::jacobi::pseudo_inverses(self, results, matrices, cutoff)
    }
}
