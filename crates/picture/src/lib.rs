//! Picture codecs and loops over pixels, on plain slices. Nothing public is generic, so all of it compiles once.
//!
//! Positions in a picture are floats whatever its type, as in Torch7: rounding decides which pixel is the nearest.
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
