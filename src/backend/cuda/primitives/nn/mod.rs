//! The primitives of layers, on a card.

mod convolution;
mod window;
