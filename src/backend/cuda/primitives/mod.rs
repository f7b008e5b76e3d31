//! The primitives on a card: one module for each family, named as its folder of `kernels/` is.

mod blas;
mod cat;
mod construct;
mod convolution;
mod fft;
mod index;
mod lapack;
mod mask;
mod nn;
mod pointwise;
mod random;
mod reduce;
mod sort;
mod unit;
