//! `retain` and `free`, made safe: they count, and at most let go of one handle.

use super::prelude::*;
use crate::binding::lua::Userdata;

functions! { |ctx, call|
    /// Makes the next `free` do nothing.
    method retain { (x: Tensor) => retain(call.args[0]) }
    /// Undoes a `retain`. Otherwise lets go of the storage at once, and leaves the tensor empty.
    method free {
        (x: Any) => match x {
            Arg::Tensor(userdata, class) => free_unless_retained(userdata, || userdata.set_tensor(Tensor::empty(class))),
            other => Err(other.unexpected("tensor")),
        },
    }

    /// Makes the next `free` do nothing.
    storage retain { (s: Storage) => retain(call.args[0]) }
    /// Undoes a `retain`. Otherwise lets go of the memory, which tensors may still hold, and leaves this empty.
    storage free {
        (s: Storage) => match call.args[0] {
            Arg::Storage(userdata, class) => free_unless_retained(userdata, || userdata.set_storage(Storage::new(ctx, class, 0)?)),
            other => Err(other.unexpected("storage")),
        },
    }
}

fn retain(object: Arg) -> Result<()> {
    if let Arg::Tensor(userdata, _) | Arg::Storage(userdata, _) = object {
        userdata.retained.update(|count| count.saturating_add(1));
    }
    Ok(())
}

fn free_unless_retained(userdata: &Userdata, release: impl FnOnce() -> Result<()>) -> Result<()> {
    let retained = userdata.retained.get();
    userdata.retained.set(retained.saturating_sub(1));
    if retained == 0 { release() } else { Ok(()) }
}
