//! The ops behind layers, one file per family. Lua gets them as `require 'nn.native'`.

mod classes;
mod convolution;
mod dropout;
pub mod formulas;
mod linear;
mod normalisation;
mod recurrence;
mod routing;
mod window;

use super::prelude;
use crate::binding::function::Function;

#[rustfmt::skip]
pub static TABLES: &[&[Function]] = &[
    convolution::FUNCTIONS,
    classes::FUNCTIONS,
    dropout::FUNCTIONS,
    linear::FUNCTIONS,
    normalisation::FUNCTIONS,
    recurrence::FUNCTIONS,
    window::FUNCTIONS,
    routing::FUNCTIONS,
];
