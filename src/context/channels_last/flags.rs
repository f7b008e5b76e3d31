//! Keeping elements that are small multiples of one number as a byte each, until somebody else looks at them.

use crate::backend::View;
use crate::backend::pointwise::{Operands, table::MUL_VALUE};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::Layout;
use crate::memory::{Flags, Storage};
use crate::tensor::Tensor;

impl Context {
    /// The bytes that would stand for `x`, if its storage can keep that from the script.
    ///
    /// The door would expand them for another operand in that storage.
    fn room_for_flags(&self, x: &Tensor, others: &[&Tensor]) -> Option<Tensor> {
        let (root, range) = x.range_in_root().filter(|_| x.class().cuda && !self.fusion.is_tracing())?;
        let is_first = range.start == 0 && x.is_contiguous() && root.dtype() == x.dtype();
        let is_private = !root.is_exposed() && root.tags().is_empty();
        let is_alone = !others.iter().filter_map(|other| other.storage()).any(|other| other.shares_root_with(root));
        (is_first && is_private && is_alone)
            .then(|| Tensor::over(root.reinterpreted(DType::Byte), x.layout().clone()).into_stored())
    }

    /// Overwrites `x` with multiples of `value`, if it can be kept as flags. `fill` is to set those, from the others.
    pub fn set_as_flags(
        &self,
        x: &Tensor,
        value: f64,
        others: &[&Tensor],
        fill: impl FnOnce(&Tensor) -> Result<()>,
    ) -> Result<bool> {
        let Some((bytes, root)) = self.room_for_flags(x, others).zip(x.storage()) else { return Ok(false) };
        // Flags past the end of `x` stay, so they must mean the same.
        let longer = root.flags().filter(|earlier| earlier.count > x.count());
        if longer.is_some_and(|earlier| earlier.value != value) {
            return Ok(false);
        }
        x.check_bounds().and_then(|()| fill(&bytes))?;
        self.set_flags(root, longer.or(Some(Flags { count: x.count(), value })));
        Ok(true)
    }

    /// The bytes that stand for `x`, and what a 1 among them means. They hold until the door next sees its storage.
    pub fn as_flags(&self, x: &Tensor, others: &[&Tensor]) -> Option<(Tensor, f64)> {
        let flags = x.storage()?.flags().filter(|flags| x.count() <= flags.count)?;
        Some((self.room_for_flags(x, others)?, flags.value))
    }

    /// Replaces a root's flags, if it has any, by the elements that they stand for.
    #[inline]
    pub(super) fn expand_flags(&self, root: &Storage) -> Result<()> {
        root.flags().map_or(Ok(()), |flags| self.expand(root, flags))
    }

    #[cold]
    fn expand(&self, root: &Storage, Flags { count, value }: Flags) -> Result<()> {
        let run = Tensor::over(root.clone(), Layout::contiguous(0, &[count])?);
        self.rewrite(run, DType::Byte, |on, target, bytes: View| {
            let scalars = [Scalar::Float(value)];
            on.launch(&Operands::new(&MUL_VALUE, target.dtype.compute(), target, &[bytes], &scalars).program(&[]))
        })?;
        self.set_flags(root, None);
        Ok(())
    }

    fn set_flags(&self, root: &Storage, flags: Option<Flags>) {
        self.pending.note_rearranging(root.root().0);
        root.arrange(|arrangement| arrangement.flags = flags);
    }
}
