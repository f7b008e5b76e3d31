//! NumPy and safetensors files.

use super::prelude::*;
use crate::binding::lua;
use crate::class::Device;
use crate::dtype::DType;
use crate::error::{Error, bail, ensure};
use crate::formats::npy::{self, Strings};
use crate::formats::npz::{self, Member};
use crate::formats::{Array, safetensors};
use crate::layout::{Dims, MAX_RANK};

functions! { |ctx, call|
    /// Reads a NumPy `.npy` file. With `{device = "cuda"}` the tensor goes straight to the current device.
    rcutorch loadnpy {
        (path: Path, options: Option<Table>) -> "Tensor" => about(path, npy::load(ctx, path, device(ctx, options)?)),
    }
    /// Writes a NumPy `.npy` file. Mode `"a"` adds to the file's array along the first dimension.
    rcutorch savenpy {
        (path: Path, x: Tensor, mode: Option<Text>) => match mode {
            None | Some("w") => about(path, npy::save(ctx, path, &Array::of(x))),
            Some("a") => about(path, npy::append(ctx, path, &Array::of(x))),
            Some(other) => bail!("the mode must be 'w' or 'a', not '{other}'"),
        },
    }

    // `archives.lua` wraps these. The shapes are those of the file, by name, where they may differ from the tensors'.
    native loadnpz {
        (path: Path, options: Option<Table>) => {
            Ok(map(about(path, npz::load(ctx, path, device(ctx, options)?))?.into_iter().map(member_record)))
        },
    }
    native loadsafetensors {
        (path: Path, options: Option<Table>) => {
            let (arrays, notes) = about(path, safetensors::load(ctx, path, device(ctx, options)?))?;
            let members = arrays.into_iter().map(|(name, array)| member_record((name, Ok(Member::Numbers(array)))));
            Ok(Value::Many(vec![map(members), map(notes)]))
        },
    }
    native savenpz {
        (path: Path, members: Table, options: Option<Table>, shapes: Option<Table>) => {
            let compress = option(options, "compress", |value| match value {
                Arg::Boolean(compress) => Ok(compress),
                other => Err(other.unexpected("boolean")),
            })?;
            let mut members = by_name(members, |value| member(ctx, value))?;
            reshape(shapes, members.iter_mut().filter_map(|(name, member)| match member {
                Member::Numbers(array) => Some((&*name, array)),
                Member::Strings(_) => None,
            }))?;
            about(path, npz::save(ctx, path, &members, compress.unwrap_or(false)))
        },
    }
    native savesafetensors {
        (path: Path, tensors: Table, metadata: Option<Table>, shapes: Option<Table>) => {
            let notes = metadata.map_or(Ok(Vec::new()), |table| by_name(table, text))?;
            let mut arrays = by_name(tensors, |value| Ok(Array::of(&value.tensor()?)))?;
            reshape(shapes, arrays.iter_mut().map(|(name, array)| (&*name, array)))?;
            about(path, safetensors::save(ctx, path, arrays, notes.into_iter().collect()))
        },
    }
    native is_utf8 { (bytes: Bytes) => Ok(str::from_utf8(bytes).is_ok()) }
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

/// As `rcutorch.Member` in `archives.lua`.
fn member_record((name, member): (String, Result<Member>)) -> (String, Value) {
    let record = match member {
        Ok(Member::Numbers(Array { tensor, shape })) => {
            Value::record([("tensor", tensor.into()), ("shape", Value::list(shape))])
        }
        Ok(Member::Strings(Strings { text, ends, shape, fortran_order })) => Value::record([
            ("text", text.into()),
            ("ends", ends.into()),
            ("shape", Value::list(shape)),
            ("fortran_order", fortran_order.into()),
        ]),
        Err(problem) => Value::record([("problem", problem.to_string().into())]),
    };
    (name, record)
}

fn member(ctx: &Context, value: Arg) -> Result<Member> {
    match (value, value.as_scalar()) {
        (Arg::Tensor(..), _) => Ok(Member::Numbers(Array::of(&value.tensor()?))),
        (Arg::String(_) | Arg::Table(_), _) => {
            let mut strings = Strings::default();
            gather(&mut strings, value, 0).map(|()| Member::Strings(strings))
        }
        (_, Some(number)) => {
            let dtype = match number {
                Scalar::Int(_) => DType::Long,
                Scalar::Float(_) => DType::Double,
                Scalar::Complex(_) => DType::ZDouble,
            };
            let tensor = Tensor::on(ctx, Device::Host, dtype, &[1])?;
            tensor.storage().map_or(Ok(()), |storage| storage.set(ctx, 0, number))?;
            Ok(Member::Numbers(Array { tensor, shape: Dims::new() }))
        }
        _ => Err(value.unexpected("tensor, number, string or list of strings")),
    }
}

/// Adds a string, or nested lists of them. The first list at each depth gives the size there.
fn gather(strings: &mut Strings, value: Arg, depth: usize) -> Result<()> {
    const UNEVEN: &str = "its lists of strings differ in length or depth";
    let list = match value {
        Arg::String(string) if depth == strings.shape.len() => return strings.push(string),
        Arg::String(_) => bail!("{UNEVEN}"),
        Arg::Table(list) => list,
        other => return Err(other.unexpected("a list of strings")),
    };
    ensure!(depth < MAX_RANK, "its lists are nested more than {MAX_RANK} deep");
    if depth == strings.shape.len() && strings.ends.is_empty() {
        strings.shape.push(list.len());
    }
    let mut fields = 0;
    list.for_each(|_, _| {
        fields += 1;
        Ok(())
    })?;
    ensure!(fields == list.len(), "a table must be a list of strings, with no other keys");
    ensure!(strings.shape.get(depth) == Some(&fields), "{UNEVEN}");
    (1..=fields).try_for_each(|number| list.item(number, |item| gather(strings, item, depth + 1)))
}

/// Gives arrays the shapes that they were loaded with.
fn reshape<'a>(shapes: Option<lua::Table>, arrays: impl Iterator<Item = (&'a String, &'a mut Array)>) -> Result<()> {
    let Some(shapes) = shapes else { return Ok(()) };
    let shapes = by_name(shapes, |shape| match shape {
        Arg::Table(sizes) => sizes.items(|size| size.count()),
        other => Err(other.unexpected("table")),
    })?;
    for (name, array) in arrays {
        if let Ok(found) = shapes.binary_search_by(|(other, _)| other.cmp(name)) {
            array.shape = shapes[found].1[..].into();
        }
    }
    Ok(())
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
