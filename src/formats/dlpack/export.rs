//! Lending a tensor.

use std::sync::Arc;

use super::CardWait;
use super::abi::{CPU, CUDA, DataType, Description, Managed};
use crate::backend::host::is_mapped;
use crate::backend::memory::Block;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Result, bail};
use crate::formats::Array;
use crate::memory::Storage;

/// The stream on which the borrower will work.
#[derive(Clone, Copy)]
pub enum Consumer {
    /// It orders its work by itself.
    Unordered,
    Stream(usize),
}

impl Consumer {
    pub const DEFAULT_STREAM: Consumer = Consumer::Stream(1);

    /// As the argument `stream` of `__dlpack__`, whose 1 and 2 are the driver's handles of its default streams.
    pub fn from_number(number: i64) -> Result<Consumer> {
        match usize::try_from(number) {
            _ if number == -1 => Ok(Consumer::Unordered),
            Ok(handle @ (1 | 2)) => Ok(Consumer::Stream(handle)),
            Ok(handle) if is_mapped(handle..=handle) => Ok(Consumer::Stream(handle)),
            _ => bail!("{number} is not a CUDA stream's handle, 1 for the default stream, 2 for a thread's, or -1"),
        }
    }
}

/// All that a loan needs, none of which belongs to a Lua state or a thread. It starts with what the borrower sees.
#[repr(C)]
struct Loan<M> {
    managed: M,
    _sizes_and_strides: Vec<i64>,
    _wait: CardWait,
    _block: Option<Arc<Block>>,
}

/// # Safety
/// The pointer must be null, or one that `export` gave and that has not been deleted.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    if !managed.is_null() {
        // SAFETY: the caller's promise, and a loan starts with this field.
        drop(unsafe { Box::from_raw(managed.cast::<Loan<M>>()) });
    }
}

/// The address of a new `M`, which keeps the memory until its deleter is called.
pub fn export<M: Managed>(ctx: &Context, array: &Array, consumer: Consumer) -> Result<usize> {
    let (tensor, device) = (&array.tensor, array.tensor.device(ctx));
    let on = ctx.on_device(device)?;
    let (storage, layout) = (tensor.storage().inspect(|storage| storage.expose()), tensor.layout());
    let data = storage.map(|storage| on.address(storage, layout.offset(), layout.span())).transpose()?;
    let mut wait = CardWait(None);
    let (device_type, device_id) = match (on.stream(), device) {
        (Some(stream), Device::Card(ordinal)) => {
            if let Consumer::Stream(handle) = consumer {
                // SAFETY: the script vouches for the handle, as the manual says.
                unsafe { stream.queue().hold_up(handle) }?;
                wait.0 = Some(stream.card);
            } else {
                stream.queue().handle()?;
            }
            (CUDA, ordinal.into())
        }
        _ => (CPU, 0),
    };
    let (rank, strides) = (array.shape.len(), if tensor.is_empty() { &[1] } else { tensor.strides() });
    let numbers: Vec<_> = array.shape.iter().chain(strides).map(|&number| number as i64).collect();
    let description = Description {
        data: data.map_or(0, |address| address.get()),
        device_type,
        device_id,
        rank: rank as i32,
        data_type: if array.is_bool { DataType::BOOL } else { DataType::of(tensor.dtype()) },
        sizes: numbers.as_ptr(),
        strides: numbers[rank..].as_ptr(),
        byte_offset: 0,
    };
    let (managed, block) = (M::new(description, Some(delete::<M>)), storage.map(Storage::lend_block));
    Ok(Box::into_raw(Box::new(Loan { managed, _sizes_and_strides: numbers, _wait: wait, _block: block })) as usize)
}
