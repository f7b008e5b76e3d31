//! Ops check their arguments, size their results and call a primitive. Both back ends get the same checks.

pub mod blas;
pub mod cat;
pub mod complex;
pub mod construct;
pub mod convolution;
pub mod copy;
pub mod devices;
pub mod fft;
pub mod image;
pub mod index;
pub mod lapack;
pub mod mask;
pub mod multinomial;
pub mod nn;
pub mod output;
mod paired;
mod pairing;
pub mod planes_last;
pub mod pointwise;
pub mod random;
pub mod reduce;
pub mod shape;
pub mod sort;
