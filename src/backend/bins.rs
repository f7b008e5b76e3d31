//! Finding the bins that values fall in, and adding up what each bin gets. All views are contiguous and apart.

use super::{View, ViewMut};
use crate::error::Result;

/// For `find_places`: the length of a row of `sorted`, and how many of the values each row gets.
pub fn row_shares(sorted: &View, values: &View) -> (usize, usize) {
    let length = sorted.sizes[sorted.rank() - 1];
    (length, values.count() / (sorted.count() / length))
}

pub trait Bins {
    /// Sets a Long for each value to its place in `sorted`, counting from 1: before its equals, or else after them.
    /// Both are of one real type, and in the order of `Sort`. The rows of a `sorted` matrix share the values out evenly.
    unsafe fn find_places(&self, places: ViewMut, sorted: View, values: View, after_equals: bool) -> Result<()>;

    /// Adds to the totals that the integers of `bins` name, counting from 1: to Longs 1 each, or to Doubles a weight
    /// each, which is a Float or a Double. A bin that is out of range is skipped.
    unsafe fn add_to_bins(&self, totals: ViewMut, bins: View, weights: Option<View>) -> Result<()>;
}
