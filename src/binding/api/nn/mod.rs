//! The ops behind layers, one file per family. Lua gets them as `require 'nn.native'`.

mod convolution;
mod linear;

use super::prelude;
use crate::binding::function::Function;

#[rustfmt::skip]
pub static TABLES: &[&[Function]] = &[
    convolution::FUNCTIONS,
    linear::FUNCTIONS,
];
