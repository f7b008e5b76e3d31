//! QR by reflectors, and least squares through it.

use super::results::{Order, deliver};
use super::work::Work;
use super::{Turn, matrix_sizes, right_sides};
use crate::backend::lapack::Triangle;
use crate::context::Context;
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::ops::construct::triangle;
use crate::ops::copy::copy;
use crate::tensor::Tensor;

/// A matrix with R on and above its diagonal and the reflectors of Q below, and the reflectors' scales.
struct Factored {
    packed: Tensor,
    tau: Tensor,
}

impl Factored {
    /// Overwrites a working matrix.
    fn new(work: &Work, packed: Tensor) -> Result<Factored> {
        let tau = work.vector(packed.sizes()[0].min(packed.sizes()[1]))?;
        // SAFETY: there is a scale for each reflector.
        work.run([&packed, &tau], |on, [a, tau]| unsafe { on.qr(a, tau) })?;
        Ok(Factored { packed, tau })
    }

    /// From what `geqrf` gave, or from its first reflectors.
    fn given(work: &Work, packed: &Tensor, tau: &Tensor) -> Result<Factored> {
        let [rows, columns] = matrix_sizes(packed)?;
        ensure!(
            tau.rank() == 1 && tau.count() <= rows.min(columns),
            "tau should be a vector of at most {} scales, but is {}",
            rows.min(columns),
            Shape(tau.sizes())
        );
        Ok(Factored { packed: work.copy(packed)?, tau: work.copy(tau)? })
    }

    /// Multiplies a working matrix from the left by Q or its adjoint.
    fn apply(&self, work: &Work, adjoint: bool, c: &Tensor) -> Result<()> {
        let reflectors = self.packed.narrow(1, 0, self.tau.count())?;
        // SAFETY: there is a scale for each reflector, and `c` has as many rows as they have.
        work.run([&reflectors, &self.tau, c], |on, [v, tau, c]| unsafe { on.apply_q(v, tau, adjoint, c) })
    }

    fn thin_q(&self, work: &Work) -> Result<Tensor> {
        let [rows, columns] = matrix_sizes(&self.packed)?;
        let q = work.identity(rows, rows.min(columns))?;
        self.apply(work, false, &q).map(|()| q)
    }

    /// The rows that hold R, with the reflectors still below its diagonal.
    fn top(&self) -> Result<Tensor> {
        self.packed.narrow(0, 0, self.tau.count())
    }
}

pub fn geqrf(ctx: &Context, packed: &mut Tensor, tau: &mut Tensor, a: &Tensor) -> Result<()> {
    matrix_sizes(a)?;
    let work = Work::new(ctx, packed.class(), &[a])?;
    let factored = Factored::new(&work, work.copy(a)?)?;
    deliver(ctx, &[a], &mut [(packed, &factored.packed, Order::Columns), (tau, &factored.tau, Order::Rows)])
}

pub fn qr(ctx: &Context, q: &mut Tensor, r: &mut Tensor, a: &Tensor) -> Result<()> {
    matrix_sizes(a)?;
    let work = Work::new(ctx, q.class(), &[a])?;
    let factored = Factored::new(&work, work.copy(a)?)?;
    let mut upper = Tensor::empty(work.class);
    triangle(ctx, &mut upper, &factored.top()?, 0, i64::MAX)?;
    deliver(ctx, &[a], &mut [(q, &factored.thin_q(&work)?, Order::Columns), (r, &upper, Order::Rows)])
}

/// Of a working matrix that is not wider than tall, which it overwrites. Without full rank, it is huge or not finite.
pub(super) fn left_inverse(work: &Work, tall: Tensor) -> Result<Tensor> {
    let factored = Factored::new(work, tall)?;
    let inverse = work.adjoint_if(true, &factored.thin_q(work)?)?;
    let triangle = Triangle { upper: true, adjoint: false, unit_diagonal: false };
    work.substitute(&factored.top()?, triangle, &inverse).map(|()| inverse)
}

pub fn orgqr(ctx: &Context, q: &mut Tensor, packed: &Tensor, tau: &Tensor) -> Result<()> {
    let work = Work::new(ctx, q.class(), &[packed])?;
    let formed = Factored::given(&work, packed, tau)?.thin_q(&work)?;
    deliver(ctx, &[packed], &mut [(q, &formed, Order::Columns)])
}

/// `Q c`, or `c Q` if Q is on the right, with Q square and turned as asked.
pub fn ormqr(
    ctx: &Context,
    result: &mut Tensor,
    packed: &Tensor,
    tau: &Tensor,
    c: &Tensor,
    on_right: bool,
    turn: Turn,
) -> Result<()> {
    let side = matrix_sizes(packed)?[0];
    if c.rank() != 2 || c.sizes()[usize::from(on_right)] != side {
        return Err(Error::shapes("size mismatch between Q and the matrix", &[side, side], c.sizes()));
    }
    let work = Work::new(ctx, result.class(), &[packed, c])?;
    let factored = Factored::given(&work, packed, tau)?;
    if turn == Turn::Transpose {
        work.conjugate(&factored.packed)?;
        work.conjugate(&factored.tau)?;
    }
    // `c Q` is the adjoint of `Q' c'`.
    let product = work.adjoint_if(on_right, c)?;
    factored.apply(&work, (turn != Turn::None) != on_right, &product)?;
    let product = if on_right { work.adjoint_if(true, &product)? } else { product };
    deliver(ctx, &[c], &mut [(result, &product, Order::Columns)])
}

/// The least-squares solution if `a` is tall, and the one of least norm if it is wide. The second result is the QR
/// factorization of a tall matrix as `geqrf` packs it, or the LQ factorization of a wide one.
pub fn gels(ctx: &Context, solution: &mut Tensor, factors: &mut Tensor, b: &Tensor, a: &Tensor) -> Result<()> {
    let ([rows, columns], sides) = (matrix_sizes(a)?, right_sides(b, a)?);
    let (work, is_wide) = (Work::new(ctx, solution.class(), &[a, b])?, rows < columns);
    let factored = Factored::new(&work, work.adjoint_if(is_wide, a)?)?;
    let r = factored.top()?;
    if let Some(at) = work.zero_on_diagonal(&r)? {
        bail!("A does not have full rank: element ({at},{at}) of its triangular factor is zero");
    }
    let x = work.zeros(rows.max(columns), sides.sizes()[1])?;
    copy(ctx, &x.narrow(0, 0, rows)?, &sides)?;
    let (head, triangle) =
        (x.narrow(0, 0, rows.min(columns))?, Triangle { upper: true, adjoint: is_wide, unit_diagonal: false });
    let packed = if is_wide {
        work.substitute(&r, triangle, &head)?;
        factored.apply(&work, false, &x)?;
        work.adjoint_if(true, &factored.packed)?
    } else {
        factored.apply(&work, true, &x)?;
        work.substitute(&r, triangle, &head)?;
        factored.packed
    };
    deliver(
        ctx,
        &[a, b],
        &mut [(solution, &x.narrow(0, 0, columns)?, Order::Columns), (factors, &packed, Order::Columns)],
    )
}
