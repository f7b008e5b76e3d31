//! The functions that Lua sees, one file per family.

mod blas;
mod caffe;
mod collectives;
mod complex;
mod conditions;
mod construction;
mod convolution;
mod devices;
mod dlpack;
mod fft;
mod file;
mod formats;
mod fusion;
mod hdf5;
mod image;
mod indexing;
mod installation;
mod kernels;
mod lapack;
mod lifetime;
mod lookup;
mod nn;
mod operators;
mod patterns;
mod pointwise;
mod profile;
mod queries;
mod random;
mod rearranging;
mod reduce;
mod reference;
mod replay;
mod seeds;
mod sharing;
mod sort;
mod state;
mod statistics;
mod storage;
mod streams;
mod system;
mod tds;
mod threads;
mod views;

use once_cell::sync::Lazy;

use super::function::Function;
use super::registry::{Entry, gather};

pub static ENTRIES: Lazy<Vec<Entry>> = Lazy::new(|| {
    let functions = TABLES.iter().chain(nn::TABLES).copied().flatten();
    gather(functions.flat_map(Function::candidates).chain(pointwise::candidates()).chain(nn::formulas::candidates()))
});

/// Where two tables share a name, the earlier one's overloads are tried first. The pointwise table comes last.
#[rustfmt::skip]
static TABLES: &[&[Function]] = &[
    blas::FUNCTIONS,
    caffe::FUNCTIONS,
    collectives::FUNCTIONS,
    complex::FUNCTIONS,
    conditions::FUNCTIONS,
    construction::FUNCTIONS,
    convolution::FUNCTIONS,
    devices::FUNCTIONS,
    dlpack::FUNCTIONS,
    fft::FUNCTIONS,
    fusion::FUNCTIONS,
    profile::FUNCTIONS,
    file::FUNCTIONS,
    formats::FUNCTIONS,
    hdf5::FUNCTIONS,
    image::FUNCTIONS,
    indexing::FUNCTIONS,
    kernels::FUNCTIONS,
    lifetime::FUNCTIONS,
    lookup::FUNCTIONS,
    installation::FUNCTIONS,
    lapack::FUNCTIONS,
    operators::FUNCTIONS,
    patterns::FUNCTIONS,
    queries::FUNCTIONS,
    sort::FUNCTIONS,
    random::FUNCTIONS,
    rearranging::FUNCTIONS,
    reduce::FUNCTIONS,
    reference::FUNCTIONS,
    replay::FUNCTIONS,
    seeds::FUNCTIONS,
    state::FUNCTIONS,
    statistics::FUNCTIONS,
    sharing::FUNCTIONS,
    tds::FUNCTIONS,
    threads::FUNCTIONS,
    storage::FUNCTIONS,
    streams::FUNCTIONS,
    system::FUNCTIONS,
    views::FUNCTIONS,
];

/// What the files here import.
mod prelude {
    pub(in crate::binding) use crate::binding::declare::functions;
    pub use crate::binding::lua::Arg;
    pub use crate::binding::params::*;
    pub use crate::binding::value::Value;
    pub use crate::class::Class;
    pub use crate::context::Context;
    pub use crate::dtype::Scalar;
    pub use crate::error::Result;
    pub use crate::memory::Storage;
    pub use crate::tensor::Tensor;
}
