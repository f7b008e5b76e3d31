//! NumPy's files of one array.

mod append;
mod header;
mod strings;

use std::fs::File;
use std::io::Write;
use std::path::Path;

pub use self::append::append;
pub(super) use self::header::{Header, MAGIC};
pub use self::strings::Strings;
use super::lock::Lock;
use super::payload::{self, Array, Source};
use super::replacement::Replacement;
use super::request::Request;
use crate::context::Context;
use crate::error::Result;
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

pub fn load(ctx: &Context, path: &Path, request: &Request) -> Result<Tensor> {
    let file = File::open(path)?;
    // An append changes only the header and the length. Where there are no locks, there are no appends.
    let lock = Lock::to_read(&file);
    let mut source = Source::over(file.try_clone()?)?;
    let header = Header::read(&mut source)?;
    drop(lock);
    read(ctx, &mut source, &header, request).map(|array| array.tensor)
}

pub fn save(ctx: &Context, path: &Path, array: &Array) -> Result<()> {
    Replacement::begin(path)?.with(|writer| write(ctx, array, writer))
}

/// An array in Fortran order keeps that order, in its strides.
pub(super) fn read(ctx: &Context, source: &mut Source, header: &Header, request: &Request) -> Result<Array> {
    let encoding = header.encoding()?;
    if !header.fortran_order {
        return source.array(ctx, request, encoding, &header.sizes);
    }
    let reversed = |numbers: &[usize]| numbers.iter().rev().copied().collect::<Dims>();
    let Array { tensor, is_bool, .. } = source.array(ctx, request, encoding, &reversed(&header.sizes))?;
    let tensor = tensor.with_layout(Layout::new(0, &reversed(tensor.sizes()), &reversed(tensor.strides()))?);
    Ok(Array { tensor, shape: header.sizes.clone(), is_bool })
}

pub(super) fn write(ctx: &Context, array: &Array, writer: &mut dyn Write) -> Result<()> {
    let stored = array.stored().without_bfloat16();
    writer.write_all(&Header::of(stored, &array.shape).standard())?;
    payload::write(ctx, &array.tensor, stored, writer)
}
