//! NumPy's files of one array.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::encoding::Stored;
use super::npy_header::{self, Header};
use super::payload::{self, Source, stored_sizes};
use super::replacement::replace;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

pub fn load(ctx: &Context, path: &Path, device: Device) -> Result<Tensor> {
    read(ctx, &mut Source::open(path)?, device)
}

pub fn save(ctx: &Context, path: &Path, tensor: &Tensor) -> Result<()> {
    replace(path, |writer| write(ctx, tensor, writer))
}

/// An array in Fortran order keeps that order, in its strides.
pub(super) fn read(ctx: &Context, source: &mut Source, device: Device) -> Result<Tensor> {
    let Header { encoding, fortran_order, sizes } = Header::read(source)?;
    if !fortran_order {
        return source.tensor(ctx, device, encoding, &sizes);
    }
    let reversed = |numbers: &[usize]| numbers.iter().rev().copied().collect::<Dims>();
    let tensor = source.tensor(ctx, device, encoding, &reversed(&sizes))?;
    Ok(tensor.with_layout(Layout::new(0, &reversed(tensor.sizes()), &reversed(tensor.strides()))?))
}

pub(super) fn write(ctx: &Context, tensor: &Tensor, writer: &mut dyn Write) -> Result<()> {
    writer.write_all(&npy_header::standard(tensor.dtype(), stored_sizes(tensor)))?;
    payload::write(ctx, tensor, writer)
}

/// Adds the tensor to the file's array along the first dimension. A missing or empty file has an empty array.
pub fn append(ctx: &Context, path: &Path, tensor: &Tensor) -> Result<()> {
    if !fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0) {
        return save(ctx, path, tensor);
    }
    let mut source = Source::open(path)?;
    let Header { encoding, fortran_order, sizes } = Header::read(&mut source)?;
    let mut sizes = if sizes.is_empty() { Dims::from_elem(1, 1) } else { sizes };
    let bytes = (Layout::contiguous(0, &sizes)?.count() * encoding.width()) as u64;
    source.require(bytes, "its array")?;
    ensure!(source.left() == Some(bytes), "cannot append to a file that has more after its array");
    if tensor.is_empty() {
        return Ok(());
    } else if bytes == 0 {
        return save(ctx, path, tensor);
    }
    let is_same_type = encoding.is_plain() && encoding.stored == Stored::Plain(tensor.dtype());
    ensure!(is_same_type, "cannot append a {} to an array of another type or byte order", tensor.class());
    ensure!(!fortran_order || sizes.len() == 1, "cannot append to an array in Fortran order");
    if sizes[1..] != tensor.sizes()[1..] {
        return Err(Error::shapes("only the first size may differ when appending", &sizes, tensor.sizes()));
    }
    sizes[0] += tensor.sizes()[0];

    let start = source.position();
    if let Some(header) = npy_header::fitted(tensor.dtype(), &sizes, start as usize) {
        return extend(ctx, OpenOptions::new().write(true).open(path)?, &header, tensor);
    }
    replace(path, |writer| {
        writer.write_all(&npy_header::standard(tensor.dtype(), &sizes))?;
        let mut old = File::open(path)?;
        old.seek(SeekFrom::Start(start))?;
        io::copy(&mut old, writer)?;
        payload::write(ctx, tensor, writer)
    })
}

/// The header changes last, so the file holds the old array until it holds the new one.
fn extend(ctx: &Context, mut file: File, header: &[u8], tensor: &Tensor) -> Result<()> {
    let old_len = file.seek(SeekFrom::End(0))?;
    if let Err(error) = payload::write(ctx, tensor, &mut file) {
        file.set_len(old_len)?;
        return Err(error);
    }
    Ok(file.write_all_at(header, 0)?)
}
