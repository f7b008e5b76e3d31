//! Element types, as values and as Rust types, and the scalars that convert between them.

use std::fmt;

pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Byte,
    Char,
    Short,
    Int,
    Long,
    Half,
    BFloat16,
    Float,
    Double,
    ZFloat,
    ZDouble,
}

impl DType {
    pub const ALL: [DType; 11] = {
        use DType::*;
        [Byte, Char, Short, Int, Long, Half, BFloat16, Float, Double, ZFloat, ZDouble]
    };

    /// Bytes per element.
    #[inline]
    pub const fn size(self) -> usize {
        [1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16][self as usize]
    }

    /// The name in `kernels/common/prelude.cuh`.
    pub const fn cuda_name(self) -> &'static str {
        ["u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "c32", "c64"][self as usize]
    }

    pub const fn is_integer(self) -> bool {
        Types::INTEGER.contains(self)
    }

    pub const fn is_float(self) -> bool {
        Types::FLOAT.contains(self)
    }

    /// Whether it is one of the two floats of 16 bits, which are only stored: they compute as floats.
    pub const fn is_half(self) -> bool {
        matches!(self, DType::Half | DType::BFloat16)
    }

    pub const fn is_complex(self) -> bool {
        Types::COMPLEX.contains(self)
    }

    /// The type that arithmetic happens in.
    pub const fn compute(self) -> DType {
        if self.is_half() { DType::Float } else { self }
    }

    /// The type of results that may be fractions: Double for integers, else this one.
    pub const fn fractional(self) -> DType {
        if self.is_integer() { DType::Double } else { self }
    }

    /// Double, or ZDouble for a complex type.
    pub const fn double(self) -> DType {
        if self.is_complex() { DType::ZDouble } else { DType::Double }
    }

    /// The complex type that holds this one's values: single precision for halves and floats, else double.
    pub const fn complex(self) -> DType {
        match self.compute() {
            DType::Float | DType::ZFloat => DType::ZFloat,
            _ => DType::ZDouble,
        }
    }

    /// The ends of the run of whole numbers that it holds exactly.
    pub const fn whole_range(self) -> (i64, i64) {
        let digits = match self.part() {
            DType::Byte => return (0, u8::MAX as i64),
            DType::Half => f16::MANTISSA_DIGITS,
            DType::BFloat16 => bf16::MANTISSA_DIGITS,
            DType::Float => f32::MANTISSA_DIGITS,
            DType::Double => f64::MANTISSA_DIGITS,
            signed => return (i64::MIN >> (64 - 8 * signed.size()), i64::MAX >> (64 - 8 * signed.size())),
        };
        (-1 << digits, 1 << digits)
    }

    /// The type of a complex number's parts; a real type is its own.
    pub const fn part(self) -> DType {
        match self {
            DType::ZFloat => DType::Float,
            DType::ZDouble => DType::Double,
            other => other,
        }
    }
}

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u16);

impl Types {
    pub const NONE: Types = Types(0);
    pub const INTEGER: Types = Types::of(&[DType::Byte, DType::Char, DType::Short, DType::Int, DType::Long]);
    pub const FLOAT: Types = Types::of(&[DType::Half, DType::BFloat16, DType::Float, DType::Double]);
    pub const COMPLEX: Types = Types::of(&[DType::ZFloat, DType::ZDouble]);
    pub const REAL: Types = Types::INTEGER.and(Types::FLOAT);
    pub const INEXACT: Types = Types::FLOAT.and(Types::COMPLEX);
    pub const ALL: Types = Types::REAL.and(Types::COMPLEX);
    /// The types that LAPACK has.
    pub const LAPACK: Types = Types::of(&[DType::Float, DType::Double]).and(Types::COMPLEX);
    /// The types whose storages convert to and from strings.
    pub const TEXT: Types = Types::of(&[DType::Byte, DType::Char]);

    pub const fn of(dtypes: &[DType]) -> Types {
        match dtypes {
            [] => Types::NONE,
            [first, rest @ ..] => Types(1 << *first as u16).and(Types::of(rest)),
        }
    }

    pub const fn and(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    #[inline]
    pub const fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u16 & 1 == 1
    }
}

/// One value of any element type, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(i64),
    Float(f64),
    Complex(Complex64),
}

impl Scalar {
    pub const ZERO: Scalar = Scalar::Int(0);
    pub const ONE: Scalar = Scalar::Int(1);

    #[inline]
    pub fn to<T: Element>(self) -> T {
        T::from_scalar(self)
    }

    /// The value that an element of this type holds after being set to `self`.
    pub fn rounded_to(self, dtype: DType) -> Scalar {
        with_dtype!(dtype, T => self.to::<T>().to_scalar())
    }

    /// The bytes of an element of this type, padded with zeros.
    #[inline]
    pub fn to_bytes(self, dtype: DType) -> [u8; 16] {
        let mut bytes = [0; 16];
        with_dtype!(dtype, T => bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&self.to::<T>())));
        bytes
    }

    /// Reads the element at the start of `bytes`.
    #[inline]
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Scalar {
        with_dtype!(dtype, T => bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).to_scalar())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Scalar::Int(value) => value.fmt(f),
            Scalar::Float(value) => value.fmt(f),
            Scalar::Complex(value) => value.fmt(f),
        }
    }
}

impl From<i32> for Scalar {
    fn from(value: i32) -> Scalar {
        Scalar::Int(value.into())
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Scalar {
        Scalar::Float(value)
    }
}

/// The Rust type behind a `DType`.
pub trait Element: bytemuck::Pod + Send + Sync + PartialEq + fmt::Debug {
    const DTYPE: DType;

    /// Floats round to nearest even. Integers truncate to 64 bits and then wrap. Real types take the real part.
    fn from_scalar(value: Scalar) -> Self;

    fn to_scalar(self) -> Scalar;

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::from_scalar(self.to_scalar())
    }
}

macro_rules! real_elements {
    ($($rust:ty: $dtype:ident as $variant:ident($wide:ty)),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_scalar(value: Scalar) -> Self {
                match value {
                    Scalar::Int(value) => value as Self,
                    Scalar::Float(value) => value as $wide as Self,
                    Scalar::Complex(value) => value.re as $wide as Self,
                }
            }

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                Scalar::$variant(self as $wide)
            }
        }
    )*};
}

real_elements! {
    u8: Byte as Int(i64), i8: Char as Int(i64), i16: Short as Int(i64), i32: Int as Int(i64), i64: Long as Int(i64),
    f32: Float as Float(f64), f64: Double as Float(f64)
}

/// A float that rounds to 16 bits as `value` itself does. The nearest one might be a tie that `value` is not, so an
/// inexact step goes to the neighbour that is odd.
#[inline]
fn rounded_to_odd(value: Scalar) -> f32 {
    /// The bits of a long that a double may have no room for.
    const SPARE: i64 = (1 << (i64::BITS - f64::MANTISSA_DIGITS)) - 1;
    let wide = match value {
        Scalar::Int(whole) if whole.unsigned_abs() >> f64::MANTISSA_DIGITS != 0 => {
            ((whole | ((whole & SPARE) + SPARE)) & !SPARE) as f64
        }
        other => other.to::<f64>(),
    };
    let near = wide as f32;
    if f64::from(near) == wide || !near.is_finite() {
        return near;
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > wide.abs());
    f32::from_bits(toward_zero | 1)
}

macro_rules! half_elements {
    ($($rust:ty: $dtype:ident),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn from_scalar(value: Scalar) -> Self {
                Self::from_f32(rounded_to_odd(value))
            }

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::Float(self.to_f32().into())
            }
        }
    )*};
}

half_elements!(f16: Half, bf16: BFloat16);

macro_rules! complex_elements {
    ($($rust:ty: $dtype:ident),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_scalar(value: Scalar) -> Self {
                match value {
                    Scalar::Complex(value) => Self::new(value.re.cast(), value.im.cast()),
                    real => Self::new(real.to(), 0.0),
                }
            }

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                Scalar::Complex(Complex64::new(self.re.into(), self.im.into()))
            }
        }
    )*};
}

complex_elements!(Complex32: ZFloat, Complex64: ZDouble);

/// Evaluates `$body` with `$T` as the Rust type of `$dtype`. A list in brackets limits the types compiled;
/// `Half` there stands for both floats of 16 bits.
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_dtype!($dtype, [Byte Char Short Int Long Half Float Double ZFloat ZDouble], $T => $body)
    };
    ($dtype:expr, [$($variant:ident)+], $T:ident => $body:expr) => {
        $crate::dtype::with_dtype!($dtype, [] [$($variant)+], $T => $body)
    };
    ($dtype:expr, [$($seen:ident)*] [Half $($rest:ident)*], $T:ident => $body:expr) => {
        $crate::dtype::with_dtype!($dtype, [$($seen)* Half BFloat16 $($rest)*] [], $T => $body)
    };
    ($dtype:expr, [$($seen:ident)*] [$next:ident $($rest:ident)*], $T:ident => $body:expr) => {
        $crate::dtype::with_dtype!($dtype, [$($seen)* $next] [$($rest)*], $T => $body)
    };
    ($dtype:expr, [$($variant:ident)+] [], $T:ident => $body:expr) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $crate::dtype::rust_type::$variant;
                $body
            })+
            #[allow(unreachable_patterns)]
            other => unreachable!("the checks let {other:?} through"),
        }
    };
}
pub(crate) use with_dtype;

#[doc(hidden)]
pub mod rust_type {
    pub type Byte = u8;
    pub type Char = i8;
    pub type Short = i16;
    pub type Int = i32;
    pub type Long = i64;
    pub type Half = super::f16;
    pub type BFloat16 = super::bf16;
    pub type Float = f32;
    pub type Double = f64;
    pub type ZFloat = super::Complex32;
    pub type ZDouble = super::Complex64;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_truncate_and_then_wrap() {
        assert_eq!(Scalar::Float(500.9).to::<u8>(), 244);
        assert_eq!(Scalar::Float(-1.5).to::<u8>(), 255);
        assert_eq!(Scalar::Int((1 << 53) + 1).to::<i64>(), (1 << 53) + 1);
    }

    #[test]
    fn doubles_round_to_halves_once() {
        // Halves step by 2 from 2048, so 2049 is a tie, and a float cannot tell these from it.
        assert_eq!(Scalar::Float(2049.0).to::<f16>().to_f32(), 2048.0);
        assert_eq!(Scalar::Float(2049.0 + 1e-9).to::<f16>().to_f32(), 2050.0);
        assert_eq!(Scalar::Float(-2051.0 + 1e-9).to::<f16>().to_f32(), -2050.0);
    }
}
