//! The primitives of layers, in host memory.

mod convolution;
mod recurrence;
mod window;
