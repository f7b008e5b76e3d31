//! Laying out a kernel's parameter struct as C does.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use crate::dtype::{DType, Scalar};
use crate::layout::Walk;

/// What every driver allows a kernel's parameters.
pub const MAX_PARAM_BYTES: usize = 4096;

/// The integer type that a kernel computes positions in, called `Index` there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U32,
    U64,
}

impl Width {
    /// The narrowest type for positions and offsets up to `reach`, with room for a last block to overshoot.
    pub fn reaching(reach: usize) -> Width {
        if reach < (1 << 31) - (1 << 20) { Width::U32 } else { Width::U64 }
    }

    pub fn cuda_name(self) -> &'static str {
        match self {
            Width::U32 => "u32",
            Width::U64 => "u64",
        }
    }
}

/// The fields of a kernel's struct, pushed in their order. Each is aligned as its type is.
#[repr(C, align(16))]
pub struct Params {
    bytes: [MaybeUninit<u8>; MAX_PARAM_BYTES],
    length: usize,
}

impl Params {
    #[inline(always)]
    pub fn new() -> Params {
        Params { bytes: [const { MaybeUninit::uninit() }; MAX_PARAM_BYTES], length: 0 }
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8], alignment: usize) -> &mut Params {
        let start = (self.length + alignment - 1) & !(alignment - 1);
        self.length = start + bytes.len();
        self.bytes[start..self.length].write_copy_of_slice(bytes);
        self
    }

    /// A number, an address (`usize`), or an array or `repr(C)` struct of them.
    #[inline]
    pub fn push<T: Pod>(&mut self, value: T) -> &mut Params {
        self.push_bytes(bytemuck::bytes_of(&value), align_of::<T>())
    }

    /// An element of this type.
    #[inline]
    pub fn scalar(&mut self, dtype: DType, value: Scalar) -> &mut Params {
        self.push_bytes(&value.to_bytes(dtype)[..dtype.size()], dtype.size())
    }

    /// An `Index`.
    #[inline]
    pub fn index(&mut self, width: Width, value: usize) -> &mut Params {
        match width {
            Width::U32 => self.push(value as u32),
            Width::U64 => self.push(value as u64),
        }
    }

    pub fn indices(&mut self, width: Width, values: &[usize]) -> &mut Params {
        values.iter().fold(self, |params, &value| params.index(width, value))
    }

    /// A `Divider<Index>`, by Granlund and Montgomery's method. The divisor is at least 1.
    pub fn divider(&mut self, width: Width, divisor: usize) -> &mut Params {
        let shift = divisor.next_power_of_two().trailing_zeros() as usize;
        let excess = (1 << shift) - divisor;
        let magic = match width {
            Width::U32 => (excess << 32) / divisor + 1,
            Width::U64 => (((excess as u128) << 64) / divisor as u128) as usize + 1,
        };
        self.indices(width, &[divisor, magic, shift])
    }

    /// An `Offsets<Index, RANK, N>`, where RANK is the walk's rank and N its number of operands.
    pub fn offsets(&mut self, width: Width, walk: &Walk) -> &mut Params {
        walk.axes().iter().fold(self, |params, axis| params.divider(width, axis.size).indices(width, &axis.strides))
    }

    pub(super) fn as_ptr(&self) -> *const u8 {
        self.bytes.as_ptr().cast()
    }
}
