//! A small matrix product waits too, so that its kernel can run the steps that follow it.

use smallvec::SmallVec;

use super::is_exposed;
use crate::backend::blas::{Product, is_small, is_thin};
use crate::backend::pointwise::Program;
use crate::class::Device;
use crate::context::Executor;
use crate::error::Result;
use crate::memory::Storage;
use crate::tensor::Tensor;

pub struct WaitingProduct {
    /// Of one batch, and `row_major`. It adds to nothing, so it may run twice.
    product: Product<'static>,
    /// These keep its memory alive.
    result: Storage,
    inputs: SmallVec<[Storage; 3]>,
    /// For the profile: the call, and the bytes that it touches.
    name: &'static str,
    bytes: usize,
}

impl Executor<'_> {
    /// Runs a product of these tensors, now or later. The op does nothing else with this executor.
    ///
    /// # Safety
    /// As `Blas::product`.
    #[inline]
    pub unsafe fn submit_product(&self, product: &Product, result: &Tensor, inputs: &[&Tensor]) -> Result<()> {
        let (ctx, [batches, rows, columns]) = (self.ctx, product.result.sizes);
        let may_wait = self.device != Device::Host
            && ctx.fusion.is_enabled()
            && ctx.open_executors.get() == 1
            && !ctx.pending.is_holding()
            && batches == 1
            && is_small(rows * columns, product.depth())
            // That would go to cuBLAS, whose absence or lack of room must fail this call, and no later one.
            && !is_thin(rows * columns, product.depth())
            && product.result.dtype.is_float()
            && product.addend.is_none_or(|addend| addend.address != product.result.address.read_only())
            && !inputs.iter().copied().any(is_exposed);
        let Some(storage) = result.storage().filter(|storage| may_wait && !storage.is_exposed()) else {
            // SAFETY: the caller's promise.
            return unsafe { self.product(product) };
        };
        *ctx.fusion.product.borrow_mut() = Some(WaitingProduct {
            // SAFETY: it is kept with its storages, which are not resized while work waits.
            product: unsafe { std::mem::transmute::<Product<'_>, Product<'static>>(product.row_major()) },
            result: storage.clone(),
            inputs: inputs.iter().filter_map(|x| x.storage().cloned()).collect(),
            name: ctx.profile.call.get(),
            bytes: ctx.profile.take_bytes(),
        });
        ctx.fusion.waiting_on.set(Some(self.device));
        Ok(())
    }

    /// With the group, if that can run in the same kernel. What cannot be launched stays.
    pub(super) fn launch_waiting_product(&self) -> Result<()> {
        let fusion = &self.ctx.fusion;
        let mut slot = fusion.product.borrow_mut();
        let Some(waiting) = &*slot else { return Ok(()) };
        let (mut group, mut history) = (fusion.group.borrow_mut(), fusion.history.borrow_mut());
        let matrix = waiting.product.result.read_only();
        let pitches = group.pitches_after(&matrix, &waiting.result);
        // Other threads may still be reading the factors while one runs the steps.
        let pitches = pitches.filter(|_| !waiting.inputs.iter().any(|storage| group.writes(storage)));
        // The kernel is not the one that the steps would have alone.
        let signed = pitches.map(|pitches| (pitches, group.signature().rotate_left(1)));
        if let Some((pitches, signature)) = signed.filter(|&(_, signature)| history.admits(signature, group.count())) {
            if group.as_matrices(&matrix.sizes[1..], &pitches, |program| waiting.launch(self, Some(program))).is_ok() {
                group.clear();
                *slot = None;
                return Ok(());
            }
            history.ban(signature);
        }
        waiting.launch(self, None).map(|()| *slot = None)
    }
}

impl WaitingProduct {
    fn launch(&self, on: &Executor, after: Option<&Program>) -> Result<()> {
        let span = on.begin_span()?;
        // SAFETY: as when it was submitted, and `pitches_after` and its caller have checked the program.
        unsafe { after.map_or_else(|| on.product(&self.product), |after| on.product_then(&self.product, after)) }?;
        let Some(span) = span else { return Ok(()) };
        let steps = after.iter().flat_map(|program| program.steps).map(|step| step.op.name);
        on.ctx.profile.count_bytes(self.bytes + after.map_or(0, Program::bytes_moved));
        on.ctx
            .profile
            .end(*span, [self.name.trim_start_matches('_')].into_iter().chain(steps).collect::<Vec<_>>().join("+"));
        Ok(())
    }
}
