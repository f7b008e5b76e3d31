//! Adding groups, data sets and rows. A write that fails is undone.

use std::borrow::Cow;
use std::fs::File;
use std::io;

use bytemuck::cast_slice;
use rust_hdf5::H5Dataset;
use rustix::fs::FallocateFlags;
use rustix::io::Errno;

use super::Handle;
use super::elements::{classify, with_element};
use super::reading::{bytes_of, check_chunks, check_own_data};
use crate::backend::host::check_room;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Result, Shape, bail, ensure};
use crate::formats::Array;
use crate::ops::copy;
use crate::tensor::Tensor;

/// The format's own limit.
const MAX_CHUNK_BYTES: u64 = u32::MAX as u64;

/// Generous sizes of a chunk's share of its index, and of all the headers that a small file's commit writes.
const BYTES_PER_CHUNK: u64 = 512;
const HEADER_BYTES: u64 = 64 << 10;

pub struct Chunking {
    pub sizes: Vec<u64>,
    pub deflate: Option<u32>,
}

impl Handle {
    pub fn create_group(&self, path: &str) -> Result<()> {
        self.write(|library, file| {
            reserve(file, 0)?;
            Ok(library.root_group().create_group(path).map(drop)?)
        })
    }

    /// A data set with chunks can grow along its first dimension.
    pub fn create_set(&self, ctx: &Context, path: &str, tensor: &Tensor, chunking: Option<Chunking>) -> Result<()> {
        let (tensor, sizes) = packed(ctx, tensor)?;
        let (width, chunk) = (tensor.dtype().size(), chunking.as_ref().map(|chunking| &chunking.sizes[..]));
        if let Some(chunk) = chunk {
            let is_sound = chunk.len() == sizes.len() && (1..=MAX_CHUNK_BYTES).contains(&bytes_of(chunk, width));
            ensure!(is_sound, "a tensor of size {} cannot have chunks of size {}", Shape(&sizes), Shape(chunk));
            check_room(3 * bytes_of(chunk, width) as usize)?;
        }
        self.write(|library, file| {
            reserve(file, room_for(&sizes, chunk, width))?;
            let set = with_element!(tensor.dtype(), T => {
                let mut builder = library.new_dataset::<T>().shape(&sizes);
                if let Some(Chunking { sizes: chunk, deflate }) = &chunking {
                    let most: Vec<_> = (0..).zip(&sizes).map(|(dim, &size)| (dim > 0).then_some(size)).collect();
                    builder = builder.chunk(chunk).max_shape(&most);
                    builder = deflate.iter().fold(builder, |builder, &level| builder.deflate(level));
                }
                builder.create(path)?
            });
            store(ctx, &set, None, &tensor, &sizes).inspect_err(|_| _ = library.delete_link(path))
        })
    }

    /// Fails if `append` would refuse the tensor.
    pub fn check_append(&self, path: &str, tensor: &Tensor) -> Result<()> {
        self.read(|library, _| check_growth(&library.dataset(path)?, tensor).map(drop))
    }

    /// The elements are converted to the data set's type.
    pub fn append(&self, ctx: &Context, path: &str, tensor: &Tensor) -> Result<()> {
        let (tensor, sizes) = packed(ctx, tensor)?;
        self.write(|library, file| {
            let set = library.dataset(path)?;
            let (old, chunk) = check_growth(&set, &tensor)?;
            if tensor.is_empty() {
                return Ok(());
            }
            check_chunks(&set, file.metadata()?.len())?;
            // The last chunks may be written again.
            let with_rows = |rows: u64| [&[rows.saturating_add(sizes[0])], &sizes[1..]].concat();
            reserve(file, room_for(&with_rows(chunk[0]), Some(&chunk), set.element_size()))?;
            set.set_extent(&with_rows(old[0]))?;
            store(ctx, &set, Some(old[0]), &tensor, &sizes).inspect_err(|_| _ = set.set_extent(&old))
        })
    }
}

/// The sizes of a data set that can take the tensor's rows, and of its chunks.
fn check_growth(set: &H5Dataset, tensor: &Tensor) -> Result<(Vec<u64>, Vec<u64>)> {
    check_own_data(set).and(classify(&set.datatype()?))?;
    let Some(chunk) = set.chunk_dims() else { bail!("it cannot grow, as it was not written with chunks") };
    let (old, most) = (set.shape()?, set.max_shape()?);
    if let Some((&rows, rest)) = tensor.sizes().split_first().filter(|_| !tensor.is_empty()) {
        let fits = old.len() == 1 + rest.len() && rest.iter().zip(&old[1..]).all(|(&new, &old)| new as u64 == old);
        ensure!(fits, "a tensor of size {} cannot be appended to {}", Shape(tensor.sizes()), Shape(&old));
        let most = most[0].unwrap_or(i64::MAX as u64);
        ensure!(old[0].saturating_add(rows as u64) <= most, "it cannot grow beyond {most} rows");
    }
    Ok((old, chunk))
}

/// The elements in order on the host, and their sizes in a file.
fn packed(ctx: &Context, tensor: &Tensor) -> Result<(Tensor, Vec<u64>)> {
    let Array { tensor, shape } = Array::of(tensor);
    let packed = match tensor.class().cuda {
        true => Cow::Owned(copy::copy_on(ctx, Device::Host, tensor.dtype(), &tensor)?),
        false => copy::contiguous(ctx, &tensor)?,
    };
    Ok((packed.into_owned(), shape.iter().map(|&size| size as u64).collect()))
}

/// Writes a packed tensor from that row on, or as the whole data set.
fn store(ctx: &Context, set: &H5Dataset, row: Option<u64>, tensor: &Tensor, sizes: &[u64]) -> Result<()> {
    if tensor.is_empty() {
        return Ok(());
    }
    let on = ctx.on_device(Device::Host)?;
    let start = on.read(tensor)?.address.pointer::<u8>();
    // SAFETY: the tensor is contiguous, and on the host.
    let bytes = unsafe { std::slice::from_raw_parts(start, tensor.count() * tensor.dtype().size()) };
    with_element!(tensor.dtype(), T => match row {
        None => set.write_raw::<T>(cast_slice(bytes)),
        Some(row) => set.write_slice::<T>(&[&[row], &vec![0; sizes.len() - 1][..]].concat(), sizes, cast_slice(bytes)),
    })?;
    Ok(())
}

/// The most that a block of elements takes in the file.
fn room_for(sizes: &[u64], chunk: Option<&[u64]>, width: usize) -> u64 {
    let Some(chunk) = chunk else { return bytes_of(sizes, width) };
    let chunks: Vec<_> = sizes.iter().zip(chunk).map(|(size, &side)| size.div_ceil(side.max(1))).collect();
    let bytes = bytes_of(chunk, width);
    bytes_of(&chunks, 1).saturating_mul(bytes.saturating_add(bytes / 512 + BYTES_PER_CHUNK))
}

/// Makes sure of room for the elements and for the commit, which rewrites headers in place and must not stop half way.
fn reserve(file: &File, bytes: u64) -> Result<()> {
    /// The headers that a commit moves are at most all of the file, and are taken to be no more than this.
    const MAX_MOVED: u64 = 64 << 20;
    let len = file.metadata()?.len();
    let more = bytes.saturating_add(HEADER_BYTES + len.min(MAX_MOVED));
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it fills that struct.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    let outcome = match len.saturating_add(more) > limit.rlim_cur {
        true => Err(Errno::FBIG),
        // A commit cuts the file to its length, which gives back what is left.
        false => rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, len, more),
    };
    match outcome {
        Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => {
            bail!("no room for {more} more bytes: {}", io::Error::from(cause))
        }
        // Not every file system can promise room.
        _ => Ok(()),
    }
}
