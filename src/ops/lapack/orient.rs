//! Vectors that are defined up to a factor are given one, so that every back end returns the same.

use super::work::Work;
use crate::backend::host::Host;
use crate::backend::pointwise::table::*;
use crate::backend::reduce::Fold;
use crate::class::Class;
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::copy::copy;
use crate::ops::pointwise::evaluate;
use crate::ops::{index, reduce};
use crate::tensor::Tensor;

/// Entries this close to the largest count as its equals, so that rounding does not choose among them.
const TIE: f64 = 0.99;

/// Makes each column's first largest entry real and positive. Returns the row of phases that it divided by.
pub fn orient(work: &Work, vectors: &Tensor) -> Result<Tensor> {
    let ctx = work.ctx;
    if work.class == Class::host(DType::Double) && vectors.strides()[0] == 1 {
        let phases = Tensor::new(ctx, work.class, &[1, vectors.sizes()[1]])?;
        // SAFETY: both are column-major doubles on the host, with as many columns.
        work.run([vectors, &phases], |_, [vectors, signs]| unsafe { Host.orient(vectors, signs, TIE) })?;
        return Ok(phases);
    }
    let moduli = evaluate(ctx, if vectors.dtype().is_complex() { &MODULUS } else { &ABS }, &[vectors], &[])?;
    let (mut largest, mut rows) = (Tensor::empty(moduli.class()), Tensor::empty(work.class.with(DType::Long)));
    reduce::extremes(ctx, Fold::Max, &mut largest, &mut rows, &moduli, 0)?;
    work.update(&largest, &MUL_VALUE, &[], &[TIE.into()])?;
    work.update(&moduli, &MIN, &[&largest], &[])?;
    reduce::extremes(ctx, Fold::Max, &mut largest, &mut rows, &moduli, 0)?;
    let mut leaders = Tensor::empty(work.class);
    index::gather(ctx, &mut leaders, vectors, 0, &rows)?;
    let phases = evaluate(ctx, &SIGN, &[&leaders], &[])?;
    work.update(vectors, &DIV, &[&phases], &[]).map(|()| phases)
}

/// Orients the vectors of `Lapack::eigen`, and gives them length 1.
pub fn orient_eigenvectors(work: &Work, vectors: &Tensor, values: &Tensor) -> Result<()> {
    let (ctx, side) = (work.ctx, values.count());
    if vectors.dtype().is_complex() || side == 1 {
        return normalize(work, vectors);
    }
    // The first column of each pair takes the second as its imaginary part, and gives it back afterwards.
    let starts_pair =
        evaluate(ctx, &SIGN, &[&values.as_pairs()?.select(1, 1)?.narrow(0, 0, side - 1)?.unsqueeze(0)?], &[])?;
    work.update(&starts_pair, &MAX_VALUE, &[], &[0.into()])?;
    let (whole, seconds) = (work.complex().copy(vectors)?, vectors.narrow(1, 1, side - 1)?);
    let (re, im) = (whole.as_pairs()?.select(2, 0)?, whole.as_pairs()?.select(2, 1)?.narrow(1, 0, side - 1)?);
    work.update(&im, &ADDCMUL, &[&seconds, &starts_pair], &[])?;
    normalize(&work.complex(), &whole)?;
    copy(ctx, vectors, &re)?;
    work.update(&seconds, &ADDCMUL_SCALED, &[&seconds, &starts_pair], &[(-1).into()])?;
    work.update(&seconds, &ADDCMUL, &[&im, &starts_pair], &[])
}

fn normalize(work: &Work, vectors: &Tensor) -> Result<()> {
    let mut lengths = Tensor::empty(work.real().class);
    // By the largest entry first, so that no square overflows.
    for power in [f64::INFINITY, 2.0] {
        reduce::norm(work.ctx, &mut lengths, vectors, power, &[0])?;
        work.update(vectors, &DIV, &[&lengths], &[])?;
    }
    orient(work, vectors).map(drop)
}
