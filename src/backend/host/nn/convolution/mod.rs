//! Convolution in host memory: windows are gathered a tile at a time, and multiplied by the filter while in cache.
//!
//! Small kernels over many planes take `winograd` instead. The work is cut up by its shape alone, so the number of
//! threads changes no bit.

mod windows;
mod winograd;

use std::cell::RefCell;
use std::ops::{AddAssign, Range};

use rcutorch_dense::{Gemm, Product, Strided};

use crate::backend::host::{Host, threads};
use crate::backend::memory::Memory;
use crate::backend::nn::convolution::{Convolve, Pass, ROW_MAJOR, Role, StandIn, dense_strides, five, with_stand_ins};
use crate::backend::{AddressMut, View, ViewMut};
use crate::dtype::{Element, Scalar, with_dtype};
use crate::error::Result;
use windows::{Tile, Windows};

/// A tile of this many rows and columns stays in the second-level cache. One of fewer rows has more columns.
const ROWS: usize = 384;
const COLUMNS: usize = 192;
const MOST_COLUMNS: usize = 8 * COLUMNS;

/// A tile's columns are a multiple of this, to fill the product's registers.
const COLUMN_STEP: usize = 16;

/// Work is cut finer than the cache asks to make this many tasks.
const ENOUGH_TASKS: usize = 16;

/// Gathering a tile again for fewer of the response's planes would cost more than a thread gains.
const FEWEST_PLANES: usize = 128;

/// Multiplications that are worth waking another thread for.
const GRAIN: usize = 1 << 18;

thread_local! {
    static ROOM: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

impl Convolve for Host {
    unsafe fn convolve(&self, pass: &Pass, result: ViewMut, operands: [View; 2]) -> Result<()> {
        let (arrays, dtype) = (pass.by_role(result.read_only(), operands), result.dtype.compute());
        let stand_in = |role: Role| {
            let array = arrays[role as usize];
            let suits = array.dtype == dtype && (array.is_contiguous() || role != Role::Filter && role != pass.result);
            let make = || StandIn::new(self, dtype, five(array.sizes), dense_strides(array.sizes, ROW_MAJOR));
            (!suits).then(make).transpose()
        };
        let stand_ins = [stand_in(Role::Image)?, stand_in(Role::Filter)?, stand_in(Role::Response)?];
        // SAFETY: the caller's promise, and the stand-ins make the filter and the result contiguous.
        unsafe {
            with_stand_ins(self, pass, (result, operands), &stand_ins, |result, operands| {
                let arrays = pass.by_role(result.read_only(), operands);
                if with_dtype!(dtype, [Float Double], T => winograd::attempt::<T>(pass, arrays))? {
                    return Ok(());
                }
                let work = Work::new(pass, arrays);
                with_dtype!(dtype, [Float Double], T => match pass.result {
                    Role::Response => work.fill_response::<T>(result.address),
                    Role::Image => work.fill_image::<T>(result.address),
                    Role::Filter => work.fill_filter::<T>(result.address)?,
                });
                Ok(())
            })
        }
    }
}

trait Real: Element + Gemm + AddAssign {}
impl Real for f32 {}
impl Real for f64 {}

/// `0..total` in pieces of `length`.
#[derive(Clone, Copy)]
struct Cut {
    total: usize,
    length: usize,
}

impl Cut {
    /// Pieces as even as can be, and none longer than `longest`.
    fn new(total: usize, longest: usize) -> Cut {
        Cut { total, length: total.div_ceil(total.div_ceil(longest.max(1))) }
    }

    fn count(self) -> usize {
        self.total.div_ceil(self.length)
    }

    fn piece(self, number: usize) -> Range<usize> {
        number * self.length..self.total.min((number + 1) * self.length)
    }

    /// A piece of one of several totals that lie end to end.
    fn piece_of(self, group: usize, number: usize) -> Range<usize> {
        let Range { start, end } = self.piece(number);
        group * self.total + start..group * self.total + end
    }
}

/// One pass, and its cuts. The filter and the result are contiguous.
struct Work<'a> {
    image: View<'a>,
    filter: View<'a>,
    response: View<'a>,
    windows: Windows,
    groups: usize,
    /// The planes of one group, in the image and in the response.
    inputs: Cut,
    outputs: Cut,
    tiles: Cut,
}

/// A thread's tile of the image and of the response, each with a matrix that lies by rows.
struct Desk<'a, T> {
    image: Tile,
    response: Tile,
    patches: &'a mut [T],
    responses: &'a mut [T],
}

impl<T> Desk<'_, T> {
    /// Returns the tile's width.
    fn move_to(&mut self, columns: Range<usize>) -> usize {
        self.image.move_to(&columns);
        self.response.move_to(&columns);
        columns.len()
    }
}

impl<'a> Work<'a> {
    fn new(pass: &Pass, [image, filter, response]: [View<'a>; 3]) -> Work<'a> {
        let ([_, inputs, kernel @ ..], [_, outputs, grid @ ..]) = (five(filter.sizes), five(response.sizes));
        let (sizes, strides, groups) = (five(image.sizes), five(image.strides), image.sizes[1] / inputs);
        let windows = Windows { sizes, strides, kernel, slides: pass.slides, grid };
        let (inputs, mut outputs) = (Cut::new(inputs, ROWS / windows.taps()), Cut::new(outputs / groups, ROWS));
        let rows = outputs.length.max(inputs.length * windows.taps());
        let mut tiles = Cut::new(windows.columns(), (ROWS / rows * COLUMNS).clamp(COLUMNS, MOST_COLUMNS));
        tiles.length = tiles.length.next_multiple_of(COLUMN_STEP).min(tiles.total);
        if pass.result == Role::Response {
            let even_share = outputs.total.div_ceil(ENOUGH_TASKS.div_ceil(tiles.count() * groups));
            outputs = Cut::new(outputs.total, even_share.clamp(FEWEST_PLANES, ROWS));
        }
        Work { image, filter, response, windows, groups, inputs, outputs, tiles }
    }

    /// Calls `work` on every choice of three numbers below `counts`. These tasks make one of `turns` of the pass.
    fn deal<T: Real>(&self, counts: [usize; 3], turns: usize, work: impl Fn(&mut Desk<T>, [usize; 3]) + Sync) {
        let tasks = counts.iter().product();
        let cost = self.filter.count().saturating_mul(self.tiles.total) / turns;
        let [patches, responses] =
            [self.inputs.length * self.windows.taps(), self.outputs.length].map(|rows| rows * self.tiles.length);
        threads::for_ranges(tasks, (GRAIN * tasks).div_ceil(cost.max(1)), &|tasks| {
            ROOM.with_borrow_mut(|room| {
                let words = ((patches + responses) * size_of::<T>()).div_ceil(size_of::<u64>());
                room.resize(room.len().max(words), 0);
                let (patches, responses) = bytemuck::cast_slice_mut(room).split_at_mut(patches);
                let response = Tile::new(Windows::of_elements(five(self.response.sizes), five(self.response.strides)));
                let mut desk = Desk { image: Tile::new(self.windows), response, patches, responses };
                for task in tasks {
                    work(&mut desk, [task / counts[2] / counts[1], task / counts[2] % counts[1], task % counts[2]]);
                }
            })
        });
    }

    /// The part of a filter that joins these planes, with a column for each of the response's.
    fn block<T>(&self, filter: *const T, inputs: &Range<usize>, outputs: &Range<usize>) -> Strided<T> {
        let (taps, planes) = (self.windows.taps(), self.inputs.total);
        let start = filter.cast_mut().wrapping_add((outputs.start * planes + inputs.start % planes) * taps);
        Strided { start, row_stride: 1, column_stride: planes * taps }
    }

    /// # Safety
    /// As for `Convolve::convolve`, and `response` is where the result starts.
    unsafe fn fill_response<T: Real>(&self, response: AddressMut) {
        self.deal::<T>([self.tiles.count(), self.groups, self.outputs.count()], 1, |desk, [tile, group, piece]| {
            let (width, outputs) = (desk.move_to(self.tiles.piece(tile)), self.outputs.piece_of(group, piece));
            let (run, plane) = (desk.response.offset_of_run(), self.response.strides[1]);
            let start = |offset: usize| response.pointer::<T>().wrapping_add(outputs.start * plane + offset);
            let sums = run.map_or(flipped(desk.responses, width), |offset| Strided {
                start: start(offset),
                row_stride: 1,
                column_stride: plane,
            });
            // SAFETY: the pieces lie within the arrays, and no other task has these planes of these columns.
            unsafe {
                for piece in 0..self.inputs.count() {
                    let inputs = self.inputs.piece_of(group, piece);
                    desk.image.gather(self.image.pointer(), &inputs, desk.patches);
                    let factors = [flipped(desk.patches, width), self.block(self.filter.pointer(), &inputs, &outputs)];
                    let sizes = [width, outputs.len(), inputs.len() * self.windows.taps()];
                    multiply(sums, factors, sizes, piece > 0);
                }
                if run.is_none() {
                    desk.response
                        .scatter(response.pointer(), &outputs, desk.responses, |element, value| *element = value);
                }
            }
        });
    }

    /// Windows overlap, so the columns go in bands too wide for any but neighbours to meet: the even, then the odd.
    ///
    /// # Safety
    /// As for `Convolve::convolve`, and `image` is where the result starts.
    unsafe fn fill_image<T: Real>(&self, image: AddressMut) {
        // SAFETY: the image is contiguous, and the ranges are apart.
        threads::for_ranges(self.image.count(), threads::GRAIN, &|range| unsafe {
            image.pointer::<T>().add(range.start).write_bytes(0, range.len())
        });
        let bands = Cut { total: self.tiles.count(), length: self.windows.reach().div_ceil(self.tiles.length).max(1) };
        for parity in 0..bands.count().min(2) {
            let counts = [(bands.count() - parity).div_ceil(2), self.groups, self.inputs.count()];
            self.deal::<T>(counts, 2, |desk, [band, group, piece]| {
                let inputs = self.inputs.piece_of(group, piece);
                for tile in bands.piece(2 * band + parity) {
                    let width = desk.move_to(self.tiles.piece(tile));
                    // SAFETY: the pieces lie within the arrays, and no other task now reaches these elements.
                    unsafe {
                        for piece in 0..self.outputs.count() {
                            let outputs = self.outputs.piece_of(group, piece);
                            desk.response.gather(self.response.pointer(), &outputs, desk.responses);
                            let block = transposed(self.block(self.filter.pointer(), &inputs, &outputs));
                            let sizes = [width, inputs.len() * self.windows.taps(), outputs.len()];
                            let factors = [flipped(desk.responses, width), block];
                            multiply(flipped(desk.patches, width), factors, sizes, piece > 0);
                        }
                        desk.image.scatter(image.pointer(), &inputs, desk.patches, |element, value| *element += value);
                    }
                }
            });
        }
    }

    /// A small filter makes few tasks, so shares of the tiles are summed apart, and then added up.
    ///
    /// # Safety
    /// As for `Convolve::convolve`, and `filter` is where the result starts.
    unsafe fn fill_filter<T: Real>(&self, filter: AddressMut) -> Result<()> {
        let (blocks, count) = (self.inputs.count() * self.outputs.count(), self.filter.count());
        let wanted = ENOUGH_TASKS.div_ceil(self.groups * blocks);
        let shares = Cut::new(self.tiles.count(), self.tiles.count().div_ceil(wanted));
        let block = Host.allocate(((shares.count() - 1) * count * size_of::<T>()).max(1))?;
        let others = block.address();
        let sum_of = |share: usize| match share {
            0 => filter.pointer::<T>(),
            _ => others.pointer::<T>().wrapping_add((share - 1) * count),
        };
        self.deal::<T>([shares.count(), self.groups, blocks], 1, |desk, [share, group, block]| {
            let inputs = self.inputs.piece_of(group, block % self.inputs.count());
            let outputs = self.outputs.piece_of(group, block / self.inputs.count());
            for (earlier, tile) in shares.piece(share).enumerate() {
                let width = desk.move_to(self.tiles.piece(tile));
                // SAFETY: the pieces lie within the arrays, and no other task has this block of this sum.
                unsafe {
                    desk.image.gather(self.image.pointer(), &inputs, desk.patches);
                    desk.response.gather(self.response.pointer(), &outputs, desk.responses);
                    let factors = [transposed(flipped(desk.patches, width)), flipped(desk.responses, width)];
                    let sizes = [inputs.len() * self.windows.taps(), outputs.len(), width];
                    multiply(self.block(sum_of(share), &inputs, &outputs), factors, sizes, earlier > 0);
                }
            }
        });
        threads::for_ranges(count, threads::GRAIN / shares.count(), &|range| {
            for (total, other) in (1..shares.count()).map(|share| (sum_of(0), sum_of(share))) {
                // SAFETY: every sum is written in full, and the ranges are apart.
                range.clone().for_each(|n| unsafe { *total.add(n) += *other.add(n) });
            }
        });
        Ok(())
    }
}

/// A tile's matrix, transposed: the product is at its best by columns.
fn flipped<T>(matrix: &mut [T], width: usize) -> Strided<T> {
    Strided { start: matrix.as_mut_ptr(), row_stride: 1, column_stride: width }
}

fn transposed<T>(Strided { start, row_stride, column_stride }: Strided<T>) -> Strided<T> {
    Strided { start, row_stride: column_stride, column_stride: row_stride }
}

/// # Safety
/// As for `Gemm::gemm`.
unsafe fn multiply<T: Real>(result: Strided<T>, [left, right]: [Strided<T>; 2], sizes: [usize; 3], accumulate: bool) {
    let [rows, columns, depth] = sizes;
    // SAFETY: the caller's promise.
    unsafe { T::gemm(&Product { rows, columns, depth, result, left, right, alpha: Scalar::ONE.to(), accumulate }) }
}
