//! The largest or smallest of several tensors at each position, and whose it is.

use super::{check_count, shaped};
use crate::backend::pointwise::layers::{LEADER, OF_LEADER};
use crate::backend::pointwise::table::{MAX, MIN};
use crate::context::Context;
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::ops::copy::copy;
use crate::ops::pointwise::{apply, fill, run};
use crate::tensor::Tensor;

/// `winners` gets the number of the first item that has the extreme, from 1. On a card those lie as flags.
pub fn forward(ctx: &Context, [output, winners]: [&mut Tensor; 2], items: &[Tensor], is_max: bool) -> Result<()> {
    let [first, rest @ ..] = items else { bail!("a table of tensors expected, got an empty one") };
    let shape = |(item, number)| shaped(ctx, &format!("item {number}"), item, first.sizes());
    let rest = rest.iter().zip(2..).map(shape).collect::<Result<Vec<_>>>()?;
    output.resize(ctx, first.sizes()).and_then(|()| winners.resize(ctx, first.sizes()))?;
    let (device, dtype, output) = (ctx.device_for(first.class()), first.dtype().compute(), &*output);
    let contest = |numbers: &Tensor| {
        copy(ctx, output, first).and_then(|()| fill(ctx, numbers, Scalar::ONE))?;
        rest.iter().zip(2..).try_for_each(|(item, number): (_, i32)| {
            let [larger, smaller] = if is_max { [item, output] } else { [output, item] };
            run(ctx, device, &LEADER, dtype, numbers, &[numbers, larger, smaller], &[number.into()])?;
            apply(ctx, if is_max { &MAX } else { &MIN }, &mut output.clone(), &[output, item], &[])
        })
    };
    let others: Vec<_> = items.iter().chain([output]).collect();
    let is_done = items.len() <= u8::MAX.into() && ctx.set_as_flags(winners, 1.0, &others, contest)?;
    if is_done { Ok(()) } else { contest(winners) }
}

/// The gradient of one item: `gradient` where that has won, and 0 elsewhere.
pub fn backward(ctx: &Context, result: &mut Tensor, [winners, gradient]: [&Tensor; 2], number: usize) -> Result<()> {
    check_count("gradOutput", gradient, winners.sizes())?;
    let flags = ctx.as_flags(winners, &[result, gradient]).filter(|(_, value)| *value == 1.0);
    let numbers = flags.as_ref().map_or(winners, |(flags, _)| flags);
    apply(ctx, &OF_LEADER, result, &[numbers, gradient], &[(number as f64).into(), Scalar::ZERO])
}
