//! The primitives of layers, in host memory.

mod batch_norm;
mod columns;
mod convolution;
mod embedding;
mod layer_norm;
mod likelihood;
mod recurrence;
mod response_norm;
mod softmax;
mod window;
