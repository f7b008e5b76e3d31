//! Joining tensors along a dimension.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::copy::converted;
use super::output::Output;
use crate::backend::cat::Join;
use crate::backend::host::check_room;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::layout::{DimNumbers, Dims, MAX_RANK};
use crate::tensor::Tensor;

/// What the lists here and in a back end hold for each input, at most.
const BYTES_PER_INPUT: usize = 256;

/// `dim` counts from 1, or back from -1, the last that any input has. A missing dimension has size 1, and empty inputs
/// are left out.
pub fn cat<'a>(
    ctx: &Context,
    result: &mut Tensor,
    inputs: impl ExactSizeIterator<Item = &'a Tensor>,
    dim: i64,
) -> Result<()> {
    ensure!(inputs.len() > 0, "invalid number of inputs 0");
    ensure!(dim != 0 && dim <= MAX_RANK as i64, "invalid dimension {dim}: dimensions count from 1, or back from -1");
    check_room(inputs.len() * BYTES_PER_INPUT)?;
    let (class, mut rank, mut is_mixed) = (result.class(), 0, false);
    let in_class: Vec<Tensor>;
    let mut pieces: SmallVec<[&Tensor; 4]> = SmallVec::with_capacity(inputs.len());
    for x in inputs.filter(|x| !x.is_empty()) {
        (rank, is_mixed) = (rank.max(x.rank()), is_mixed | (x.class() != class));
        pieces.push(x);
    }
    if pieces.is_empty() {
        return result.resize(ctx, &[]);
    }
    ensure!(dim >= -(rank as i64), "invalid dimension {dim}: {}", DimNumbers(rank));
    let dim = if dim < 0 { rank as i64 + dim } else { dim - 1 } as usize;
    let sizes = joined_sizes(&pieces, dim, rank.max(dim + 1))?;

    // Real inputs may stand beside complex ones.
    if is_mixed {
        in_class = pieces.iter().map(|x| converted(ctx, x, class).map(Cow::into_owned)).collect::<Result<_>>()?;
        pieces = in_class.iter().collect();
    }
    let has_one_rank = || pieces.iter().all(|x| x.rank() == sizes.len());
    let innermost = pieces.iter().find_map(|x| x.hidden_planes_dim());
    let innermost = innermost.filter(|_| ctx.keeps_planes_last(class) && has_one_rank());
    let output = Output::replacing(ctx, result, class, &sizes, &pieces, innermost)?;
    match innermost {
        Some(planes) => join_planes_last(ctx, &output, &pieces, dim, planes),
        None => join(ctx, &output, &pieces, dim),
    }?;
    output.commit(ctx)
}

/// With the dimension of the planes moved to the end, tagged pieces and the output are contiguous.
fn join_planes_last(ctx: &Context, output: &Tensor, pieces: &[&Tensor], dim: usize, planes: usize) -> Result<()> {
    let order: Dims = (0..output.rank()).filter(|&other| other != planes).chain([planes]).collect();
    let turned = |x: &Tensor| Ok(x.with_layout(x.layout().in_order(&order)?));
    let pieces = ctx.all_as_stored(pieces)?.iter().map(turned).collect::<Result<Vec<_>>>()?;
    let dim = if dim == planes { output.rank() - 1 } else { dim - usize::from(dim > planes) };
    join(ctx, &turned(output)?, &pieces.iter().collect::<Vec<_>>(), dim)
}

#[inline]
fn join(ctx: &Context, output: &Tensor, pieces: &[&Tensor], dim: usize) -> Result<()> {
    let on = ctx.on(output.class())?;
    let mut views = SmallVec::<[_; 4]>::with_capacity(pieces.len());
    for piece in pieces {
        views.push(on.read(piece)?);
    }
    let is_packed = output.is_contiguous() && pieces.iter().all(|piece| piece.is_contiguous());
    // SAFETY: the pieces have the output's class and add up to its sizes, and it overlaps none.
    unsafe { on.cat(&Join { result: on.write(output)?, dim, pieces: &views, is_packed }) }
}

fn joined_sizes(pieces: &[&Tensor], dim: usize, rank: usize) -> Result<Dims> {
    let size = |sizes: &[usize], dim: usize| sizes.get(dim).copied().unwrap_or(1);
    let mut joined: Dims = (0..rank).map(|other| size(pieces[0].sizes(), other)).collect();
    let mut length = 0usize;
    for sizes in pieces.iter().map(|piece| piece.sizes()) {
        if joined.iter().enumerate().any(|(other, &wanted)| other != dim && size(sizes, other) != wanted) {
            return Err(Error::shapes("inconsistent tensor sizes", pieces[0].sizes(), sizes));
        }
        length = length.saturating_add(size(sizes, dim));
    }
    joined[dim] = length;
    Ok(joined)
}
