//! Parameters and statistics that a primitive updates in place.

use std::borrow::Cow;

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::ops::copy::{contiguous, copy};
use crate::tensor::Tensor;

/// The tensor itself if it is contiguous, as it nearly always is, and otherwise a copy until `commit`.
pub struct Staged<'a> {
    original: &'a Tensor,
    tensor: Cow<'a, Tensor>,
}

impl<'a> Staged<'a> {
    pub fn new(ctx: &Context, name: &str, original: &'a Tensor) -> Result<Self> {
        ensure!(!original.overlaps_itself(), "{name} is expanded, so it cannot be updated");
        Ok(Staged { original, tensor: contiguous(ctx, original)? })
    }

    /// Call this once the primitive has run.
    pub fn commit(&self, ctx: &Context) -> Result<()> {
        match &self.tensor {
            Cow::Borrowed(_) => Ok(()),
            Cow::Owned(tensor) => copy(ctx, self.original, tensor),
        }
    }
}

impl std::ops::Deref for Staged<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}
