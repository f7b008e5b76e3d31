//! Distinct values, counts, places in a sorted vector, and quantiles.

use super::copy::{contiguous, converted, copy_on, from_slice, in_shape};
use super::index::{self, Update};
use super::pointwise::{apply, evaluate, fill, run};
use super::{mask, reduce, sort};
use crate::backend::pointwise::table::{BETWEEN, DISTINCT, NAN_OF, SUB};
use crate::backend::reduce::{Fold, Reduction, Scan};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, Shape, ensure};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

/// What `unique` gives after the values, in this order.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// Where each value first occurs.
    pub index: bool,
    /// Which of the values each element is.
    pub inverse: bool,
    pub counts: bool,
}

/// The distinct values in ascending order. All NaNs count as one, which is last.
pub fn unique(ctx: &Context, x: &Tensor, extras: Extras) -> Result<Vec<Tensor>> {
    let (count, longs) = (x.count(), || Tensor::empty(x.class().with(DType::Long)));
    let mut found = vec![Tensor::empty(x.class())];
    if x.is_empty() {
        found.extend([extras.index, extras.inverse, extras.counts].into_iter().filter(|&on| on).map(|_| longs()));
        return Ok(found);
    }
    let (line, mut sorted, mut origins) = (in_shape(ctx, x, &[count])?, Tensor::empty(x.class()), longs());
    match extras.index || extras.inverse {
        true => sort::sort(ctx, &mut sorted, &mut origins, &line, None, false)?,
        false => sorted = sort::ranked(ctx, &line, 0, 0..count)?,
    }

    // A flag where each run of equal values starts, and one past the end.
    let bounds = Tensor::new(ctx, x.class().with(DType::Byte), &[count + 1])?;
    fill(ctx, &bounds.with_layout(Layout::new(0, &[2], &[count])?), Scalar::ONE)?;
    if count > 1 {
        apply(ctx, &DISTINCT, &mut bounds.narrow(0, 1, count - 1)?, &neighbours(&sorted, 0)?.each_ref(), &[])?;
    }
    let starts = bounds.narrow(0, 0, count)?;
    mask::select(ctx, &mut found[0], &sorted, &starts)?;
    if extras.index {
        mask::select(ctx, found.push_mut(longs()), &origins, &starts)?;
    }
    if extras.inverse {
        let runs = copy_on(ctx, ctx.device_for(x.class()), DType::Long, &starts)?;
        reduce::scan(ctx, Scan::Sum, &mut runs.clone(), &runs, 0)?;
        // Each place is named once, so adding to zeros does as a copy would, without settling which comes last.
        let inverse = Tensor::new(ctx, runs.class(), &[count])?;
        fill(ctx, &inverse, Scalar::ZERO)?;
        index::update_slices(ctx, &inverse, 0, &origins, Update::Add(&runs))?;
        found.push(in_shape(ctx, &inverse, x.sizes())?);
    }
    if extras.counts {
        let mut places = longs();
        mask::nonzero(ctx, &mut places, &bounds)?;
        found.push(differences(ctx, &places.select(1, 0)?, 1, 0)?);
    }
    Ok(found)
}

/// Each element less the one before it along `dim`, so many times over. Too many leave nothing.
pub fn differences(ctx: &Context, x: &Tensor, order: usize, dim: usize) -> Result<Tensor> {
    if x.is_empty() || order >= x.layout().size(dim)? {
        return Ok(Tensor::empty(x.class()));
    }
    if order == 0 {
        return super::copy::clone(ctx, x);
    }
    (0..order).try_fold(x.clone(), |x, _| evaluate(ctx, &SUB, &neighbours(&x, dim)?.each_ref(), &[]))
}

/// All but the first slice, and all but the last.
fn neighbours(x: &Tensor, dim: usize) -> Result<[Tensor; 2]> {
    let length = x.sizes()[dim] - 1;
    Ok([x.narrow(dim, 1, length)?, x.narrow(dim, 0, length)?])
}

/// How often each number from 1 on occurs, as Longs, or the sum of its weights, as Doubles.
pub fn bincount(ctx: &Context, x: &Tensor, weights: Option<&Tensor>, least_length: usize) -> Result<Tensor> {
    ensure!(x.rank() <= 1, "a vector expected, but the size is {}: flatten it first", Shape(x.sizes()));
    if let Some(weights) = weights.filter(|weights| weights.sizes() != x.sizes()) {
        return Err(Error::shapes("sizes do not match for the numbers and their weights", x.sizes(), weights.sizes()));
    }
    let mut length = least_length;
    if !x.is_empty() {
        let least: i64 = reduce::fold_all(ctx, Fold::Min, x)?.to();
        ensure!(least >= 1, "bins count from 1, but there is a {least}: add 1 to numbers that count from 0");
        length = length.max(reduce::fold_all(ctx, Fold::Max, x)?.to::<i64>() as usize);
    }
    let totals = Tensor::new(ctx, x.class().with(weights.map_or(DType::Long, |_| DType::Double)), &[length])?;
    fill(ctx, &totals, Scalar::ZERO)?;
    if x.is_empty() {
        return Ok(totals);
    }
    let usable = |weights: &Tensor| match weights.dtype() {
        DType::Float | DType::Double => contiguous(ctx, weights).map(|weights| weights.into_owned()),
        _ => copy_on(ctx, ctx.device_for(x.class()), DType::Double, weights),
    };
    let (bins, weights) = (contiguous(ctx, x)?, weights.map(usable).transpose()?);
    let on = ctx.on(x.class())?;
    let weights = weights.as_ref().map(|weights| on.read(weights)).transpose()?;
    // SAFETY: all are contiguous, with a weight for each of the integers, and the totals are new.
    unsafe { on.add_to_bins(on.write(&totals)?, on.read(&bins)?, weights) }?;
    Ok(totals)
}

/// For each value, the index that it would have in a sorted vector if it were put before its equals, or after them.
pub fn search_sorted(ctx: &Context, sorted: &Tensor, values: &Tensor, after_equals: bool) -> Result<Tensor> {
    ensure!(sorted.rank() <= 1, "a sorted vector expected, but the size is {}", Shape(sorted.sizes()));
    let places = Tensor::new(ctx, sorted.class().with(DType::Long), values.sizes())?;
    if sorted.is_empty() || values.is_empty() {
        return fill(ctx, &places, Scalar::ONE).map(|()| places);
    }
    // Doubles hold the values of any two types, but for the largest Longs.
    let class = if values.dtype() == sorted.dtype() { sorted.class() } else { sorted.class().with(DType::Double) };
    let (sorted, values) = (converted(ctx, sorted, class)?, converted(ctx, values, class)?);
    let (sorted, values) = (contiguous(ctx, &sorted)?, contiguous(ctx, &values)?);
    let on = ctx.on(class)?;
    // SAFETY: all are contiguous, with a new place for each value.
    unsafe { on.find_places(on.write(&places)?, on.read(&sorted)?, on.read(&values)?, after_equals) }?;
    drop(on);
    Ok(places)
}

/// Interpolates between the sorted elements of the slices that `dims` span. The first of those gets a result for each
/// fraction, and the others the size 1. A slice with a NaN gives NaN.
pub fn quantiles(ctx: &Context, x: &Tensor, fractions: &[f64], dims: &[usize], dtype: DType) -> Result<Tensor> {
    ensure!(!x.is_empty(), "the tensor is empty");
    ensure!(!dims.is_empty(), "at least one dimension expected");
    for fraction in fractions {
        ensure!((0.0..=1.0).contains(fraction), "quantiles go from 0 to 1, and {fraction} is out of range");
    }
    let (lines, dim) = (as_lines(ctx, x, dims)?, dims[0]);
    let (count, device) = (fractions.len(), ctx.device_for(x.class()));
    let ranks: Vec<f64> = fractions.iter().map(|fraction| fraction * (lines.sizes()[dim] - 1) as f64).collect();
    let ends = ranks.iter().map(|rank| rank.floor() as usize).chain(ranks.iter().map(|rank| rank.ceil() as usize));
    let Some((first, last)) = ends.clone().min().zip(ends.clone().max()) else {
        return Ok(Tensor::empty(x.class().with(dtype)));
    };
    let mut sizes = Dims::from_elem(1, x.rank());
    sizes[dim] = count;
    let parts = from_slice(ctx, device, &sizes, &ranks.iter().map(|rank| rank.fract()).collect::<Vec<_>>())?;
    let indices = from_slice(ctx, device, &[2 * count], &ends.map(|end| (end - first) as i64 + 1).collect::<Vec<_>>())?;

    let mut pairs = Tensor::empty(x.class());
    index::select(ctx, &mut pairs, &sort::ranked(ctx, &lines, dim, first..last + 1)?, dim, &indices)?;
    let (below, above) = (pairs.narrow(dim, 0, count)?, pairs.narrow(dim, count, count)?);
    let result = Tensor::new(ctx, x.class().with(dtype), below.sizes())?;
    run(ctx, device, &BETWEEN, DType::Double, &result, &[&below, &above, &parts.expand(below.sizes())?], &[])?;
    if x.dtype().is_float() {
        let mut largest = Tensor::empty(x.class());
        reduce::along(ctx, &Reduction::of(Fold::Max), &mut largest, &lines, dim)?;
        run(ctx, device, &NAN_OF, dtype.compute(), &result, &[&result, &largest.expand(result.sizes())?], &[])?;
    }
    Ok(result)
}

/// `x` with all of `dims` joined in the first of them, and the others left at size 1.
fn as_lines(ctx: &Context, x: &Tensor, dims: &[usize]) -> Result<Tensor> {
    x.layout().check_dims(dims)?;
    let mut joined = Dims::from_slice(dims);
    joined.sort_unstable();
    let (mut order, mut sizes) = (Dims::new(), Dims::from_elem(1, x.rank()));
    for dim in 0..x.rank() {
        let members = if dim == dims[0] {
            &joined[..]
        } else if dims.contains(&dim) {
            &[][..]
        } else {
            &[dim]
        };
        sizes[dim] = members.iter().map(|&member| x.sizes()[member]).product();
        order.extend_from_slice(members);
    }
    in_shape(ctx, &x.with_layout(x.layout().permute(&order)?), &sizes)
}
