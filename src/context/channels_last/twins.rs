//! Planes-last copies of filters, which are made again only after their storage has been written.

use crate::context::Context;
use crate::error::Result;
use crate::layout::{Layout, PlanesLast};
use crate::memory::{Storage, Twin};
use crate::tensor::Tensor;

impl Context {
    /// The twin of a filter, as stored. `fill` is asked to copy into it unless nothing has been written since it last
    /// did. There is none where writes cannot be counted.
    pub fn twin(&self, x: &Tensor, fill: impl FnOnce(&Tensor) -> Result<()>) -> Result<Option<Tensor>> {
        let is_watched = |root: &Storage| x.is_contiguous() && root.dtype() == x.dtype() && !root.is_exposed();
        let Some((root, range)) = x.range_in_root().filter(|(root, _)| is_watched(root)) else { return Ok(None) };
        let (&[samples, planes, ..], stream) = (x.sizes(), self.devices.current_stream()) else { return Ok(None) };
        let run = PlanesLast { offset: range.start, samples, planes, positions: x.count() / (samples * planes) };
        x.check_bounds().and_then(|()| self.check_card(x))?;
        let (known, writes) = root.arrange(|own| (own.twins.get(&run).cloned(), own.writes));
        let known =
            known.filter(|twin| twin.stream == stream && twin.storage.device() == Some(self.device_for(x.class())));
        let is_current = known.as_ref().is_some_and(|twin| twin.writes == writes);
        let storage = known.map_or_else(|| Storage::new(self, x.class(), x.count()), |twin| Ok(twin.storage))?;
        let twin = Tensor::over(storage.clone(), Layout::with_innermost(0, x.sizes(), 1)?).into_stored();
        if !is_current {
            self.pending.note_rearranging(root);
            fill(&twin)?;
            root.arrange(|own| own.keep_twin(run, Twin { storage, writes, stream }, root.len()));
        }
        Ok(Some(twin))
    }
}
