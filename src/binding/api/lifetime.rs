//! `retain` and `free`, made safe: they count, and at most let go of one handle.

use super::prelude::*;

functions! { |ctx, call|
    /// Keeps its memory alive, even when no Lua value refers to it, until a `free` undoes this.
    method retain {
        (x: Any) => match x {
            Arg::Tensor(userdata, _) => userdata.tensor().map(|_| userdata.retained.update(|count| count.saturating_add(1))),
            other => Err(other.unexpected("tensor")),
        },
    }
    /// Undoes a `retain`. Otherwise lets go of the storage at once, and leaves the tensor empty.
    method free {
        (x: Any) => match x {
            Arg::Tensor(userdata, class) => match userdata.retained.replace(userdata.retained.get().saturating_sub(1)) {
                0 => userdata.set_tensor(Tensor::empty(class)).map(|()| userdata.set_link(None)),
                _ => Ok(()),
            },
            other => Err(other.unexpected("tensor")),
        },
    }

    /// Keeps it alive, even when no Lua value refers to it, until a `free` undoes this.
    storage retain {
        (s: Storage) => {
            s.retain();
            Ok(())
        },
    }
    /// Undoes a `retain`. Otherwise lets go of the memory, which tensors may still hold, and leaves this empty.
    storage free {
        (s: Storage) => match call.args[0] {
            Arg::Storage(userdata, class) if !s.release() => userdata.set_storage(Storage::new(ctx, class, 0)?),
            _ => Ok(()),
        },
    }
}
