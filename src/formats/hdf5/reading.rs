//! Finding groups and data sets, and reading blocks of elements straight into tensors.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use parking_lot::Mutex;
use rust_hdf5::{H5Dataset, H5File, Hdf5Error, LinkClass, StorageLayout};

use super::Handle;
use super::elements::{classify, with_element};
use crate::backend::host::{check_room, threads};
use crate::class::Device;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, Shape, bail, ensure};
use crate::formats::check_headroom;
use crate::formats::encoding::{Encoding, Stored};
use crate::tensor::Tensor;

/// One read, and one chunk, may hold this many bytes, or `MAX_EXPANSION` times the file's. Deflate reaches 1032.
const MIN_READ_LIMIT: u64 = 1 << 30;
const MAX_EXPANSION: u64 = 2048;

/// One read may touch this many chunks, or one for each byte of the file. Those never written cost time too.
const MIN_CHUNK_LIMIT: u64 = 1 << 20;

/// Decoding a chunk takes up to so many copies of it.
pub const CHUNK_COPIES: u64 = 3;

/// What is worth a thread's reading.
const PART_BYTES: usize = 2 << 20;

/// What a name in a group stands for.
pub enum Link {
    Group,
    DataSet,
    /// Another path, in this file or in the named one.
    Alias {
        file: Option<String>,
        path: String,
    },
    /// Why we cannot use it.
    Other(String),
}

impl Handle {
    /// The names in a group.
    pub fn names(&self, path: &str) -> Result<Vec<String>> {
        self.read(|library, _| Ok(library.root_group().group(path)?.link_names()?))
    }

    pub fn bytes(&self) -> Result<u64> {
        self.read(|_, file| Ok(file.metadata()?.len()))
    }

    pub fn link(&self, path: &str) -> Result<Option<Link>> {
        self.read(|library, _| {
            let root = library.root_group();
            Ok(Some(match root.link_class(path) {
                Err(Hdf5Error::NotFound(_)) => return Ok(None),
                Err(error) => return Err(error.into()),
                Ok(LinkClass::Soft { path }) => Link::Alias { file: None, path },
                Ok(LinkClass::External { file, path }) => Link::Alias { file: Some(file), path },
                Ok(LinkClass::UserDefined { .. }) => Link::Other("it is a link of an unknown kind".into()),
                Ok(LinkClass::Hard) if root.group(path).is_ok() => Link::Group,
                Ok(LinkClass::Hard) if library.named_datatype(path).is_ok() => Link::Other("it is a type".into()),
                Ok(LinkClass::Hard) => Link::DataSet,
            }))
        })
    }

    /// A data set's sizes, and the type of its tensors or why it has none.
    pub fn describe(&self, path: &str) -> Result<(Vec<u64>, Result<DType>)> {
        self.read(|library, _| {
            let set = library.dataset(path)?;
            let dtype = check_own_data(&set).and(classify(&set.datatype()?));
            Ok((sizes_of(&set)?, dtype.map(|(dtype, _)| dtype)))
        })
    }

    /// The elements within a range of each dimension, or all of them. A scalar is one element.
    pub fn tensor(&self, ctx: &Context, path: &str, ranges: Option<&[Range<u64>]>) -> Result<Tensor> {
        self.read(|library, file| read(ctx, library, file.metadata()?.len(), path, ranges))
    }
}

fn sizes_of(set: &H5Dataset) -> Result<Vec<u64>> {
    Ok(if set.is_null() { vec![0] } else { set.shape()? })
}

/// A stranger's file must not make us read, or write, whichever files it names.
pub fn check_own_data(set: &H5Dataset) -> Result<()> {
    match set.storage_layout()? == StorageLayout::Virtual || !set.external_files()?.is_empty() {
        true => Err(Error::unsupported("its elements lie in other files")),
        false => Ok(()),
    }
}

/// Saturates.
pub fn bytes_of(sizes: &[u64], width: usize) -> u64 {
    sizes.iter().fold(width as u64, |bytes, &size| bytes.saturating_mul(size))
}

/// How many cover a block that starts where one does. Saturates.
pub fn chunks_in(sizes: &[u64], chunk: &[u64]) -> u64 {
    sizes.iter().zip(chunk).fold(1, |count, (size, &side)| size.div_ceil(side.max(1)).saturating_mul(count))
}

/// Fails unless a chunk of the data set is within the limit, and there is room to work on one.
pub fn check_chunks(set: &H5Dataset, file_bytes: u64) -> Result<()> {
    let Some(chunk) = set.chunk_dims() else { return Ok(()) };
    let bytes = within_limit("a chunk", &chunk, set.element_size(), file_bytes)?;
    check_room(bytes.saturating_mul(CHUNK_COPIES) as usize)
}

fn within_limit(what: &str, sizes: &[u64], width: usize, file_bytes: u64) -> Result<u64> {
    let (bytes, limit) = (bytes_of(sizes, width), file_bytes.saturating_mul(MAX_EXPANSION).max(MIN_READ_LIMIT));
    ensure!(bytes <= limit, "{what} of size {} is above this file's limit of {limit} bytes", Shape(sizes));
    Ok(bytes)
}

fn read(ctx: &Context, library: &H5File, file_bytes: u64, path: &str, ranges: Option<&[Range<u64>]>) -> Result<Tensor> {
    let set = library.dataset(path)?;
    check_own_data(&set)?;
    let ((dtype, stored), whole) = (classify(&set.datatype()?)?, sizes_of(&set)?);
    let (starts, counts): (Vec<_>, Vec<_>) = match ranges {
        None => whole.iter().map(|&size| (0, size)).unzip(),
        Some(ranges) => {
            let (rank, given) = (whole.len(), ranges.len());
            ensure!(given == rank, "dimension mismatch. Expected {rank} but {given} were given");
            for (dim, (range, &size)) in (1..).zip(ranges.iter().zip(&whole)) {
                if range.is_empty() || range.end > size {
                    let (first, last) = (range.start + 1, range.end);
                    bail!("{first} to {last} is no range of dimension {dim} of {}", Shape(&whole));
                }
            }
            ranges.iter().map(|range| (range.start, range.end - range.start)).unzip()
        }
    };
    if within_limit("a read", &counts, dtype.size(), file_bytes)? == 0 {
        return Ok(Tensor::empty(Device::Host.class(dtype)));
    }
    let (chunks, limit) =
        (set.chunk_dims().map_or(0, |chunk| chunks_in(&counts, &chunk)), file_bytes.max(MIN_CHUNK_LIMIT));
    ensure!(chunks <= limit, "a read of {chunks} chunks is above this file's limit of {limit}");
    let sizes: Vec<_> = if counts.is_empty() { vec![1] } else { counts.iter().map(|&count| count as usize).collect() };
    let tensor = Tensor::on(ctx, Device::Host, dtype, &sizes)?;
    check_headroom()?;
    check_chunks(&set, file_bytes)?;
    let widened = with_bytes(ctx, &tensor, |bytes| {
        read_in_parts(&set, dtype, &starts, &counts, bytes)?;
        stored.filter(|_| has_top_bit(bytes, dtype.size())).map(|stored| widen(ctx, bytes, stored, &sizes)).transpose()
    })?;
    Ok(widened.unwrap_or(tensor))
}

/// Threads share a large block by rows, and no chunk is decoded twice.
fn read_in_parts(set: &H5Dataset, dtype: DType, starts: &[u64], counts: &[u64], bytes: &mut [u8]) -> Result<()> {
    let Some((&first, &rows)) = starts.first().zip(counts.first()) else {
        return with_element!(dtype, T => Ok(set.read_raw_into::<T>(cast_slice_mut(bytes))?));
    };
    let read = |row: u64, count: u64, bytes: &mut [u8]| {
        let (starts, counts) = ([&[row], &starts[1..]].concat(), [&[count], &counts[1..]].concat());
        with_element!(dtype, T => Ok(set.read_slice_into::<T>(cast_slice_mut(bytes), &starts, &counts)?))
    };
    if bytes.len() <= PART_BYTES || threads::count() == 1 {
        return read(first, rows, bytes);
    }
    let (row_bytes, chunk) = (bytes.len() / rows as usize, set.chunk_dims().unwrap_or_default());
    let step = (PART_BYTES.div_ceil(row_bytes) as u64).next_multiple_of(chunk.first().map_or(1, |&side| side.max(1)));
    let (mut parts, mut row, mut rest) = (Vec::new(), first, bytes);
    while !rest.is_empty() {
        let count = (step - row % step).min(first + rows - row);
        let (part, after) = rest.split_at_mut(count as usize * row_bytes);
        parts.push((row, count, Mutex::new(part)));
        (row, rest) = (row + count, after);
    }
    check_room((CHUNK_COPIES * bytes_of(&chunk, dtype.size())) as usize * threads::count().min(parts.len()))?;
    threads::try_for_each(parts.len(), &|number| {
        let (row, count, part) = &parts[number];
        read(*row, *count, &mut part.lock())
    })
}

/// The tensor must be new, on the host and not empty.
fn with_bytes<T>(ctx: &Context, tensor: &Tensor, work: impl FnOnce(&mut [u8]) -> Result<T>) -> Result<T> {
    let on = ctx.on_device(Device::Host)?;
    let start = on.write(tensor)?.address.pointer();
    // SAFETY: a new tensor is contiguous, and nobody else has it.
    work(unsafe { std::slice::from_raw_parts_mut(start, tensor.count() * tensor.dtype().size()) })
}

fn has_top_bit(elements: &[u8], width: usize) -> bool {
    let (words, rest) = elements.as_chunks::<8>();
    let bits = words.iter().fold(0, |bits, &word| bits | u64::from_le_bytes(word)).to_le_bytes();
    [&bits[..], rest].iter().any(|bytes| bytes.chunks(width).any(|element| element[width - 1] >= 0x80))
}

/// The elements in a class that holds their values.
fn widen(ctx: &Context, elements: &[u8], stored: Stored, sizes: &[usize]) -> Result<Tensor> {
    let encoding = Encoding::little(stored);
    let wide = Tensor::on(ctx, Device::Host, encoding.dtype(), sizes)?;
    with_bytes(ctx, &wide, |bytes| {
        bytes[..elements.len()].copy_from_slice(elements);
        encoding.decode(bytes)
    })?;
    Ok(wide)
}
