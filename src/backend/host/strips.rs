//! Neighbouring lines side by side, for work in which one line alone would be too short or too spread for vectors.

use super::threads::{GRAIN, for_ranges};
use super::tiles::{Line, Real};
use crate::backend::View;
use crate::backend::reduce::Slices;

/// The most lines in a strip.
pub const WIDTH: usize = 256;

const FEWEST_LINES: usize = 8;
const SHORT_LINE: usize = 64;

/// Some lines of one operand, as the columns of a matrix.
#[derive(Clone, Copy)]
pub struct Strip {
    /// The first element of each line.
    top: Line,
    step: usize,
    length: usize,
}

impl Strip {
    pub fn width(&self) -> usize {
        self.top.length
    }

    /// The element at one place of each line.
    pub fn row(&self, place: usize) -> Line {
        assert!(place < self.length);
        Line { address: self.top.address + place * self.step * self.top.dtype.size(), ..self.top }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Line> {
        (0..self.length).map(|place| self.row(place))
    }

    /// Calls `work` with the place and a copy of each row.
    #[inline(always)]
    pub fn each_row<T: Real>(&self, mut work: impl FnMut(usize, &mut [T])) {
        for (place, row) in self.rows().enumerate() {
            row.each_tile(
                #[inline(always)]
                |_, row| work(place, row),
            );
        }
    }
}

/// Shows `work` the lines along a dimension of views of one shape, as strips, if that pays. Tells whether it has.
pub fn for_strips<const N: usize>(views: [View; N], dim: usize, work: &(dyn Fn([Strip; N]) + Sync)) -> bool {
    let slices = Slices::along(&views, dim);
    let pays = slices.across().size >= FEWEST_LINES && (slices.are_columns() || slices.run().size <= SHORT_LINE);
    if pays {
        // SAFETY: the slices are of these views.
        unsafe { in_strips(views, slices, WIDTH, 4, work) };
    }
    pays
}

/// Shows `work` the slices in strips of at most `width`. An element costs it `effort`, in the units of `GRAIN`.
///
/// # Safety
/// The slices must be those along a dimension of these views.
pub unsafe fn in_strips<const N: usize>(
    views: [View; N],
    mut slices: Slices,
    width: usize,
    effort: usize,
    work: &(dyn Fn([Strip; N]) + Sync),
) {
    let across = slices.outer.remove_innermost();
    let (line, in_a_row) = (slices.run(), across.size.div_ceil(width));
    for_ranges(
        slices.outer.count() * in_a_row,
        GRAIN.div_ceil(effort * line.size * across.size.min(width)),
        &|numbers| {
            for number in numbers {
                let (offsets, left) = (slices.outer.offsets(number / in_a_row), number % in_a_row * width);
                work(std::array::from_fn(|operand| {
                    let (step, length) = (across.strides[operand], width.min(across.size - left));
                    // SAFETY: these are the first elements of some of the view's lines.
                    let top = unsafe { Line::within(&views[operand], offsets[operand] + left * step, step, length) };
                    Strip { top, step: line.strides[operand], length: line.size }
                }));
            }
        },
    );
}
