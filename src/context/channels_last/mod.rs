//! Keeping activations with their planes innermost, as tensor cores want them, unknown to the script.
//!
//! A *tag* on a root storage says that a run lies so. An op that knows of tags takes its operands `as_stored` and
//! `claim`s its result. For any other, the door restores row-major order first. Nothing here knows the back end.
//!
//! *Flags* are hidden in the same way.

mod flags;
mod restoring;
mod twins;

use std::cell::Cell;
use std::ops::Range;

use smallvec::SmallVec;

use super::Context;
use crate::class::Class;
use crate::error::Result;
use crate::layout::{Layout, PlanesLast};
use crate::memory::{Storage, Tags};
use crate::tensor::Tensor;

/// The most tags on one storage, which keeps looking through them short.
const MAX_TAGS: usize = 16;

pub struct ChannelsLast {
    /// Unless it is set, it is on for real cards, where tensor cores gain by it.
    pub is_enabled: Cell<Option<bool>>,
    /// How many times elements have been moved only to change their order.
    pub reorderings: Cell<usize>,
}

impl Default for ChannelsLast {
    fn default() -> ChannelsLast {
        let choice = std::env::var_os("RCUTORCH_CHANNELS_LAST").filter(|value| !value.is_empty());
        ChannelsLast { is_enabled: Cell::new(choice.map(|value| value != "0")), reorderings: Cell::new(0) }
    }
}

/// The right to overwrite a whole contiguous tensor, whatever order it lay in.
#[must_use]
pub struct Claim {
    root: Storage,
    range: Range<usize>,
    tag: Option<PlanesLast>,
}

impl Claim {
    /// Call this once the write has been submitted. Until then, the old elements can still be read.
    pub fn commit(self, ctx: &Context) {
        let mut tags = self.root.tags();
        if tags.iter().filter(|tag| tag.meets(&self.range)).ne(&self.tag) {
            tags.retain(|tag| !tag.meets(&self.range));
            tags.extend(self.tag);
            ctx.set_tags(&self.root, tags);
        }
    }
}

impl Tensor {
    /// Whether some of its storage lies in another order or form than it says.
    #[inline]
    pub fn may_be_tagged(&self) -> bool {
        !self.is_as_stored() && self.storage().is_some_and(Storage::needs_restoring)
    }

    /// The elements of its root from its first to its last. A view of another type may touch any.
    fn range_in_root(&self) -> Option<(&Storage, Range<usize>)> {
        let storage = self.storage().filter(|_| !self.is_empty())?;
        Some((storage.root().0, storage.range_in_root(self.layout().offset(), self.layout().span())))
    }

    /// The tag that it lies under, and where its elements are, if strides can say so.
    fn under_tag(&self) -> Option<(PlanesLast, Layout)> {
        let (root, range) = self.range_in_root().filter(|(root, _)| root.dtype() == self.dtype())?;
        let tag = root.tags().into_iter().find(|tag| tag.meets(&range))?;
        Some((tag, tag.locate(range.start, self.sizes(), self.strides())?))
    }

    /// The planes and positions of a tag whose run is exactly its elements, in order.
    #[inline]
    pub fn whole_tag(&self) -> Option<[usize; 2]> {
        let (root, range) = self.range_in_root().filter(|_| self.is_contiguous() && self.may_be_tagged())?;
        let tag = root.tags().into_iter().find(|tag| tag.range() == range && root.dtype() == self.dtype())?;
        Some([tag.planes, tag.positions])
    }

    /// Whether it is a batch that has a tag to itself, as most activations are. That spares working out its strides.
    fn fills_a_tag(&self) -> bool {
        let [_, planes, axes @ ..] = self.sizes() else { return false };
        self.whole_tag() == Some([*planes, axes.iter().product()])
    }

    /// The dimension that lies innermost in memory although its strides do not say so.
    pub fn hidden_planes_dim(&self) -> Option<usize> {
        if self.fills_a_tag() {
            return Some(1);
        }
        let (tag, _) = self.may_be_tagged().then(|| self.under_tag())??;
        tag.planes_dim(self.sizes(), self.strides())
    }
}

impl Context {
    fn channels_last_is_on(&self) -> bool {
        self.channels_last.is_enabled.get().unwrap_or_else(|| matches!(self.devices.are_real(), Ok(true)))
    }

    /// Whether results of this class may get tags.
    pub fn keeps_planes_last(&self, class: Class) -> bool {
        class.cuda && !self.fusion.is_tracing() && self.channels_last_is_on()
    }

    /// Whether `x` is contiguous to the script, and lies without gaps with its second dimension innermost.
    pub fn lies_planes_last(&self, x: &Tensor) -> bool {
        x.is_contiguous()
            && x.hidden_planes_dim() == Some(1)
            && (x.fills_a_tag() || x.under_tag().is_some_and(|(_, at)| at.has_innermost(1)))
    }

    /// The tensors with the strides that memory really has, which the door leaves as they are. They hold until the
    /// door next restores their storages, so an op passes all its operands, after it has claimed its result.
    pub fn as_stored<const N: usize>(&self, tensors: [&Tensor; N]) -> Result<[Tensor; N]> {
        tensors.iter().try_for_each(|x| self.make_locatable(x))?;
        Ok(tensors.map(Context::located))
    }

    /// As `as_stored`, for any number.
    pub fn all_as_stored(&self, tensors: &[&Tensor]) -> Result<SmallVec<[Tensor; 4]>> {
        tensors.iter().try_for_each(|x| self.make_locatable(x))?;
        Ok(tensors.iter().copied().map(Context::located).collect())
    }

    /// Runs are restored whole, so a tensor that has been through this stays locatable.
    fn make_locatable(&self, x: &Tensor) -> Result<()> {
        let Some((root, range)) = x.may_be_tagged().then(|| x.range_in_root()).flatten() else { return Ok(()) };
        x.check_bounds()?;
        if x.fills_a_tag() || x.under_tag().is_some() { Ok(()) } else { self.restore(root, &range) }
    }

    fn located(x: &Tensor) -> Tensor {
        match x.may_be_tagged().then(|| x.range_in_root().zip(x.under_tag())).flatten() {
            Some(((root, _), (_, layout))) => Tensor::over(root.clone(), layout).into_stored(),
            None => x.clone().into_stored(),
        }
    }

    /// Prepares to overwrite a contiguous tensor, and gives it as it is to be written: with `planes_dim` innermost if
    /// its storage can keep that from the script, and otherwise row-major.
    pub fn claim(&self, x: &Tensor, planes_dim: Option<usize>) -> Result<(Tensor, Option<Claim>)> {
        let whole = x.range_in_root().filter(|(root, _)| !x.is_as_stored() && root.dtype() == x.dtype());
        let Some((root, range)) = whole.filter(|_| planes_dim.is_some() || x.may_be_tagged()) else {
            return self.as_stored([x]).map(|[x]| (x, None));
        };
        x.check_bounds()?;
        self.detach(root, &range)?;
        let planes_dim = planes_dim.filter(|_| !root.is_exposed() && self.keeps_planes_last(x.class()));
        let layout = match planes_dim {
            Some(dim) => Layout::with_innermost(range.start, x.sizes(), dim)?,
            None => Layout::contiguous(range.start, x.sizes())?,
        };
        let tag = planes_dim.and_then(|dim| PlanesLast::around(range.start, x.sizes(), dim));
        Ok((Tensor::over(root.clone(), layout).into_stored(), Some(Claim { root: root.clone(), range, tag })))
    }

    /// Leaves no tag that lies partly in the range. Only a sample that does so is moved.
    fn detach(&self, root: &Storage, range: &Range<usize>) -> Result<()> {
        self.expand_flags(root)?;
        let tags = root.tags();
        if tags.iter().filter(|tag| !tag.meets(range)).count() >= MAX_TAGS {
            return self.restore_all(root);
        }
        let lies_across =
            |tag: &PlanesLast| tag.meets(range) && (tag.offset < range.start || tag.range().end > range.end);
        for tag in tags.into_iter().filter(lies_across) {
            let parts = tag.cut(range);
            self.set_tags(
                root,
                root.tags().into_iter().filter(|own| *own != tag).chain(parts.into_iter().flatten()).collect(),
            );
            [parts[1], parts[3]].iter().flatten().try_for_each(|sample| self.restore(root, &sample.range()))?;
        }
        Ok(())
    }

    fn set_tags(&self, root: &Storage, tags: Tags) {
        self.pending.note_rearranging(root);
        root.arrange(|arrangement| arrangement.tags = tags);
    }
}
