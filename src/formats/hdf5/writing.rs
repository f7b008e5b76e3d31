//! Adding groups, data sets and rows. A write that fails is undone.

use std::borrow::Cow;

use bytemuck::cast_slice;
use rust_hdf5::format::messages::filter::{FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_LZF, FILTER_SHUFFLE};
use rust_hdf5::{Filter, H5Dataset};

use super::Handle;
use super::elements::{classify, with_element};
use super::reading::{CHUNK_COPIES, bytes_of, check_chunks, check_own_data, chunks_in};
use crate::backend::host::check_room;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Result, Shape, bail, ensure};
use crate::formats::Array;
use crate::formats::encoding::Stored;
use crate::ops::copy;
use crate::tensor::Tensor;

/// The format's own limit.
const MAX_CHUNK_BYTES: u64 = u32::MAX as u64;

/// More than a chunk's share of its index.
const BYTES_PER_CHUNK: u64 = 512;

pub struct Chunking {
    pub sizes: Vec<u64>,
    pub deflate: Option<u32>,
}

impl Handle {
    pub fn create_group(&self, path: &str) -> Result<()> {
        self.write(0, |library| Ok(library.root_group().create_group(path).map(drop)?))
    }

    /// A data set with chunks can grow along its first dimension.
    pub fn create_set(&self, ctx: &Context, path: &str, tensor: &Tensor, chunking: Option<Chunking>) -> Result<()> {
        let (tensor, sizes) = packed(ctx, tensor)?;
        let (width, chunk) = (tensor.dtype().size(), chunking.as_ref().map(|chunking| &chunking.sizes[..]));
        if let Some(chunk) = chunk {
            let is_sound = chunk.len() == sizes.len() && (1..=MAX_CHUNK_BYTES).contains(&bytes_of(chunk, width));
            ensure!(is_sound, "a tensor of size {} cannot have chunks of size {}", Shape(&sizes), Shape(chunk));
            check_room((CHUNK_COPIES * bytes_of(chunk, width)) as usize)?;
        }
        self.write(room_for(&sizes, chunk, width), |library| {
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

    /// The most bytes that appending the tensor adds. Fails if the data set cannot take it.
    pub fn check_append(&self, path: &str, tensor: &Tensor) -> Result<u64> {
        self.read(|library, file| {
            let set = library.dataset(path)?;
            check_own_data(&set).and(classify(&set.datatype()?))?;
            let Some(chunk) = set.chunk_dims() else { bail!("it cannot grow, as it was not written with chunks") };
            if tensor.is_empty() {
                return Ok(0);
            }
            let (old, mut sizes) = (set.shape()?, tensor.sizes().iter().map(|&size| size as u64).collect::<Vec<_>>());
            let fits = old.len() == sizes.len() && old[1..] == sizes[1..];
            ensure!(fits, "a tensor of size {} cannot be appended to {}", Shape(&sizes), Shape(&old));
            let most = set.max_shape()?[0].unwrap_or(i64::MAX as u64);
            ensure!(old[0].saturating_add(sizes[0]) <= most, "it cannot grow beyond {most} rows");
            set.filters()?.iter().try_for_each(check_filter)?;
            check_chunks(&set, file.metadata()?.len())?;
            // The last chunks may be written again.
            sizes[0] += chunk[0];
            Ok(room_for(&sizes, Some(&chunk), set.element_size()))
        })
    }

    /// The elements are converted to the data set's type.
    pub fn append(&self, ctx: &Context, path: &str, tensor: &Tensor) -> Result<()> {
        let (tensor, sizes) = packed(ctx, tensor)?;
        self.write(self.check_append(path, &tensor)?, |library| {
            if tensor.is_empty() {
                return Ok(());
            }
            let set = library.dataset(path)?;
            let old = set.shape()?;
            set.set_extent(&[&[old[0] + sizes[0]], &old[1..]].concat())?;
            store(ctx, &set, Some(old[0]), &tensor, &sizes).inspect_err(|_| _ = set.set_extent(&old))
        })
    }
}

/// Encoders trust their settings, which here come from the file.
fn check_filter(filter: &Filter) -> Result<()> {
    match (filter.id, &filter.cd_values[..]) {
        (FILTER_DEFLATE, [0..=9]) | (FILTER_SHUFFLE | FILTER_FLETCHER32 | FILTER_LZF, _) => Ok(()),
        (id, settings) => bail!("it has the filter {id} with the settings {settings:?}, which we cannot write"),
    }
}

/// The elements in order on the host, and their sizes in a file.
fn packed(ctx: &Context, tensor: &Tensor) -> Result<(Tensor, Vec<u64>)> {
    let Array { tensor, shape, .. } = Array::of(tensor);
    let dtype = Stored::Plain(tensor.dtype()).without_bfloat16().dtype();
    let packed = match tensor.class() != Device::Host.class(dtype) {
        true => Cow::Owned(copy::copy_on(ctx, Device::Host, dtype, &tensor)?),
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
    let bytes = bytes_of(chunk, width);
    chunks_in(sizes, chunk).saturating_mul(bytes.saturating_add(bytes / 512 + BYTES_PER_CHUNK))
}
