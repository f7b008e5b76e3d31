//! Files of tensors: NumPy's, safetensors, and the `File` classes that t7 is written through.
//!
//! Readers trust no size in a file until they know that the file is long enough for it.

mod encoding;
pub mod file;
pub mod npy;
mod npy_header;
pub mod npz;
mod payload;
mod replacement;
pub mod safetensors;

use crate::tensor::Tensor;

pub type NamedTensors = Vec<(String, Tensor)>;
