//! Cards and their memory.

use super::prelude::*;
use crate::backend::cuda::{self, driver, pinned};
use crate::class::Device;
use crate::error::Error;
use crate::layout::Layout;
use crate::ops::{copy, devices};

/// What `cutorch.CudaHostAllocator` is. A storage constructor takes it first, to make a pinned storage.
pub struct PinningAllocator;

impl Named for PinningAllocator {
    const CLASS: &'static str = "torch.Allocator";
}

functions! { |ctx, call|
    /// The number of devices.
    cutorch getDeviceCount { () -> "integer" => ctx.devices.count() }
    /// The current device, on which new Cuda tensors are made and ops run.
    cutorch getDevice { () -> "integer" => Ok(usize::from(ctx.devices.current()) + 1) }
    /// Chooses the current device.
    cutorch setDevice { (device: i64) => ctx.set_device(ctx.devices.ordinal(device)?) }
    /// Waits for every stream of the current device, and raises any error that its work has left.
    cutorch synchronize { () => ctx.wait_for_card(ctx.devices.current()) }
    /// As `synchronize`, for every device in use.
    cutorch synchronizeAll {
        () => {
            ctx.flush()?;
            ctx.devices.open_cards().into_iter().try_for_each(|card| ctx.wait_for_card(card))
        },
    }
    /// A device's name, compute capability, memory and limits.
    cutorch getDeviceProperties {
        (device: Option<i64>) -> "table" => {
            let (name, numbers) = devices::properties(ctx, chosen(ctx, device)?)?;
            let fields = numbers.into_iter().map(|(key, number)| (key, number.into()));
            Ok(Value::record(fields.chain([("name", name.into())])))
        },
    }
    /// The newest CUDA that the driver supports, as 13000 for 13.0; 0 without a GPU.
    cutorch getDriverVersion {
        () -> "integer" => Ok(ctx.devices.are_real()?.then(driver::release).flatten().map_or(0, driver::Release::number)),
    }
    /// The CUDA version of the kernel compiler, as 13000 for 13.0; 0 without a GPU.
    cutorch getRuntimeVersion {
        () -> "integer" => Ok(if ctx.devices.are_real()? { cuda::loader::NVRTC.require()?.release.number() } else { 0 }),
    }
    /// Whether the current device has half-precision instructions.
    cutorch hasHalfInstructions { () -> "boolean" => architecture(ctx).map(|sm| sm >= 53) }
    /// Whether they are as fast as single-precision ones.
    cutorch hasFastHalfInstructions { () -> "boolean" => architecture(ctx).map(|sm| sm >= 60 && sm != 61) }

    /// Whether `device` may reach the memory of `peer` directly.
    cutorch getPeerToPeerAccess {
        (device: i64, peer: i64) -> "boolean" => {
            ctx.devices.has_peer_access(ctx.devices.ordinal(device)?, ctx.devices.ordinal(peer)?)
        },
    }
    /// Allows or refuses that. Without it, copies pass through the host.
    cutorch setPeerToPeerAccess {
        (device: i64, peer: i64, allowed: bool) => {
            ctx.set_peer_access(ctx.devices.ordinal(device)?, ctx.devices.ordinal(peer)?, allowed)
        },
    }
    /// Whether ops may take operands from a peer of the current device.
    cutorch getKernelPeerToPeerAccess { () -> "boolean" => Ok(ctx.devices.kernels_reach_peers.get()) }
    /// Allows or refuses that.
    cutorch setKernelPeerToPeerAccess {
        (allowed: bool) => ctx.flush().map(|()| ctx.devices.kernels_reach_peers.set(allowed)),
    }

    /// The bytes that tensors could still get on a device, and all that it has.
    cutorch getMemoryUsage {
        (device: Option<i64>) -> "integer, integer" => {
            let (room, _) = devices::memory(ctx, chosen(ctx, device)?)?;
            Ok(Value::Many(vec![room.free.into(), room.total.into()]))
        },
    }
    /// Bytes on a device (`inUse`, `peak`, `reserved`, `free`, `total`) and on the host (`hostInUse`, `pinned`).
    rcutorch memoryStats { (device: Option<i64>) -> "table" => memory_stats(ctx, chosen(ctx, device)?) }
    /// Waits for the devices, and gives memory that waits for reuse back to the driver and the system.
    rcutorch emptyCache { () => ctx.empty_caches() }
    /// Whether freed device memory is cached. `THC_CACHING_ALLOCATOR=0` turns that off.
    cutorch isCachingAllocatorEnabled { () -> "boolean" => Ok(*cuda::IS_CACHING) }
    /// Whether device memory that tensors take counts towards Lua's next collection.
    cutorch setHeapTracking {
        (enabled: bool) => {
            ctx.ledger.set_tracking(true, enabled);
            Ok(())
        },
    }
    /// Whether it lies in managed memory, which only a storage made from a pointer can.
    cutorch isManaged {
        (x: AnyTensor) -> "boolean" => x.storage().map_or(Ok(false), |storage| devices::is_managed(ctx, storage)),
        (s: AnyStorage) -> "boolean" => devices::is_managed(ctx, s),
    }

    /// As `copy`, but between a card and a contiguous pinned tensor of the same type it does not wait.
    method copyAsync { (x: Receiver, source: AnyTensor) => copy::copy_async(ctx, x, source) }
    /// A CUDA texture handle over a contiguous CudaTensor, valid until its storage is resized or freed.
    method getTextureObject for FLOAT {
        (x: Tensor) -> "integer" => devices::texture(ctx, x).map(|handle| handle as usize),
    }

    native pinning_allocator { () => Ok(PinningAllocator.into_value()) }
    native createCudaHostTensor {
        (class: Class, sizes: Sizes) => pinned_tensor(ctx, class, sizes),
        (class: Class) => pinned_tensor(ctx, class, &[]),
    }
}

/// The numbered device, or the current one.
fn chosen(ctx: &Context, number: Option<i64>) -> Result<u8> {
    number.map_or(Ok(ctx.devices.current()), |number| ctx.devices.ordinal(number))
}

fn architecture(ctx: &Context) -> Result<u32> {
    Ok(ctx.devices.card(ctx.devices.current())?.map_or(0, |card| card.architecture))
}

fn memory_stats(ctx: &Context, ordinal: u8) -> Result<Value> {
    let ((room, reserved), held) = (devices::memory(ctx, ordinal)?, ctx.ledger.holding(Device::Card(ordinal)));
    let fields = [
        ("inUse", held.now),
        ("peak", held.peak),
        ("reserved", reserved),
        ("free", room.free),
        ("total", room.total),
        ("hostInUse", ctx.ledger.holding(Device::Host).now),
        ("pinned", pinned::reserved_bytes()),
    ];
    Ok(Value::record(fields.map(|(name, bytes)| (name, bytes.into()))))
}

/// Even an empty one has its storage, so that it is pinned when it grows.
fn pinned_tensor(ctx: &Context, class: Class, sizes: &[usize]) -> Result<Tensor> {
    let layout = Layout::contiguous(0, sizes)?;
    Ok(Tensor::over(Storage::pinned(ctx, class.dtype, layout.count())?, layout))
}

/// The storage that a constructor would give, in pinned memory.
pub(super) fn pinned_storage(ctx: &Context, class: Class, args: &[Arg]) -> Result<Storage> {
    if class.cuda {
        return Err(Error::invalid(format_args!("a {} cannot be made with a host allocator", class.storage_name())));
    }
    match args {
        [] | [Arg::Nil] => Storage::pinned(ctx, class.dtype, 0),
        [Arg::Table(table)] => {
            let values = super::construction::from_table(ctx, class, *table)?;
            let storage = Storage::pinned(ctx, class.dtype, values.count())?;
            copy::copy(ctx, &Tensor::of_storage(&storage)?, &values).map(|()| storage)
        }
        [size] => Storage::pinned(ctx, class.dtype, size.count()?),
        _ => Err(Error::invalid("a size or a table expected after the allocator")),
    }
}
