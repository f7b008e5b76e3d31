//! The one door to tensor memory, and the back end behind it.

use std::ops::Deref;
use std::rc::Rc;

use super::Context;
use super::profile::Span;
use crate::backend::cuda::{Stream, Users};
use crate::backend::host::{Host, threads};
use crate::backend::pointwise::Program;
use crate::backend::{Address, AddressMut, Backend, View, ViewMut};
use crate::class::{Class, Device};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::memory::Storage;
use crate::tensor::Tensor;

/// One device, ready for work. It dereferences to that device's back end.
pub struct Executor<'a> {
    pub ctx: &'a Context,
    pub device: Device,
    stream: Option<Rc<Stream>>,
    /// Whether it keeps pointwise ops from being deferred.
    is_open: bool,
    span: Option<Box<Span>>,
}

/// What is done with a range of a storage.
#[derive(Clone, Copy)]
struct Use {
    /// How many of its elements are used.
    touched: usize,
    writes: bool,
    is_as_stored: bool,
}

impl<'a> Executor<'a> {
    /// For a card, deferred work is launched first, and none is deferred while the executor lives.
    #[inline]
    pub(super) fn new(ctx: &'a Context, device: Device) -> Result<Executor<'a>> {
        if device == Device::Host {
            return Executor::without_flush(ctx, device);
        }
        ctx.flush().and_then(|()| Executor::open(ctx, device))
    }

    /// For a card. What is deferred stays so, and no more joins it while the executor lives.
    #[inline]
    pub(super) fn open(ctx: &'a Context, device: Device) -> Result<Executor<'a>> {
        let mut on = Executor::without_flush(ctx, device)?;
        on.span = on.begin_span()?;
        on.is_open = true;
        ctx.open_executors.update(|open| open + 1);
        Ok(on)
    }

    #[inline]
    pub(super) fn without_flush(ctx: &'a Context, device: Device) -> Result<Executor<'a>> {
        let stream = match device {
            Device::Host => None,
            Device::Card(ordinal) => ctx.devices.stream(ordinal)?,
        };
        if stream.is_none() {
            threads::set_count(ctx.threads.get());
        }
        ctx.pending.next_step();
        Ok(Executor { ctx, device, stream, is_open: false, span: None })
    }

    /// Starts timing, unless this work is part of an op that is being timed.
    #[inline]
    pub(super) fn begin_span(&self) -> Result<Option<Box<Span>>> {
        let is_timed = self.ctx.profile.is_active() && self.ctx.open_executors.get() == 0;
        is_timed.then(|| self.ctx.profile.begin(self.stream()).map(Box::new)).transpose()
    }

    /// Runs a pointwise program on a card now.
    #[inline]
    pub(super) fn launch(&self, program: &Program) -> Result<()> {
        let span = self.begin_span()?;
        // SAFETY: only fusion calls this, with what `submit` was given or a group of such.
        unsafe {
            if self.stream.is_none() && program.steps.iter().any(|step| step.flaw().is_some()) {
                self.ctx.fusion.note_flawed(Host.pointwise_finding_flaws(program)?);
            } else {
                self.pointwise(program)?;
            }
        }
        let Some(span) = span else { return Ok(()) };
        self.ctx.profile.count_bytes(program.bytes_moved());
        self.ctx.profile.end(*span, program.steps.iter().map(|step| step.op.name).collect::<Vec<_>>().join("+"));
        Ok(())
    }

    /// For what only a real card can do. `need` reads as in "textures need".
    pub fn gpu(&self, need: &str) -> Result<&Stream> {
        let Some(stream) = &self.stream else { bail!("{need} a GPU, but Cuda tensors are computing on the host") };
        Ok(stream)
    }

    /// For a block that it has just allocated.
    #[inline]
    pub(super) fn as_owner(&self) -> Option<Users> {
        self.stream.as_ref().map(|stream| Users::owner(stream.queue()))
    }

    /// The address of `count` elements from `offset`. Every pointer into a storage comes from here.
    #[inline]
    pub fn address<'e>(&'e self, storage: &'e Storage, offset: usize, count: usize) -> Result<AddressMut<'e>> {
        self.admit(storage, offset, count, Use { touched: count, writes: true, is_as_stored: false })
    }

    #[inline(always)]
    fn admit<'e>(&'e self, storage: &'e Storage, offset: usize, count: usize, usage: Use) -> Result<AddressMut<'e>> {
        let address = storage.locate(offset, count)?;
        if self.device != Device::Host || storage.class().cuda {
            self.admit_to_card(storage, usage.touched.min(count))?;
            if storage.is_arranged() {
                let revealed = (!usage.is_as_stored).then(|| storage.range_in_root(offset, count));
                self.admit_arranged(storage, revealed, usage.writes)?;
            }
        }
        // SAFETY: the storage holds the range.
        Ok(unsafe { Address::new(address) })
    }

    fn admit_to_card(&self, storage: &Storage, touched: usize) -> Result<()> {
        if self.is_open {
            self.ctx.profile.count_bytes(touched * storage.dtype().size());
        }
        if let Some(device) = storage.device().filter(|&device| device != self.device) {
            self.ctx.devices.check_reach(self.device, device)?;
        }
        if let Some(stream) = &self.stream {
            self.ctx.pending.admit(stream, touched * storage.dtype().size(), storage.is_exposed());
        }
        self.stream
            .as_ref()
            .zip(storage.allocation().users())
            .map_or(Ok(()), |(stream, users)| users.admit(stream.queue()))
    }

    /// The elements of a tensor, which must not be empty.
    #[inline(always)]
    pub fn write<'e>(&'e self, tensor: &'e Tensor) -> Result<ViewMut<'e>> {
        self.view(tensor, true)
    }

    #[inline(always)]
    fn view<'e>(&'e self, tensor: &'e Tensor, writes: bool) -> Result<ViewMut<'e>> {
        let layout = tensor.layout();
        let Some(storage) = tensor.storage().filter(|_| !layout.is_empty()) else { bail!("the tensor is empty") };
        let usage = Use { touched: layout.count(), writes, is_as_stored: tensor.is_as_stored() };
        let address = self.admit(storage, layout.offset(), layout.span(), usage)?;
        Ok(View { dtype: tensor.dtype(), address, sizes: layout.sizes(), strides: layout.strides() })
    }

    /// Where the elements start, if they are of this type in host memory, which needs no executor.
    #[inline(always)]
    pub fn host_start(tensor: &Tensor, dtype: DType) -> Option<usize> {
        let storage = tensor.storage().filter(|_| tensor.class() == Class::host(dtype))?;
        storage.locate(tensor.layout().offset(), tensor.layout().span()).ok()
    }

    /// As `host_start`, if they are one run.
    #[inline(always)]
    pub fn host_run(tensor: &Tensor, dtype: DType) -> Option<usize> {
        tensor.is_contiguous().then(|| Executor::host_start(tensor, dtype))?
    }

    #[inline(always)]
    pub fn read<'e>(&'e self, tensor: &'e Tensor) -> Result<View<'e>> {
        self.view(tensor, false).map(|view| view.read_only())
    }

    /// As `write`, for elements that the op adds to. From here on, running out of memory cannot add to them twice.
    pub fn update<'e>(&'e self, tensor: &'e Tensor) -> Result<ViewMut<'e>> {
        self.begin_update();
        self.write(tensor)
    }

    pub(super) fn begin_update(&self) {
        match &self.stream {
            Some(stream) => self.ctx.pending.hold(stream),
            None => self.ctx.pending.begin_host_sum(),
        }
    }
}

impl Drop for Executor<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_open {
            self.ctx.open_executors.update(|open| open - 1);
            if let Some(span) = self.span.take() {
                self.ctx.profile.end(*span, self.ctx.profile.call.get().trim_start_matches('_').into());
            }
        }
    }
}

impl Deref for Executor<'_> {
    type Target = dyn Backend;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match &self.stream {
            Some(stream) => &**stream,
            None => &Host,
        }
    }
}
