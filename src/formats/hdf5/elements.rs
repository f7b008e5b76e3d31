//! HDF5's types of numbers, and ours.

use bytemuck::{Pod, Zeroable};
use rust_hdf5::{DatatypeMessage, H5Type};

use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::formats::encoding::Stored;

/// The type that a data set is read as, which for integers follows from the width alone. With it comes what the file
/// holds, if that reads the top bit otherwise.
pub fn classify(datatype: &DatatypeMessage) -> Result<(DType, Option<Stored>)> {
    use DatatypeMessage::*;
    Ok(match *datatype {
        Enum { ref base, .. } => return classify(base),
        FixedPoint { size: size @ (1 | 2 | 4 | 8), signed, bit_offset: 0, bit_precision, .. }
            if u32::from(bit_precision) == 8 * size =>
        {
            match size {
                1 => (DType::Byte, signed.then_some(Stored::Plain(DType::Char))),
                2 => (DType::Short, (!signed).then_some(Stored::U16)),
                4 => (DType::Int, (!signed).then_some(Stored::U32)),
                _ => (DType::Long, (!signed).then_some(Stored::U64)),
            }
        }
        FloatingPoint { size: 2, exponent_size: 5, .. } => (DType::Half, None),
        FloatingPoint { size: 4, .. } => (DType::Float, None),
        FloatingPoint { size: 8, .. } => (DType::Double, None),
        FixedString { .. } | VarLenString { .. } => return Err(Error::unsupported("it holds strings, not numbers")),
        _ => return Err(Error::unsupported(format_args!("no tensor holds its type, {datatype}"))),
    })
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Half(u16);

// SAFETY: it is two bytes, any of which are valid.
unsafe impl H5Type for Half {
    fn hdf5_type() -> DatatypeMessage {
        DatatypeMessage::f16_type()
    }

    fn element_size() -> usize {
        size_of::<Half>()
    }
}

/// Evaluates the expression with the name standing for the crate's twin of the type.
macro_rules! with_element {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_element!($dtype, $name => $body;
            Byte u8, Char i8, Short i16, Int i32, Long i64, Half super::elements::Half, Float f32, Double f64)
    };
    ($dtype:expr, $name:ident => $body:expr; $($ours:ident $theirs:ty),*) => {
        match $dtype {
            $($crate::dtype::DType::$ours => {
                type $name = $theirs;
                $body
            })*
            _ => $crate::error::bail!("complex tensors cannot be written"),
        }
    };
}

pub(super) use with_element;
