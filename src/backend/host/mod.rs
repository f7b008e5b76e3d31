//! The back end that computes in host memory.

mod blas;
mod cat;
mod construct;
mod fft;
mod heap;
mod index;
mod mask;
mod convolution;
mod pointwise;
mod random;
mod runs;
pub mod simd;
mod sort;
pub mod strided;
pub mod threads;

pub use heap::{HeapBlock, PhysicalBytes, empty_cache, physical_bytes};
pub use pointwise::Lanes;

pub struct Host;
