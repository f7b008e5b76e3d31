//! The back end that computes on an NVIDIA card. A `Stream` runs the primitives.

mod blas;
mod card;
mod cat;
mod compile;
mod construct;
mod convolution;
pub mod driver;
mod index;
mod kernel;
#[cfg(test)]
mod kernel_tests;
pub mod libraries;
mod mask;
mod params;
mod pointwise;
mod pool;
mod sort;
mod random;
mod script_kernel;
mod stopwatch;
mod stream;
mod transfer;
mod unit;

pub use card::Card;
pub use kernel::{Header, Kernel, Launch};
pub use params::{Params, Width};
pub use pool::DeviceBlock;
pub use script_kernel::{Argument, ScriptKernel};
pub use stopwatch::Stopwatch;
pub use stream::Stream;
