//! Putting slices in order. Ties keep their order, NaN is the largest value, and complex numbers go by modulus.

use super::{Address, AddressMut, View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Walk;

/// The slices along one dimension of an input, and of the values and the Long indices that are picked from it.
pub struct Slices<'a> {
    pub dtype: DType,
    pub x: Address<'a>,
    pub values: AddressMut<'a>,
    pub indices: AddressMut<'a>,
    /// The strides within a slice of those three, which are also the operands of `outer`.
    pub steps: [usize; 3],
    /// Has one position per slice.
    pub outer: Walk,
    /// Elements in a slice of the input.
    pub length: usize,
    /// Elements in a slice of the results.
    pub picks: usize,
    /// If not, the indices are only scratch, and a real value may become another that sorts as it does, as -0 and 0 do.
    pub needs_indices: bool,
}

impl<'a> Slices<'a> {
    /// The views differ in size along `dim` alone.
    pub fn new(x: View<'a>, values: ViewMut<'a>, indices: ViewMut<'a>, dim: usize) -> Slices<'a> {
        let views = [x, values.read_only(), indices.read_only()];
        let mut outer = View::walk(&views);
        outer.remove(dim);
        Slices {
            dtype: views[0].dtype,
            x: x.address,
            values: values.address,
            indices: indices.address,
            steps: views.map(|view| view.strides[dim]),
            outer: outer.merged(),
            length: views[0].sizes[dim],
            picks: views[1].sizes[dim],
            needs_indices: true,
        }
    }
}

pub trait Sort {
    /// Picks what would lie from position `first` on in each sorted slice. Indices count from 1.
    unsafe fn sort(&self, slices: &Slices, first: usize, descending: bool) -> Result<()>;

    /// Picks the end of the first longest run of equal elements from each slice, which is sorted and has a step of 1.
    /// Its index is taken from the Longs at `origins`, which lie as the input does.
    unsafe fn longest_runs(&self, slices: &Slices, origins: Address) -> Result<()>;
}
