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
    native survey { (x: Tensor) => survey(ctx, x) }
    native list_offsets { (list: Tensor, x: AnyTensor, first: usize) => list_offsets(ctx, list, x, first) }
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

/// What `apply` needs to know, in one call. There is an address only where Lua can read the elements as they are.
fn survey(ctx: &Context, x: &Tensor) -> Result<Value> {
    let is_readable = !x.class().cuda && x.dtype() == x.dtype().compute() && !x.is_empty();
    let first =
        x.storage().filter(|_| is_readable).map(|own| address(ctx, own, x.layout().offset(), x.layout().span()));
    Ok(Value::Many(vec![
        x.clone().into(),
        x.class().number().into(),
        x.count().into(),
        x.storage().map(Storage::len).into(),
        x.overlaps_itself().into(),
        x.is_contiguous().into(),
        first.transpose()?.into(),
    ]))
}

/// Fills a vector of doubles with the offsets of the elements of `x`, from a row-major position and as far as both go.
fn list_offsets(ctx: &Context, list: &Tensor, x: &Tensor, first: usize) -> Result<()> {
    let offsets = crate::backend::host::strided::offsets(x.layout(), first..x.count().min(first + list.count()));
    list.storage().map_or(Ok(()), |list| list.write_bytes(ctx, 0, bytemuck::cast_slice(&offsets)))
}

fn address(ctx: &Context, storage: &Storage, offset: usize, count: usize) -> Result<usize> {
    storage.expose();
    Ok(ctx.on_device(storage.device_or_current(ctx))?.address(storage, offset, count)?.get())
}
