//! NumPy and safetensors files.

use super::prelude::*;
use crate::binding::lua;
use crate::binding::options::{each_option, listed};
use crate::class::Device;
use crate::dtype::DType;
use crate::error::{Error, bail, ensure};
use crate::formats::npy::{self, Strings};
use crate::formats::npz::{self, Member};
use crate::formats::{Array, Kind, Request, safetensors};
use crate::layout::{Dims, MAX_RANK};

const ARCHIVE_OPTIONS: &[&str] = &["device", "type", "names"];

functions! { |ctx, call|
    /// Reads a NumPy `.npy` file. With `{device = "cuda"}` the tensor goes straight to the current device, and with a
    /// `type`, such as `"float"` or `"torch.CudaTensor"`, it is converted on its way.
    rcutorch loadnpy {
        (path: Path, options: Option<Table>) -> "Tensor" => {
            Kind::Npy.explain(path, npy::load(ctx, path, &request(ctx, options, &["device", "type"])?))
        },
    }
    /// Writes a NumPy `.npy` file. Mode `"a"` adds to the file's array along the first dimension. With `{bool = true}`
    /// Bytes are saved as booleans.
    rcutorch savenpy {
        (path: Path, x: Tensor, mode: Option<Text>, options: Option<Table>) => {
            let mut array = Array::of(x);
            each_option(options, &["bool"], |_, value| if value.boolean()? { array.mark_as_bool() } else { Ok(()) })?;
            match mode {
                None | Some("w") => about(path, npy::save(ctx, path, &array)),
                Some("a") => about(path, npy::append(ctx, path, &array)),
                Some(other) => bail!("the mode must be 'w' or 'a', not '{other}'"),
            }
        },
    }

    // `archives.lua` wraps these. The shapes are those of the file, by name, where they may differ from the tensors'.
    native loadnpz {
        (path: Path, options: Option<Table>) => {
            let members = Kind::Npz.explain(path, npz::load(ctx, path, &request(ctx, options, ARCHIVE_OPTIONS)?))?;
            Ok(map(members.into_iter().map(member_record)))
        },
    }
    native loadsafetensors {
        (path: Path, options: Option<Table>) => {
            let request = request(ctx, options, ARCHIVE_OPTIONS)?;
            let (arrays, notes) = Kind::Safetensors.explain(path, safetensors::load(ctx, path, &request))?;
            let members = arrays.into_iter().map(|(name, array)| member_record((name, Ok(Member::Numbers(array)))));
            Ok(Value::Many(vec![map(members), map(notes)]))
        },
    }
    native savenpz {
        (path: Path, members: Table, options: Option<Table>, shapes: Option<Table>) => {
            let (mut members, mut compress) = (by_name(members, |value| member(ctx, value))?, false);
            let mut arrays: Vec<_> = members.iter_mut().filter_map(|(name, member)| match member {
                Member::Numbers(array) => Some((&*name, array)),
                Member::Strings(_) => None,
            }).collect();
            each_option(options, &["compress", "bool"], |option, value| match option {
                "compress" => value.boolean().map(|wanted| compress = wanted),
                _ => mark_masks(value, &mut arrays),
            })?;
            reshape(shapes, arrays)?;
            about(path, npz::save(ctx, path, &members, compress))
        },
    }
    native savesafetensors {
        (path: Path, tensors: Table, metadata: Option<Table>, options: Option<Table>, shapes: Option<Table>) => {
            let notes = metadata.map_or(Ok(Vec::new()), |table| by_name(table, text))?;
            let mut members = by_name(tensors, |value| Ok(Array::of(&value.tensor()?)))?;
            let mut arrays: Vec<_> = members.iter_mut().map(|(name, array)| (&*name, array)).collect();
            each_option(options, &["bool"], |_, value| mark_masks(value, &mut arrays))?;
            reshape(shapes, arrays)?;
            about(path, safetensors::save(ctx, path, members, notes.into_iter().collect()))
        },
    }
    native advice_unless_t7 { (path: Path) => Ok(Kind::T7.advice_for(path)) }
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

fn names(arg: Arg) -> Result<Vec<String>> {
    let Arg::Table(list) = arg else { return Err(arg.unexpected("a list of names")) };
    check_list(list).and_then(|()| list.items(text))
}

fn check_list(table: lua::Table) -> Result<()> {
    let mut fields = 0;
    table.for_each(|_, _| {
        fields += 1;
        Ok(())
    })?;
    ensure!(fields == table.len(), "a table must be a list of strings, with no other keys");
    Ok(())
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
        Ok(Member::Numbers(Array { tensor, shape, is_bool })) => {
            Value::record([("tensor", tensor.into()), ("shape", Value::list(shape)), ("is_bool", is_bool.into())])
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
            Ok(Member::Numbers(Array { tensor, shape: Dims::new(), is_bool: false }))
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
    check_list(list)?;
    ensure!(strings.shape.get(depth) == Some(&list.len()), "{UNEVEN}");
    (1..=list.len()).try_for_each(|number| list.item(number, |item| gather(strings, item, depth + 1)))
}

/// Gives arrays the shapes that they were loaded with.
fn reshape(shapes: Option<lua::Table>, arrays: Vec<(&String, &mut Array)>) -> Result<()> {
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

/// `which` lists names, or is true for all Bytes. The arrays are in the order of their names.
fn mark_masks(which: Arg, arrays: &mut [(&String, &mut Array)]) -> Result<()> {
    if let Arg::Boolean(all) = which {
        let bytes = arrays.iter_mut().filter(|(_, array)| all && array.tensor.dtype() == DType::Byte);
        return bytes.map(|(_, array)| array).try_for_each(|array| array.mark_as_bool());
    }
    names(which)?.iter().try_for_each(|name| match arrays.binary_search_by(|(other, _)| other.as_str().cmp(name)) {
        Ok(found) => arrays[found].1.mark_as_bool().map_err(|error| Error::invalid(format_args!("'{name}': {error}"))),
        Err(_) => bail!("no tensor is named '{name}'"),
    })
}

/// A class decides the device too. A type such as `float` leaves that open.
fn element_type(name: &str) -> Result<(DType, Option<bool>)> {
    let short_names = DType::ALL.map(|dtype| Class::host(dtype).conversion());
    match (Class::from_tensor_name(name.as_bytes()), short_names.iter().position(|short| short == name)) {
        (Some(class), _) => Ok((class.dtype, Some(class.cuda))),
        (_, Some(number)) => Ok((DType::ALL[number], None)),
        _ => bail!("'{name}' is neither a class, such as 'torch.FloatTensor', nor {}", listed(&short_names)),
    }
}

fn request(ctx: &Context, options: Option<lua::Table>, known: &[&str]) -> Result<Request> {
    let (mut is_cuda, mut element, mut wanted) = (None, None, None);
    each_option(options, known, |option, value| {
        match option {
            "type" => element = Some(element_type(&text(value)?)?),
            "names" => wanted = Some(names(value)?.into_iter().collect()),
            _ => match text(value)?.as_str() {
                device @ ("host" | "cpu" | "cuda") => is_cuda = Some(device == "cuda"),
                other => bail!("the device must be 'cuda' or 'host', not '{other}'"),
            },
        }
        Ok(())
    })?;
    let class_is_cuda = element.and_then(|(_, is_cuda)| is_cuda);
    ensure!(
        is_cuda.zip(class_is_cuda).is_none_or(|(asked, implied)| asked == implied),
        "the class in 'type' is not on that device: leave 'device' out, or give a type such as 'float'"
    );
    let device =
        if is_cuda.or(class_is_cuda) == Some(true) { Device::Card(ctx.devices.current()) } else { Device::Host };
    Ok(Request { device, dtype: element.map(|(dtype, _)| dtype), names: wanted })
}
