//! The back end that computes in host memory.

mod blas;
mod bypass;
mod cat;
mod construct;
mod convolution;
mod fft;
mod heap;
mod histogram;
mod index;
mod lapack;
mod mask;
mod nn;
mod normalise;
mod pointwise;
mod random;
mod reduce;
mod runs;
mod scan;
pub mod simd;
mod sort;
pub mod strided;
pub mod threads;
mod totals;

pub use heap::{HeapBlock, PhysicalBytes, empty_cache, physical_bytes};
pub use pointwise::Lanes;

pub struct Host;
