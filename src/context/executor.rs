//! The one door to tensor memory, and the back end behind it.

use std::ops::Deref;
use std::rc::Rc;

use super::Context;
use crate::backend::cuda::Stream;
use crate::backend::host::Host;
use crate::backend::{Backend, View};
use crate::class::Device;
use crate::error::{Result, bail, ensure};
use crate::layout::Layout;
use crate::storage::Storage;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    /// Which includes reading.
    Write,
}

/// One device, ready for work. It dereferences to that device's back end.
pub struct Executor<'a> {
    pub ctx: &'a Context,
    pub device: Device,
    stream: Option<Rc<Stream>>,
}

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn new(ctx: &'a Context, device: Device) -> Result<Executor<'a>> {
        let stream = match device {
            Device::Host => None,
            Device::Card(ordinal) => ctx.devices.stream(ordinal)?,
        };
        Ok(Executor { ctx, device, stream })
    }

    /// The stream, if this device is a real card.
    pub fn stream(&self) -> Option<&Stream> {
        self.stream.as_deref()
    }

    /// The address of `count` elements from `offset`. Every pointer into a storage comes from here.
    #[inline]
    pub fn address(&self, storage: &Storage, offset: usize, count: usize, _intent: Intent) -> Result<usize> {
        let address = storage.locate(offset, count)?;
        if let Some(device) = storage.device() {
            ensure!(device == self.device, "an operand is on {device}, but the op runs on {}", self.device);
        }
        Ok(address)
    }

    /// A tensor's storage under a layout, which must not be empty.
    #[inline]
    pub fn view<'l>(&self, tensor: &Tensor, layout: &'l Layout, intent: Intent) -> Result<View<'l>> {
        let Some(storage) = tensor.storage().filter(|_| !layout.is_empty()) else { bail!("the tensor is empty") };
        let address = self.address(storage, layout.offset(), layout.span(), intent)?;
        Ok(View { dtype: tensor.dtype(), address, sizes: layout.sizes(), strides: layout.strides() })
    }

    #[inline]
    pub fn read<'t>(&self, tensor: &'t Tensor) -> Result<View<'t>> {
        self.view(tensor, tensor.layout(), Intent::Read)
    }

    #[inline]
    pub fn write<'t>(&self, tensor: &'t Tensor) -> Result<View<'t>> {
        self.view(tensor, tensor.layout(), Intent::Write)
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
