//! Sliding kernels over volumes. An image is a volume of depth 1.

use super::{Address, AddressMut};
use crate::dtype::DType;
use crate::error::Result;

/// Each plane of the result is a sum over channels. All three arrays are contiguous, and none holds halves.
pub struct Correlation<'a> {
    pub dtype: DType,
    /// Of planes × `result_sizes()`.
    pub result: AddressMut<'a>,
    /// Of channels × `input_sizes`, once for each plane unless `shares_input`.
    pub input: Address<'a>,
    /// Of planes × channels × `kernel_sizes`.
    pub kernel: Address<'a>,
    pub planes: usize,
    pub channels: usize,
    pub shares_input: bool,
    pub input_sizes: [usize; 3],
    pub kernel_sizes: [usize; 3],
    /// Whether the kernel may hang over the edges of the input.
    pub full: bool,
    /// Whether the kernel is reversed along its three axes, which makes this a convolution.
    pub flipped: bool,
}

impl Correlation<'_> {
    /// How far the kernel starts before the input, at the result's first position.
    pub fn overhang(&self) -> [usize; 3] {
        self.kernel_sizes.map(|size| if self.full { size - 1 } else { 0 })
    }

    pub fn result_sizes(&self) -> [usize; 3] {
        std::array::from_fn(|axis| result_size(self.input_sizes[axis], self.kernel_sizes[axis], self.full))
    }

    /// Elements from one plane's input to the next one's.
    pub fn input_step(&self) -> usize {
        if self.shares_input { 0 } else { self.channels * self.input_sizes.iter().product::<usize>() }
    }
}

/// Unless `full`, the kernel is no larger than the input.
pub fn result_size(input: usize, kernel: usize, full: bool) -> usize {
    if full { input + kernel - 1 } else { input - kernel + 1 }
}

pub trait Convolution {
    unsafe fn correlate(&self, correlation: &Correlation) -> Result<()>;

    /// Whether `Convolve` is there, and is the quicker for many planes.
    fn favours_layers(&self) -> bool {
        false
    }
}
