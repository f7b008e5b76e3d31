//! Borrowing a tensor.

use std::sync::{Arc, OnceLock};

use super::CardWait;
use super::abi::{CPU, CUDA, CUDA_HOST, CUDA_MANAGED, Description, Managed};
use crate::backend::Address;
use crate::backend::host::is_mapped;
use crate::backend::memory::Block;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::layout::{Dims, Layout, MAX_RANK};
use crate::memory::Storage;
use crate::ops::{copy, devices};
use crate::tensor::Tensor;

/// Calls the lender's deleter when it is dropped.
struct Debt<M: Managed>(*mut M);

// SAFETY: DLPack lets any thread call a deleter, and nothing else uses the pointer.
unsafe impl<M: Managed> Send for Debt<M> {}
// SAFETY: it has no methods.
unsafe impl<M: Managed> Sync for Debt<M> {}

impl<M: Managed> Drop for Debt<M> {
    fn drop(&mut self) {
        // SAFETY: the struct became ours in `import`, and this is its last use.
        unsafe { (*self.0).deleter().map(|delete| delete(self.0)) };
    }
}

/// A view of the lender's memory, or a copy if that is read-only. After a failure the struct is still the caller's.
///
/// # Safety
/// If there is memory at the address, it must be an `M` that tells the truth, and that nobody else will delete.
pub unsafe fn import<M: Managed>(ctx: &Context, address: usize) -> Result<Tensor> {
    // SAFETY: the caller's promise, and any bits are valid in either struct.
    let managed = unsafe { &items(address as *const M, 1)?[0] };
    let (description, is_read_only) = (managed.description()?, managed.is_read_only());
    let (device, dtype) = (device_of(ctx, &description)?, description.data_type.dtype()?);
    // SAFETY: the caller's promise.
    let layout = unsafe { layout_of(&description) }?;
    let owner = Arc::new(OnceLock::new());
    let mut tensor = Tensor::empty(device.class(dtype));
    if !layout.is_empty() {
        let start = description.data.wrapping_add(description.byte_offset as usize);
        let is_there = devices::is_memory(ctx, device, start, layout.span() * dtype.size())?;
        ensure!(is_there, "it describes {} elements at {start:#x}, where {device} has no such memory", layout.span());
        // SAFETY: the memory is there, and the lender keeps it until the owner calls its deleter.
        let storage = unsafe {
            let block = Block::Owned { address: Address::new(start), _owner: Box::new(owner.clone()) };
            Storage::over(block, device, dtype, layout.span())
        }?;
        tensor = Tensor::over(storage, layout);
    }
    if is_read_only {
        tensor = copy::copy_on(ctx, device, dtype, &tensor)?;
    }
    let card = if let Device::Card(ordinal) = device { ctx.devices.card(ordinal)? } else { None };
    // The copy may be waiting in the queue, where a wait for the card would not find it.
    if is_read_only && card.is_some() {
        ctx.on_device(device)?.stream().map(|stream| stream.queue().handle()).transpose()?;
    }
    owner.get_or_init(|| (CardWait(card), Debt(address as *mut M)));
    Ok(tensor)
}

fn device_of(ctx: &Context, description: &Description) -> Result<Device> {
    match description.device_type {
        CPU | CUDA_HOST => Ok(Device::Host),
        CUDA | CUDA_MANAGED => {
            ensure!(ctx.devices.are_real()?, "it is on a GPU, but Cuda tensors are computing on the host");
            ctx.devices.ordinal(i64::from(description.device_id) + 1).map(Device::Card)
        }
        other => bail!("its device has the type {other}: only the host (1, 3) and CUDA (2, 13) are supported"),
    }
}

/// No dimensions become one element.
///
/// # Safety
/// As `items`, for its sizes and strides.
unsafe fn layout_of(description: &Description) -> Result<Layout> {
    let rank = description.rank as usize;
    ensure!(rank <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {}", description.rank);
    if rank == 0 {
        return Layout::contiguous(0, &[1]);
    }
    // SAFETY: the caller's promise.
    let signed = unsafe { items(description.sizes, rank) }?;
    let negative = |_| Error::invalid(format_args!("size {} is negative", Shape(signed)));
    let sizes = signed.iter().map(|&size| usize::try_from(size).map_err(negative)).collect::<Result<Dims>>()?;
    let packed = Layout::contiguous(0, &sizes)?;
    if description.strides.is_null() || packed.is_empty() {
        return Ok(packed);
    }
    // SAFETY: the caller's promise.
    let given = unsafe { items(description.strides, rank) }?;
    let stride = |dim: usize| match usize::try_from(given[dim]) {
        // Libraries leave anything in a stride that is never taken.
        _ if sizes[dim] == 1 => Ok(packed.strides()[dim]),
        Ok(stride) => Ok(stride),
        Err(_) => bail!("no tensor has negative strides, as in {given:?}: make a contiguous copy first"),
    };
    Layout::new(0, &sizes, &(0..rank).map(stride).collect::<Result<Dims>>()?)
}

/// # Safety
/// If there is memory at `first`, it must hold `count` items, at least one, for `'a`.
unsafe fn items<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    let (start, bytes) = (first as usize, count * size_of::<T>());
    let is_there = first.is_aligned() && start != 0 && is_mapped(start..=start.saturating_add(bytes - 1));
    ensure!(is_there, "a pointer to a DLPack tensor expected, but there is nothing at {start:#x}");
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}
