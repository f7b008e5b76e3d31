//! JPEG, PNG, PPM and PGM files, which are told apart by their content.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use rcutorch_picture::Shape;
use rcutorch_picture::codec::{self, Format};

use super::payload::reserve;
use super::replacement::Replacement;
use crate::backend::host::check_room;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::image::planes;
use crate::tensor::Tensor;

const MAX_FILE_BYTES: u64 = 1 << 31;

/// Few headers are longer.
const USUAL_HEADER_BYTES: u64 = 1 << 16;

/// Opens a file, and reads so much of it, which must look like a picture.
fn begin(path: &Path, length: u64) -> Result<(File, Vec<u8>)> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(length).read_to_end(&mut bytes)?;
    Format::of(&bytes).map_err(Error::invalid)?;
    Ok((file, bytes))
}

fn finish(file: File, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    ensure!(length <= MAX_FILE_BYTES, "the file is above the limit of {MAX_FILE_BYTES} bytes");
    reserve(&mut bytes, length as usize)?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn shape(path: &Path) -> Result<Shape> {
    let (file, start) = begin(path, USUAL_HEADER_BYTES)?;
    codec::shape(&start).or_else(|_| codec::shape(&finish(file, start)?).map_err(Error::invalid))
}

pub fn load(ctx: &Context, path: &Path, depth: Option<usize>, dtype: DType) -> Result<Tensor> {
    let (file, start) = begin(path, Format::SIGNATURE_BYTES as u64)?;
    decode(ctx, &finish(file, start)?, depth, dtype)
}

/// A host tensor of the working type of `dtype`. A depth of 1 or 3 drops alpha, and 3 repeats a grey channel.
/// Any other keeps the file's channels, as in Torch7.
pub fn decode(ctx: &Context, file: &[u8], depth: Option<usize>, dtype: DType) -> Result<Tensor> {
    check_room(codec::decoding_bytes(file).map_err(Error::invalid)?)?;
    let raster = codec::decode(file).map_err(Error::invalid)?;
    let Shape { channels, height, width } = raster.shape;
    let chosen: &[usize] = match (depth, channels) {
        (Some(1), 1 | 2) => &[0],
        (Some(3), 1 | 2) => &[0, 0, 0],
        (Some(1 | 3), _) => &[0, 1, 2],
        _ => &[0, 1, 2, 3][..channels],
    };
    let tensor = Tensor::new(ctx, Class::host(planes::working_type(dtype)), &[chosen.len(), height, width])?;
    let on = ctx.on(tensor.class())?;
    // SAFETY: the tensor is new, and was made so.
    raster.spread(chosen, unsafe { planes::of_mut(on.write(&tensor)?) });
    Ok(tensor)
}

pub fn encode(ctx: &Context, x: &Tensor, format: Format, quality: f64) -> Result<Vec<u8>> {
    ensure!((0.0..=100.0).contains(&quality), "the quality must be from 0 to 100, not {quality}");
    let (shape, x) = (planes::shape_of(x)?, planes::packed(ctx, x)?);
    check_room(codec::encoding_bytes(shape))?;
    let on = ctx.on(x.class())?;
    // SAFETY: the tensor is packed, and encoding only reads.
    codec::encode(unsafe { planes::of(on.read(&x)?) }, shape, format, quality as u8).map_err(Error::invalid)
}

pub fn save(ctx: &Context, path: &Path, x: &Tensor, format: Format, quality: f64) -> Result<()> {
    let file = encode(ctx, x, format, quality)?;
    Replacement::begin(path)?.with(|writer| Ok(writer.write_all(&file)?))
}
