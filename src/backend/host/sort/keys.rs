//! Unsigned integers that compare as elements sort. `kernels/sort/shared.cuh` makes the same ones.

use crate::dtype::{Complex32, Complex64, Element, bf16, f16};

pub trait Keyed: Element {
    /// The key with every bit set.
    const LAST_KEY: u64;

    fn key(self) -> u64;
}

macro_rules! integer_keys {
    ($($int:ty: $unsigned:ty),*) => {$(
        impl Keyed for $int {
            const LAST_KEY: u64 = <$unsigned>::MAX as u64;

            #[inline(always)]
            fn key(self) -> u64 {
                (self.wrapping_sub(<$int>::MIN) as $unsigned).into()
            }
        }
    )*};
}

integer_keys!(u8: u8, i8: u8, i16: u16, i32: u32, i64: u64);

macro_rules! float_keys {
    ($($float:ty: $unsigned:ty),*) => {$(
        impl Keyed for $float {
            const LAST_KEY: u64 = <$unsigned>::MAX as u64;

            /// Both zeros have one key, and so have all NaNs.
            #[inline(always)]
            fn key(self) -> u64 {
                const SIGN: $unsigned = 1 << (<$unsigned>::BITS - 1);
                let magnitude = self.to_bits() & !SIGN;
                let key = if self.is_sign_negative() { SIGN - magnitude } else { SIGN + magnitude };
                if self.is_nan() { Self::LAST_KEY } else { key.into() }
            }
        }
    )*};
}

float_keys!(f16: u16, bf16: u16, f32: u32, f64: u64);

// Moduli take only operations that IEEE 754 defines to the bit. `hypot` would order near ties differently on a card.

impl Keyed for Complex32 {
    const LAST_KEY: u64 = f32::LAST_KEY;

    #[inline(always)]
    fn key(self) -> u64 {
        (self.cast::<Complex64>().norm_sqr().sqrt() as f32).key()
    }
}

impl Keyed for Complex64 {
    const LAST_KEY: u64 = f64::LAST_KEY;

    #[inline(always)]
    fn key(self) -> u64 {
        // 2^600, which brings any square into range.
        const SCALE: f64 = f64::from_bits((1023 + 600) << 52);
        let scale = match self.re.abs().max(self.im.abs()) {
            1e150.. => 1.0 / SCALE,
            ..1e-140 => SCALE,
            _ => 1.0,
        };
        ((self * scale).norm_sqr().sqrt() / scale).key()
    }
}
