//! The back end that computes on an NVIDIA card. A `Stream` runs the primitives.

mod arena;
mod blas;
mod card;
mod cat;
mod compile;
mod construct;
mod convolution;
pub mod driver;
mod fft;
mod index;
mod kernel;
#[cfg(test)]
mod kernel_tests;
mod lapack;
pub mod libraries;
mod mask;
mod params;
pub mod pinned;
mod pointwise;
mod pool;
mod queue;
mod random;
mod reduce;
mod script_kernel;
mod sleep;
mod sort;
mod stopwatch;
mod stream;
mod texture;
mod transfer;
mod unit;

pub use arena::Usage;
pub use card::{Card, PROPERTIES};
pub use compile::probe_cache;
pub use kernel::{Header, Kernel, Launch};
pub use params::{Params, Width};
pub use pool::{DeviceBlock, USES_SLABS};
pub use queue::{Fence, Queue, StreamKind};
pub use script_kernel::{Argument, ScriptKernel};
pub use stopwatch::Stopwatch;
pub use stream::Stream;
