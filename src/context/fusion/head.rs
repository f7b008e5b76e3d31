//! A small matrix product or a random fill waits too, at the head of the group, so that its kernel can run the steps.

use smallvec::SmallVec;

use super::is_exposed;
use crate::backend::blas::{MatricesMut, Product, is_small, is_thin};
use crate::backend::pointwise::Program;
use crate::backend::random::{Distribution, Philox};
use crate::backend::{Address, ViewMut};
use crate::class::Device;
use crate::context::Executor;
use crate::dtype::DType;
use crate::error::Result;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// Work that writes one matrix. It adds to nothing, so it may run twice.
#[allow(clippy::large_enum_variant, reason = "a box would cost each small product an allocation")]
enum Making {
    /// Of one batch, and `row_major`.
    Product(Product<'static>),
    /// Into one row.
    Draw(MatricesMut<'static>, Distribution, Philox),
}

pub struct Head {
    making: Making,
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
        let [batches, rows, columns] = product.result.sizes;
        let may_wait = self.may_head(result, inputs)
            && result.dtype().is_float()
            && batches == 1
            && is_small(rows * columns, product.depth())
            // That would go to cuBLAS, whose absence or lack of room must fail this call, and no later one.
            && !is_thin(rows * columns, product.depth())
            && product.addend.is_none_or(|addend| addend.address != product.result.address.read_only());
        if !may_wait {
            // SAFETY: the caller's promise.
            return unsafe { self.product(product) };
        }
        // SAFETY: it is kept with its storages, which are not resized while work waits.
        let product = unsafe { std::mem::transmute::<Product<'_>, Product<'static>>(product.row_major()) };
        self.set_head(Making::Product(product), result, inputs);
        Ok(())
    }

    /// Fills a view of `result`, now or later. Any waiting steps are apart from it, and the op does nothing else with
    /// this executor.
    ///
    /// # Safety
    /// As `Random::draw`.
    pub unsafe fn submit_draw(&self, view: &ViewMut, what: Distribution, from: Philox, result: &Tensor) -> Result<()> {
        // Bytes are the flags of dropout.
        if !self.may_head(result, &[]) || !(view.dtype.is_float() || view.dtype == DType::Byte) {
            // SAFETY: the caller's promise.
            return unsafe { self.draw(view, what, from) };
        }
        // SAFETY: it is kept with its storage, which is not resized while work waits.
        let (address, count) = (unsafe { Address::new(view.address.get()) }, view.count());
        let row = MatricesMut { dtype: view.dtype, address, sizes: [1, 1, count], strides: [count, count, 1] };
        self.set_head(Making::Draw(row, what, from), result, &[]);
        Ok(())
    }

    #[inline]
    fn may_head(&self, result: &Tensor, inputs: &[&Tensor]) -> bool {
        self.device != Device::Host
            && self.ctx.fusion.is_enabled()
            && self.ctx.open_executors.get() == 1
            && !self.ctx.pending.is_holding()
            && !is_exposed(result)
            && !inputs.iter().copied().any(is_exposed)
    }

    #[inline]
    fn set_head(&self, making: Making, result: &Tensor, inputs: &[&Tensor]) {
        let ctx = self.ctx;
        *ctx.fusion.head.borrow_mut() = Some(Head {
            making,
            result: result.storage().expect("the door refuses an empty tensor").clone(),
            inputs: inputs.iter().filter_map(|x| x.storage().cloned()).collect(),
            name: ctx.profile.call.get(),
            bytes: ctx.profile.take_bytes(),
        });
        ctx.fusion.waiting_on.set(Some(self.device));
    }

    /// With the group, if that can run in the same kernel. What cannot be launched stays.
    pub(super) fn launch_head(&self) -> Result<()> {
        let fusion = &self.ctx.fusion;
        let mut slot = fusion.head.borrow_mut();
        let Some(waiting) = &*slot else { return Ok(()) };
        let (mut group, mut history) = (fusion.group.borrow_mut(), fusion.history.borrow_mut());
        let (matrix, kind) = match &waiting.making {
            Making::Product(product) => (product.result.read_only(), 1),
            Making::Draw(row, ..) => (row.read_only(), 2),
        };
        let pitches = group.pitches_after(&matrix, &waiting.result);
        // Other threads may still be reading the factors while one runs the steps.
        let pitches = pitches.filter(|_| !waiting.inputs.iter().any(|storage| group.writes(storage)));
        // The kernel is not the one that the steps would have alone.
        let signed = pitches.map(|pitches| (pitches, group.signature().rotate_left(kind)));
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

impl Head {
    fn launch(&self, on: &Executor, after: Option<&Program>) -> Result<()> {
        let span = on.begin_span()?;
        // SAFETY: as when it was submitted, and `pitches_after` and its caller have checked the program.
        unsafe {
            match (&self.making, after) {
                (Making::Product(product), None) => on.product(product),
                (Making::Product(product), Some(after)) => on.product_then(product, after),
                (Making::Draw(row, what, from), None) => on.draw(&row.view(), *what, *from),
                (Making::Draw(row, what, from), Some(after)) => on.draw_then(&row.view(), *what, *from, after),
            }
        }?;
        let Some(span) = span else { return Ok(()) };
        let steps = after.iter().flat_map(|program| program.steps).map(|step| step.op.name);
        on.ctx.profile.count_bytes(self.bytes + after.map_or(0, Program::bytes_moved));
        on.ctx
            .profile
            .end(*span, [self.name.trim_start_matches('_')].into_iter().chain(steps).collect::<Vec<_>>().join("+"));
        Ok(())
    }
}
