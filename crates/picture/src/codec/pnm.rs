//! Netpbm's PGM and PPM, as text or binary, with any white up to 65535.

use super::{CUT_SHORT, Raster, Result};
use crate::Shape;

/// The next decimal number, after any space and comments.
fn number(rest: &mut &[u8]) -> Result<usize> {
    while let [b'#', comment @ ..] = rest.trim_ascii_start() {
        *rest = &comment[comment.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..];
    }
    let text = rest.trim_ascii_start();
    let digits;
    (digits, *rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match (str::from_utf8(digits).unwrap_or_default().parse(), text) {
        (Ok(number), _) => Ok(number),
        (_, []) => Err(CUT_SHORT.into()),
        _ => {
            Err(format!("the file is damaged: \"{}\" is no size or sample", text[..text.len().min(24)].escape_ascii()))
        }
    }
}

/// The shape, white, and what follows that number.
fn header(file: &[u8]) -> Result<(Shape, u16, &[u8])> {
    let mut rest = &file[2..];
    let (width, height, white) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
    let shape = Shape { channels: if b"36".contains(&file[1]) { 3 } else { 1 }, height, width };
    match u16::try_from(white) {
        Ok(white @ 1..) => Ok((shape, white, rest)),
        _ => Err(format!("the file is damaged: its greatest value must be from 1 to 65535, not {white}")),
    }
}

pub fn shape(file: &[u8]) -> Result<Shape> {
    header(file).map(|(shape, ..)| shape)
}

pub fn decode(file: &[u8]) -> Result<Raster> {
    let (shape, white, mut rest) = header(file)?;
    let width = if white > 255 { 2 } else { 1 };
    let length = shape.count() * width;
    let checked = |sample: usize| match sample <= white.into() {
        true => Ok(sample as u16),
        false => Err(format!("the file is damaged: the sample {sample} is above its greatest value, {white}")),
    };
    let mut samples = Vec::with_capacity(length);
    if b"23".contains(&file[1]) {
        for _ in 0..shape.count() {
            samples.extend(&checked(number(&mut rest)?)?.to_be_bytes()[2 - width..]);
        }
    } else {
        // One space ends the header. Programs on Windows write two bytes, which only the file's length can tell.
        let gap = if rest.starts_with(b"\r\n") && rest.len() > length + 1 { 2 } else { 1 };
        samples.extend(rest.get(gap..gap + length).ok_or(CUT_SHORT)?);
        if white != 255 {
            let value = |bytes: &[u8]| bytes.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
            checked(samples.chunks(width).map(value).max().unwrap_or(0))?;
        }
    }
    Ok(Raster { shape, samples, step: shape.channels, white })
}

pub fn encode(samples: &[u8], Shape { channels, height, width }: Shape) -> Result<Vec<u8>> {
    let magic = match channels {
        1 => "P5",
        3 => "P6",
        other => return Err(format!("a PGM has 1 channel and a PPM 3, not {other}")),
    };
    Ok([format!("{magic}\n{width} {height}\n255\n").as_bytes(), samples].concat())
}
