//! Samples whose planes lie innermost in memory, while their tensors say that they are row-major.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Dims, Layout};
use crate::error::Result;

/// A run of a storage that reads as samples × planes × positions, and lies as samples × positions × planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlanesLast {
    pub offset: usize,
    pub samples: usize,
    pub planes: usize,
    pub positions: usize,
}

impl PlanesLast {
    /// For contiguous sizes with their planes in `dim`. There is none where both orders are the same.
    pub fn around(offset: usize, sizes: &[usize], dim: usize) -> Option<PlanesLast> {
        let (samples, positions) = (sizes[..dim].iter().product(), sizes[dim + 1..].iter().product());
        (sizes[dim] > 1 && positions > 1).then_some(PlanesLast { offset, samples, planes: sizes[dim], positions })
    }

    fn sample_len(&self) -> usize {
        self.planes * self.positions
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.samples * self.sample_len()
    }

    pub fn meets(&self, range: &Range<usize>) -> bool {
        self.offset < range.end && range.start < self.range().end
    }

    /// Its samples that lie before a range which it meets, across its start, in it, across its end, and after it.
    pub fn cut(&self, range: &Range<usize>) -> [Option<PlanesLast>; 5] {
        let (own, len) = (self.range(), self.sample_len());
        let (start, end) = (range.start.max(own.start) - own.start, range.end.min(own.end) - own.start);
        let first_whole = start.div_ceil(len);
        let edges = [0, start / len, first_whole, (end / len).max(first_whole), end.div_ceil(len), self.samples];
        std::array::from_fn(|part| {
            let samples = edges[part + 1] - edges[part];
            (samples > 0).then(|| PlanesLast { offset: self.offset + edges[part] * len, samples, ..*self })
        })
    }

    /// A distance in row-major order as samples, planes and positions.
    fn steps(&self, distance: usize) -> [usize; 3] {
        let within = distance % self.sample_len();
        [distance / self.sample_len(), within / self.positions, within % self.positions]
    }

    /// Where the elements of a view really are. There is none if it leaves the run, or one of its dimensions goes on
    /// from one plane or sample into the next, as that of a flattened sample does.
    pub fn locate(&self, offset: usize, sizes: &[usize], strides: &[usize]) -> Option<Layout> {
        let distance =
            |[samples, planes, positions]: [usize; 3]| samples * self.sample_len() + positions * self.planes + planes;
        let first = self.steps(offset.checked_sub(self.offset)?);
        let (mut last, mut stored) = (first, Dims::new());
        for (&size, &stride) in sizes.iter().zip(strides) {
            let steps = if size == 1 { [0; 3] } else { self.steps(stride) };
            last = std::array::from_fn(|axis| last[axis] + (size - 1) * steps[axis]);
            stored.push(distance(steps));
        }
        let stays = last[0] < self.samples && last[1] < self.planes && last[2] < self.positions;
        stays.then(|| Layout::new(self.offset + distance(first), sizes, &stored).ok())?
    }

    /// The dimension in which a view goes from plane to plane, if those before it go by samples and the rest by less.
    pub fn planes_dim(&self, sizes: &[usize], strides: &[usize]) -> Option<usize> {
        let mut moving = (0..sizes.len()).filter(|&dim| sizes[dim] > 1);
        let dim = moving.find(|&dim| strides[dim] < self.sample_len()).filter(|&dim| strides[dim] == self.positions)?;
        moving.all(|later| strides[later] < self.positions).then_some(dim)
    }
}

impl Layout {
    /// Without gaps, with `dim` innermost and the others in their order.
    pub fn with_innermost(offset: usize, sizes: &[usize], dim: usize) -> Result<Layout> {
        Layout::with_strides(offset, sizes, |own, inner_count| match own.cmp(&dim) {
            Ordering::Less => inner_count,
            Ordering::Equal => 1,
            Ordering::Greater => inner_count.saturating_mul(sizes[dim]),
        })
    }

    /// Whether it is as `with_innermost` makes it.
    pub fn has_innermost(&self, dim: usize) -> bool {
        let (sizes, strides) = (self.sizes(), self.strides());
        let order = std::iter::once(dim).chain((0..self.rank()).rev().filter(|&other| other != dim));
        let mut moving = order.filter(|&dim| sizes[dim] > 1);
        moving.try_fold(1, |count, dim| (strides[dim] == count).then_some(count * sizes[dim])).is_some()
    }

    /// The same elements with the dimensions in this order.
    pub fn in_order(&self, order: &[usize]) -> Result<Layout> {
        let sizes: Dims = order.iter().map(|&dim| self.sizes()[dim]).collect();
        Layout::with_strides(self.offset(), &sizes, |dim, _| self.strides()[order[dim]])
    }
}
