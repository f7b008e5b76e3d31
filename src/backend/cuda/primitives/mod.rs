//! The primitives on a card: one module for each family, named as its folder of `kernels/` is.

mod batch_norm;
mod blas;
mod cat;
mod construct;
mod convolution;
mod embedding;
mod fft;
mod index;
mod lapack;
mod likelihood;
mod mask;
mod nn;
mod pointwise;
mod random;
mod reduce;
mod response_norm;
mod sort;
mod unit;
