//! JPEG, PNG and Netpbm files. An error is a sentence for users.

mod jpeg;
mod png;
mod pnm;
mod raster;

pub use raster::Raster;

use crate::{Planes, Shape};

pub type Result<T> = std::result::Result<T, String>;

/// 16384 x 16384, which is more than any camera takes.
pub const MAX_PIXELS: usize = 1 << 28;

const CUT_SHORT: &str = "the file is cut short";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Jpeg,
    Png,
    Pnm,
}

impl Format {
    /// How many bytes `of` looks at.
    pub const SIGNATURE_BYTES: usize = 16;

    pub fn of(start: &[u8]) -> Result<Format> {
        let kind = match start {
            [0xff, 0xd8, 0xff, ..] => return Ok(Format::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => return Ok(Format::Png),
            [b'P', b'2' | b'3' | b'5' | b'6', ..] => return Ok(Format::Pnm),
            [b'P', digit @ (b'1' | b'4' | b'7'), ..] => {
                return Err(format!("unsupported magic number P{}: of Netpbm, PGM and PPM are read", *digit as char));
            }
            [] => "empty",
            [b'B', b'M', ..] => "a BMP",
            [b'G', b'I', b'F', b'8', ..] => "a GIF",
            [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => "a TIFF",
            [_, _, _, _, _, _, _, _, b'W', b'E', b'B', b'P', ..] => "a WebP",
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => "HEIF, AVIF or a video",
            [b'<', ..] => "HTML or XML",
            _ => "something else",
        };
        Err(format!("unable to determine image type for file: JPEG, PNG, PPM and PGM are read, and this is {kind}"))
    }
}

/// The shape that decoding would give, from the header alone.
pub fn shape(file: &[u8]) -> Result<Shape> {
    let shape = match Format::of(file)? {
        Format::Jpeg => jpeg::shape(file),
        Format::Png => png::shape(file),
        Format::Pnm => pnm::shape(file),
    }?;
    let Shape { height, width, .. } = shape;
    match height.saturating_mul(width) {
        0 => Err(format!("the picture has no pixels: it is {width} x {height}")),
        1..=MAX_PIXELS => Ok(shape),
        _ => Err(format!("the picture is {width} x {height}, which is above the limit of {MAX_PIXELS} pixels")),
    }
}

/// The most that `decode` allocates. Refuses a file that is too short for the picture that it claims.
pub fn decoding_bytes(file: &[u8]) -> Result<usize> {
    let shape = shape(file)?;
    // The most pixels that a byte can hold, and the bytes for a pixel and for a column.
    let (density, per_pixel, per_column) = match Format::of(file)? {
        Format::Jpeg => (2048, 3 * shape.channels + 2, 1024),
        Format::Png => (8 * 1032, 2 * shape.channels + 2, 64),
        Format::Pnm => (1, 2 * shape.channels, 0),
    };
    if shape.area() / density > file.len() {
        return Err(format!("{CUT_SHORT}: {} bytes cannot hold {} x {} pixels", file.len(), shape.width, shape.height));
    }
    Ok(shape.area() * per_pixel + shape.width * per_column + 3 * file.len())
}

/// Ask `decoding_bytes` first, which checks the sizes.
pub fn decode(file: &[u8]) -> Result<Raster> {
    match Format::of(file)? {
        Format::Jpeg => jpeg::decode(file),
        Format::Png => png::decode(file),
        Format::Pnm => pnm::decode(file),
    }
}

/// The most that `encode` allocates.
pub fn encoding_bytes(shape: Shape) -> usize {
    shape.count().saturating_mul(6).saturating_add(shape.width.saturating_mul(256))
}

/// A file with 8 bits a sample. `quality` is for JPEG.
pub fn encode(planes: Planes, shape: Shape, format: Format, quality: u8) -> Result<Vec<u8>> {
    if shape.area() > MAX_PIXELS {
        return Err(format!("the picture is above the limit of {MAX_PIXELS} pixels"));
    }
    let samples = raster::interleave(planes, shape);
    match format {
        Format::Jpeg => jpeg::encode(&samples, shape, quality),
        Format::Png => png::encode(&samples, shape),
        Format::Pnm => pnm::encode(&samples, shape),
    }
}
