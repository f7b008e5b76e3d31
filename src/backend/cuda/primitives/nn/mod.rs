//! The primitives of layers, on a card.

mod batch_norm;
mod columns;
mod convolution;
mod depthwise;
mod embedding;
mod likelihood;
mod response_norm;
mod thin_convolution;
mod window;
