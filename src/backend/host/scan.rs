//! Scans on the host. A line is cut into blocks, whose totals are joined pairwise to give each its start.

use std::ops::Range;

use smallvec::SmallVec;

use super::Host;
use super::strided::Patch;
use super::threads::{GRAIN, for_ranges};
use super::totals::{Accumulated, SHORT, Total};
use crate::backend::reduce::{Scan, Scanning, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// The most lines that are scanned together.
const MAX_WIDTH: usize = 256;

impl Scanning for Host {
    unsafe fn scan(&self, scan: Scan, result: ViewMut, x: View, dim: usize) -> Result<()> {
        let mut slices = Slices::along(&[result.read_only(), x], dim);
        let is_grouped = slices.are_columns() || slices.run().size <= SHORT;
        let width = if is_grouped { slices.across().size.min(MAX_WIDTH) } else { 1 };
        let across = slices.outer.remove_innermost();
        let (line, in_a_row) = (slices.run(), across.size.div_ceil(width));
        let group = |number: usize| {
            let (offsets, left) = (slices.outer.offsets(number / in_a_row), number % in_a_row * width);
            let side = |operand: usize, view: &View| Patch {
                address: view.address.get() + (offsets[operand] + left * across.strides[operand]) * view.dtype.size(),
                down: line.strides[operand],
                across: across.strides[operand],
            };
            Lines {
                result: side(0, &result.read_only()),
                x: side(1, &x),
                length: line.size,
                width: width.min(across.size - left),
            }
        };
        let run: fn(&Lines) = with_dtype!(x.dtype, T => match scan {
            Scan::Sum => |lines: &Lines| lines.scan::<T>(Total::ZERO, Total::plus),
            Scan::Product => |lines: &Lines| lines.scan::<T>(Total::ONE, Total::times),
        });
        let grain = GRAIN.div_ceil(line.size * width);
        for_ranges(slices.outer.count() * in_a_row, grain, &|numbers| numbers.for_each(|number| run(&group(number))));
        Ok(())
    }
}

/// Neighbouring lines, as the columns of two matrices.
struct Lines {
    result: Patch,
    x: Patch,
    length: usize,
    width: usize,
}

impl Lines {
    fn scan<T: Accumulated>(&self, identity: T::Total, join: impl Fn(T::Total, T::Total) -> T::Total + Copy) {
        let width = self.width;
        // Rows of totals: one for each bit of the number of blocks that are done, the longest stretch first.
        let mut stretches = SmallVec::<[T::Total; 32]>::new();
        let mut starts = SmallVec::<[T::Total; 4]>::from_elem(identity, width);
        let mut totals = starts.clone();
        for (block, first) in (0..self.length).step_by(SHORT).enumerate() {
            if block > 0 {
                for _ in 0..block.trailing_zeros() {
                    let last = stretches.len() - width;
                    totals
                        .iter_mut()
                        .zip(&stretches[last..])
                        .for_each(|(total, &earlier)| *total = join(earlier, *total));
                    stretches.truncate(last);
                }
                stretches.extend_from_slice(&totals);
                totals.fill(identity);
                starts.fill(identity);
                for row in stretches.chunks(width) {
                    starts.iter_mut().zip(row).for_each(|(start, &total)| *start = join(*start, total));
                }
            }
            self.scan_block::<T>(first..self.length.min(first + SHORT), &starts, &mut totals, join);
        }
    }

    #[inline(always)]
    fn scan_block<T: Accumulated>(
        &self,
        rows: Range<usize>,
        starts: &[T::Total],
        totals: &mut [T::Total],
        join: impl Fn(T::Total, T::Total) -> T::Total,
    ) {
        let (x, result) = (self.x, self.result);
        let step = |row: usize, column: usize, start: T::Total, total: T::Total| {
            let element = |side: Patch| (side.address as *mut T).wrapping_add(row * side.down + column * side.across);
            // SAFETY: the row and column lie within these lines, which no other thread works on.
            unsafe {
                let total = join(total, element(x).read().widened());
                element(result).write(join(start, total).cast());
                total
            }
        };
        if result.down < result.across || totals.len() < 4 {
            for (column, (total, &start)) in totals.iter_mut().zip(starts).enumerate() {
                *total = rows.clone().fold(*total, |total, row| step(row, column, start, total));
            }
            return;
        }
        for row in rows {
            for (column, (total, &start)) in totals.iter_mut().zip(starts).enumerate() {
                *total = step(row, column, start, *total);
            }
        }
    }
}
