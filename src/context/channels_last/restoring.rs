//! Putting tagged runs back in row-major order, for readers that know no other.

use std::ops::Range;

use crate::backend::pointwise::{Operands, table::COPY};
use crate::backend::{View, ViewMut};
use crate::context::{Context, Executor};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Layout, PlanesLast};
use crate::memory::Storage;
use crate::tensor::Tensor;

/// As many samples are restored at a time as fit this, so that their copy needs little memory and stays in the cache.
const RESTORED_BYTES: usize = 16 << 20;

impl Context {
    /// Puts the whole root in row-major order and forgets its twins, before it is resized or others get to see it.
    #[inline]
    pub fn restore_all(&self, storage: &Storage) -> Result<()> {
        if storage.is_arranged() {
            self.restore(storage.root().0, &(0..usize::MAX))?;
            storage.arrange(|arrangement| arrangement.twins.clear());
        }
        Ok(())
    }

    /// Puts every run that meets the range in row-major order.
    pub(super) fn restore(&self, root: &Storage, range: &Range<usize>) -> Result<()> {
        self.expand_flags(root)?;
        for tag in root.tags().into_iter().filter(|tag| tag.meets(range)) {
            let samples = (RESTORED_BYTES / (tag.planes * tag.positions * root.dtype().size())).max(1);
            let mut rest = Some(tag);
            while let Some(tag) = rest {
                rest = self.restore_first(root, tag, samples)?;
            }
            self.channels_last.reorderings.update(|count| count + 1);
        }
        Ok(())
    }

    /// Restores a run's first samples, and gives the tag of any others. They stay at their address, so a loop that
    /// does this still sends the same commands each time.
    #[cold]
    fn restore_first(&self, root: &Storage, whole: PlanesLast, samples: usize) -> Result<Option<PlanesLast>> {
        let tag = PlanesLast { samples: samples.min(whole.samples), ..whole };
        let (dtype, sizes) = (root.dtype(), [tag.samples, tag.planes, tag.positions]);
        let stored = Layout::with_innermost(0, &sizes, 1)?;
        self.rewrite(Tensor::over(root.clone(), Layout::contiguous(tag.offset, &sizes)?), dtype, |on, target, old| {
            let source = View { strides: stored.strides(), ..old };
            on.launch(&Operands::new(&COPY, dtype, target, &[source], &[]).program(&[]))
        })?;
        let [.., rest] = whole.cut(&tag.range());
        self.set_tags(root, root.tags().into_iter().filter(|own| *own != whole).chain(rest).collect());
        Ok(rest)
    }

    /// Has `write` set a contiguous run from a copy of what lies there: as many elements, of type `stored`.
    pub(super) fn rewrite(
        &self,
        run: Tensor,
        stored: DType,
        write: impl FnOnce(&Executor, ViewMut, View) -> Result<()>,
    ) -> Result<()> {
        // What is being traced cannot have touched such a run: the door would have restored it.
        if !self.fusion.is_tracing() {
            self.run_waiting()?;
        }
        let (on, run) = (self.without_flush(run.device(self))?, run.into_stored());
        let (copy, target) = (on.allocate(run.count() * stored.size())?, on.write(&run)?);
        on.wait_for_other_readers()?;
        // By a kernel, which unlike a copy command can be held back with the rest of a call.
        let old = View { dtype: stored, ..target.read_only() };
        let aside = View { dtype: stored, address: copy.address(), ..target };
        on.launch(&Operands::new(&COPY, stored, aside, &[old], &[]).program(&[]))?;
        write(&on, target, aside.read_only())?;
        run.storage().inspect(|root| root.arrange(|arrangement| arrangement.restorer = on.as_owner()));
        Ok(())
    }
}

impl Executor<'_> {
    /// The door's part, for a storage that has an arrangement. `revealed` is what must lie in row-major order.
    #[inline(never)]
    pub(in crate::context) fn admit_arranged(
        &self,
        storage: &Storage,
        revealed: Option<Range<usize>>,
        writes: bool,
    ) -> Result<()> {
        match revealed {
            _ if storage.is_exposed() && revealed.is_some() => self.ctx.restore_all(storage)?,
            Some(range) if storage.needs_restoring() => self.ctx.restore(storage.root().0, &range)?,
            _ => {}
        }
        storage.arrange(|arrangement| {
            arrangement.writes += u64::from(writes);
            arrangement
                .restorer
                .as_ref()
                .zip(self.stream())
                .map_or(Ok(()), |(users, stream)| users.admit(stream.queue()))
        })
    }

    /// Other streams may be reading what is about to be moved, and the script sees no reason to wait for them.
    fn wait_for_other_readers(&self) -> Result<()> {
        let (Some(own), devices) = (self.stream(), &self.ctx.devices) else { return Ok(()) };
        let streams = devices.open_cards().into_iter().flat_map(|ordinal| devices.open_streams(ordinal));
        let reaches = |card| std::ptr::eq(card, own.card) || devices.kernels_reach_peers.get();
        let mut others = streams.filter(|other| !std::ptr::eq(&**other, own) && reaches(other.card));
        others.try_for_each(|other| own.queue().wait_for(&other.queue().fence()?))
    }
}
