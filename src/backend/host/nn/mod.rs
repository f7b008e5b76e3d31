//! The primitives of layers, in host memory.

mod convolution;
mod window;
