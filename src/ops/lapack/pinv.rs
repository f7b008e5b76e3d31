//! The pseudo-inverse of a matrix or of a batch.

use super::batch_sizes;
use super::qr::left_inverse;
use super::spectral::{check_finite, svd};
use super::work::Work;
use crate::backend::pointwise::table::{INVERSE_ABOVE, MUL};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::ops::copy::{converted, copy, in_shape};
use crate::ops::matmul::matmul;
use crate::ops::pointwise::evaluate;
use crate::ops::reduce::norm_all;
use crate::tensor::Tensor;

/// Singular values up to `cutoff` times the largest count as 0. By default, those that rounding could explain do.
pub fn pinv(ctx: &Context, a: &Tensor, cutoff: Option<f64>) -> Result<Tensor> {
    let ((batch, [rows, columns]), class) = (batch_sizes(a)?, a.class().with(a.dtype().fractional()));
    let epsilon = if class.dtype.part() == DType::Double { f64::EPSILON } else { f32::EPSILON.into() };
    let cutoff = cutoff.unwrap_or(rows.max(columns) as f64 * epsilon);
    ensure!(cutoff >= 0.0, "the tolerance cannot be {cutoff}");
    let result = Tensor::new(ctx, class, &batch.iter().copied().chain([columns, rows]).collect::<Dims>())?;
    let count = a.count() / (rows * columns);
    let mut matrices = in_shape(ctx, &*converted(ctx, a, class)?, &[count, rows, columns])?;
    let mut inverses = in_shape(ctx, &result, &[count, columns, rows])?;
    // Transposing commutes with inverting.
    if rows < columns {
        (matrices, inverses) = (matrices.transpose(1, 2)?, inverses.transpose(1, 2)?);
    }
    let work = Work::new(ctx, class.with(class.dtype.compute()), &[&matrices.select(0, 0)?])?;
    check_finite(&work, &matrices)?;
    let on = ctx.on(class)?;
    // SAFETY: the matrices are finite and not wider than tall, and the inverses are new, with their shape transposed.
    let is_done = unsafe { on.pseudo_inverses(on.write(&inverses)?, on.read(&matrices)?, cutoff) }?;
    drop(on);
    if !is_done {
        for number in 0..count {
            copy(ctx, &inverses.select(0, number)?, &of_tall(&work, &matrices.select(0, number)?, cutoff)?)?;
        }
    }
    Ok(result)
}

fn of_tall(work: &Work, a: &Tensor, cutoff: f64) -> Result<Tensor> {
    let (ctx, copy) = (work.ctx, work.copy(a)?);
    let norm = |x: &Tensor| norm_all(ctx, x, 2.0).map(|norm| norm.to::<f64>());
    // QR takes a fraction of the time. The two norms bound the condition number, and so show when nothing is cut off.
    let (size, inverse) = (norm(&copy)?, left_inverse(work, copy)?);
    if size * norm(&inverse)? * cutoff < 1.0 {
        return Ok(inverse);
    }
    let [mut u, mut values, mut v] = [work.class, work.real().class, work.class].map(Tensor::empty);
    svd(ctx, [&mut u, &mut values, &mut v], a, false)?;
    let scales = evaluate(ctx, &INVERSE_ABOVE, &[&values, &values.narrow(0, 0, 1)?], &[cutoff.into()])?;
    work.update(&v, &MUL, &[&scales.unsqueeze(0)?], &[])?;
    matmul(ctx, &v, &work.adjoint_if(true, &u)?)
}
