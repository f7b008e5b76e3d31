//! One shape walked through several operands at once.

use smallvec::SmallVec;

use super::Dims;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    pub size: usize,
    /// One stride per operand, in elements.
    pub strides: Dims,
}

/// Axes from the outermost to the innermost. With no axes, it has one position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Walk {
    axes: SmallVec<[Axis; 4]>,
    operands: usize,
}

impl Walk {
    /// Keeps every dimension, so that axis `d` is dimension `d`.
    #[inline]
    pub fn new<'a>(sizes: &[usize], strides: impl IntoIterator<Item = &'a [usize]>) -> Walk {
        let mut walk = Walk::point(0);
        walk.set(sizes, strides);
        walk
    }

    /// Makes a point what `new` gives. Walks are large, so small calls build and change them where they lie.
    #[inline]
    pub fn set<'a>(&mut self, sizes: &[usize], strides: impl IntoIterator<Item = &'a [usize]>) -> &mut Walk {
        sizes.iter().for_each(|&size| self.axes.push(Axis { size, strides: Dims::new() }));
        self.operands = 0;
        for operand in strides {
            self.axes.iter_mut().zip(operand).for_each(|(axis, &stride)| axis.strides.push(stride));
            self.operands += 1;
        }
        self
    }

    /// A walk with no axes.
    #[inline(always)]
    pub fn point(operands: usize) -> Walk {
        Walk { axes: SmallVec::new(), operands }
    }

    /// Drops axes of size 1 and joins neighbours that step as one in every operand. Positions keep their order.
    /// At least one axis stays.
    #[inline]
    pub fn merge(&mut self) {
        self.axes.retain(|axis| axis.size != 1);
        self.axes.dedup_by(|inner, outer| {
            let joins = inner.strides.iter().zip(&outer.strides).all(|(stride, next)| stride * inner.size == *next);
            if joins {
                outer.size *= inner.size;
                std::mem::swap(&mut outer.strides, &mut inner.strides);
            }
            joins
        });
        if self.axes.is_empty() {
            self.axes.push(Axis { size: 1, strides: Dims::from_elem(0, self.operands) });
        }
    }

    #[inline]
    pub fn merged(mut self) -> Walk {
        self.merge();
        self
    }

    /// Orders the axes as they lie in one operand's memory, for work whose order does not matter.
    #[inline]
    pub fn order_by(&mut self, operand: usize) -> &mut Walk {
        self.axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[operand]));
        self
    }

    #[inline]
    pub fn ordered_by(mut self, operand: usize) -> Walk {
        self.order_by(operand);
        self
    }

    /// Orders the axes of a walk that has kept every dimension by these strides, which need be no operand's.
    pub fn order_as(&mut self, strides: &[usize]) -> &mut Walk {
        if !strides[..self.rank()].is_sorted_by(|outer, inner| outer >= inner) {
            let mut order: Dims = (0..self.rank()).collect();
            order.sort_by_key(|&dim| std::cmp::Reverse(strides[dim]));
            self.axes = order.iter().map(|&dim| self.axes[dim].clone()).collect();
        }
        self
    }

    /// Takes one axis out.
    #[inline]
    pub fn remove(&mut self, axis: usize) -> Axis {
        self.axes.remove(axis)
    }

    /// Takes the innermost axis out of a merged walk.
    #[inline]
    pub fn remove_innermost(&mut self) -> Axis {
        self.remove(self.rank() - 1)
    }

    /// Splits into the chosen axes and the others, each in their present order.
    #[inline]
    pub fn partition(mut self, chosen: &[usize]) -> (Walk, Walk) {
        let mut inside = Walk::point(self.operands);
        for number in (0..self.rank()).filter(|number| chosen.contains(number)) {
            inside.axes.push(self.axes.remove(number - inside.rank()));
        }
        (inside, self)
    }

    /// The axis along which an operand's elements lie closest, if that is closer than along `inner`.
    pub fn finer_axis(&self, operand: usize, inner: &Axis) -> Option<usize> {
        let stride = |axis: &usize| self.axes[*axis].strides[operand];
        (0..self.rank()).filter(|axis| (1..inner.strides[operand]).contains(&stride(axis))).min_by_key(stride)
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn axes_mut(&mut self) -> &mut [Axis] {
        &mut self.axes
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// The largest position or offset that the walk reaches, for choosing an index width.
    pub fn reach(&self) -> usize {
        let last = |operand: usize| self.axes.iter().map(|axis| (axis.size - 1) * axis.strides[operand]).sum();
        (0..self.operands).map(last).fold(self.count(), usize::max)
    }

    /// Each operand's offset at a row-major position.
    pub fn offsets(&self, mut position: usize) -> Dims {
        let mut offsets = Dims::from_elem(0, self.operands);
        for axis in self.axes.iter().rev() {
            if position == 0 {
                break;
            }
            let along = position % axis.size;
            position /= axis.size;
            offsets.iter_mut().zip(&axis.strides).for_each(|(offset, stride)| *offset += along * stride);
        }
        offsets
    }
}
