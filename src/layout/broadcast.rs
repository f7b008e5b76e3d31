//! NumPy's rule for the shape that two shapes expand to.

use super::Dims;
use crate::error::{Result, Shape, ensure};

pub fn broadcast_shapes(left: &[usize], right: &[usize]) -> Result<Dims> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut sizes = Dims::from_slice(long);
    for (dim, &other) in (long.len() - short.len()..).zip(short) {
        ensure!(
            sizes[dim] == other || sizes[dim] == 1 || other == 1,
            "sizes do not match: {} and {} differ in dimension {}",
            Shape(left),
            Shape(right),
            dim + 1
        );
        sizes[dim] = sizes[dim].max(other);
    }
    Ok(sizes)
}
