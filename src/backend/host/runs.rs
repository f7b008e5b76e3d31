//! Going through part of a walk of three operands, in runs along its innermost axis.

use std::array::from_fn;
use std::ops::Range;

use crate::layout::{Axis, Walk};

pub struct Runs {
    outer: Walk,
    height: usize,
    /// Each operand's stride from one run of a block to the next.
    pub down: [usize; 3],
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
        let (height, down) = if outer.rank() > 0 { unpack(outer.remove_innermost()) } else { (1, [0; 3]) };
        Runs { outer, height, down, length, strides }
    }

    pub fn count(&self) -> usize {
        self.outer.count() * self.height * self.length
    }

    /// Shows `visit` the row-major positions in order, as blocks of runs: their offsets, number and length.
    pub fn for_each(&self, positions: Range<usize>, visit: &dyn Fn([usize; 3], usize, usize)) {
        self.for_each_while(positions, &|offsets, runs, length| {
            visit(offsets, runs, length);
            true
        });
    }

    /// As `for_each`, until `visit` gives false.
    #[inline]
    pub fn for_each_while(&self, positions: Range<usize>, visit: &dyn Fn([usize; 3], usize, usize) -> bool) {
        let mut position = positions.start;
        while position < positions.end {
            let (row, column, left) = (position / self.length, position % self.length, positions.end - position);
            let (origin, line) = (self.outer.offsets(row / self.height), row % self.height);
            let length = left.min(self.length - column);
            let runs = if length < self.length { 1 } else { (self.height - line).min(left / length) };
            if !visit(from_fn(|k| origin[k] + line * self.down[k] + column * self.strides[k]), runs, length) {
                return;
            }
            position += runs * length;
        }
    }
}
