//! JPEG: baseline and progressive; grey, colour and CMYK, which becomes RGB.

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{CUT_SHORT, Raster, Result};
use crate::Shape;

const MAX_SIDE: usize = u16::MAX as usize;
const END: &[u8] = &[0xff, 0xd9];

fn explain(error: DecodeErrors) -> String {
    match error {
        DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => CUT_SHORT.into(),
        other => format!("the JPEG is damaged, or of a kind that is not read: {}", other.to_string().trim()),
    }
}

fn open(file: &[u8]) -> Result<(JpegDecoder<ZCursor<&[u8]>>, Shape)> {
    let options = DecoderOptions::default().set_max_width(MAX_SIDE).set_max_height(MAX_SIDE).set_strict_mode(false);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(explain)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let channels = if decoder.input_colorspace() == Some(ColorSpace::Luma) { 1 } else { 3 };
    Ok((decoder, Shape { channels, height, width }))
}

pub fn shape(file: &[u8]) -> Result<Shape> {
    open(file).map(|(_, shape)| shape)
}

pub fn decode(file: &[u8]) -> Result<Raster> {
    decode_whole(file).or_else(|problem| {
        // Some cameras leave out the end marker. Only in a baseline file can we tell that nothing else is missing.
        let is_baseline = open(file)?.0.info().is_some_and(|info| info.sof == Default::default());
        let mended = (problem == CUT_SHORT && is_baseline).then(|| decode_whole(&[file, END].concat()).ok());
        mended.flatten().ok_or(problem)
    })
}

fn decode_whole(file: &[u8]) -> Result<Raster> {
    let (mut decoder, shape) = open(file)?;
    // Stray bytes in the header are common and harmless. A flaw in the pixels would be filled in with grey.
    let colours = if shape.channels == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(colours));
    let mut samples = vec![0; shape.count()];
    decoder.decode_into(&mut samples).map_err(explain)?;
    Ok(Raster { shape, samples, step: shape.channels, white: 255 })
}

pub fn encode(samples: &[u8], shape: Shape, quality: u8) -> Result<Vec<u8>> {
    let colours = match shape.channels {
        1 => ColorType::Luma,
        3 => ColorType::Rgb,
        other => return Err(format!("a JPEG has 1 or 3 channels, not {other}")),
    };
    let (Ok(width), Ok(height)) = (shape.width.try_into(), shape.height.try_into()) else {
        return Err(format!("a JPEG has at most {MAX_SIDE} pixels a side"));
    };
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, quality);
    // As libjpeg does at every quality.
    encoder.set_sampling_factor(SamplingFactor::F_2_2);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    encoder.encode(samples, width, height, colours).map_err(|error| error.to_string())?;
    Ok(file)
}
