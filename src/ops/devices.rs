//! What a device says about itself and its memory, and the small services of one.

use crate::backend::cuda::{self, driver};
use crate::backend::host;
use crate::backend::memory::Block;
use crate::class::{Class, Device};
use crate::context::Context;
use crate::error::{Result, bail, ensure};
use crate::memory::{Room, Storage};
use crate::tensor::Tensor;

/// About a minute, since nothing can interrupt it.
const MAX_SLEEP_CYCLES: usize = 100_000_000_000;

/// The device's room, and the bytes that the process holds on it, in use or waiting for reuse.
pub fn memory(ctx: &Context, ordinal: u8) -> Result<(Room, usize)> {
    // Deferred work keeps its temporaries.
    ctx.flush()?;
    Ok(ctx.devices.memory(ordinal)?.unwrap_or_else(|| {
        let host::PhysicalBytes { free, total } = host::physical_bytes();
        (Room { free, total }, ctx.ledger.holding(Device::Card(ordinal)).now)
    }))
}

/// The device's name, and its numbers under cutorch's names. The host has 0 for what only a card has.
pub fn properties(ctx: &Context, ordinal: u8) -> Result<(String, Vec<(&'static str, usize)>)> {
    let (card, (room, _)) = (ctx.devices.card(ordinal)?, memory(ctx, ordinal)?);
    let mut numbers = vec![("totalGlobalMem", room.total), ("freeGlobalMem", room.free)];
    for (name, attribute) in cuda::PROPERTIES {
        numbers.push((name, card.map_or(Ok(0), |card| card.attribute(attribute))?));
    }
    Ok((card.map_or(Ok("host".into()), |card| driver::name(card.ordinal))?, numbers))
}

/// Keeps the current stream busy.
pub fn sleep(ctx: &Context, cycles: usize) -> Result<()> {
    ensure!(cycles <= MAX_SLEEP_CYCLES, "cannot sleep for {cycles} cycles: the limit is {MAX_SLEEP_CYCLES}");
    ctx.on_device(Device::Card(ctx.devices.current()))?.sleep(cycles)
}

/// Refuses elements where there is no memory, as when a size or a value was given in place of an address.
pub fn check_pointer(ctx: &Context, class: Class, address: usize, count: usize) -> Result<()> {
    let bytes = count.saturating_mul(class.dtype.size());
    ensure!(address != 0 || bytes == 0, "the pointer is null");
    let is_there = is_memory(ctx, ctx.device_for(class), address, bytes)?;
    ensure!(is_there, "the number after a size is an address, but there are not {count} elements at {address:#x}");
    Ok(())
}

/// Whether the device can reach these bytes, whoever they belong to.
pub fn is_memory(ctx: &Context, device: Device, address: usize, bytes: usize) -> Result<bool> {
    let Some(last) = bytes.checked_sub(1).map(|last| address.saturating_add(last)) else { return Ok(true) };
    match if let Device::Card(ordinal) = device { ctx.devices.card(ordinal)? } else { None } {
        Some(card) => card.within(|| Ok(driver::is_known(address)? && driver::is_known(last)?)),
        None => Ok(host::is_mapped(address..=last)),
    }
}

/// Only a storage made from a pointer can be.
pub fn is_managed(ctx: &Context, storage: &Storage) -> Result<bool> {
    let is_foreign =
        storage.class().cuda && storage.len() > 0 && matches!(storage.allocation().block(), Block::Owned { .. });
    match is_foreign.then(|| ctx.devices.card(ctx.devices.current())).transpose()?.flatten() {
        Some(card) => card.within(|| driver::is_managed(storage.locate(0, 1)?)),
        None => Ok(false),
    }
}

/// The handle of a texture over the elements of a CudaTensor.
pub fn texture(ctx: &Context, x: &Tensor) -> Result<u64> {
    ensure!(x.class() == Device::Card(0).class(crate::dtype::DType::Float), "a CudaTensor expected, got {}", x.class());
    ensure!(x.is_contiguous(), "a texture needs a contiguous tensor");
    let on = ctx.on_device(x.device(ctx))?;
    x.storage().map(|storage| ctx.restore_all(storage)).transpose()?;
    let address = on.read(x)?.address;
    on.gpu("textures need")?;
    let storage = x.storage().expect("the door refuses an empty tensor");
    let allocation = storage.allocation();
    let (Block::Device(block), Some(users)) = (allocation.block(), allocation.users()) else {
        bail!("a storage made from a pointer cannot have a texture")
    };
    let handle = users.texture(block, address, x.count())?;
    storage.expose();
    on.gpu("textures need")?.queue().issue_waiting().map(|()| handle)
}
