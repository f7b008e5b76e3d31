//! Flipping, rolling and padding, as in NumPy.

use super::image::choice;
use super::prelude::*;
use crate::backend::remap::Border;
use crate::error::{bail, ensure};
use crate::layout::Dims;
use crate::ops::remap;

functions! { |ctx, call|
    /// A copy in reverse order along some dimensions, by default all.
    maths flip {
        (res: Out, x: Tensor, dims: Option<DimList>) => remap::flip(ctx, res, x, dims.unwrap_or(&every_dim(x))),
    }
    /// A copy whose elements have moved toward the end, from which they come round to the start: all in row-major
    /// order, or along dimensions, with a shift for each or one for all.
    maths roll {
        (x: Tensor, shift: i64) -> "Tensor" => remap::roll_all(ctx, x, shift),
        (res: Out, x: Tensor, shifts: Numbers, dims: DimList) => {
            let shifts = shifts.list("shifts", |shift| shift.integer())?;
            ensure!([1, dims.len()].contains(&shifts.len()), "{} shifts for {} dimensions", shifts.len(), dims.len());
            remap::roll(ctx, res, x, dims.iter().copied().zip(shifts.into_iter().cycle()))
        },
    }
    /// A copy with borders. `widths` is a number, `{before, after}`, or one such pair for each dimension. They hold
    /// `value`, or follow a mode: `'constant'`, `'edge'`, `'reflect'`, `'symmetric'` or `'wrap'`.
    maths pad {
        (res: Out, x: Tensor, widths: Numbers, value: Scalar = 0) =>
            remap::pad(ctx, res, x, &pairs(widths, x.rank())?, Border::Constant(value)),
        (res: Out, x: Tensor, widths: Numbers, mode: Text, value: Option<Scalar>) =>
            remap::pad(ctx, res, x, &pairs(widths, x.rank())?, border(mode, value)?),
    }
}

pub(super) fn every_dim(x: &Tensor) -> Dims {
    (0..x.rank()).collect()
}

fn border(mode: &str, value: Option<Scalar>) -> Result<Border> {
    use Border::*;
    let constant = Constant(value.unwrap_or(Scalar::ZERO));
    let modes =
        [("constant", constant), ("edge", Edge), ("reflect", Reflect), ("symmetric", Symmetric), ("wrap", Wrap)];
    let border = choice("mode", mode, &modes)?;
    ensure!(value.is_none() || mode == "constant", "only the mode 'constant' takes a value");
    Ok(border)
}

/// The widths before and after each dimension.
fn pairs(widths: Arg, rank: usize) -> Result<Vec<[usize; 2]>> {
    let pair = |arg: Arg| match arg.list("widths", |width| width.count())?[..] {
        [both] => Ok([both; 2]),
        [before, after] => Ok([before, after]),
        _ => bail!("widths are a number, {{before, after}}, or a list of such pairs with one for each dimension"),
    };
    let pairs = match widths {
        Arg::Table(list) if list.item(1, |first| Ok(matches!(first, Arg::Table(_))))? => widths.list("pairs", pair)?,
        _ => vec![pair(widths)?],
    };
    Ok(if let [only] = pairs[..] { vec![only; rank] } else { pairs })
}
