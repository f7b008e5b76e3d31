//! Slice by slice on a card. Every primitive here is one launch.

mod fold;
mod histogram;
mod layer_norm_gradient;
mod normalise;
mod scan;
mod softmax_gradient;
mod teams;

pub(super) use fold::Finish;
pub(super) use teams::Team;
