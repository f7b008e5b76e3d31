//! Numbers in a `File`'s ASCII mode, which reads and writes them as C's `scanf` and `printf` do.

use std::ffi::CStr;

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
    while channel.read_if(ctx, &mut |byte| byte.is_ascii_whitespace())?.is_some() {}
    let mut word = String::new();
    while let Some(byte) = channel.read_if(ctx, &mut |byte| continues(word.as_bytes(), byte, dtype))? {
        if word.len() == MAX_NUMBER_BYTES {
            return Ok(None);
        }
        word.push(byte.to_ascii_lowercase().into());
    }
    Ok(match dtype.compute() {
        DType::Double => word.parse().ok().map(Scalar::Float),
        DType::Float => word.parse::<f32>().ok().map(|value| Scalar::Float(value.into())),
        _ => word.parse().ok().map(Scalar::Int),
    })
}

/// Whether the byte can follow `word`, the lower-case start of a number.
fn continues(word: &[u8], byte: u8, dtype: DType) -> bool {
    let unsigned = word.strip_prefix(b"-").or(word.strip_prefix(b"+")).unwrap_or(word);
    let is_name = unsigned.first().is_some_and(u8::is_ascii_alphabetic);
    match byte.to_ascii_lowercase() {
        b'0'..=b'9' => !is_name,
        b'+' | b'-' => matches!(word.last(), None | Some(b'e')),
        _ if dtype.is_integer() => false,
        b'.' => unsigned.iter().all(u8::is_ascii_digit),
        b'e' => !is_name && !unsigned.is_empty() && !word.contains(&b'e'),
        letter => [&b"infinity"[..], b"nan"]
            .iter()
            .any(|name| name.strip_prefix(unsigned).is_some_and(|rest| rest.first() == Some(&letter))),
    }
}
