//! The windows that a convolution takes from a batch of volumes, as the columns of a matrix.

use std::ops::Range;

use crate::backend::nn::convolution::Slide;
use crate::dtype::Element;

/// Neighbouring columns of a row whose elements lie at even steps in a plane.
struct Run {
    column: usize,
    offset: usize,
    length: usize,
}

/// Each column is a position of the window, counted through the whole batch. Each row is a tap of it in a plane.
#[derive(Clone, Copy)]
pub struct Windows {
    /// Of the batch, its planes, and their three axes.
    pub sizes: [usize; 5],
    pub strides: [usize; 5],
    pub kernel: [usize; 3],
    pub slides: [Slide; 3],
    /// The positions along each axis.
    pub grid: [usize; 3],
}

impl Windows {
    /// Windows of one element, whose matrix has a row for each plane.
    pub fn of_elements(sizes: [usize; 5], strides: [usize; 5]) -> Windows {
        let [_, _, grid @ ..] = sizes;
        Windows { sizes, strides, kernel: [1; 3], slides: [Slide::STEP; 3], grid }
    }

    pub fn taps(&self) -> usize {
        self.kernel.iter().product()
    }

    pub fn columns(&self) -> usize {
        self.sizes[0] * self.grid.iter().product::<usize>()
    }

    /// Columns further apart than this share no element.
    pub fn reach(&self) -> usize {
        (0..3).fold(0, |reach, axis| {
            let (Slide { stride, dilation, .. }, positions) = (self.slides[axis], self.grid[axis]);
            reach * positions + ((self.kernel[axis] - 1) * dilation / stride).min(positions - 1)
        })
    }

    /// The positions at which a tap is not in the padding.
    fn inside(&self, axis: usize, tap: usize) -> Range<usize> {
        let Slide { stride, padding, dilation } = self.slides[axis];
        let reaching = |element: usize| (padding + element).saturating_sub(tap * dilation).div_ceil(stride);
        reaching(0)..reaching(self.sizes[2 + axis])
    }

    /// From the start of an axis to a tap at a position that is `inside`.
    fn offset(&self, axis: usize, tap: usize, position: usize) -> usize {
        let Slide { stride, padding, dilation } = self.slides[axis];
        (position * stride + tap * dilation - padding) * self.strides[2 + axis]
    }

    /// From one element of a run to the next.
    fn step(&self) -> usize {
        if self.grid[2] == 1 { 1 } else { self.slides[2].stride * self.strides[4] }
    }
}

/// Some neighbouring columns. Where their elements lie is worked out once, and serves every plane.
pub struct Tile {
    windows: Windows,
    columns: Range<usize>,
    runs: Vec<Run>,
    /// For each tap, its runs, and whether any of its columns are in the padding.
    taps: Vec<(Range<usize>, bool)>,
}

impl Tile {
    pub fn new(windows: Windows) -> Tile {
        Tile { windows, columns: 0..0, runs: Vec::new(), taps: Vec::new() }
    }

    pub fn move_to(&mut self, columns: &Range<usize>) {
        if self.columns == *columns {
            return;
        }
        self.columns = columns.clone();
        self.runs.clear();
        self.taps.clear();
        let [_, height, width] = self.windows.kernel;
        for tap in 0..self.windows.taps() {
            self.add_tap([tap / width / height, tap / width % height, tap % width]);
        }
    }

    fn add_tap(&mut self, tap: [usize; 3]) {
        let (windows, Range { start, end }, first) = (&self.windows, self.columns.clone(), self.runs.len());
        let (inside, step) = ([0, 1, 2].map(|axis| windows.inside(axis, tap[axis])), windows.step());
        let ([depth, height, width], mut covered) = (windows.grid, 0);
        for line in start / width..end.div_ceil(width) {
            let (sample, z, y, origin) = (line / height / depth, line / height % depth, line % height, line * width);
            let (from, to) = (inside[2].start.max(start.saturating_sub(origin)), inside[2].end.min(end - origin));
            let length = to.min(width).saturating_sub(from);
            if length == 0 || !inside[0].contains(&z) || !inside[1].contains(&y) {
                continue;
            }
            let within: usize = (0..3).map(|axis| windows.offset(axis, tap[axis], [z, y, from][axis])).sum();
            let (column, offset) = (origin + from - start, sample * windows.strides[0] + within);
            covered += length;
            match self.runs[first..].last_mut() {
                Some(run) if run.column + run.length == column && run.offset + run.length * step == offset => {
                    run.length += length
                }
                _ => self.runs.push(Run { column, offset, length }),
            }
        }
        self.taps.push((first..self.runs.len(), covered < end - start));
    }

    /// Where the first plane's row starts, if there is one tap and that row is a run of neighbours.
    pub fn offset_of_run(&self) -> Option<usize> {
        let [run] = &self.runs[..] else { return None };
        (self.taps.len() == 1 && run.length == self.columns.len() && self.windows.step() == 1).then_some(run.offset)
    }

    /// Calls `visit` on each row of `matrix`, with its runs, whether they leave gaps, and the offset of its plane.
    #[inline(always)]
    fn for_rows<T>(&self, planes: &Range<usize>, matrix: &mut [T], visit: impl Fn(&mut [T], &[Run], bool, usize)) {
        let mut rows = matrix.chunks_exact_mut(self.columns.len());
        for plane in planes.clone() {
            for ((runs, has_gaps), row) in self.taps.iter().zip(&mut rows) {
                visit(row, &self.runs[runs.clone()], *has_gaps, plane * self.windows.strides[1]);
            }
        }
    }

    /// Fills the rows of these planes, with zeros for the padding.
    ///
    /// # Safety
    /// `volumes` has the windows' sizes and strides, and the planes are among its own.
    pub unsafe fn gather<T: Element>(&self, volumes: *const T, planes: &Range<usize>, matrix: &mut [T]) {
        let step = self.windows.step();
        self.for_rows(planes, matrix, |row, runs, has_gaps, plane| {
            if has_gaps {
                row.fill(T::zeroed());
            }
            for run in runs {
                let row = &mut row[run.column..][..run.length];
                // SAFETY: a run lies within its plane.
                unsafe {
                    let source = volumes.add(plane + run.offset);
                    match step {
                        1 => source.copy_to_nonoverlapping(row.as_mut_ptr(), row.len()),
                        _ => row.iter_mut().enumerate().for_each(|(n, value)| *value = *source.add(n * step)),
                    }
                }
            }
        });
    }

    /// Gives `combine` each element that `gather` would read, and the value that stands in its place.
    ///
    /// # Safety
    /// As for `gather`, and nothing else uses those elements meanwhile.
    pub unsafe fn scatter<T: Copy>(
        &self,
        volumes: *mut T,
        planes: &Range<usize>,
        matrix: &mut [T],
        combine: impl Fn(&mut T, T),
    ) {
        let step = self.windows.step();
        self.for_rows(planes, matrix, |row, runs, _, plane| {
            for run in runs {
                let values = &row[run.column..][..run.length];
                // SAFETY: a run lies within its plane, and the caller has its elements to itself.
                unsafe {
                    let target = volumes.add(plane + run.offset);
                    match step {
                        1 => combine_runs(std::slice::from_raw_parts_mut(target, run.length), values, &combine),
                        _ => {
                            values.iter().enumerate().for_each(|(n, value)| combine(&mut *target.add(n * step), *value))
                        }
                    }
                }
            }
        });
    }
}

/// Runs are often as short as a small picture is wide, which the compiler's own loops leave to scalar code.
#[inline(always)]
fn combine_runs<T: Copy>(elements: &mut [T], values: &[T], combine: impl Fn(&mut T, T)) {
    let ((elements, last_elements), (values, last_values)) = (elements.as_chunks_mut::<4>(), values.as_chunks::<4>());
    for (elements, &values) in elements.iter_mut().zip(values) {
        let mut combined = *elements;
        combined.iter_mut().zip(values).for_each(|(element, value)| combine(element, value));
        *elements = combined;
    }
    last_elements.iter_mut().zip(last_values).for_each(|(element, value)| combine(element, *value));
}
