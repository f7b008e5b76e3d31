//! The functions that pointwise formulas call on the host. `kernels/common/math.cuh` has the same names for the GPU.

pub mod complex;
mod elementary;
mod number;
mod parts;
pub mod series;

pub use elementary::*;
pub use number::*;
pub use parts::*;
