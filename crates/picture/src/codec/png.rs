//! PNG of every depth and colour type. An animation gives its first frame.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Limits, Reader, Transformations};

use super::{CUT_SHORT, Raster, Result};
use crate::Shape;

/// For a row, and for the chunks beside the pixels.
const MAX_BUFFER_BYTES: usize = 64 << 20;

fn explain(error: DecodingError) -> String {
    match error {
        DecodingError::IoError(_) => CUT_SHORT.into(),
        DecodingError::LimitsExceeded => format!("a row or a chunk is above the limit of {MAX_BUFFER_BYTES} bytes"),
        other => format!("the PNG is damaged: {other}"),
    }
}

fn open(file: &[u8]) -> Result<(Reader<Cursor<&[u8]>>, Shape)> {
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_BUFFER_BYTES });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let reader = decoder.read_info().map_err(explain)?;
    let info = reader.info();
    // A colour that is marked as transparent makes no channel, but a palette's alpha does.
    let colours = if info.color_type == ColorType::Indexed { reader.output_color_type().0 } else { info.color_type };
    let shape = Shape { channels: colours.samples(), height: info.height as usize, width: info.width as usize };
    Ok((reader, shape))
}

pub fn shape(file: &[u8]) -> Result<Shape> {
    open(file).map(|(_, shape)| shape)
}

pub fn decode(file: &[u8]) -> Result<Raster> {
    let (mut reader, shape) = open(file)?;
    let mut samples = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut samples).map_err(explain)?;
    if frame.buffer_size() != samples.len() {
        return Err("the PNG is damaged: its first frame is smaller than the picture".into());
    }
    let white = if frame.bit_depth == BitDepth::Sixteen { u16::MAX } else { 255 };
    Ok(Raster { shape, samples, step: frame.color_type.samples(), white })
}

pub fn encode(samples: &[u8], shape: Shape) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, shape.width as u32, shape.height as u32);
    encoder.set_color(match shape.channels {
        1 => ColorType::Grayscale,
        2 => ColorType::GrayscaleAlpha,
        3 => ColorType::Rgb,
        4 => ColorType::Rgba,
        other => return Err(format!("a PNG has 1 to 4 channels, not {other}")),
    });
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(samples).and(writer.finish()));
    written.map(|()| file).map_err(|error| error.to_string())
}
