//! Moving the elements of an array between a file and a tensor, without holding them twice.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use super::encoding::{Encoding, Stored};
use super::request::Request;
use crate::backend::host::check_room;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, Shape, ensure};
use crate::layout::{Dims, Layout};
use crate::ops::copy;
use crate::tensor::Tensor;

/// The most of a file that is in memory at once beside a tensor of another type.
const CONVERTED_BYTES: usize = 16 << 20;

const BOOL_CHUNK_BYTES: usize = 64 << 10;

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

    pub fn skip(&mut self, bytes: u64) -> Result<()> {
        if let Reader::Stream(reader) = &mut self.reader {
            ensure!(io::copy(&mut reader.take(bytes), &mut io::sink())? == bytes, "the file is cut short");
        }
        self.position += bytes;
        Ok(())
    }

    /// An array that is contiguous. No sizes mean one element.
    pub fn array(&mut self, ctx: &Context, request: &Request, encoding: Encoding, shape: &[usize]) -> Result<Array> {
        let sizes = if shape.is_empty() { &[1] } else { shape };
        let (own, count) = (encoding.dtype(), Layout::contiguous(0, sizes)?.count());
        let (device, dtype) = (request.device, request.dtype.unwrap_or(own));
        self.require((count * encoding.width()) as u64, format_args!("an array of size {}", Shape(sizes)))?;
        copy::check_convertible(device.class(own), device.class(dtype))?;
        let tensor = Tensor::on(ctx, device, dtype, sizes)?;
        check_headroom()?;
        if dtype == own {
            self.fill_tensor(ctx, encoding, &tensor)?;
        } else {
            let most = CONVERTED_BYTES / own.size();
            let buffer = Tensor::on(ctx, device, own, &[count.min(most)])?;
            for start in (0..count).step_by(most) {
                let length = [most.min(count - start)];
                let piece = buffer.with_layout(Layout::contiguous(0, &length)?);
                self.fill_tensor(ctx, encoding, &piece)?;
                copy::copy(ctx, &tensor.with_layout(Layout::contiguous(start, &length)?), &piece)?;
            }
        }
        Ok(Array { tensor, shape: shape.into(), is_bool: encoding.stored == Stored::Bool && dtype == own })
    }

    /// The tensor is contiguous from the start of its storage.
    fn fill_tensor(&mut self, ctx: &Context, encoding: Encoding, tensor: &Tensor) -> Result<()> {
        let (count, width) = (tensor.count(), encoding.width());
        match (tensor.storage(), &self.reader) {
            (None, _) => Ok(()),
            (Some(storage), Reader::Regular(file)) if encoding.is_plain() => {
                storage.fill_from_file(ctx, 0, count, file, self.position)?;
                self.skip((count * width) as u64)
            }
            (Some(storage), _) => storage.fill_from(ctx, 0, count, &mut |chunk| {
                let stored = chunk.len() / tensor.dtype().size() * width;
                self.fill(&mut chunk[..stored])?;
                encoding.decode(chunk)
            }),
        }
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
    /// Whether it is a mask of Bytes, which the file holds as booleans.
    pub is_bool: bool,
}

impl Array {
    /// A tensor whose storage has been emptied counts as empty.
    pub fn of(tensor: &Tensor) -> Array {
        let (tensor, shape) = match tensor.is_empty() || tensor.storage().is_some_and(|storage| storage.len() == 0) {
            true => (Tensor::empty(tensor.class()), Dims::from_slice(&[0])),
            false => (tensor.clone(), Dims::from_slice(tensor.sizes())),
        };
        Array { tensor, shape, is_bool: false }
    }

    pub fn mark_as_bool(&mut self) -> Result<()> {
        let class = self.tensor.class();
        ensure!(class.dtype == DType::Byte, "only Bytes can pass for bool, not a {class}: compare it, as in x:ne(0)");
        self.is_bool = true;
        Ok(())
    }

    pub(super) fn stored(&self) -> Stored {
        if self.is_bool { Stored::Bool } else { Stored::Plain(self.tensor.dtype()) }
    }
}

/// Writes the elements in row-major order, as booleans or a plain type.
pub fn write(ctx: &Context, tensor: &Tensor, stored: Stored, writer: &mut dyn Write) -> Result<()> {
    let is_ready = tensor.is_contiguous() && tensor.dtype() == stored.dtype();
    let packed = if is_ready { tensor } else { &copy::copy_on(ctx, tensor.device(ctx), stored.dtype(), tensor)? };
    let Some(storage) = packed.storage() else { return Ok(()) };
    storage.drain_to(ctx, packed.layout().offset(), packed.count(), &mut |chunk| match stored {
        Stored::Bool => chunk.chunks(BOOL_CHUNK_BYTES).try_for_each(|bytes| {
            Ok(writer.write_all(&bytes.iter().map(|&byte| u8::from(byte != 0)).collect::<Vec<_>>())?)
        }),
        _ => Ok(writer.write_all(chunk)?),
    })
}
