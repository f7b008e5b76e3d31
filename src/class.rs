//! Classes, which are what Lua calls a tensor's type, and devices, which are where its elements are.

use std::fmt;

use crate::dtype::{DType, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub dtype: DType,
    pub cuda: bool,
}

impl Class {
    pub const COUNT: usize = 2 * DType::ALL.len();

    pub const fn host(dtype: DType) -> Class {
        Class { dtype, cuda: false }
    }

    /// The class on the same side with another element type.
    pub const fn with(self, dtype: DType) -> Class {
        Class { dtype, cuda: self.cuda }
    }

    /// The class that its elements and a number have in common, as in NumPy: this one, unless the number is complex
    /// or is no integer of its type.
    pub fn beside(self, value: Scalar) -> Class {
        let is_held = || value.rounded_to(self.dtype).to::<f64>() == value.to::<f64>();
        match value {
            Scalar::Complex(_) => self.with(self.dtype.complex()),
            _ if self.dtype.is_integer() && !is_held() => self.with(DType::Double),
            _ => self,
        }
    }

    pub fn all() -> impl Iterator<Item = Class> {
        (0..Class::COUNT).filter_map(Class::from_number)
    }

    /// Its place in `all`.
    #[inline]
    pub fn number(self) -> usize {
        2 * self.dtype as usize + usize::from(self.cuda)
    }

    #[inline]
    pub fn from_number(number: usize) -> Option<Class> {
        Some(Class { dtype: *DType::ALL.get(number / 2)?, cuda: number % 2 == 1 })
    }

    /// Looks a name such as `torch.FloatTensor` up.
    pub fn from_tensor_name(name: &[u8]) -> Option<Class> {
        let stem = name.strip_prefix(b"torch.")?.strip_suffix(b"Tensor")?;
        Class::all().find(|class| class.stem().as_bytes() == stem)
    }

    /// The name without `torch.` and `Tensor` or `Storage`.
    pub fn stem(self) -> &'static str {
        const STEMS: [[&str; 2]; DType::ALL.len()] = [
            ["Byte", "CudaByte"],
            ["Char", "CudaChar"],
            ["Short", "CudaShort"],
            ["Int", "CudaInt"],
            ["Long", "CudaLong"],
            ["Half", "CudaHalf"],
            ["BFloat16", "CudaBFloat16"],
            ["Float", "Cuda"],
            ["Double", "CudaDouble"],
            ["ZFloat", "ZCuda"],
            ["ZDouble", "ZCudaDouble"],
        ];
        STEMS[self.dtype as usize][usize::from(self.cuda)]
    }

    /// The method that converts to it, such as `cudaHalf`.
    pub fn conversion(self) -> String {
        let (capitals, rest) = self.stem().split_at(self.stem().bytes().take_while(u8::is_ascii_uppercase).count());
        capitals.to_lowercase() + rest
    }

    pub fn storage_name(self) -> String {
        format!("torch.{}Storage", self.stem())
    }
}

/// Shows the tensor class's name.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "torch.{}Tensor", self.stem())
    }
}

pub const MAX_CARDS: usize = 64;

/// Cards count from 0 here and from 1 in Lua. On the host back end, a card's memory is host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Host,
    Card(u8),
}

impl Device {
    pub fn class(self, dtype: DType) -> Class {
        Class { dtype, cuda: self != Device::Host }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Device::Host => f.write_str("the host"),
            Device::Card(ordinal) => write!(f, "device {}", ordinal + 1),
        }
    }
}
