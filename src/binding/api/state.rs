//! The module's own settings, and what its Lua needs to know.

use super::prelude::*;

functions! { |ctx, call|
    /// Where Cuda tensors compute: `"cuda"` on a GPU, `"host"` without one.
    rcutorch backend { () -> "string" => Ok(if ctx.devices.are_real()? { "cuda" } else { "host" }) }

    native version { () => Ok(env!("CARGO_PKG_VERSION")) }
    native classes { () => Ok(Value::list(Class::all().map(describe))) }
    native set_default_class {
        (class: Class) => {
            ctx.default_class.set(class);
            Ok(())
        },
    }
    native quick_calls { () => Ok(&raw const crate::binding::lua::QUICK_CALLS as usize) }
    native moves_address { () => Ok(ctx.moves.as_ptr() as usize) }
    native address { (x: Tensor) => x.storage().map(|s| address(ctx, s, x.layout().offset(), x.layout().span())).transpose() }
    native address { (s: Storage) => address(ctx, s, 0, s.len()) }
}

fn describe(class: Class) -> Value {
    Value::record([
        ("number", class.number().into()),
        ("stem", class.stem().into()),
        ("type", format!("{:?}", class.dtype).into()),
        ("bit", (1usize << class.dtype as usize).into()),
        ("size", class.dtype.size().into()),
        ("conversion", class.conversion().into()),
        ("cuda", class.cuda.into()),
        ("half", class.dtype.is_half().into()),
        ("complex", class.dtype.is_complex().into()),
    ])
}

fn address(ctx: &Context, storage: &Storage, offset: usize, count: usize) -> Result<usize> {
    storage.expose();
    Ok(ctx.on_device(storage.device_or_current(ctx))?.address(storage, offset, count)?.get())
}
