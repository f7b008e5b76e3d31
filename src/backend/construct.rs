//! Primitives whose elements follow from their position: sequences, triangles, and products of vectors.
//!
//! Results overlap nothing, and are contiguous unless a method says otherwise.

use super::{View, ViewMut};
use crate::dtype::Scalar;
use crate::error::Result;

/// Element i is `start + i * rise / run`, computed in 64 bits. For integers `run` is 1.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub start: Scalar,
    pub rise: Scalar,
    pub run: f64,
    /// Whether the element is 10 to that power instead.
    pub is_exponent: bool,
}

pub trait Construct {
    unsafe fn sequence(&self, result: ViewMut, sequence: Sequence) -> Result<()>;

    /// Copies the elements whose column minus row is within `diagonals`, both ends included, and zeroes the others.
    /// `source` is a contiguous matrix, and may be the result itself.
    unsafe fn band(&self, result: ViewMut, source: View, diagonals: [i64; 2]) -> Result<()>;

    /// The cross products of the vectors along `dim`. All three may have any strides, and are not halves.
    unsafe fn cross(&self, result: ViewMut, x: View, y: View, dim: usize) -> Result<()>;

    /// `gain` times the squared distance from each row of `rows` to each column of `columns`.
    /// All three are contiguous matrices of one real type, which is not a half.
    unsafe fn distances(&self, result: ViewMut, rows: View, columns: View, gain: Scalar) -> Result<()>;
}
