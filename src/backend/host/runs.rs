//! Going through part of a walk of three operands, a run along its innermost axis at a time.

use std::array::from_fn;
use std::ops::Range;

use crate::layout::{Axis, Walk};

pub struct Runs {
    outer: Walk,
    down: (usize, [usize; 3]),
    /// The length of a whole run.
    pub length: usize,
    /// Each operand's stride within a run.
    pub strides: [usize; 3],
}

impl Runs {
    /// The walk is merged.
    pub fn new(mut outer: Walk) -> Runs {
        let unpack = |axis: Axis| (axis.size, from_fn(|operand| axis.strides[operand]));
        let (length, strides) = unpack(outer.remove_innermost());
        let down = if outer.rank() > 0 { unpack(outer.remove_innermost()) } else { (1, [0; 3]) };
        Runs { outer, down, length, strides }
    }

    pub fn count(&self) -> usize {
        self.outer.count() * self.down.0 * self.length
    }

    /// Shows `visit` the offsets and the length of each run within these row-major positions, in order.
    #[inline(always)]
    pub fn for_each(&self, positions: Range<usize>, mut visit: impl FnMut([usize; 3], usize)) {
        let ((height, down), mut left) = (self.down, positions.len());
        let (mut row, mut column) = (positions.start / self.length, positions.start % self.length);
        while left > 0 {
            let origin = self.outer.offsets(row / height);
            let origin: [usize; 3] = from_fn(|operand| origin[operand]);
            for line in row % height..height {
                let length = left.min(self.length - column);
                visit(from_fn(|k| origin[k] + line * down[k] + column * self.strides[k]), length);
                (row, column, left) = (row + 1, 0, left - length);
                if left == 0 {
                    break;
                }
            }
        }
    }
}
