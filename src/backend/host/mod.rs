//! The back end that computes in host memory.

mod bins;
mod blas;
mod bypass;
mod cat;
mod construct;
mod convolution;
mod determinant;
mod fft;
mod flaws;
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
mod remap;
mod room;
mod runs;
mod scan;
mod search;
pub mod simd;
mod sort;
mod spare;
pub mod strided;
mod strips;
pub mod threads;
mod tiles;
mod totals;
mod twisted;

pub use heap::{HeapBlock, PhysicalBytes, expect_garbage, is_mapped, physical_bytes, zero_untouched};
pub use pointwise::Lanes;
pub use room::{check_room, filled, reserved};
pub use spare::hold_spare;

pub struct Host;

/// Returns idle blocks, and this thread's plans, to the system.
pub fn empty_cache() {
    fft::forget_plans();
    heap::empty_cache();
}
