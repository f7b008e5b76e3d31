//! The storage classes.

use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Weak};

use super::construction::from_table;
use super::devices::{PinningAllocator, pinned_storage};
use super::prelude::*;
use super::queries::{device_number, to_table};
use crate::backend::Address;
use crate::backend::host::filled;
use crate::backend::memory::Block;
use crate::error::{bail, ensure};
use crate::memory::Sharing;
use crate::ops::{copy, devices, pointwise};

/// Tells whether a storage over a Lua value's memory is still there, in any state.
pub struct Anchor(Weak<()>);

impl Named for Anchor {
    const CLASS: &'static str = "rcutorch.Anchor";
}

functions! { |ctx, call|
    native new_storage { (class: Class, args: Rest) => construct(ctx, class, args) }
    native anchored_storage {
        (class: Class, size: usize, address: usize) => {
            let owner = Arc::new(());
            let anchor = Anchor(Arc::downgrade(&owner));
            let storage = at_address(ctx, class, size, address, owner)?;
            Ok(Value::Many(vec![storage.into(), anchor.into_value()]))
        },
    }
    native is_anchor_held { (anchor: Object<Anchor>) => Ok(anchor.0.strong_count() > 0) }
    native storage_index { (s: Storage, index: i64) => s.get(ctx, position(s, index)?) }
    native storage_assign { (s: Storage, index: i64, value: Scalar) => s.set(ctx, position(s, index)?, value) }

    /// The number of elements.
    storage size { (s: Storage) -> "integer" => Ok(s.len()) }
    /// `#s`: the number of elements.
    storage __len { (s: Storage, ignored: Rest) -> "integer" => Ok(s.len()) }
    /// Changes the number of elements, keeping those that fit. Its tensors follow.
    storage resize { (s: Storage, size: usize) -> "Storage" => s.resize(ctx, size).map(receiver) }
    /// Sets every element.
    storage fill {
        (s: Storage, value: Scalar) -> "Storage" => pointwise::fill(ctx, &Tensor::of_storage(s)?, value).map(receiver),
    }
    /// Copies the elements of a storage of any class with as many.
    storage copy {
        (s: Storage, source: AnyStorage) -> "Storage" => {
            copy::copy(ctx, &Tensor::of_storage(s)?, &Tensor::of_storage(source)?).map(receiver)
        },
    }
    /// The elements as a list.
    storage totable { (s: Storage) -> "table" => to_table(ctx, &Tensor::of_storage(s)?) }
    /// The bytes as a string; or resizes the storage to hold a string's.
    storage string for TEXT {
        (s: Storage) -> "string" => {
            let mut bytes = filled(0, s.len())?;
            s.read_bytes(ctx, 0, &mut bytes).map(|()| bytes)
        },
        (s: Storage, text: Bytes) -> "Storage" => s.resize(ctx, text.len()).and_then(|()| s.write_bytes(ctx, 0, text)).map(receiver),
    }
    /// The number of its card; 0 if it is on the host or has no memory yet.
    storage getDevice { (s: Storage) -> "integer" => Ok(device_number(Some(s))) }
}

fn receiver((): ()) -> Value {
    Value::Argument(0)
}

#[inline]
fn position(storage: &Storage, index: i64) -> Result<usize> {
    ensure!(
        (1..=storage.len() as i64).contains(&index),
        "index {index} out of bounds of a storage of {}",
        storage.len()
    );
    Ok(index as usize - 1)
}

fn at_address(ctx: &Context, class: Class, len: usize, address: usize, owner: Arc<()>) -> Result<Storage> {
    devices::check_pointer(ctx, class, address, len)?;
    // SAFETY: the memory is there. For whose it is the script vouches, as the manual says.
    unsafe {
        let block = Block::Owned { address: Address::new(address), _owner: Box::new(owner) };
        Storage::over(block, ctx.device_for(class), class.dtype, len)
    }
}

fn construct(ctx: &Context, class: Class, args: &[Arg]) -> Result<Storage> {
    let given = |position: usize| args.get(position).filter(|arg| !matches!(arg, Arg::Nil));
    let flag = |position: usize| given(position).map_or(Ok(false), Arg::boolean);
    match (given(0), given(1)) {
        (None, None) => Storage::new(ctx, class, 0),
        (Some(Arg::Object(allocator)), _) if allocator.object::<PinningAllocator>().is_some() => {
            pinned_storage(ctx, class, &args[1..])
        }
        (Some(Arg::Table(table)), _) => {
            let values = from_table(ctx, class, *table)?;
            ensure!(values.rank() <= 1, "element at index 1 is not a number");
            values.storage().cloned().map_or_else(|| Storage::new(ctx, class, 0), Ok)
        }
        (Some(Arg::String(name)), _) => {
            ensure!(!class.cuda, "a file cannot be mapped into a {}", class.storage_name());
            let sharing = match (flag(1)?, flag(3)?) {
                (false, _) => Sharing::Private,
                (true, false) => Sharing::File,
                (true, true) => Sharing::SharedMemory,
            };
            let len = given(2).map_or(Ok(0), Arg::count)?;
            Storage::mapped(std::ffi::OsStr::from_bytes(name).as_ref(), class.dtype, sharing, len)
        }
        (Some(Arg::Storage(userdata, own)), offset) if *own == class => {
            let (whole, offset) = (userdata.storage()?, offset.map_or(Ok(0), |offset| offset.position("offset"))?);
            whole.window(offset, given(2).map_or(Ok(whole.len().saturating_sub(offset)), Arg::count)?)
        }
        (Some(size @ (Arg::Number(_) | Arg::Integer(_))), None) => Storage::new(ctx, class, size.count()?),
        (Some(size @ (Arg::Number(_) | Arg::Integer(_))), Some(pointer)) => {
            at_address(ctx, class, size.count()?, pointer.count()?, Arc::default())
        }
        _ => bail!("a size, a table, a file name, a {} or a size and a pointer expected", class.storage_name()),
    }
}
