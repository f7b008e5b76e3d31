//! Handing storages to other Lua states. On a card, each handover is behind a fence.

use super::Context;
use crate::backend::cuda::{Fence, Users};
use crate::class::Device;
use crate::error::{Result, ensure};
use crate::memory::{Edition, Storage, Ticket};

/// A storage that has left one state and not yet reached another.
pub struct Parcel {
    ticket: Ticket,
    /// After the work that the sender's current stream held.
    fence: Option<Fence>,
    /// For a Cuda class, whether the sender computes on real cards.
    is_from_real_cards: Option<bool>,
}

impl Parcel {
    /// The same for all parcels of one storage.
    pub fn identity(&self) -> usize {
        self.ticket.identity()
    }
}

impl Context {
    pub fn send(&self, storage: &Storage) -> Result<Parcel> {
        let is_from_real_cards = storage.class().cuda.then(|| self.devices.are_real()).transpose()?;
        self.restore_all(storage)?;
        let fence = self.fence_after(storage)?;
        Ok(Parcel { ticket: self.shared.offer(storage), fence, is_from_real_cards })
    }

    pub fn receive(&self, Parcel { ticket, fence, is_from_real_cards }: &Parcel) -> Result<Storage> {
        if let Some(were_real) = *is_from_real_cards {
            ensure!(were_real == self.devices.are_real()?, "the two Lua states differ in RCUTORCH_DEVICE");
        }
        self.arrive(ticket.device(), fence.as_ref())?;
        self.storage_moved();
        self.shared.accept(ticket, &|edition| self.take_up(edition))
    }

    /// Takes up the resizes of other states.
    pub(super) fn follow_resizes(&self) -> Result<()> {
        self.storage_moved();
        self.shared.follow_resizes(&|edition| self.take_up(edition))
    }

    pub(super) fn resize_shared(&self, storage: &Storage, resize: impl FnOnce() -> Result<()>) -> Result<()> {
        self.shared
            .publish(storage, &|edition| self.take_up(edition), || resize().and_then(|()| self.fence_after(storage)))
    }

    /// Launches deferred work, and marks the current stream of the storage's card, if it is on one.
    fn fence_after(&self, storage: &Storage) -> Result<Option<Fence>> {
        let Some(device) = storage.device() else { return Ok(None) };
        let on = self.on_device(device)?;
        // This puts the stream behind whatever had the memory before.
        on.address(storage, 0, 0)?;
        on.stream().map(|stream| stream.queue().fence()).transpose()
    }

    fn take_up(&self, edition: &Edition) -> Result<Option<Users>> {
        self.arrive(edition.device(), edition.fence.as_ref())
    }

    fn arrive(&self, device: Option<Device>, fence: Option<&Fence>) -> Result<Option<Users>> {
        let Some(Device::Card(ordinal)) = device else { return Ok(None) };
        let Some(stream) = self.devices.stream(self.devices.ordinal(i64::from(ordinal) + 1)?)? else { return Ok(None) };
        fence.map(|fence| stream.queue().wait_for(fence)).transpose()?;
        Ok(Some(Users::visitor(stream.queue())))
    }
}
