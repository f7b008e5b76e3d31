//! Keeping totals of integers from wrapping.

use std::borrow::Cow;

use super::fold_all;
use crate::backend::reduce::Fold;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::copy::{converted, copy};
use crate::tensor::Tensor;

/// Whether ordinary counts and sums are too large for the type.
pub fn is_narrow(dtype: DType) -> bool {
    matches!(dtype, DType::Byte | DType::Char | DType::Short)
}

/// Longs as doubles, since their sum may wrap although their mean fits. Any other tensor is itself.
pub fn summable<'a>(ctx: &Context, x: &'a Tensor) -> Result<Cow<'a, Tensor>> {
    converted(ctx, x, if x.dtype() == DType::Long { x.class().with(DType::Double) } else { x.class() })
}

/// Resizes `result` and sets it to these Longs, unless one does not fit. Finding that out waits for a card.
pub fn store(ctx: &Context, result: &mut Tensor, totals: &Tensor) -> Result<()> {
    let (class, (least, greatest)) = (result.class(), result.dtype().whole_range());
    for fold in [Fold::Max, Fold::Min] {
        let total = fold_all(ctx, fold, totals)?.to::<i64>();
        ensure!(
            (least..=greatest).contains(&total),
            "a total of {total} does not fit a {class}: convert with :long() first"
        );
    }
    ctx.check_card(result)?;
    result.resize_result(ctx, totals.sizes())?;
    copy(ctx, result, totals)
}
