//! The determinant primitive. Pivots are multiplied with their exponent kept apart, so only a result can overflow.

use super::ViewMut;
use crate::error::Result;

pub trait Determinant {
    /// Sets a Double, or a ZDouble, for each of a contiguous batch of square matrices, which it may overwrite.
    /// Those have three dimensions and one of LAPACK's types: on the host, that of the results.
    unsafe fn determinants(&self, results: ViewMut, matrices: ViewMut) -> Result<()>;
}
