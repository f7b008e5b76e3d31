//! Picture codecs and loops over pixels, on plain slices. Nothing public is generic, so all of it compiles once.
//!
//! Positions in a picture are rounded to floats where Torch7 rounds them, since that decides which pixel is read.
#![forbid(unsafe_code)]

pub mod codec;
pub mod colour;
mod pixel;
pub mod resample;
pub mod scale;

pub use pixel::{Job, Planes, PlanesMut, Shape};

/// A 512 x 512 colour JPEG. `samples/README.md` has the credits.
pub static ASTRONAUT: &[u8] = include_bytes!("../samples/astronaut.jpg");
/// A grey JPEG, 271 wide and 257 high.
pub static CAMERAMAN: &[u8] = include_bytes!("../samples/cameraman.jpg");
