//! safetensors files. The crate reads, checks and writes the header; the elements are streamed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::encoding::{Encoding, Stored};
use super::payload::{self, Array, Source};
use super::replacement::Replacement;
use super::request::Request;
use crate::backend::host::check_room;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, bail, ensure};

/// The format's own limit.
const MAX_HEADER_BYTES: usize = 100_000_000;

/// About the most memory that parsing takes for a byte of the header.
const PARSING_BYTES: usize = 40;

const TYPES: [(Dtype, Stored); 14] = [
    (Dtype::U8, Stored::Plain(DType::Byte)),
    (Dtype::I8, Stored::Plain(DType::Char)),
    (Dtype::I16, Stored::Plain(DType::Short)),
    (Dtype::I32, Stored::Plain(DType::Int)),
    (Dtype::I64, Stored::Plain(DType::Long)),
    (Dtype::F16, Stored::Plain(DType::Half)),
    (Dtype::F32, Stored::Plain(DType::Float)),
    (Dtype::F64, Stored::Plain(DType::Double)),
    (Dtype::C64, Stored::Plain(DType::ZFloat)),
    (Dtype::BOOL, Stored::Bool),
    (Dtype::U16, Stored::U16),
    (Dtype::U32, Stored::U32),
    (Dtype::U64, Stored::U64),
    (Dtype::BF16, Stored::Plain(DType::BFloat16)),
];

/// The free-form strings of the header.
pub type Notes = HashMap<String, String>;

pub fn load(ctx: &Context, path: &Path, request: &Request) -> Result<(Vec<(String, Array)>, Notes)> {
    let mut source = Source::over(File::open(path)?)?;
    let header = read_header(&mut source)?;
    let mut entries: Vec<_> = header.tensors().into_iter().collect();
    entries.sort_by_key(|(_, info)| info.data_offsets);
    request.check_names(entries.iter().map(|(name, _)| name))?;
    entries.retain(|(name, _)| request.wants(name));
    let encoding = |(name, info): &(String, &TensorInfo)| match TYPES.iter().find(|(dtype, _)| *dtype == info.dtype) {
        Some(&(_, stored)) => Ok(Encoding::little(stored)),
        None => bail!("{name} has the type {}, which is not supported", info.dtype),
    };
    let encodings = entries.iter().map(encoding).collect::<Result<Vec<_>>>()?;
    let (mut arrays, data) = (Vec::new(), source.position());
    for ((name, info), encoding) in entries.into_iter().zip(encodings) {
        source.skip(info.data_offsets.0 as u64 - (source.position() - data))?;
        let array = source.array(ctx, request, encoding, &info.shape).map_err(|error| error.in_file(name.as_ref()))?;
        arrays.push((name, array));
    }
    Ok((arrays, header.metadata().clone().unwrap_or_default()))
}

/// Parsing checks that the tensors lie end to end, each as long as its shape and type say.
fn read_header(source: &mut Source) -> Result<Metadata> {
    let length = source.number(8, "a safetensors header")?;
    ensure!(length <= MAX_HEADER_BYTES, "not a safetensors file: its header would have {length} bytes");
    let json = source.bytes(length, "the header")?;
    check_room(length * PARSING_BYTES)?;
    let header: Metadata = serde_json::from_slice(&json)
        .map_err(|error| Error::invalid(format_args!("the header is damaged: {error}")))?;
    let bytes = header.data_len() as u64;
    source.require(bytes, "its data")?;
    ensure!(source.left().is_none_or(|left| left == bytes), "the file goes on after its last tensor");
    Ok(header)
}

pub fn save(ctx: &Context, path: &Path, mut arrays: Vec<(String, Array)>, notes: Notes) -> Result<()> {
    // Wide types first, so that every tensor is aligned.
    arrays.sort_by_key(|(_, array)| Reverse(array.tensor.dtype().size()));
    let (mut entries, mut end) = (Vec::new(), 0usize);
    for (name, array @ Array { tensor, shape, .. }) in &arrays {
        ensure!(name != "__metadata__", "the name {name} is reserved");
        let Some(&(dtype, _)) = TYPES.iter().find(|(_, stored)| *stored == array.stored()) else {
            bail!("{name} is a {}, for which safetensors has no type", tensor.class());
        };
        let start = end;
        end = end.saturating_add(tensor.count() * tensor.dtype().size());
        let info = TensorInfo { dtype, shape: shape.to_vec(), data_offsets: (start, end) };
        entries.push((name.clone(), info));
    }
    let header = Metadata::new(Some(notes).filter(|notes| !notes.is_empty()), entries).map_err(Error::invalid)?;
    let mut header = serde_json::to_vec(&header).map_err(Error::invalid)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    ensure!(header.len() <= MAX_HEADER_BYTES, "the header would be above the limit of {MAX_HEADER_BYTES} bytes");
    Replacement::begin(path)?.with(|writer| {
        writer.write_all(&(header.len() as u64).to_le_bytes())?;
        writer.write_all(&header)?;
        arrays.iter().try_for_each(|(_, array)| payload::write(ctx, &array.tensor, array.stored(), writer))
    })
}
