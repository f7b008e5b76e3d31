//! Other work in the company of the waiting steps: work that overtakes them, and passes that run them on their way.

use super::group::Pitches;
use crate::backend::pointwise::Program;
use crate::class::Device;
use crate::context::{Context, Executor};
use crate::error::Result;
use crate::tensor::Tensor;

/// All the tensors of a pass down columns.
pub struct Touched<'a> {
    /// What it sums: contiguous, with rows and columns for their first two sizes.
    pub matrices: &'a [&'a Tensor],
    pub read: &'a [&'a Tensor],
    pub written: &'a [&'a Tensor],
}

impl Context {
    /// Whether steps alone wait on this device, with no error to raise, and are apart from these tensors.
    fn waits_apart(&self, device: Device, read: &[&Tensor], written: &[&Tensor]) -> bool {
        let (fusion, group) = (&self.fusion, self.fusion.group.borrow());
        fusion.waiting_on.get() == Some(device)
            && !fusion.is_tracing()
            && fusion.flawed.get().is_none()
            && fusion.head.borrow().is_none()
            && !read.iter().filter_map(|x| x.storage()).any(|storage| group.writes(storage))
            && !written.iter().filter_map(|x| x.storage()).any(|storage| group.uses(storage))
    }

    /// The executor for work that only writes `result`. Steps that have nothing to do with it go on waiting.
    pub fn on_only(&self, result: &Tensor) -> Result<Executor<'_>> {
        let device = self.device_for(result.class());
        if self.waits_apart(device, &[], &[result]) { Executor::open(self, device) } else { self.on_device(device) }
    }

    /// Has `pass` run, with the waiting steps as its program if they make its matrices, and otherwise after them.
    ///
    /// The call is not repeated once this has succeeded, so it must have all its memory. It may then defer steps.
    pub fn down_columns(
        &self,
        touched: &Touched,
        pass: impl FnOnce(&Executor, Option<&Program>) -> Result<()>,
    ) -> Result<()> {
        let (fusion, device) = (&self.fusion, self.device_for(touched.matrices[0].class()));
        let Some(pitches) = self.attachable(device, touched) else {
            return pass(&self.on_device(device)?, None).and_then(|()| self.release_updates());
        };
        let on = Executor::open(self, device)?;
        // If the pass fails, nothing of it has run, and the steps still wait.
        on.begin_update();
        let sizes = &touched.matrices[0].sizes()[..2];
        fusion.group.borrow().as_matrices(sizes, &pitches, |program| {
            self.profile.count_bytes(program.bytes_moved());
            pass(&on, Some(program))
        })?;
        fusion.forget_group();
        self.release_updates()
    }

    fn attachable(&self, device: Device, touched: &Touched) -> Option<Pitches> {
        let Touched { matrices, read, written } = *touched;
        // The door would launch the steps to restore such a tensor.
        let is_tagged = || [matrices, read, written].into_iter().flatten().any(|x| x.may_be_tagged());
        let group = self.fusion.group.borrow();
        let pitches =
            group.pitches_before(matrices).filter(|_| self.waits_apart(device, read, written) && !is_tagged())?;
        // The kernel is not the one that the steps would have alone.
        self.fusion.history.borrow_mut().admits(!group.signature(), group.count()).then_some(pitches)
    }
}
