//! Where a primitive writes an op's result.

use super::copy::copy;
use super::planes_last;
use crate::class::Class;
use crate::context::{Claim, Context};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// The caller's result where a primitive can write straight into it, and otherwise a stand-in until `commit`.
///
/// It has exactly the class and sizes asked for, and overlaps neither itself nor an operand.
pub struct Output {
    tensor: Tensor,
    stands_in_for: Option<Tensor>,
    claim: Option<Claim>,
}

impl Output {
    /// Resizes `result`. The output may have any strides.
    pub fn new(
        ctx: &Context,
        result: &mut Tensor,
        class: Class,
        sizes: &[usize],
        operands: &[&Tensor],
    ) -> Result<Output> {
        Output::such_that(ctx, result, class, sizes, operands, |_| true)
    }

    /// Resizes `result`. The output is contiguous.
    pub fn contiguous(
        ctx: &Context,
        result: &mut Tensor,
        class: Class,
        sizes: &[usize],
        operands: &[&Tensor],
    ) -> Result<Output> {
        Output::such_that(ctx, result, class, sizes, operands, Tensor::is_contiguous)
    }

    /// Resizes `result`, for a primitive that overwrites all of it. The output is as stored and has no gaps. It has
    /// `planes_dim` innermost, or else is row-major. Take the operands as stored after this.
    pub fn arranged(
        ctx: &Context,
        result: &mut Tensor,
        class: Class,
        sizes: &[usize],
        operands: &[&Tensor],
        planes_dim: Option<usize>,
    ) -> Result<Output> {
        let Output { tensor, stands_in_for, .. } = Output::contiguous(ctx, result, class, sizes, operands)?;
        let (stored, claim) = ctx.claim(&tensor, planes_dim)?;
        Ok(match planes_dim.filter(|&dim| !stored.layout().has_innermost(dim)) {
            None => Output { tensor: stored, stands_in_for, claim },
            Some(dim) => {
                let tensor = planes_last::new(ctx, &stored, sizes, dim)?;
                Output { tensor, stands_in_for: Some(result.clone()), claim: None }
            }
        })
    }

    /// As `arranged`, for a primitive that takes any strides where no order is asked for.
    #[inline]
    pub fn replacing(
        ctx: &Context,
        result: &mut Tensor,
        class: Class,
        sizes: &[usize],
        operands: &[&Tensor],
        planes_dim: Option<usize>,
    ) -> Result<Output> {
        match planes_dim.is_some() || result.may_be_tagged() {
            true => Output::arranged(ctx, result, class, sizes, operands, planes_dim),
            false => Output::new(ctx, result, class, sizes, operands),
        }
    }

    /// Resizes `result`. The output passes the test, or is contiguous.
    pub fn such_that(
        ctx: &Context,
        result: &mut Tensor,
        class: Class,
        sizes: &[usize],
        operands: &[&Tensor],
        suits: fn(&Tensor) -> bool,
    ) -> Result<Output> {
        // The door would find out too, but an op of several steps may have written by then.
        operands.iter().try_for_each(|x| x.check_bounds().and_then(|()| ctx.check_card(x)))?;
        ctx.check_card(result)?;
        let is_new = result.storage().is_none();
        result.resize_result(ctx, sizes)?;
        let is_apart = |tensor: &Tensor| !tensor.overlaps_itself() && !operands.iter().any(|x| x.overlaps(tensor));
        let direct = if result.is_empty() { Tensor::empty(class) } else { result.clone() };
        match direct.class() == class && suits(&direct) && (is_new || is_apart(&direct)) {
            true => Ok(Output { tensor: direct, stands_in_for: None, claim: None }),
            false => {
                Ok(Output { tensor: Tensor::new(ctx, class, sizes)?, stands_in_for: Some(result.clone()), claim: None })
            }
        }
    }

    /// Call this once the primitive has run.
    pub fn commit(self, ctx: &Context) -> Result<()> {
        self.claim.into_iter().for_each(|claim| claim.commit(ctx));
        self.stands_in_for.map_or(Ok(()), |result| copy(ctx, &result, &self.tensor))
    }
}

/// Refuses a result whose type would round or wrap positions up to `count`.
pub fn check_holds(result: &Tensor, count: usize) -> Result<()> {
    ensure!(
        count as i64 <= result.dtype().whole_range().1,
        "{} cannot hold every number up to {count}",
        result.class()
    );
    Ok(())
}

impl std::ops::Deref for Output {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}
