//! The unit that a kernel moves when it does not care what the elements mean.

use crate::backend::View;
use crate::dtype::{DType, Scalar};

/// The widest access that a thread can make.
pub const PACK_BYTES: usize = 16;

/// A power of two of bytes, up to `PACK_BYTES`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit(pub usize);

impl Unit {
    pub const WIDEST: Unit = Unit(PACK_BYTES);

    /// The widest unit that divides all these addresses and lengths in bytes.
    #[inline]
    pub fn dividing(numbers: impl IntoIterator<Item = usize>) -> Unit {
        Unit(1 << numbers.into_iter().fold(Unit::WIDEST.0, |bits, number| bits | number).trailing_zeros())
    }

    /// The bytes of any unit whose elements all have this value.
    pub fn filled(value: Scalar, dtype: DType) -> [u8; PACK_BYTES] {
        let bytes = value.to_bytes(dtype);
        std::array::from_fn(|i| bytes[i & (dtype.size() - 1)])
    }

    pub fn cuda_name(self) -> &'static str {
        ["u8", "u16", "u32", "u64", "Pack<u32, 4>"][self.0.ilog2() as usize]
    }

    /// How many a thread takes at once: enough loads in flight to hide their latency, if the work fills the card.
    pub fn unroll(self, count: usize) -> usize {
        if count < 1 << 18 { 1 } else { (64 / self.0).min(8) }
    }
}

/// The most elements that make an aligned pack in each of these contiguous views of one type, within runs of `length`.
pub fn lanes_within(length: usize, views: &[View]) -> usize {
    let size = views[0].dtype.size();
    Unit::dividing(views.iter().map(|view| view.address.get()).chain([length * size])).0 / size
}
