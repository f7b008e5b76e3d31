//! How a file stores elements, and turning those bytes into elements of ours.

use crate::dtype::DType;
use crate::error::{Error, Result};

const _: () = assert!(cfg!(target_endian = "little"), "files are written from memory as it is");

/// An element type that a file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Plain(DType),
    Bool,
    U16,
    U32,
    U64,
    /// The longs of a 32-bit machine.
    I32,
}

impl Stored {
    /// For formats that lack bfloat16, whose values floats hold exactly.
    pub fn without_bfloat16(self) -> Stored {
        if self == Stored::Plain(DType::BFloat16) { Stored::Plain(DType::Float) } else { self }
    }

    /// The type that it loads as.
    pub fn dtype(self) -> DType {
        match self {
            Stored::Plain(dtype) => dtype,
            Stored::Bool => DType::Byte,
            Stored::U16 => DType::Int,
            Stored::U32 | Stored::U64 | Stored::I32 => DType::Long,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub stored: Stored,
    pub big_endian: bool,
}

impl Encoding {
    pub fn little(stored: Stored) -> Encoding {
        Encoding { stored, big_endian: false }
    }

    pub fn dtype(self) -> DType {
        self.stored.dtype()
    }

    /// Bytes per element in the file.
    pub fn width(self) -> usize {
        match self.stored {
            Stored::U16 => 2,
            Stored::U32 | Stored::I32 => 4,
            Stored::Plain(_) | Stored::Bool | Stored::U64 => self.dtype().size(),
        }
    }

    /// Whether the file's bytes are the elements already.
    pub fn is_plain(self) -> bool {
        matches!(self.stored, Stored::Plain(_)) && (!self.big_endian || self.width() == 1)
    }

    /// Changes between this byte order and the machine's.
    pub fn reorder(self, bytes: &mut [u8]) {
        match if self.dtype().is_complex() { self.width() / 2 } else { self.width() } {
            2 if self.big_endian => reverse_each::<2>(bytes),
            4 if self.big_endian => reverse_each::<4>(bytes),
            8 if self.big_endian => reverse_each::<8>(bytes),
            _ => {}
        }
    }

    /// `elements` starts with the file's bytes for as many elements as it has room for, and ends up holding them.
    pub fn decode(self, elements: &mut [u8]) -> Result<()> {
        let count = elements.len() / self.dtype().size();
        self.reorder(&mut elements[..count * self.width()]);
        match self.stored {
            Stored::Plain(_) => {}
            Stored::Bool => elements.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            Stored::U16 => widen(elements, |bytes| i32::from(u16::from_le_bytes(bytes)).to_le_bytes()),
            Stored::U32 => widen(elements, |bytes| i64::from(u32::from_le_bytes(bytes)).to_le_bytes()),
            Stored::I32 => widen(elements, |bytes| i64::from(i32::from_le_bytes(bytes)).to_le_bytes()),
            Stored::U64 => {
                let mut values = elements.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
                if let Some(value) = values.find(|&value| i64::try_from(value).is_err()) {
                    let problem = "is above 2^63 - 1, the largest that a LongTensor holds";
                    return Err(Error::unsupported(format_args!("the uint64 value {value} {problem}")));
                }
            }
        }
        Ok(())
    }
}

fn reverse_each<const WIDTH: usize>(bytes: &mut [u8]) {
    bytes.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|number| number.reverse());
}

/// Works from the back, so that no element is overwritten before it is read.
fn widen<const FROM: usize, const TO: usize>(elements: &mut [u8], convert: impl Fn([u8; FROM]) -> [u8; TO]) {
    for index in (0..elements.len() / TO).rev() {
        elements.as_chunks_mut().0[index] = convert(elements.as_chunks().0[index]);
    }
}
