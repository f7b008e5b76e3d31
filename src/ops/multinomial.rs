//! Drawing categories by their weights, directly or through alias tables.
//!
//! Running sums of weights are taken in fixed point. Those are exact in any order of adding, so they never descend,
//! and a category without weight is never drawn.

use super::copy::{converted, copy, to_vec};
use super::output::{Output, check_holds};
use super::pointwise::{apply, evaluate, run};
use super::random::{Source, UNIT};
use super::{index, reduce, sort};
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::*;
use crate::backend::random::{Distribution, Urn};
use crate::backend::reduce::{Fold, Reduction, Scan};
use crate::class::Class;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, ensure};
use crate::tensor::Tensor;

/// What a row's weights add up to in fixed point, give or take rounding.
const WHOLE: i64 = 1 << 62;

/// Draws `samples` categories, counted from 1, from a vector of weights or from each row of a matrix.
pub fn multinomial(source: Source, result: &mut Tensor, weights: &Tensor, samples: i64, replace: bool) -> Result<()> {
    let ctx = source.ctx;
    ensure!(matches!(weights.rank(), 1 | 2), "prob_dist must have 1 or 2 dimensions, not {}", weights.rank());
    ensure!(samples > 0, "cannot sample {samples} samples");
    let chances = chances(ctx, weights)?;
    if !replace {
        let fewest: i64 =
            reduce::fold_all(ctx, Fold::Min, &row_sums(ctx, &evaluate(ctx, &SIGN, &[&chances], &[])?)?)?.to();
        ensure!(samples <= fewest, "cannot sample {samples} without replacement from {fewest} possible categories");
    }
    let sizes = [chances.sizes()[0], samples as usize];
    check_holds(result, chances.sizes()[1])?;
    let output = Output::contiguous(ctx, result, longs(weights), &sizes[2 - weights.rank()..], &[])?;
    let mut picks = output.reshaped(&sizes).expect("it is contiguous, with as many elements");
    match (weights.class().cuda, replace) {
        (false, _) => from_urns(source, &picks, &chances, replace)?,
        (true, true) => from_ladders(source, &picks, &chances)?,
        (true, false) => {
            // Each category waits an exponential time at its own rate, and they are taken as they arrive.
            let waits = source.tensor(chances.class(), chances.sizes(), Distribution::Exponential { rate: 1.0 })?;
            let times = update(ctx, &DIV, waits, &[&chances], &[])?;
            sort::topk(ctx, &mut Tensor::empty(times.class()), &mut picks, &times, sizes[1], Some(1), false)?;
        }
    }
    output.commit(ctx)
}

/// One uniform number per sample, in Torch7's order, so that a seed picks what it picked there.
fn from_urns(source: Source, picks: &Tensor, chances: &Tensor, replace: bool) -> Result<()> {
    let (ctx, mut urn) = (source.ctx, Urn::new(chances.sizes()[1])?);
    let rows = to_vec::<f64>(ctx, chances)?;
    let on = ctx.on(picks.class())?;
    // SAFETY: the door has checked the range, which is contiguous host memory.
    let all = unsafe { std::slice::from_raw_parts_mut(on.write(picks)?.pointer::<i64>(), picks.count()) };
    source.with_twister(|twister| {
        for (row, row_picks) in rows.chunks(chances.sizes()[1]).zip(all.chunks_mut(picks.sizes()[1])) {
            urn.refill(row);
            for pick in row_picks {
                let item = urn.pick(twister.unit());
                *pick = item as i64 + 1;
                if !replace {
                    urn.remove(item);
                }
            }
        }
    })
}

fn from_ladders(source: Source, picks: &Tensor, chances: &Tensor) -> Result<()> {
    let ctx = source.ctx;
    let ladders = running_sums(ctx, &fixed_point(ctx, chances, WHOLE)?)?;
    let totals = ladders.narrow(1, chances.sizes()[1] - 1, 1)?.expand(picks.sizes())?;
    // Rounding leaves a total so near `WHOLE` that wrapping around it favours nothing measurably.
    source.fill(picks, Distribution::Integers { low: 0, high: WHOLE - 1 })?;
    search(ctx, picks, &evaluate(ctx, &FMOD, &[picks, &totals], &[])?, &ladders)
}

/// Walker's tables: for each slot its alias, and the chance of keeping its own category instead.
///
/// They are built by a sweep that needs only running sums and searches. Lay the deficits of the light categories end
/// to end, and the excesses of the heavy ones likewise. A light one is filled by the heavy one that lies where its
/// deficit starts. What that takes beyond a heavy one's excess is made up by the next heavy one.
pub fn alias_tables(ctx: &Context, weights: &Tensor) -> Result<[Tensor; 2]> {
    ensure!(weights.rank() == 1, "a vector of probabilities expected, got {}", Shape(weights.sizes()));
    let with = |op, x: &Tensor, value: i64| evaluate(ctx, op, &[x], &[Scalar::Int(value)]);
    let of = |op, inputs: &[&Tensor]| evaluate(ctx, op, inputs, &[]);
    let count = weights.count() as i64;
    let slot = WHOLE / count;
    let surplus = with(&SUB_VALUE, &fixed_point(ctx, &chances(ctx, weights)?, slot * count)?, slot)?;
    let excess = with(&MAX_VALUE, &surplus, 0)?;
    let (deficit, is_heavy) = (of(&SUB, &[&excess, &surplus])?, of(&SIGN, &[&excess])?);
    let (deficit_ends, excess_ends) = (running_sums(ctx, &deficit)?, running_sums(ctx, &excess)?);
    let find = |values: Tensor, ends: &Tensor| {
        let places = Tensor::new(ctx, values.class(), values.sizes())?;
        search(ctx, &places, &values, ends).and_then(|()| with(&MIN_VALUE, &places, count))
    };

    let deficit_starts = of(&SUB, &[&deficit_ends, &deficit])?;
    let needs = of(&ADDCMUL, &[&deficit_starts, &is_heavy, &of(&SUB, &[&excess_ends, &deficit_starts])?])?;
    let aliases = with(&ADD_VALUE, &find(needs, &excess_ends)?, first_alias(weights.class()) - 1)?;

    let last_filled = find(with(&SUB_VALUE, &excess_ends, 1)?, &deficit_ends)?;
    let mut given = Tensor::empty(longs(weights));
    index::gather(ctx, &mut given, &deficit_ends, 1, &last_filled)?;
    let overdraft = with(&MAX_VALUE, &of(&SUB, &[&given, &excess_ends])?, 0)?;
    let kept = with(&SUBTRACT_FROM, &of(&ADDCMUL, &[&deficit, &is_heavy, &overdraft])?, slot)?;
    let kept = with(&DIV_VALUE, &*converted(ctx, &kept, weights.class().with(DType::Double))?, slot)?;
    Ok([aliases.select(0, 0)?, converted(ctx, &kept, weights.class())?.select(0, 0)?])
}

/// Fills `target` with categories, counted from 1, from the tables of `alias_tables`.
pub fn alias_draw(source: Source, target: &Tensor, aliases: &Tensor, keeps: &Tensor) -> Result<()> {
    let (ctx, long, double) = (source.ctx, longs(keeps), keeps.class().with(DType::Double));
    let is_pair = keeps.rank() == 1 && aliases.sizes() == keeps.sizes();
    let are_tables = is_pair && aliases.class() == long && keeps.dtype().is_float();
    ensure!(are_tables, "the state must be that of multinomialAliasSetup: a vector of Longs and one of chances");
    check_holds(target, keeps.count())?;
    if target.is_empty() {
        return Ok(());
    }
    let units = source.tensor(double, &[target.count(), 2], UNIT)?;
    let slots = evaluate(ctx, &MUL_VALUE, &[&units.select(1, 0)?], &[Scalar::Int(keeps.count() as i64)])?;
    let slots = update(ctx, &ADD_VALUE, converted(ctx, &slots, long)?.into_owned(), &[], &[Scalar::ONE])?;
    let look_up = |table: &Tensor| {
        let mut entries = Tensor::empty(table.class());
        index::select(ctx, &mut entries, table, 0, &slots).map(|()| entries)
    };
    let mut is_kept = Tensor::empty(long);
    apply(ctx, &LT, &mut is_kept, &[&units.select(1, 1)?, &look_up(keeps)?], &[])?;
    let others = update(ctx, &ADD_VALUE, look_up(aliases)?, &[], &[Scalar::Int(1 - first_alias(long))])?;
    let gaps = update(ctx, &SUB, slots, &[&others], &[])?;
    copy(ctx, target, &update(ctx, &ADDCMUL, others, &[&is_kept, &gaps], &[])?)
}

/// Aliases count from 1 in Torch7's tables, and from 0 in cutorch's.
fn first_alias(class: Class) -> i64 {
    i64::from(!class.cuda)
}

fn longs(beside: &Tensor) -> Class {
    beside.class().with(DType::Long)
}

/// The weights as a matrix of doubles whose rows add up to 1. Checking them waits for the device.
fn chances(ctx: &Context, weights: &Tensor) -> Result<Tensor> {
    let rows = if weights.rank() == 1 { &weights.unsqueeze(0)? } else { weights };
    let rows = converted(ctx, rows, weights.class().with(DType::Double))?;
    // Side by side, so that one wait brings both.
    let figures = Tensor::new(ctx, rows.class(), &[rows.sizes()[0], 2])?;
    let (mut least, mut sums) = (figures.narrow(1, 0, 1)?, figures.narrow(1, 1, 1)?);
    reduce::along(ctx, &Reduction::of(Fold::Min), &mut least, &rows, 1)?;
    reduce::along(ctx, &Reduction::of(Fold::Sum), &mut sums, &rows, 1)?;
    for &[least, sum] in to_vec::<f64>(ctx, &figures)?.as_chunks().0 {
        ensure!(least >= 0.0, "invalid multinomial distribution (a probability is {least})");
        ensure!(sum > 0.0, "invalid multinomial distribution (sum of probabilities <= 0)");
        ensure!(sum.is_finite(), "invalid multinomial distribution (sum of probabilities is infinite)");
    }
    evaluate(ctx, &DIV, &[&rows, &sums.expand(rows.sizes())?], &[])
}

fn row_sums(ctx: &Context, rows: &Tensor) -> Result<Tensor> {
    let mut sums = Tensor::empty(rows.class());
    reduce::along(ctx, &Reduction::of(Fold::Sum), &mut sums, rows, 1).map(|()| sums)
}

fn fixed_point(ctx: &Context, chances: &Tensor, whole: i64) -> Result<Tensor> {
    let (scaled, device) = (Tensor::new(ctx, longs(chances), chances.sizes())?, ctx.device_for(chances.class()));
    run(ctx, device, &MUL_VALUE, DType::Double, &scaled, &[chances], &[Scalar::Int(whole)]).map(|()| scaled)
}

fn running_sums(ctx: &Context, rows: &Tensor) -> Result<Tensor> {
    let mut sums = Tensor::empty(rows.class());
    reduce::scan(ctx, Scan::Sum, &mut sums, rows, 1).map(|()| sums)
}

/// A pointwise op in place on its first operand.
fn update(ctx: &Context, op: &'static Op, x: Tensor, others: &[&Tensor], scalars: &[Scalar]) -> Result<Tensor> {
    let inputs: Vec<&Tensor> = std::iter::once(&x).chain(others.iter().copied()).collect();
    apply(ctx, op, &mut x.clone(), &inputs, scalars).map(|()| x)
}

/// For each value, the first step in its row of `ladders` that is higher, counting from 1.
fn search(ctx: &Context, places: &Tensor, values: &Tensor, ladders: &Tensor) -> Result<()> {
    let on = ctx.on(values.class())?;
    // SAFETY: the callers pass contiguous Long matrices with as many rows, and places that are apart.
    unsafe { on.find_places(on.write(places)?, on.read(ladders)?, on.read(values)?, true) }
}
