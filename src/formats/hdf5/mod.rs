//! HDF5 files. The crate knows the format; this adds tensors, limits, and writes that survive the process.
//!
//! Paths here start with `/` and pass through hard links only. Lua follows the other kinds, one link at a time.

mod elements;
mod open;
mod reading;
mod reservation;
mod writing;

pub use open::{Handle, Mode};
pub use reading::Link;
pub use writing::Chunking;

use rust_hdf5::Hdf5Error;
use rust_hdf5::format::FormatError;

use crate::error::Error;

impl From<Hdf5Error> for Error {
    fn from(error: Hdf5Error) -> Error {
        match error {
            Hdf5Error::Io(cause) => cause.into(),
            Hdf5Error::Format(FormatError::InvalidSignature) => Error::invalid("not an HDF5 file, or a damaged one"),
            Hdf5Error::Format(cause) => Error::invalid(format_args!("the file is damaged: {cause}")),
            Hdf5Error::Unsupported(cause) => Error::unsupported(cause),
            Hdf5Error::InvalidState(cause) | Hdf5Error::TypeMismatch(cause) => Error::invalid(cause),
            other => Error::invalid(other),
        }
    }
}
