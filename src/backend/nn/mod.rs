//! The primitives that only layers use.

pub mod batch_norm;
pub mod columns;
pub mod convolution;
pub mod embedding;
pub mod layer_norm;
pub mod likelihood;
pub mod recurrence;
pub mod response_norm;
pub mod softmax;
pub mod window;
