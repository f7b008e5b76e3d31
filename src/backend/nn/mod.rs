//! The primitives that only layers use.

pub mod convolution;
pub mod recurrence;
pub mod window;
