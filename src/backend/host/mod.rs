//! The back end that computes in host memory.

mod blas;
mod heap;
mod pointwise;
mod random;
pub mod simd;
pub mod strided;
pub mod threads;

pub use heap::{HeapBlock, empty_cache};
pub use pointwise::Lanes;

pub struct Host;
