//! The private matrices that a factorization works on.

use crate::backend::lapack::{Columns, Triangle};
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::CONJ;
use crate::class::Class;
use crate::context::{Context, Executor};
use crate::dtype::{Complex64, Scalar};
use crate::error::Result;
use crate::layout::Layout;
use crate::memory::Storage;
use crate::ops::construct::diagonal;
use crate::ops::copy::{copy, to_vec};
use crate::ops::pointwise::{apply, fill};
use crate::tensor::Tensor;

/// Up to this many elements, a card's time goes in launches, so double precision is free there too.
const SMALL: usize = 128 * 128;

#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub ctx: &'a Context,
    /// Of double precision, unless the problem is a large one on a card.
    pub class: Class,
}

impl<'a> Work<'a> {
    pub fn new(ctx: &'a Context, class: Class, operands: &[&Tensor]) -> Result<Work<'a>> {
        let is_large_on_card = class.cuda && ctx.devices.are_real()? && operands.iter().any(|x| x.count() > SMALL);
        Ok(Work { ctx, class: if is_large_on_card { class } else { class.with(class.dtype.double()) } })
    }

    pub fn real(self) -> Work<'a> {
        Work { class: self.class.with(self.class.dtype.part()), ..self }
    }

    pub fn complex(self) -> Work<'a> {
        Work { class: self.class.with(self.class.dtype.complex()), ..self }
    }

    pub fn vector(&self, length: usize) -> Result<Tensor> {
        Tensor::new(self.ctx, self.class, &[length])
    }

    /// Column-major and uninitialised.
    pub fn matrix(&self, rows: usize, columns: usize) -> Result<Tensor> {
        let layout = Layout::new(0, &[rows, columns], &[1, rows])?;
        Ok(Tensor::over(Storage::new(self.ctx, self.class, layout.count())?, layout))
    }

    pub fn zeros(&self, rows: usize, columns: usize) -> Result<Tensor> {
        let zeros = self.matrix(rows, columns)?;
        fill(self.ctx, &zeros, Scalar::ZERO).map(|()| zeros)
    }

    pub fn identity(&self, rows: usize, columns: usize) -> Result<Tensor> {
        let identity = self.zeros(rows, columns)?;
        fill(self.ctx, &diagonal(&identity, 0)?, Scalar::ONE).map(|()| identity)
    }

    /// A copy of a vector, or a column-major one of a matrix.
    pub fn copy(&self, x: &Tensor) -> Result<Tensor> {
        let target = if x.rank() == 1 { self.vector(x.count()) } else { self.matrix(x.sizes()[0], x.sizes()[1]) }?;
        copy(self.ctx, &target, x).map(|()| target)
    }

    /// A copy of a matrix or, if `turned`, of its adjoint.
    pub fn adjoint_if(&self, turned: bool, x: &Tensor) -> Result<Tensor> {
        if !turned {
            return self.copy(x);
        }
        let adjoint = self.copy(&x.transpose(0, 1)?)?;
        self.conjugate(&adjoint).map(|()| adjoint)
    }

    /// Zeroes the other triangle of a matrix that has no gaps.
    pub fn keep_triangle(&self, x: Tensor, upper: bool) -> Result<Tensor> {
        let (by_rows, on) = (x.transpose(0, 1)?, self.ctx.on(self.class)?);
        let (view, [columns, rows]) = (on.write(&by_rows)?, [0, 1].map(|dim| by_rows.sizes()[dim] as i64));
        assert!(by_rows.is_contiguous());
        // SAFETY: it is a contiguous matrix, and both source and result.
        unsafe { on.band(view, view.read_only(), if upper { [-columns, 0] } else { [0, rows] }) }?;
        Ok(x)
    }

    pub fn conjugate(&self, x: &Tensor) -> Result<()> {
        if x.dtype().is_complex() { self.update(x, &CONJ, &[], &[]) } else { Ok(()) }
    }

    /// Sets `x` to a formula of itself and other operands, which may be smaller.
    pub fn update(&self, x: &Tensor, op: &'static Op, others: &[&Tensor], scalars: &[Scalar]) -> Result<()> {
        apply(self.ctx, op, &mut x.clone(), &[&[x], others].concat(), scalars)
    }

    /// Calls a primitive on working matrices.
    pub fn run<const N: usize, R>(
        &self,
        operands: [&Tensor; N],
        primitive: impl FnOnce(&Executor, [Columns; N]) -> Result<R>,
    ) -> Result<R> {
        let on = self.ctx.on(self.class)?;
        let mut columns = [on.write(operands[0])?.into(); N];
        for (place, x) in columns.iter_mut().zip(operands).skip(1) {
            *place = on.write(x)?.into();
        }
        primitive(&on, columns)
    }

    /// Replaces `b` by the solution of a triangular system.
    pub fn substitute(&self, a: &Tensor, triangle: Triangle, b: &Tensor) -> Result<()> {
        // SAFETY: `a` is square, with as many rows as `b`.
        self.run([a, b], |on, [a, b]| unsafe { on.triangular_solve(a, triangle, b) })
    }

    pub fn read_diagonal(&self, a: &Tensor) -> Result<Vec<Complex64>> {
        to_vec(self.ctx, &diagonal(a, 0)?)
    }

    /// The position, counted from 1, of the first zero on the diagonal.
    pub fn zero_on_diagonal(&self, a: &Tensor) -> Result<Option<usize>> {
        Ok(self.read_diagonal(a)?.iter().position(|&value| value == Complex64::ZERO).map(|position| position + 1))
    }
}
