//! The primitives on a card: one module for each family, named as its folder of `kernels/` is.

mod bins;
mod blas;
mod cat;
mod construct;
mod convolution;
mod determinant;
mod fft;
mod index;
mod jacobi;
mod lapack;
mod mask;
mod nn;
mod pointwise;
mod random;
mod reduce;
mod remap;
mod sort;
mod unit;
