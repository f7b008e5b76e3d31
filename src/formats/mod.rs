//! Files of tensors: NumPy's, safetensors, HDF5, Caffe's, and the `File` classes that t7 is written through.
//!
//! Readers trust no size in a file until they know that the file is long enough for it.

pub mod caffe;
pub mod dlpack;
mod encoding;
pub mod file;
pub mod hdf5;
mod kind;
mod lock;
pub mod npy;
pub mod npz;
mod payload;
pub mod picture;
pub mod provenance;
mod replacement;
mod request;
pub mod safetensors;
mod severable;

pub use kind::Kind;
pub use payload::{Array, check_headroom};
pub use request::Request;

use crate::error::Error;

/// Keeps the binding from repeating a call that has run out of memory, which would repeat the part that was done.
fn as_final(error: Error) -> Error {
    if error.is_out_of_memory() { Error::invalid(error) } else { error }
}
