//! NumPy and safetensors files.

use super::prelude::*;
use crate::binding::lua;
use crate::class::Device;
use crate::error::{Error, bail};
use crate::formats::{NamedTensors, npy, npz, safetensors};

functions! { |ctx, call|
    /// Reads a NumPy `.npy` file. With `{device = "cuda"}` the tensor goes straight to the current device.
    rcutorch loadnpy {
        (path: Path, options: Option<Table>) -> "Tensor" => about(path, npy::load(ctx, path, device(ctx, options)?)),
    }
    /// Reads a NumPy `.npz` archive as a table of tensors by name. It takes the options of `loadnpy`.
    rcutorch loadnpz {
        (path: Path, options: Option<Table>) -> "table" => about(path, npz::load(ctx, path, device(ctx, options)?)).map(map),
    }
    /// Reads a safetensors file as a table of tensors by name, and its metadata. It takes the options of `loadnpy`.
    rcutorch loadsafetensors {
        (path: Path, options: Option<Table>) -> "table, table" => {
            let (tensors, notes) = about(path, safetensors::load(ctx, path, device(ctx, options)?))?;
            Ok(Value::Many(vec![map(tensors), map(notes)]))
        },
    }
    /// Writes a NumPy `.npy` file. Mode `"a"` adds to the file's array along the first dimension.
    rcutorch savenpy {
        (path: Path, x: Tensor, mode: Option<Text>) => match mode {
            None | Some("w") => about(path, npy::save(ctx, path, x)),
            Some("a") => about(path, npy::append(ctx, path, x)),
            Some(other) => bail!("the mode must be 'w' or 'a', not '{other}'"),
        },
    }
    /// Writes a table of tensors by name as a NumPy `.npz` archive, deflated with `{compress = true}`.
    rcutorch savenpz {
        (path: Path, tensors: Table, options: Option<Table>) => {
            let compress = option(options, "compress", |value| match value {
                Arg::Boolean(compress) => Ok(compress),
                other => Err(other.unexpected("boolean")),
            })?;
            about(path, npz::save(ctx, path, &named_tensors(tensors)?, compress.unwrap_or(false)))
        },
    }
    /// Writes a table of tensors by name as a safetensors file, with a table of strings as its metadata.
    rcutorch savesafetensors {
        (path: Path, tensors: Table, metadata: Option<Table>) => {
            let notes = metadata.map_or(Ok(Vec::new()), |table| by_name(table, text))?;
            about(path, safetensors::save(ctx, path, named_tensors(tensors)?, notes.into_iter().collect()))
        },
    }
}

fn about<T>(path: &std::path::Path, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| error.in_file(path))
}

fn map<T: Into<Value>>(entries: impl IntoIterator<Item = (String, T)>) -> Value {
    Value::Map(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
}

fn text(arg: Arg) -> Result<String> {
    let Arg::String(bytes) = arg else { return Err(arg.unexpected("string")) };
    String::from_utf8(bytes.to_vec()).map_err(Error::invalid)
}

/// What `read` makes of each value of a table whose keys are names, in their order.
fn by_name<T>(table: lua::Table, read: impl Fn(Arg) -> Result<T>) -> Result<Vec<(String, T)>> {
    let mut entries = Vec::new();
    table.for_each(|key, value| {
        let name = text(key).map_err(|error| Error::invalid(format_args!("a key is not a name: {error}")))?;
        let value = read(value).map_err(|error| Error::invalid(format_args!("'{name}': {error}")))?;
        entries.push((name, value));
        Ok(())
    })?;
    entries.sort_by(|(left, _), (right, _)| left.cmp(right));
    Ok(entries)
}

fn named_tensors(table: lua::Table) -> Result<NamedTensors> {
    by_name(table, |value| value.tensor())
}

/// The value of a function's one option.
fn option<T>(options: Option<lua::Table>, name: &str, read: impl Fn(Arg) -> Result<T>) -> Result<Option<T>> {
    let Some(options) = options else { return Ok(None) };
    let mut found = None;
    options.for_each(|key, value| match text(key) {
        Ok(key) if key == name => read(value).map(|value| found = Some(value)),
        other => bail!("unknown option '{}': the only one is '{name}'", other.unwrap_or_else(|_| key.type_name())),
    })?;
    Ok(found)
}

fn device(ctx: &Context, options: Option<lua::Table>) -> Result<Device> {
    match option(options, "device", text)?.as_deref() {
        None | Some("host" | "cpu") => Ok(Device::Host),
        Some("cuda") => Ok(Device::Card(ctx.devices.current())),
        Some(other) => bail!("the device must be 'cuda' or 'host', not '{other}'"),
    }
}
