//! What the package `hdf5` is made of.

use std::ops::Range;

use super::prelude::*;
use crate::error::{Error, bail};
use crate::formats::Kind;
use crate::formats::hdf5::{Chunking, Handle, Link, Mode};

impl Named for Handle {
    const CLASS: &'static str = "rcutorch.HDF5Handle";
}

functions! { |ctx, call|
    native hdf5_open { (path: Path, mode: Text) => Kind::Hdf5.explain(path, open(path, mode)) }
    native hdf5_path { (file: Object<Handle>) => Ok(file.path().as_os_str().as_encoded_bytes().to_vec()) }
    native hdf5_bytes { (file: Object<Handle>) => about(file, "/", file.bytes().map(|bytes| bytes as f64)) }
    native hdf5_close { (file: Object<Handle>) => file.close().map_err(|error| error.in_file(file.path())) }

    native hdf5_names { (file: Object<Handle>, path: Text) => about(file, path, file.names(path).map(Value::list)) }
    native hdf5_link { (file: Object<Handle>, path: Text) => about(file, path, file.link(path).map(|link| link.map(record))) }
    // Gives the sizes, and the class or nil and the reason.
    native hdf5_describe {
        (file: Object<Handle>, path: Text) => about(file, path, file.describe(path)).map(|(sizes, dtype)| {
            let class = dtype.as_ref().ok().map(|&dtype| Class::host(dtype).to_string());
            let sizes = Value::list(sizes.into_iter().map(|size| size as f64));
            Value::Many(vec![sizes, class.into(), dtype.err().map(|problem| problem.to_string()).into()])
        }),
    }
    native hdf5_all { (file: Object<Handle>, path: Text) => about(file, path, file.tensor(ctx, path, None)) }
    native hdf5_partial {
        (file: Object<Handle>, path: Text, ranges: Rest) => {
            let ranges = ranges.iter().map(|&arg| range(arg)).collect::<Result<Vec<_>>>();
            about(file, path, ranges.and_then(|ranges| file.tensor(ctx, path, Some(&ranges))))
        },
    }

    native hdf5_create_group { (file: Object<Handle>, path: Text) => about(file, path, file.create_group(path)) }
    native hdf5_write {
        (file: Object<Handle>, path: Text, x: AnyTensor, chunk: Option<Table>, level: Option<usize>) => {
            let sizes = chunk.map(|chunk| chunk.items(|size| Ok(size.count()? as u64))).transpose()?;
            let chunking = sizes.map(|sizes| Chunking { sizes, deflate: level.map(|level| level.min(9) as u32) });
            about(file, path, file.create_set(ctx, path, x, chunking))
        },
    }
    native hdf5_check_append { (file: Object<Handle>, path: Text, x: AnyTensor) => about(file, path, file.check_append(path, x).map(drop)) }
    native hdf5_append { (file: Object<Handle>, path: Text, x: AnyTensor) => about(file, path, file.append(ctx, path, x)) }
}

fn about<T>(file: &Handle, path: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| error.in_file(path.as_ref()).in_file(file.path()))
}

fn open(path: &std::path::Path, mode: &str) -> Result<Value> {
    let mode = match mode {
        "r" => Mode::Read,
        "r+" => Mode::Update,
        "a" => Mode::UpdateOrCreate,
        "w" => Mode::Replace,
        "w-" => Mode::Create,
        other => bail!("Unknown mode '{other}': the modes are 'r', 'r+', 'a', 'w' and 'w-'"),
    };
    Handle::open(path, mode).map(Named::into_value)
}

/// As `hdf5.Link` in `lua/hdf5/links.lua`.
fn record(link: Link) -> Value {
    match link {
        Link::Group => Value::record([("kind", "group".into())]),
        Link::DataSet => Value::record([("kind", "set".into())]),
        Link::Alias { file, path } => Value::record([("file", file.into()), ("target", path.into())]),
        Link::Other(problem) => Value::record([("problem", problem.into())]),
    }
}

/// From an index, or a list of the first and the last.
fn range(arg: Arg) -> Result<Range<u64>> {
    let position = |arg: Arg| Ok(arg.position("index")? as u64);
    let Arg::Table(ends) = arg else { return position(arg).map(|only| only..only + 1) };
    match ends.items(position)?[..] {
        [first, last] => Ok(first..last + 1),
        _ => Err(Error::invalid("a range must be an index or {first, last}")),
    }
}
