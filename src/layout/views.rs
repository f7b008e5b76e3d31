//! Layouts derived from other layouts.

use super::{Dims, Layout, Walk, contiguous_strides, overlaps_itself, same};
use crate::error::{Error, Result, Shape, bail, ensure};

impl Layout {
    /// The size and stride of a dimension that exists.
    #[inline(always)]
    fn dim(&self, dim: usize) -> (usize, usize) {
        (self.sizes()[dim], self.strides()[dim])
    }

    pub fn narrow(&self, dim: usize, start: usize, length: usize) -> Result<Layout> {
        let size = self.size(dim)?;
        ensure!(
            length > 0 && start < size && length <= size - start,
            "out of range: {length} from index {} in dimension {} of {}",
            start + 1,
            dim + 1,
            Shape(self.sizes())
        );
        let stride = self.strides()[dim];
        let describe = |own, _| if own == dim { (length, stride) } else { self.dim(own) };
        Layout::of_dims(self.offset + start * stride, self.rank(), describe)
    }

    /// Drops a dimension. A vector gives a vector of one element.
    pub fn select(&self, dim: usize, index: usize) -> Result<Layout> {
        let size = self.size(dim)?;
        ensure!(index < size, "index {} out of range in dimension {} of {}", index + 1, dim + 1, Shape(self.sizes()));
        let offset = self.offset + index * self.strides()[dim];
        match self.rank() {
            1 => Layout::new(offset, &[1], &[1]),
            rank => Layout::of_dims(offset, rank - 1, |own, _| self.dim(own + usize::from(own >= dim))),
        }
    }

    pub fn transpose(&self, first: usize, second: usize) -> Result<Layout> {
        self.check_dim(first)?;
        self.check_dim(second)?;
        let swapped = |dim| if dim == first || dim == second { first + second - dim } else { dim };
        Layout::of_dims(self.offset, self.rank(), |dim, _| self.dim(swapped(dim)))
    }

    pub fn permute(&self, order: &[usize]) -> Result<Layout> {
        if order.len() != self.rank() || !(0..self.rank()).all(|dim| order.contains(&dim)) {
            let shown: Vec<_> = order.iter().map(|dim| dim + 1).collect();
            bail!("Invalid permutation {shown:?} of a {}D tensor", self.rank());
        }
        Layout::of_dims(self.offset, self.rank(), |dim, _| self.dim(order[dim]))
    }

    /// Windows of `length` along `dim`, `step` apart, as a new last dimension.
    pub fn unfold(&self, dim: usize, length: usize, step: usize) -> Result<Layout> {
        ensure!(!self.is_empty(), "cannot unfold an empty tensor");
        let size = self.size(dim)?;
        ensure!(length > 0 && length <= size, "window of {length} out of range of size {size}");
        ensure!(step > 0, "invalid step 0");
        let stride = self.strides()[dim];
        Layout::of_dims(self.offset, self.rank() + 1, |own, _| match own {
            _ if own == self.rank() => (length, stride),
            _ if own == dim => ((size - length) / step + 1, stride.saturating_mul(step)),
            _ => self.dim(own),
        })
    }

    /// Drops every dimension of size 1, or only `dim` if it has that size. One dimension always stays.
    pub fn squeeze(&self, dim: Option<usize>) -> Result<Layout> {
        dim.map(|dim| self.check_dim(dim)).transpose()?;
        let kept = (0..self.rank()).filter(|&d| self.sizes()[d] != 1 || dim.is_some_and(|dim| dim != d));
        let (sizes, strides): (Dims, Dims) = kept.map(|d| (self.sizes()[d], self.strides()[d])).unzip();
        match sizes.is_empty() && !self.is_empty() {
            true => Layout::new(self.offset, &[1], &[1]),
            false => Layout::new(self.offset, &sizes, &strides),
        }
    }

    /// Adds a dimension of size 1 before `dim`, which may be the rank.
    pub fn unsqueeze(&self, dim: usize) -> Result<Layout> {
        ensure!(!self.is_empty() && dim <= self.rank(), "dimension {} out of range of {}D tensor", dim + 1, self.rank);
        let stride = self.sizes().get(dim).map_or(1, |size| size * self.strides()[dim]);
        let describe = |own, _| if own == dim { (1, stride) } else { self.dim(own - usize::from(own > dim)) };
        Layout::of_dims(self.offset, self.rank() + 1, describe)
    }

    /// Repeats dimensions of size 1 without copying, and adds leading ones.
    pub fn expand(&self, sizes: &[usize]) -> Result<Layout> {
        let added = sizes.len().checked_sub(self.rank()).filter(|_| !self.is_empty() || sizes.is_empty());
        let Some(added) = added else {
            bail!("cannot expand {} to {}: the numbers of dimensions do not fit", Shape(self.sizes()), Shape(sizes));
        };
        let mut strides = Dims::from_elem(0, sizes.len());
        for (dim, (&size, &stride)) in self.sizes().iter().zip(self.strides()).enumerate() {
            ensure!(
                size == 1 || size == sizes[added + dim],
                "incorrect size: only supporting singleton expansion (size=1), but {} and {} differ in dimension {}",
                Shape(self.sizes()),
                Shape(sizes),
                added + dim + 1
            );
            strides[added + dim] = if size == 1 { 0 } else { stride };
        }
        Layout::new(self.offset, sizes, &strides)
    }

    /// The same elements in the same row-major order under other sizes, if strides can express that.
    pub fn reshape(&self, sizes: &[usize]) -> Option<Layout> {
        if same(sizes, self.sizes()) {
            return Some(self.clone());
        }
        let strides = if self.contiguous { contiguous_strides(sizes) } else { self.strides_for(sizes)? };
        Layout::new(self.offset, sizes, &strides).ok().filter(|layout| layout.count == self.count)
    }

    /// What a result in a storage of `length` becomes under other sizes. With another count it is packed from its offset,
    /// as in Torch7. With its own count it covers no element that it did not cover before, or there is no such layout.
    pub fn resized_result(&self, sizes: &[usize], length: usize) -> Result<Option<Layout>> {
        let packed = Layout::contiguous(self.offset, sizes)?;
        if packed.count != self.count {
            return Ok(Some(packed));
        }
        let moves = |size: &&usize| **size > 1;
        let differs_by_ones = self.sizes().iter().filter(moves).eq(sizes.iter().filter(moves));
        let keeps_values_apart = differs_by_ones || !overlaps_itself(self.sizes(), self.strides());
        let owns_run = !self.has_gaps() && (self.span == self.count || self.offset + self.span >= length);
        Ok(self.reshape(sizes).filter(|_| keeps_values_apart).or(owns_run.then_some(packed)))
    }

    /// The same elements in any order, without the repeats that expanding and most unfolding bring.
    pub fn without_repeats(&self) -> Result<Layout> {
        let (mut sizes, mut strides) = (Dims::from_elem(1, 1), Dims::from_elem(1, 1));
        for axis in Walk::new(self.sizes(), [self.strides()]).ordered_by(0).merged().axes().iter().rev() {
            let (stride, inner) = (axis.strides[0], strides[0]);
            if stride.is_multiple_of(inner) && stride / inner <= sizes[0] {
                sizes[0] += (axis.size - 1) * (stride / inner);
            } else if sizes[0] == 1 {
                (sizes[0], strides[0]) = (axis.size, stride);
            } else {
                sizes.insert(0, axis.size);
                strides.insert(0, stride);
            }
        }
        Layout::new(self.offset, &sizes, &strides)
    }

    /// Whether something between its first element and its last may not be its own.
    pub fn has_gaps(&self) -> bool {
        let by_stride = Walk::new(self.sizes(), [self.strides()]).ordered_by(0).merged();
        let mut axes = by_stride.axes().iter().rev().map(|axis| (axis.size, axis.strides[0]));
        axes.try_fold(1, |span, (size, stride)| (stride <= span).then(|| span + (size - 1) * stride)).is_none()
    }

    /// Deals the new sizes out, from the innermost, over runs of dimensions that step evenly through memory.
    fn strides_for(&self, sizes: &[usize]) -> Option<Dims> {
        let runs = Walk::new(self.sizes(), [self.strides()]).merged();
        let mut runs = runs.axes().iter().rev();
        let (mut left, mut stride) = (1, 1);
        let mut strides = Dims::from_elem(0, sizes.len());
        for (dim, &size) in sizes.iter().enumerate().rev() {
            if left == 1 && size != 1 {
                let run = runs.next()?;
                (left, stride) = (run.size, run.strides[0]);
            }
            if !left.is_multiple_of(size) {
                return None;
            }
            strides[dim] = stride;
            (left, stride) = (left / size, stride * size);
        }
        Some(strides)
    }

    /// Sizes that hold this layout's elements, with at most one -1 replaced by what is missing.
    pub fn infer_sizes(&self, wanted: &[i64]) -> Result<Dims> {
        let unknown = wanted.iter().filter(|&&size| size == -1).count();
        ensure!(unknown <= 1, "only one dimension can be inferred");
        let count = self.count;
        let invalid = || Error::invalid(format!("size '{}' is invalid for input with {count} elements", Shape(wanted)));
        let mut known = usize::from(!wanted.is_empty());
        for &size in wanted.iter().filter(|&&size| size != -1) {
            known = usize::try_from(size).ok().and_then(|size| size.checked_mul(known)).ok_or_else(invalid)?;
        }
        let missing = if unknown == 1 { count.checked_div(known).ok_or_else(invalid)? } else { 1 };
        if known * missing != count {
            return Err(invalid());
        }
        Ok(wanted.iter().map(|&size| usize::try_from(size).unwrap_or(missing)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(layout: &Layout) -> Vec<usize> {
        let mut all = vec![layout.offset()];
        for (&size, &stride) in layout.sizes().iter().zip(layout.strides()) {
            all = all.iter().flat_map(|base| (0..size).map(move |i| base + i * stride)).collect();
        }
        all
    }

    #[test]
    fn reshaping_keeps_the_order_of_elements_or_declines() {
        let columns = Layout::contiguous(0, &[4, 3, 10]).unwrap().narrow(2, 1, 6).unwrap();
        for sizes in [&[12, 6][..], &[2, 6, 1, 2, 3], &[1, 12, 3, 2]] {
            assert_eq!(offsets(&columns.reshape(sizes).unwrap()), offsets(&columns));
        }
        for sizes in [&[72][..], &[4, 18], &[12, 3], &[12, 0]] {
            assert_eq!(columns.reshape(sizes), None);
        }
    }

    #[test]
    fn repeats_and_gaps_are_found_in_any_strides() {
        let cells = |layout: &Layout| offsets(layout).into_iter().collect::<std::collections::BTreeSet<_>>();
        for i in 0..27 * 512 {
            let (sizes, strides) = ([1, 3, 9].map(|by| i / by % 3 + 1), [1, 8, 64].map(|by| i / 27 / by % 8));
            let layout = Layout::new(5, &sizes, &strides).unwrap();
            assert_eq!(cells(&layout.without_repeats().unwrap()), cells(&layout));
            assert_eq!(layout.has_gaps(), cells(&layout).len() < layout.span());
        }
    }

    #[test]
    fn overflowing_sizes_are_refused() {
        assert!(Layout::contiguous(0, &[1 << 32, 1 << 32]).is_err());
        assert!(Layout::new(0, &[3], &[usize::MAX / 2 + 1]).is_err());
    }
}
