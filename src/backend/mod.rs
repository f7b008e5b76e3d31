//! The primitives that ops are made of, one trait per family. `host` and `cuda` implement them all.
//!
//! A primitive checks nothing, so it is unsafe to call. Its op gives it views from the executor that runs it, with the
//! types, shapes and aliasing that its description asks for.

mod address;
pub mod bins;
pub mod blas;
pub mod cat;
pub mod construct;
pub mod convolution;
pub mod cuda;
pub mod determinant;
pub mod fft;
pub mod host;
pub mod index;
pub mod lapack;
pub mod mask;
pub mod math;
pub mod memory;
pub mod nn;
pub mod pointwise;
pub mod random;
pub mod reduce;
pub mod remap;
pub mod sort;
mod view;

pub use address::{Access, Address, AddressMut, Reads, Writes};
pub use view::{View, ViewMut};

use crate::error::Result;

#[rustfmt::skip]
pub trait Backend:
    memory::Memory
    + bins::Bins
    + blas::Blas
    + determinant::Determinant
    + lapack::Lapack
    + nn::batch_norm::BatchNorm
    + nn::columns::Columns
    + nn::embedding::Embedding
    + nn::layer_norm::LayerNormGradient
    + nn::likelihood::Likelihood
    + nn::response_norm::ResponseNorm
    + nn::softmax::SoftmaxGradient
    + cat::Cat
    + construct::Construct
    + index::Index
    + mask::Mask
    + fft::Fourier
    + pointwise::Pointwise
    + remap::Remapping
    + sort::Sort
    + convolution::Convolution
    + nn::convolution::Convolve
    + nn::recurrence::Recurrence
    + nn::window::Window
    + random::Random
    + reduce::Histogram
    + reduce::Normalise
    + reduce::Reduce
    + reduce::Scanning
{
    /// There is one on a real card. Ops have no use for it: what differs between back ends is a primitive.
    fn stream(&self) -> Option<&cuda::Stream>;

    /// Holds later work up.
    fn sleep(&self, cycles: usize) -> Result<()>;
}

impl Backend for host::Host {
    fn stream(&self) -> Option<&cuda::Stream> {
        None
    }

    /// A nanosecond for each cycle.
    fn sleep(&self, cycles: usize) -> Result<()> {
        std::thread::sleep(std::time::Duration::from_nanos(cycles as u64));
        Ok(())
    }
}

impl Backend for cuda::Stream {
    fn stream(&self) -> Option<&cuda::Stream> {
        Some(self)
    }

    fn sleep(&self, cycles: usize) -> Result<()> {
        self.spin(cycles)
    }
}
