//! Cutting a response into tiles, and those into regions that are worked on while in cache.

use std::ops::Range;

use crate::line::{Line, prefetch};
use crate::planes::{Batch, Rectangle};
use crate::transform::{Collect, Evaluate, SIDE, Spread, Transform};

/// The most tiles in a region, and in one of its rows.
pub const TILES: usize = 48;
const TILES_ACROSS: usize = 12;

/// The most lines that one sample's part of a region covers.
pub const PATCH: usize = TILES * SIDE * SIDE;

/// The ranges of samples, and of rows and columns of tiles.
pub struct Region([Range<usize>; 3]);

/// Tiles have `OUT` × `OUT` elements of the response.
#[derive(Clone, Copy)]
pub struct Tiling<const OUT: usize> {
    /// Of samples, and of rows and columns of tiles: in all, and in a region.
    totals: [usize; 3],
    lengths: [usize; 3],
}

impl<const OUT: usize> Tiling<OUT> {
    pub fn new([samples, _, height, width]: [usize; 4]) -> Self {
        let totals = [samples, height.div_ceil(OUT), width.div_ceil(OUT)];
        let even = |total: usize, longest: usize| total.div_ceil(total.div_ceil(longest));
        let across = even(totals[2], TILES_ACROSS.max(TILES / totals[1]));
        let down = even(totals[1], TILES / across);
        Tiling { totals, lengths: [even(samples, TILES / across / down), down, across] }
    }

    pub fn most_tiles(&self) -> usize {
        self.lengths.iter().product()
    }

    pub fn regions(&self) -> usize {
        (0..3).map(|axis| self.totals[axis].div_ceil(self.lengths[axis])).product()
    }

    pub fn region(&self, mut number: usize) -> Region {
        let [across, down, samples] = [2, 1, 0].map(|axis| {
            let (total, length) = (self.totals[axis], self.lengths[axis]);
            let start = number % total.div_ceil(length) * length;
            number /= total.div_ceil(length);
            start..total.min(start + length)
        });
        Region([samples, down, across])
    }
}

/// Where the tiles of a region lie in each sample of a batch.
struct Cover {
    /// What they cover of the picture.
    rectangle: Rectangle,
    /// From the rectangle's corner to the first tile's, which may be outside.
    corner: [isize; 2],
}

impl Cover {
    /// Tiles are `step` apart and `side` long, from `padding` before the picture.
    fn new(region: &Region, sizes: [usize; 4], [step, side]: [usize; 2], padding: [isize; 2]) -> Cover {
        let [(rows, top), (columns, left)] = [0, 1].map(|axis| {
            let (tiles, clipped) = (&region.0[1 + axis], |at: isize| at.clamp(0, sizes[2 + axis] as isize));
            let [start, end] =
                [tiles.start * step, (tiles.end - 1) * step + side].map(|at| at as isize - padding[axis]);
            (clipped(start) as usize..clipped(end) as usize, start - clipped(start))
        });
        Cover { rectangle: Rectangle { rows, columns }, corner: [top, left] }
    }

    /// Calls `visit` with the corner of each tile of a sample.
    #[inline(always)]
    fn each_tile(&self, region: &Region, step: usize, mut visit: impl FnMut([usize; 2])) {
        for (row, column) in
            (0..region.0[1].len()).flat_map(|row| (0..region.0[2].len()).map(move |column| (row, column)))
        {
            visit([
                (row * step).wrapping_add_signed(self.corner[0]),
                (column * step).wrapping_add_signed(self.corner[1]),
            ]);
        }
    }

    /// The line of the patch for an element of a tile, or `outside`.
    #[inline(always)]
    fn line<L>(&self, patch: *mut L, corner: [usize; 2], [row, column]: [usize; 2], outside: *mut L) -> *mut L {
        let (row, column) = (corner[0].wrapping_add(row), corner[1].wrapping_add(column));
        let Rectangle { rows, columns } = &self.rectangle;
        let (height, width) = (rows.end - rows.start, columns.end - columns.start);
        let inside = patch.wrapping_add(row.wrapping_mul(width).wrapping_add(column));
        if (row < height) & (column < width) { inside } else { outside }
    }
}

/// A line for each point of each tile: the tile's first, and then one every `pitch`.
#[derive(Clone, Copy)]
pub struct Points<L> {
    pub start: *mut L,
    pub pitch: usize,
}

impl<L> Points<L> {
    /// For so many lines at each point. An odd pitch spreads a tile's lines over the sets of the cache.
    pub fn pitch_for(lines: usize) -> usize {
        lines | 1
    }

    #[inline(always)]
    pub fn at(self, point: usize, line: usize) -> *mut L {
        self.start.wrapping_add(point * self.pitch + line)
    }
}

impl Region {
    pub fn tiles(&self) -> usize {
        self.0.iter().map(Range::len).product()
    }

    /// Transforms the image's tiles in a sheaf. `place` gives each tile's line among the points.
    ///
    /// # Safety
    /// The batch is live, there is room for the points, and `patch` has `PATCH` lines.
    pub unsafe fn spread<L: Line, const OUT: usize>(
        &self,
        (image, sheaf): (&Batch<L::Real>, usize),
        padding: [isize; 2],
        patch: *mut L,
        points: Points<L>,
        place: impl Fn(usize) -> usize,
    ) {
        let cover = Cover::new(self, image.sizes, [OUT, SIDE], padding);
        // SAFETY: the caller's promise.
        unsafe { self.read::<L, Spread, SIDE, OUT>((image, sheaf), &cover, patch, points, place) }
    }

    /// Transforms the response's tiles in a sheaf.
    ///
    /// # Safety
    /// As for `spread`.
    pub unsafe fn evaluate<L: Line, const OUT: usize>(
        &self,
        from: (&Batch<L::Real>, usize),
        patch: *mut L,
        points: Points<L>,
    ) {
        let cover = Cover::new(self, from.0.sizes, [OUT; 2], [0; 2]);
        // SAFETY: the caller's promise.
        unsafe { self.read::<L, Evaluate, OUT, OUT>(from, &cover, patch, points, |tile| tile) }
    }

    /// # Safety
    /// As for `spread`.
    unsafe fn read<L: Line, How: Transform<FROM, SIDE>, const FROM: usize, const OUT: usize>(
        &self,
        (batch, sheaf): (&Batch<L::Real>, usize),
        cover: &Cover,
        patch: *mut L,
        points: Points<L>,
        place: impl Fn(usize) -> usize,
    ) {
        let mut tile = 0;
        for sample in self.0[0].clone() {
            // SAFETY: the caller's promise, and the cover keeps within the picture and the patch.
            L::enabled(
                #[inline(always)]
                || unsafe {
                    batch.exchange::<L, true>([sample, sheaf], &cover.rectangle, patch);
                    let mut zero = L::of(0.0);
                    let zero = &raw mut zero;
                    cover.each_tile(
                        self,
                        OUT,
                        #[inline(always)]
                        |corner| {
                            let (line, next) = (place(tile), place(tile + 1));
                            How::square(
                                #[inline(always)]
                                |row, column| *cover.line(patch, corner, [row, column], zero),
                                #[inline(always)]
                                |row, column, value| {
                                    prefetch(points.at(row * SIDE + column, next));
                                    *points.at(row * SIDE + column, line) = value;
                                },
                            );
                            tile += 1;
                        },
                    );
                },
            );
        }
    }

    /// Sets a sheaf of the response from its tiles' points, and tells whether all that it wrote is finite.
    ///
    /// # Safety
    /// As for `spread`, and nothing else uses that part of the response.
    pub unsafe fn collect<L: Line, const OUT: usize>(
        &self,
        (response, sheaf): (&Batch<L::Real>, usize),
        patch: *mut L,
        points: Points<L>,
    ) -> bool {
        let cover = Cover::new(self, response.sizes, [OUT; 2], [0; 2]);
        // SAFETY: the caller's promise, and the cover keeps within the picture and the patch.
        L::enabled(
            #[inline(always)]
            || unsafe {
                let (mut tile, mut spare, mut zeros) = (0, L::of(0.0), [L::of(0.0); OUT]);
                let spare = &raw mut spare;
                for sample in self.0[0].clone() {
                    cover.each_tile(
                        self,
                        OUT,
                        #[inline(always)]
                        |corner| {
                            <Collect as Transform<SIDE, OUT>>::square(
                                #[inline(always)]
                                |row, column| *points.at(row * SIDE + column, tile),
                                #[inline(always)]
                                |row, column, value| {
                                    zeros[column] = zeros[column].plus_scaled(0.0, value);
                                    *cover.line(patch, corner, [row, column], spare) = value;
                                },
                            );
                            tile += 1;
                        },
                    );
                    response.exchange::<L, false>([sample, sheaf], &cover.rectangle, patch);
                }
                !zeros.iter().any(|zero| zero.has_nan())
            },
        )
    }
}
