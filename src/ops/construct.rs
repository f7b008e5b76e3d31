//! Ops that build a tensor by a rule: sequences, diagonals, triangles, cross products and distances.

use super::copy::{contiguous, converted, copy, copy_on};
use super::output::Output;
use super::pointwise::fill;
use crate::backend::construct::Sequence;
use crate::context::Context;
use crate::dtype::{Complex64, Scalar};
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::layout::{Dims, Layout, MAX_ELEMENTS, same};
use crate::tensor::Tensor;

/// From `start` up to `end`, which is included if a step lands on it. Integer classes truncate all three first.
pub fn range(ctx: &Context, result: &mut Tensor, start: Scalar, end: Scalar, step: Scalar) -> Result<()> {
    for number in [start, end, step] {
        ensure!(!matches!(number, Scalar::Complex(_)), "a range takes real numbers, not {number}");
        ensure!(number.to::<f64>().is_finite(), "a range takes finite numbers, not {number}");
    }
    let (is_still, is_backward, steps) = if result.dtype().is_integer() {
        let [start, end, step] = [start, end, step].map(|number| i128::from(number.to::<i64>()));
        (step == 0, (end - start) * step.signum() < 0, (end - start).checked_div(step).unwrap_or(0) as f64)
    } else {
        let [start, end, step] = [start, end, step].map(Scalar::to::<f64>);
        (step == 0.0, (end - start) * step.signum() < 0.0, steps_between(start, end, step))
    };
    ensure!(!is_still, "step must be a non-null number, but {step} is 0 for a {}", result.class());
    ensure!(!is_backward, "upper bound and larger bound incoherent with step sign: {start} to {end} by {step}");
    ensure!(steps < MAX_ELEMENTS as f64, "size {:e} overflows", steps + 1.0);
    generate(ctx, result, (steps + 1.0) as usize, Sequence { start, rise: step, run: 1.0, is_exponent: false })
}

/// Allows for the rounding of fractions, by which 0.3 / 0.1 falls just short of 3.
fn steps_between(start: f64, end: f64, step: f64) -> f64 {
    const MOST_SLACK: f64 = 0.01;
    let are_exact = [start, end, step].iter().all(|number| number.fract() == 0.0);
    let slack = if are_exact { 0.0 } else { 4.0 * f64::EPSILON * (start.abs() + end.abs()) / step.abs() };
    (end - start) / step + slack.min(MOST_SLACK)
}

/// `count` evenly spaced numbers from `start` to `end`, or 10 to their powers.
pub fn spaced(
    ctx: &Context,
    result: &mut Tensor,
    [start, end]: [Scalar; 2],
    count: i64,
    is_exponent: bool,
) -> Result<()> {
    let rise = end.to::<Complex64>() - start.to::<Complex64>();
    ensure!(
        count > 1 || count == 1 && rise == Complex64::ZERO,
        "invalid number of points: {count} from {start} to {end}"
    );
    let sequence = Sequence { start, rise: Scalar::Complex(rise), run: (count - 1).max(1) as f64, is_exponent };
    generate(ctx, result, count as usize, sequence)
}

/// A result that has the right count keeps its shape.
fn generate(ctx: &Context, result: &mut Tensor, count: usize, sequence: Sequence) -> Result<()> {
    let sizes = if result.count() == count { Dims::from_slice(result.sizes()) } else { Dims::from_elem(count, 1) };
    let output = Output::contiguous(ctx, result, result.class(), &sizes, &[])?;
    let on = ctx.on(output.class())?;
    // SAFETY: the output is contiguous.
    unsafe { on.sequence(on.write(&output)?, sequence) }?;
    output.commit(ctx)
}

/// With `columns` of 0 or less it is square.
pub fn eye(ctx: &Context, result: &mut Tensor, rows: i64, columns: i64) -> Result<()> {
    ensure!(rows > 0, "invalid argument: an identity matrix cannot have {rows} rows");
    let sizes = [rows, if columns > 0 { columns } else { rows }].map(|size| size as usize);
    let output = Output::new(ctx, result, result.class(), &sizes, &[])?;
    fill(ctx, &output, Scalar::ZERO)?;
    fill(ctx, &diagonal(&output, 0)?, Scalar::ONE)?;
    output.commit(ctx)
}

/// A matrix's diagonal `k` places above the main one, or the square matrix that has a vector there.
pub fn diag(ctx: &Context, result: &mut Tensor, x: &Tensor, k: i64) -> Result<()> {
    let output = match *x.sizes() {
        [length] => {
            let side = length.saturating_add(k.unsigned_abs() as usize);
            let output = Output::new(ctx, result, x.class(), &[side, side], &[x])?;
            fill(ctx, &output, Scalar::ZERO)?;
            copy(ctx, &diagonal(&output, k)?, x)?;
            output
        }
        [_, _] => {
            let source = diagonal(x, k)?;
            let output = Output::new(ctx, result, x.class(), source.sizes(), &[x])?;
            copy(ctx, &output, &source)?;
            output
        }
        _ => bail!("matrix or a vector expected, but the size is {}", Shape(x.sizes())),
    };
    output.commit(ctx)
}

/// A view of a matrix's diagonal, which is empty past the corners.
pub fn diagonal(matrix: &Tensor, k: i64) -> Result<Tensor> {
    let (sizes, strides, shifted) = (matrix.sizes(), matrix.strides(), usize::from(k > 0));
    let skipped = k.unsigned_abs() as usize;
    if skipped >= sizes[shifted] {
        return Ok(Tensor::empty(matrix.class()));
    }
    let length = sizes[1 - shifted].min(sizes[shifted] - skipped);
    let offset = matrix.layout().offset() + skipped * strides[shifted];
    Ok(matrix.with_layout(Layout::new(offset, &[length], &[strides[0] + strides[1]])?))
}

/// Keeps the diagonals from `lowest` to `highest`, one of which is out of reach, and zeroes the others.
pub fn triangle(ctx: &Context, result: &mut Tensor, x: &Tensor, lowest: i64, highest: i64) -> Result<()> {
    let [rows, columns] = *x.sizes() else { bail!("expected a matrix, but the size is {}", Shape(x.sizes())) };
    let diagonals = [lowest, highest].map(|k| k.clamp(-(rows as i64), columns as i64));
    let operands = if result.is_set_to(x) { &[][..] } else { &[x] };
    let output = Output::contiguous(ctx, result, x.class(), x.sizes(), operands)?;
    let source = if x.is_contiguous() { x } else { copy(ctx, &output, x).map(|()| &*output)? };
    let on = ctx.on(x.class())?;
    // SAFETY: both are contiguous matrices of one shape and class, the same or apart.
    unsafe { on.band(on.write(&output)?, on.read(source)?, diagonals) }?;
    output.commit(ctx)
}

/// Along `dim`, or else the first dimension of size 3.
pub fn cross(ctx: &Context, result: &mut Tensor, x: &Tensor, y: &Tensor, dim: Option<usize>) -> Result<()> {
    if !same(x.sizes(), y.sizes()) {
        return Err(Error::shapes("inconsistent tensor sizes", x.sizes(), y.sizes()));
    }
    let Some(dim) = dim.or_else(|| x.sizes().iter().position(|&size| size == 3)) else {
        bail!("no dimension of size 3 in {}", Shape(x.sizes()));
    };
    ensure!(x.layout().size(dim)? == 3, "dimension {} does not have size 3 in {}", dim + 1, Shape(x.sizes()));
    let class = result.class().with(result.dtype().compute());
    let (x, y) = (converted(ctx, x, class)?, converted(ctx, y, class)?);
    let output = Output::new(ctx, result, class, x.sizes(), &[&x, &y])?;
    let on = ctx.on(class)?;
    // SAFETY: all have one shape and class, with 3 along `dim`, and the output is apart.
    unsafe { on.cross(on.write(&output)?, on.read(&x)?, on.read(&y)?, dim) }?;
    output.commit(ctx)
}

/// `gain` times the squared distance from each slice of `x` along its first dimension to each of `y`.
pub fn distances(ctx: &Context, result: &mut Tensor, x: &Tensor, y: &Tensor, gain: f64) -> Result<()> {
    ensure!(!x.is_empty() && !y.is_empty(), "cannot match an empty tensor");
    if x.count() / x.sizes()[0] != y.count() / y.sizes()[0] {
        return Err(Error::shapes("m1 and m2 must have the same inner vector dim", x.sizes(), y.sizes()));
    }
    let class = result.class().with(result.dtype().compute());
    // A complex number is as far from another as its pair of parts.
    let as_matrix = |x: &Tensor| -> Result<Tensor> {
        let packed = contiguous(ctx, &*converted(ctx, x, class)?)?.into_owned();
        let real = if class.dtype.is_complex() { packed.as_pairs()? } else { packed };
        let sizes = [x.sizes()[0], real.count() / x.sizes()[0]];
        Ok(real.with_layout(Layout::contiguous(real.layout().offset(), &sizes)?))
    };
    let rows = as_matrix(x)?;
    let columns = copy_on(ctx, ctx.device_for(class), rows.dtype(), &as_matrix(y)?.transpose(0, 1)?)?;
    let output = Output::contiguous(ctx, result, rows.class(), &[x.sizes()[0], y.sizes()[0]], &[&rows])?;
    let on = ctx.on(class)?;
    // SAFETY: all are contiguous real matrices whose sizes agree, and the output is apart.
    unsafe { on.distances(on.write(&output)?, on.read(&rows)?, on.read(&columns)?, gain.into()) }?;
    output.commit(ctx)
}
