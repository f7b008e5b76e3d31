//! Whether views share memory, with each other or with themselves. Every doubt counts as an overlap.

use super::{Dims, same};

/// The bytes that a non-empty view covers. Addresses are absolute, since different storages can alias.
#[derive(Clone, Copy, Debug)]
pub struct Footprint<'a> {
    pub address: usize,
    pub element_size: usize,
    pub sizes: &'a [usize],
    pub strides: &'a [usize],
}

impl Footprint<'_> {
    /// Sizes and strides in bytes of the dimensions that move.
    #[inline]
    fn steps(&self) -> impl Iterator<Item = (usize, usize)> {
        let moving = self.sizes.iter().zip(self.strides).filter(|(size, _)| **size > 1);
        moving.map(|(size, stride)| (*size, stride * self.element_size))
    }

    /// Bytes covered by the dimensions whose strides pass the test.
    #[inline]
    fn extent(&self, counts: impl Fn(usize) -> bool) -> usize {
        let mut extent = self.element_size;
        for (size, stride) in self.sizes.iter().zip(self.strides) {
            let stride = stride * self.element_size;
            extent += if counts(stride) { (size - 1) * stride } else { 0 };
        }
        extent
    }

    /// Whether each position is the same element in both.
    #[inline]
    pub fn is_identical_to(&self, other: &Footprint) -> bool {
        (self.address, self.element_size) == (other.address, other.element_size)
            && same(self.sizes, other.sizes)
            && (same(self.strides, other.strides) || self.steps().eq(other.steps()))
    }

    #[inline]
    pub fn overlaps(&self, other: &Footprint) -> bool {
        let (low, high) = if self.address <= other.address { (self, other) } else { (other, self) };
        let distance = high.address - low.address;
        distance < low.extent(|_| true) && !low.interleaves(high, distance)
    }

    /// Whether both keep to their own bytes within some period, as columns of one matrix do.
    fn interleaves(&self, high: &Footprint, distance: usize) -> bool {
        self.steps().chain(high.steps()).any(|(_, period)| {
            let within = |view: &Footprint| view.extent(|stride| !stride.is_multiple_of(period));
            period > 0 && within(self) <= distance % period && distance % period + within(high) <= period
        })
    }
}

/// The dimensions that can be worked on in parallel: positions that differ in one of them never share an element.
pub fn independent_dims(sizes: &[usize], strides: &[usize]) -> Dims {
    let mut dims: Dims = (0..sizes.len()).filter(|&dim| sizes[dim] > 1).collect();
    dims.sort_unstable_by_key(|&dim| std::cmp::Reverse(strides[dim]));
    let mut below: usize = dims.iter().map(|&dim| (sizes[dim] - 1) * strides[dim]).sum();
    let apart = dims.iter().take_while(|&&dim| {
        below -= (sizes[dim] - 1) * strides[dim];
        strides[dim] > below
    });
    dims.truncate(apart.count());
    dims
}

/// Whether two positions may be the same element, as in expanded and unfolded views.
pub fn overlaps_itself(sizes: &[usize], strides: &[usize]) -> bool {
    match (sizes, strides) {
        (&[size], &[stride]) => size > 1 && stride == 0,
        (&[rows, columns], &[down, across]) if rows > 1 && columns > 1 => {
            let is_apart = |outer: usize, inner: usize, length: usize| inner > 0 && outer > (length - 1) * inner;
            !is_apart(down, across, columns) && !is_apart(across, down, rows)
        }
        _ => independent_dims(sizes, strides).len() < sizes.iter().filter(|&&size| size > 1).count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_shared_element_goes_unnoticed() {
        let cells = |at: usize, [rows, columns]: [usize; 2], [down, across]: [usize; 2]| -> Vec<usize> {
            (0..rows * columns).map(|i| at + i / columns * down + i % columns * across).collect()
        };
        let shapes = [[1, 3], [2, 2], [3, 2], [3, 4]];
        let views: Vec<_> = (0..4 * 49).map(|i| (shapes[i / 49], [i % 7, i / 7 % 7])).collect();
        for (sizes, strides) in &views {
            let own = cells(0, *sizes, *strides);
            let repeats = (1..own.len()).any(|i| own[..i].contains(&own[i]));
            assert!(!repeats || overlaps_itself(sizes, strides));
            let first = Footprint { address: 0, element_size: 4, sizes, strides };
            for (at, (sizes, strides)) in (0..5).flat_map(|at| views.iter().map(move |view| (at, view))) {
                let shared = cells(at, *sizes, *strides).iter().any(|cell| own.contains(cell));
                assert!(!shared || first.overlaps(&Footprint { address: 4 * at, element_size: 4, sizes, strides }));
            }
        }
    }

    #[test]
    fn column_blocks_of_one_matrix_are_apart() {
        let block =
            |column: usize| Footprint { address: 4 * column, element_size: 4, sizes: &[5, 8], strides: &[32, 1] };
        assert!(!block(0).overlaps(&block(8)) && !block(24).overlaps(&block(0)));
        assert!(block(0).overlaps(&block(7)) && block(0).overlaps(&block(25)));
    }
}
