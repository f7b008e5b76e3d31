//! Correlating an image with a filter. The image's gradient is such a correlation too, with the filter turned round.

use std::marker::PhantomData;
use std::ops::Range;

use crate::line::{Line, Real};
use crate::planes::{Batch, Sheaf};
use crate::tiling::{PATCH, Points, Region, Tiling};
use crate::transform::{Evaluate, POINTS, SCALES, SIDE, Transform};
use crate::{Convolution, Job, Needs, product};

/// Kernels that are transformed at a time, for tiles that are shared. Their points stay in the second-level cache.
const KERNELS: usize = 64;

/// The first stage transforms the filter, or else the image's tiles if they are few, for all tasks to share. Each task of
/// the second transforms a part of the other, and uses it at once.
pub struct Correlation<L: Line, const KERNEL: usize, const OUT: usize> {
    from: Batch<L::Real>,
    to: Batch<L::Real>,
    filter: *mut L::Real,
    is_backward: bool,
    padding: [isize; 2],
    tiling: Tiling<OUT>,
    shares_tiles: bool,
    line: PhantomData<L>,
}

// SAFETY: tasks write parts of the result and of the shared memory that are apart, and read what no task of their stage
// writes.
unsafe impl<L: Line, const KERNEL: usize, const OUT: usize> Sync for Correlation<L, KERNEL, OUT> {}

impl<L: Line, const KERNEL: usize, const OUT: usize> Correlation<L, KERNEL, OUT> {
    pub fn new(
        &Convolution { image, filter, response, padding, .. }: &Convolution<L::Real>,
        is_backward: bool,
    ) -> Self {
        let (from, to) = if is_backward { (response, image) } else { (image, response) };
        let padding =
            padding.map(|zeros| if is_backward { KERNEL as isize - 1 - zeros as isize } else { zeros as isize });
        let tiling = Tiling::new(to.sizes);
        let shares_tiles = tiling.regions() <= 2;
        Correlation { from, to, filter, is_backward, padding, tiling, shares_tiles, line: PhantomData }
    }

    /// How many of the planes that are read have their kernels transformed at a time.
    fn kernels(&self) -> usize {
        if self.shares_tiles { KERNELS.min(self.from.sizes[1]) } else { self.from.sizes[1] }
    }

    /// Of the points of a region's tiles, of a sheaf of the filter, and of their product.
    fn pitches(&self) -> [usize; 3] {
        let (tiles, kernels) = (self.tiling.most_tiles(), self.kernels());
        [tiles.next_multiple_of(L::ROWS) * self.from.sheaves(), kernels, tiles].map(Points::<L>::pitch_for)
    }

    /// # Safety
    /// The arrays are live, and there is room for the points and a patch.
    unsafe fn transform_tiles(&self, region: &Region, sheaf: usize, patch: *mut L, points: Points<L>) {
        let sheaves = self.from.sheaves();
        let place = |tile: usize| (tile / L::ROWS * sheaves + sheaf) * L::ROWS + tile % L::ROWS;
        // SAFETY: the caller's promise.
        unsafe { region.spread::<L, OUT>((&self.from, sheaf), self.padding, patch, points, place) }
    }

    /// Transforms the kernels that lead from some planes to a sheaf of the result.
    ///
    /// # Safety
    /// As for `transform_tiles`.
    unsafe fn transform_filter(&self, planes: &Range<usize>, sheaf: usize, patch: *mut L, points: Points<L>) {
        /// Kernels that are read in one go.
        const BATCH: usize = 16;
        let (taps, first, sources, targets) =
            (KERNEL * KERNEL, sheaf * L::Real::LANES, self.from.sizes[1], self.to.sizes[1]);
        let [source_stride, stride] = if self.is_backward { [targets * taps, taps] } else { [taps, sources * taps] };
        let kernels = |source: usize| Sheaf {
            start: self.filter.wrapping_add(first * stride + source * source_stride),
            stride,
            planes: targets - first,
        };
        for start in planes.clone().step_by(BATCH) {
            let count = BATCH.min(planes.end - start);
            // SAFETY: the caller's promise, and a batch fits the patch.
            L::enabled(
                #[inline(always)]
                || unsafe {
                    let (taps, points, place) = (KERNEL * KERNEL, points, start - planes.start);
                    let (runs, length) = if self.is_backward { (count, taps) } else { (1, count * taps) };
                    for run in 0..runs {
                        kernels(start + run).exchange::<L, true>(length, patch.add(run * taps));
                    }
                    let (origin, step) = if self.is_backward { (taps - 1, -1) } else { (0, 1) };
                    for n in 0..count {
                        <Evaluate as Transform<KERNEL, SIDE>>::square(
                            #[inline(always)]
                            |row, column| *patch.add(n * taps + origin).offset(step * (row * KERNEL + column) as isize),
                            #[inline(always)]
                            |row, column, value: L| {
                                *points.at(row * SIDE + column, place + n) =
                                    value.times(L::of(SCALES[row] * SCALES[column]));
                            },
                        );
                    }
                },
            );
        }
    }
}

impl<L: Line, const KERNEL: usize, const OUT: usize> Job for Correlation<L, KERNEL, OUT> {
    fn needs(&self) -> Needs {
        let ([tiles, filter, products], regions, sheaves) = (self.pitches(), self.tiling.regions(), self.to.sheaves());
        let (tasks, shared, own) = match self.shares_tiles {
            true => ([regions * self.from.sheaves(), regions * sheaves], regions * tiles, filter),
            false => ([sheaves, regions], sheaves * filter, tiles),
        };
        Needs::in_lines(tasks, POINTS * shared, PATCH + POINTS * (products + own))
    }

    unsafe fn run(&self, stage: usize, task: usize, shared: *mut u8, own: *mut u8) -> bool {
        let ([tiles_pitch, filter_pitch, pitch], patch) = (self.pitches(), Needs::lines::<L>(own));
        let products = Points { start: patch.wrapping_add(PATCH), pitch };
        let points = |is_shared: bool, number: usize, pitch: usize| match is_shared {
            true => Points { start: Needs::lines::<L>(shared).wrapping_add(number * POINTS * pitch), pitch },
            false => Points { start: products.at(POINTS, 0), pitch },
        };
        let tiles = |region: usize| points(self.shares_tiles, region, tiles_pitch);
        let filter = |sheaf: usize| points(!self.shares_tiles, sheaf, filter_pitch);
        let (planes, sheaves, regions) = (self.from.sizes[1], self.from.sheaves(), self.tiling.regions());
        // SAFETY: the caller's promise, and `needs` has room for all these points.
        unsafe {
            let spread = |region, sheaf| self.transform_tiles(&self.tiling.region(region), sheaf, patch, tiles(region));
            let finish = |number: usize, sheaf: usize| {
                let region = self.tiling.region(number);
                for planes in (0..planes).step_by(self.kernels()).map(|first| first..planes.min(first + self.kernels()))
                {
                    if self.shares_tiles {
                        self.transform_filter(&planes, sheaf, patch, filter(sheaf));
                    }
                    for point in 0..POINTS {
                        let (numbers, lines) = (tiles(number).at(point, 0), filter(sheaf).at(point, 0));
                        product::over_planes(
                            (products.at(point, 0), region.tiles()),
                            (numbers, sheaves),
                            (lines, planes.clone()),
                        );
                    }
                }
                region.collect::<L, OUT>((&self.to, sheaf), patch, products)
            };
            match (stage, self.shares_tiles) {
                (0, true) => spread(task / sheaves, task % sheaves),
                (0, false) => self.transform_filter(&(0..planes), task, patch, filter(task)),
                (_, true) => return finish(task % regions, task / regions),
                (_, false) => {
                    (0..sheaves).for_each(|sheaf| spread(task, sheaf));
                    return (0..self.to.sheaves()).all(|sheaf| finish(task, sheaf));
                }
            }
        }
        true
    }
}
