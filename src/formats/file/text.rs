//! Numbers in a `File`'s ASCII mode, which reads and writes them as C's `scanf` and `printf` do.

use std::ffi::CStr;

use smallvec::SmallVec;

use super::channel::Channel;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::Result;

const MAX_NUMBER_BYTES: usize = 1024;

/// Appends a real number, with the digits that its type needs to be read back exactly.
pub fn print(text: &mut Vec<u8>, dtype: DType, value: Scalar) {
    let Scalar::Float(value) = value else { return text.extend(value.to_string().bytes()) };
    let format = if dtype == DType::Double { c"%.17g" } else { c"%.9g" };
    let mut buffer = [0u8; 32];
    // SAFETY: the format takes one double, and `snprintf` keeps within the length.
    unsafe { libc::snprintf(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), value) };
    let printed = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes();
    // After `os.setlocale`, C may print a decimal comma.
    text.extend(printed.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
}

/// Skips white space and reads a real number, if one comes next.
pub fn scan(ctx: &Context, channel: &mut dyn Channel, dtype: DType) -> Result<Option<Scalar>> {
    let (mut word, mut is_name) = (SmallVec::<[u8; 32]>::new(), false);
    channel.read_while(ctx, &mut |byte| {
        if word.is_empty() && byte.is_ascii_whitespace() {
            return true;
        }
        let fits = word.len() <= MAX_NUMBER_BYTES
            && if byte.is_ascii_digit() { !is_name } else { continues(&word, byte, dtype) };
        if fits {
            is_name |= matches!(byte, b'i' | b'I' | b'n' | b'N');
            word.push(byte.to_ascii_lowercase());
        }
        fits
    })?;
    let Some(word) = str::from_utf8(&word).ok().filter(|word| word.len() <= MAX_NUMBER_BYTES) else { return Ok(None) };
    Ok(match dtype.compute() {
        DType::Double => word.parse().ok().map(Scalar::Float),
        DType::Float => word.parse::<f32>().ok().map(|value| Scalar::Float(value.into())),
        _ => word.parse().ok().map(Scalar::Int),
    })
}

/// Whether a byte that is no digit can follow `word`, the lower-case start of a number.
fn continues(word: &[u8], byte: u8, dtype: DType) -> bool {
    let unsigned = word.strip_prefix(b"-").or(word.strip_prefix(b"+")).unwrap_or(word);
    let is_name = unsigned.first().is_some_and(u8::is_ascii_alphabetic);
    match byte.to_ascii_lowercase() {
        b'+' | b'-' => matches!(word.last(), None | Some(b'e')),
        _ if dtype.is_integer() => false,
        b'.' => unsigned.iter().all(u8::is_ascii_digit),
        b'e' => !is_name && !unsigned.is_empty() && !word.contains(&b'e'),
        letter => [&b"infinity"[..], b"nan"]
            .iter()
            .any(|name| name.strip_prefix(unsigned).is_some_and(|rest| rest.first() == Some(&letter))),
    }
}
