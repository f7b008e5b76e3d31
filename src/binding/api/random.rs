//! Random numbers and fills.

use super::prelude::*;
use crate::backend::random::Distribution::*;
use crate::context::Generator;
use crate::dtype::DType;
use crate::ops::multinomial::{alias_draw, alias_tables, multinomial};
use crate::ops::random::{STANDARD_NORMAL, Source, UNIT, any_whole, geometric};

impl Named for Generator {
    const CLASS: &'static str = "torch.Generator";
}

/// A generator that stands in for the default one.
pub type Own = Option<Object<Generator>>;

pub fn from<'a>(ctx: &'a Context, generator: Option<&'a Generator>) -> Source<'a> {
    Source { ctx, generator }
}

functions! { |ctx, call|
    /// Fills `x` with numbers from `low` up to `high`, all equally likely.
    maths uniform for INEXACT {
        (x: Receiver, g: Own, low: f64 = 0, high: f64 = 1) => from(ctx, g).fill(x, Uniform { low, high }),
    }
    /// Fills `x` from a normal distribution.
    maths normal for INEXACT {
        (x: Receiver, g: Own, mean: f64 = 0, deviation: f64 = 1) => from(ctx, g).fill(x, Normal { mean, deviation }),
    }
    /// Fills `x` with numbers whose logarithms have this normal distribution.
    maths logNormal for INEXACT {
        (x: Receiver, g: Own, mean: f64 = 1, deviation: f64 = 2) => from(ctx, g).fill(x, LogNormal { mean, deviation }),
    }
    /// Fills `x` from a Cauchy distribution.
    maths cauchy for INEXACT {
        (x: Receiver, g: Own, median: f64 = 0, scale: f64 = 1) => from(ctx, g).fill(x, Cauchy { median, scale }),
    }
    /// Fills `x` from the exponential distribution whose mean is 1 / `rate`.
    maths exponential for INEXACT { (x: Receiver, g: Own, rate: f64 = 1) => from(ctx, g).fill(x, Exponential { rate }) }
    /// Fills `x` with counts of trials up to a success. `p` is the chance of failure, but for Cuda classes of success.
    maths geometric { (x: Receiver, g: Own, p: f64 = 0.5) => from(ctx, g).fill(x, geometric(p, x.class().cuda)?) }
    /// Sets each element to 1 with a chance, or with its partner's in a tensor, and otherwise to 0.
    maths bernoulli {
        (x: Receiver, g: Own, chance: f64 = 0.5) => from(ctx, g).fill(x, Bernoulli { chance }),
        (x: Receiver, g: Own, chances: Real) => from(ctx, g).flip_each(x, chances),
    }
    /// Fills `x` with whole numbers from `low` to `high`, both included; without bounds, with any from 0 that it holds.
    maths random {
        (x: Receiver, g: Own, low: i64 = 1, high: i64) => from(ctx, g).fill(x, Integers { low, high }),
        (x: Receiver, g: Own) => from(ctx, g).fill(x, any_whole(x.dtype())),
    }

    /// Without a tensor, one number.
    torch uniform { (g: Own, low: f64 = 0, high: f64 = 1) -> "number" => from(ctx, g).number(Uniform { low, high }) }
    torch normal {
        (g: Own, mean: f64 = 0, deviation: f64 = 1) -> "number" => from(ctx, g).number(Normal { mean, deviation }),
    }
    torch logNormal {
        (g: Own, mean: f64 = 1, deviation: f64 = 2) -> "number" => from(ctx, g).number(LogNormal { mean, deviation }),
    }
    torch cauchy {
        (g: Own, median: f64 = 0, scale: f64 = 1) -> "number" => from(ctx, g).number(Cauchy { median, scale }),
    }
    torch exponential { (g: Own, rate: f64 = 1) -> "number" => from(ctx, g).number(Exponential { rate }) }
    torch geometric { (g: Own, p: f64 = 0.5) -> "integer" => from(ctx, g).number(geometric(p, false)?) }
    torch bernoulli { (g: Own, chance: f64 = 0.5) -> "integer" => from(ctx, g).number(Bernoulli { chance }) }
    torch random {
        (g: Own, low: i64 = 1, high: i64) -> "integer" => from(ctx, g).number(Integers { low, high }),
        (g: Own) -> "integer" => from(ctx, g).number(any_whole(DType::Long)),
    }

    /// A tensor of uniform numbers from 0 up to 1.
    maths rand for INEXACT { (res: Dst, g: Own, sizes: Sizes) => from(ctx, g).fill_resized(res, sizes, UNIT) }
    /// A tensor of normal numbers with mean 0 and deviation 1.
    maths randn for INEXACT {
        (res: Dst, g: Own, sizes: Sizes) => from(ctx, g).fill_resized(res, sizes, STANDARD_NORMAL),
    }
    /// The numbers from 1 to `n` in a random order.
    maths randperm for REAL { (res: Dst, g: Own, n: i64) => from(ctx, g).permutation(res, n) }

    /// `n` categories drawn by their weights, from a vector or from each row of a matrix.
    maths multinomial for FLOAT {
        (res: OutIndices, g: Own, weights: Tensor, n: i64, replacement: bool = false) => {
            multinomial(from(ctx, g), res, weights, n, replacement)
        },
    }
    native multinomialAliasSetup for FLOAT {
        (weights: Tensor) => alias_tables(ctx, weights).map(|tables| Value::Many(tables.map(Value::from).into())),
    }
    /// Fills `x` with categories, each in constant time, from the state that `multinomialAliasSetup` made.
    torch multinomialAlias {
        (x: Receiver, g: Own, state: Table) => {
            let table = |number| state.item(number, |item| item.tensor());
            alias_draw(from(ctx, g), x, &table(1)?, &table(2)?)
        },
    }
}
