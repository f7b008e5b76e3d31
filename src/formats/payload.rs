//! Moving the elements of an array between a file and a tensor, without holding them twice.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use super::encoding::Encoding;
use crate::backend::host::check_room;
use crate::class::Device;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, Shape, ensure};
use crate::layout::{Dims, Layout};
use crate::ops::copy;
use crate::tensor::Tensor;

enum Reader<'a> {
    /// Read by position, which several threads can do at once.
    Regular(File),
    Stream(Box<dyn Read + 'a>),
}

/// Bytes that are read in order.
pub struct Source<'a> {
    reader: Reader<'a>,
    position: u64,
    /// A pipe has none.
    len: Option<u64>,
}

impl<'a> Source<'a> {
    pub fn over(file: File) -> Result<Source<'a>> {
        let metadata = file.metadata()?;
        let len = metadata.is_file().then_some(metadata.len());
        let reader = if len.is_some() { Reader::Regular(file) } else { Reader::Stream(Box::new(file)) };
        Ok(Source { reader, position: 0, len })
    }

    pub fn stream(reader: impl Read + 'a, len: u64) -> Source<'a> {
        Source { reader: Reader::Stream(Box::new(reader)), position: 0, len: Some(len) }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn left(&self) -> Option<u64> {
        self.len.map(|len| len - self.position)
    }

    pub fn require(&self, bytes: u64, what: impl std::fmt::Display) -> Result<()> {
        let left = self.left().unwrap_or(u64::MAX);
        ensure!(bytes <= left, "the file is cut short: {what} needs {bytes} bytes, but {left} are left");
        Ok(())
    }

    pub fn bytes(&mut self, len: usize, what: &str) -> Result<Vec<u8>> {
        self.require(len as u64, what)?;
        let mut bytes = Vec::new();
        reserve(&mut bytes, len)?;
        bytes.resize(len, 0);
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// An unsigned little-endian number.
    pub fn number(&mut self, width: usize, what: &str) -> Result<usize> {
        Ok(self.bytes(width, what)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        let outcome = match &mut self.reader {
            Reader::Regular(file) => file.read_exact_at(bytes, self.position),
            Reader::Stream(reader) => reader.read_exact(bytes),
        };
        self.position += bytes.len() as u64;
        outcome.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::invalid("the file is cut short"),
            _ => error.into(),
        })
    }

    /// A contiguous tensor. No sizes mean one element.
    pub fn tensor(&mut self, ctx: &Context, device: Device, encoding: Encoding, sizes: &[usize]) -> Result<Tensor> {
        let sizes = if sizes.is_empty() { &[1] } else { sizes };
        let (dtype, width, count) = (encoding.dtype(), encoding.width(), Layout::contiguous(0, sizes)?.count());
        let bytes = (count * width) as u64;
        self.require(bytes, format_args!("an array of size {}", Shape(sizes)))?;
        let tensor = Tensor::on(ctx, device, dtype, sizes)?;
        check_headroom()?;
        match (tensor.storage(), &self.reader) {
            (None, _) => {}
            (Some(storage), Reader::Regular(file)) if encoding.is_plain() => {
                storage.fill_from_file(ctx, 0, count, file, self.position)?;
                self.position += bytes;
            }
            (Some(storage), _) => storage.fill_from(ctx, 0, count, &mut |chunk| {
                let stored = chunk.len() / dtype.size() * width;
                self.fill(&mut chunk[..stored])?;
                encoding.decode(chunk)
            })?,
        }
        Ok(tensor)
    }
}

/// Makes room for more items, or fails without aborting.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = (items.len() + more) * size_of::<T>();
    items.try_reserve(more).map_err(|_| ErrorKind::OutOfMemory(format!("no room for {bytes} bytes")).into())
}

/// A file may hold any number of small tensors, whose handles cannot be allocated fallibly. This comes with each.
pub fn check_headroom() -> Result<()> {
    check_room(128 << 10)
}

/// A tensor with the shape that it has in a file, where it may have no sizes at all, or a 0 among others.
pub struct Array {
    pub tensor: Tensor,
    pub shape: Dims,
}

impl Array {
    /// A tensor whose storage has been emptied counts as empty.
    pub fn of(tensor: &Tensor) -> Array {
        match tensor.is_empty() || tensor.storage().is_some_and(|storage| storage.len() == 0) {
            true => Array { tensor: Tensor::empty(tensor.class()), shape: Dims::from_slice(&[0]) },
            false => Array { tensor: tensor.clone(), shape: Dims::from_slice(tensor.sizes()) },
        }
    }
}

/// Writes the elements in row-major order.
pub fn write(ctx: &Context, tensor: &Tensor, writer: &mut dyn Write) -> Result<()> {
    let packed =
        if tensor.is_contiguous() { tensor } else { &copy::copy_on(ctx, tensor.device(ctx), tensor.dtype(), tensor)? };
    let Some(storage) = packed.storage() else { return Ok(()) };
    storage.drain_to(ctx, packed.layout().offset(), packed.count(), &mut |chunk| Ok(writer.write_all(chunk)?))
}
