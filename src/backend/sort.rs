//! Putting slices in order. Ties keep their order, NaN is the largest value, and complex numbers go by modulus.

use super::View;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Walk;

/// The slices along one dimension of an input, and of the values and the Long indices that are picked from it.
pub struct Slices {
    pub dtype: DType,
    /// Of the input, the values and the indices, as are `steps` and the operands of `outer`.
    pub addresses: [usize; 3],
    /// The strides within a slice.
    pub steps: [usize; 3],
    /// Has one position per slice.
    pub outer: Walk,
    /// Elements in a slice of the input.
    pub length: usize,
    /// Elements in a slice of the results.
    pub picks: usize,
}

impl Slices {
    /// The views differ in size along `dim` alone.
    pub fn new(views: [View; 3], dim: usize) -> Slices {
        let mut outer = View::walk(&views);
        outer.remove(dim);
        Slices {
            dtype: views[0].dtype,
            addresses: views.map(|view| view.address),
            steps: views.map(|view| view.strides[dim]),
            outer: outer.merged(),
            length: views[0].sizes[dim],
            picks: views[1].sizes[dim],
        }
    }
}

pub trait Sort {
    /// Picks what would lie from position `first` on in each sorted slice. Indices count from 1.
    fn sort(&self, slices: &Slices, first: usize, descending: bool) -> Result<()>;

    /// Picks the end of the first longest run of equal elements from each slice, which is sorted and has a step of 1.
    /// Its index is taken from the Longs at `origins`, which lie as the input does.
    fn longest_runs(&self, slices: &Slices, origins: usize) -> Result<()>;
}
