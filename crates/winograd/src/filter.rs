//! The filter's gradient: the products of the image's and the response's points, summed over the tiles.

use std::ops::Range;

use crate::line::{Line, Real};
use crate::planes::Sheaf;
use crate::tiling::{PATCH, Points, Tiling};
use crate::transform::{Collect, POINTS, SCALES, SIDE, Transform};
use crate::{Convolution, Job, Needs, product};

/// The most sheaves of the image, and of the response, whose sums a task keeps.
const BLOCK: usize = 4;

/// The regions are summed in several shares, where that is needed to make this many tasks.
const ENOUGH_TASKS: usize = 16;

/// The fewest regions that are worth a share, whose sums must be cleared and transformed.
const LEAST_SHARE: usize = 4;

/// Elements of the filter that one task of the second stage adds up.
const STRETCH: usize = 1 << 14;

/// The first stage works out a block of the gradient from a share of the regions. The second adds the shares up.
pub struct Gradient<L: Line, const KERNEL: usize, const OUT: usize> {
    arrays: Convolution<L::Real>,
    tiling: Tiling<OUT>,
    /// Of the image's sheaves and of the response's.
    blocks: [usize; 2],
    shares: usize,
}

// SAFETY: tasks write parts of the result and of the shared memory that are apart, and read what no task of their stage
// writes.
unsafe impl<L: Line, const KERNEL: usize, const OUT: usize> Sync for Gradient<L, KERNEL, OUT> {}

/// One of some even parts of `0..total`.
fn part(total: usize, parts: usize, number: usize) -> Range<usize> {
    total * number / parts..total * (number + 1) / parts
}

impl<L: Line, const KERNEL: usize, const OUT: usize> Gradient<L, KERNEL, OUT> {
    pub fn new(arrays: &Convolution<L::Real>) -> Self {
        let tiling = Tiling::new(arrays.response.sizes);
        let blocks = [arrays.image, arrays.response].map(|batch| batch.sheaves().div_ceil(BLOCK));
        let shares = ENOUGH_TASKS.div_ceil(blocks[0] * blocks[1]).min(tiling.regions().div_ceil(LEAST_SHARE));
        Gradient { arrays: *arrays, tiling, blocks, shares }
    }

    fn count(&self) -> usize {
        self.arrays.image.sizes[1] * self.arrays.response.sizes[1] * KERNEL * KERNEL
    }

    /// Of the points of a sheaf of tiles, and of the sums for a sheaf of the response.
    fn pitches(&self) -> [usize; 2] {
        [self.tiling.most_tiles(), BLOCK.min(self.arrays.image.sheaves()) * L::Real::LANES].map(Points::<L>::pitch_for)
    }

    /// # Safety
    /// As for `Job::run`, and `gradient` has room for the filter.
    unsafe fn sum_block(&self, block: usize, regions: Range<usize>, gradient: *mut L::Real, patch: *mut L) -> bool {
        let (Convolution { image, response, padding, .. }, lanes) = (&self.arrays, L::Real::LANES);
        let inputs = part(image.sheaves(), self.blocks[0], block % self.blocks[0]);
        let outputs = part(response.sheaves(), self.blocks[1], block / self.blocks[0]);
        let (planes, [pitch, sums_pitch]) =
            (inputs.start * lanes..image.sizes[1].min(inputs.end * lanes), self.pitches());
        // Those of the response come first, and then each sheaf's of the image.
        let tiles = |n: usize| Points { start: patch.wrapping_add(PATCH + n * POINTS * pitch), pitch };
        let sums = |n: usize| Points {
            start: tiles(1 + BLOCK).start.wrapping_add(n * POINTS * sums_pitch),
            pitch: sums_pitch,
        };
        // SAFETY: the caller's promise, and `needs` has room for all these points.
        unsafe {
            sums(0).start.write_bytes(0, outputs.len() * POINTS * sums_pitch);
            for region in regions.map(|number| self.tiling.region(number)) {
                for (n, sheaf) in inputs.clone().enumerate() {
                    region.spread::<L, OUT>(
                        (image, sheaf),
                        padding.map(|zeros| zeros as isize),
                        patch,
                        tiles(1 + n),
                        |tile| tile,
                    );
                }
                for (output, sheaf) in outputs.clone().enumerate() {
                    region.evaluate::<L, OUT>((response, sheaf), patch, tiles(0));
                    for (point, n) in (0..POINTS).flat_map(|point| (0..inputs.len()).map(move |n| (point, n))) {
                        let (results, count) = (sums(output).at(point, n * lanes), lanes.min(planes.len() - n * lanes));
                        product::over_tiles(
                            results,
                            count,
                            tiles(1 + n).at(point, 0),
                            tiles(0).at(point, 0),
                            region.tiles(),
                        );
                    }
                }
            }
            outputs.enumerate().all(|(n, sheaf)| self.write_kernels(sums(n), &planes, sheaf, gradient, patch))
        }
    }

    /// Turns sums into the kernels from some planes of the image to a sheaf of the response. Tells if they are finite.
    ///
    /// # Safety
    /// As for `sum_block`.
    unsafe fn write_kernels(
        &self,
        sums: Points<L>,
        planes: &Range<usize>,
        sheaf: usize,
        gradient: *mut L::Real,
        patch: *mut L,
    ) -> bool {
        const { assert!(BLOCK * L::Real::LANES * KERNEL * KERNEL <= PATCH) };
        let (taps, first) = (KERNEL * KERNEL, sheaf * L::Real::LANES);
        let (stride, left) = (self.arrays.image.sizes[1] * taps, self.arrays.response.sizes[1] - first);
        // SAFETY: the caller's promise, and the kernels fit the patch.
        L::enabled(
            #[inline(always)]
            || unsafe {
                let mut zero = L::of(0.0);
                for n in 0..planes.len() {
                    <Collect as Transform<SIDE, KERNEL>>::square(
                        #[inline(always)]
                        |row, column| (*sums.at(row * SIDE + column, n)).times(L::of(SCALES[row] * SCALES[column])),
                        #[inline(always)]
                        |row, column, value| {
                            zero = zero.plus_scaled(0.0, value);
                            *patch.add(n * taps + row * KERNEL + column) = value;
                        },
                    );
                }
                let kernels = Sheaf { start: gradient.add(first * stride + planes.start * taps), stride, planes: left };
                kernels.exchange::<L, false>(planes.len() * taps, patch);
                !zero.has_nan()
            },
        )
    }
}

impl<L: Line, const KERNEL: usize, const OUT: usize> Job for Gradient<L, KERNEL, OUT> {
    fn needs(&self) -> Needs {
        let ([tiles, sums], others) = (self.pitches(), self.shares - 1);
        let tasks = [self.shares * self.blocks[0] * self.blocks[1], others.min(1) * self.count().div_ceil(STRETCH)];
        let own = PATCH + POINTS * ((1 + BLOCK) * tiles + BLOCK * sums);
        Needs::in_lines(tasks, (others * self.count()).div_ceil(L::Real::LANES), own)
    }

    unsafe fn run(&self, stage: usize, task: usize, shared: *mut u8, own: *mut u8) -> bool {
        let gradient = |share: usize| match share {
            0 => self.arrays.filter,
            _ => Needs::lines::<L>(shared).cast::<L::Real>().wrapping_add((share - 1) * self.count()),
        };
        if stage == 0 {
            let (share, block) = (task % self.shares, task / self.shares);
            let regions = part(self.tiling.regions(), self.shares, share);
            // SAFETY: the caller's promise.
            return unsafe { self.sum_block(block, regions, gradient(share), Needs::lines(own)) };
        }
        for (total, other) in (1..self.shares).map(|share| (gradient(0), gradient(share))) {
            for n in task * STRETCH..self.count().min((task + 1) * STRETCH) {
                // SAFETY: the first stage has written every share in full.
                unsafe { *total.add(n) = *total.add(n) + *other.add(n) };
            }
        }
        true
    }
}
