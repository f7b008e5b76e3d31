//! Lookups on the host. Each element of the table is written by one thread, in the order of the indices.

use std::ops::{Add, Range};
use std::ptr::copy_nonoverlapping;

use super::bypass::{self, Bypass};
use super::runs::Runs;
use super::strided::{find, with_size};
use super::{Host, threads};
use crate::backend::View;
use crate::backend::index::{Action, DENSE, INDICES, Index, Lookup, TABLE, out_of_range};
use crate::backend::math::Computed;
use crate::dtype::with_dtype;
use crate::error::{Error, Result};

/// Rows this long are worth the threads' each reading all the indices to find their own.
const LONG_ROW: usize = 64;

impl Index for Host {
    unsafe fn check_indices(&self, indices: View, limit: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let bad = unsafe { find(&indices, |index: i64| index.wrapping_sub(1) as usize >= limit) };
        bad.map_or(Ok(()), |index| Err(Error::invalid(out_of_range(index, limit as i64))))
    }

    unsafe fn look_up(&self, lookup: &Lookup) -> Result<()> {
        let dtype = lookup.table().dtype;
        // SAFETY: `run` gives each closure runs of `count` live elements that are apart.
        unsafe {
            match lookup.action {
                Action::Take { .. } if bypasses(lookup) => with_size!(dtype.size(), T => {
                    run::<T>(lookup, |table, dense, count| Bypass.copy(dense.cast(), table.cast(), count * size_of::<T>()))
                }),
                Action::Take { .. } => with_size!(dtype.size(), T => {
                    run::<T>(lookup, |table, dense, count| copy_nonoverlapping(table, dense, count))
                }),
                Action::Put { .. } => with_size!(dtype.size(), T => {
                    run::<T>(lookup, |table, dense, count| copy_nonoverlapping(dense, table, count))
                }),
                Action::Fill { value, .. } => with_size!(dtype.size(), T => {
                    let value: T = bytemuck::pod_read_unaligned(&value.to_bytes(dtype)[..size_of::<T>()]);
                    run::<T>(lookup, move |table, _, count| std::slice::from_raw_parts_mut(table, count).fill(value))
                }),
                Action::Add { .. } => with_dtype!(dtype, T => {
                    run::<<T as Computed>::As>(lookup, |table, dense, count| add_run(table, dense, count))
                }),
            }
        }
        Ok(())
    }
}

/// Whether rows are taken into a large result. Each ends its own bypass, which only a long one repays.
fn bypasses(lookup: &Lookup) -> bool {
    let size = lookup.table().dtype.size();
    if !bypass::pays(lookup.indices.count() * size) {
        return false;
    }
    let runs = Runs::new(lookup.walk(&[]));
    runs.strides == [1, 0, 1] && runs.length * size >= 4096
}

/// # Safety
/// Both runs must hold `count` elements.
#[inline(always)]
unsafe fn add_run<T: Copy + Add<Output = T>>(sums: *mut T, terms: *const T, count: usize) {
    // SAFETY: the caller's promise.
    (0..count).for_each(|i| unsafe { *sums.add(i) = *sums.add(i) + *terms.add(i) });
}

/// Calls `apply` on contiguous runs of the table and of the dense tensor, with their length.
fn run<T>(lookup: &Lookup, apply: impl Fn(*mut T, *mut T, usize) + Sync + Copy) {
    let dense = lookup.dense().map(|dense| dense.address.get());
    let (table, indices, step) = (lookup.table().address.get(), lookup.indices.address.get(), lookup.step());
    share_out(lookup, &|runs, positions, owned| {
        runs.for_each(positions, &|at, height, length| {
            // SAFETY: the offsets lie within the operands, and the op has checked the indices.
            unsafe {
                let first = Cursor {
                    table: (table as *mut T).add(at[TABLE]),
                    indices: (indices as *const i64).add(at[INDICES]),
                    dense: (dense.unwrap_or(table) as *mut T).add(at[DENSE]),
                    step,
                };
                match runs.strides == [1, 0, usize::from(dense.is_some())] {
                    true => first.apply_to_rows(runs.down, [height, length], owned.clone(), apply),
                    false => first.apply_to_elements([runs.down, runs.strides], [height, length], apply),
                }
            }
        });
    });
}

/// One position in every operand. Its loops get everything by value, so that it can stay in registers.
struct Cursor<T> {
    table: *mut T,
    indices: *const i64,
    dense: *mut T,
    step: usize,
}

impl<T> Cursor<T> {
    #[inline(always)]
    fn moved(&self, strides: [usize; 3], times: usize) -> Cursor<T> {
        Cursor {
            table: self.table.wrapping_add(times * strides[TABLE]),
            indices: self.indices.wrapping_add(times * strides[INDICES]),
            dense: self.dense.wrapping_add(times * strides[DENSE]),
            step: self.step,
        }
    }

    /// # Safety
    /// The block must lie within the operands, and its indices within the table.
    #[inline(never)]
    unsafe fn apply_to_rows(
        self,
        down: [usize; 3],
        [height, length]: [usize; 2],
        owned: Range<usize>,
        apply: impl Fn(*mut T, *mut T, usize),
    ) {
        for row in 0..height {
            let at = self.moved(down, row);
            // SAFETY: the caller's promise.
            let place = unsafe { *at.indices } as usize - 1;
            if owned.contains(&place) {
                apply(at.table.wrapping_add(place * at.step), at.dense, length);
            }
        }
    }

    /// # Safety
    /// As `apply_to_rows`.
    #[inline(never)]
    unsafe fn apply_to_elements(
        self,
        [down, across]: [[usize; 3]; 2],
        [height, length]: [usize; 2],
        apply: impl Fn(*mut T, *mut T, usize),
    ) {
        for row in 0..height {
            let first = self.moved(down, row);
            for column in 0..length {
                let at = first.moved(across, column);
                // SAFETY: the caller's promise.
                let place = unsafe { *at.indices } as usize - 1;
                apply(at.table.wrapping_add(place * at.step), at.dense, 1);
            }
        }
    }
}

/// Takes some positions of the runs. Of whole rows, it takes only those whose place along `dim` is in the second range.
type Work<'a> = &'a (dyn Fn(&Runs, Range<usize>, Range<usize>) + Sync);

fn share_out(lookup: &Lookup, work: Work) {
    let (walk, limit) = (lookup.walk(&[]), lookup.limit());
    // Positions can name the same element only within a group: from the axis of `dim` inwards.
    let along = walk.axes().iter().position(|axis| axis.strides[TABLE] == 0);
    let group = match (lookup.action, along) {
        (Action::Take { .. }, _) | (_, None) => 1,
        (_, Some(along)) => walk.axes()[along..].iter().map(|axis| axis.size).product(),
    };
    let runs = Runs::new(walk);
    let count = runs.count();
    let has_long_rows = runs.length >= LONG_ROW && runs.strides == [1, 0, usize::from(lookup.dense().is_some())];
    if count == group && has_long_rows {
        let shares = threads::count().min(count.div_ceil(threads::GRAIN));
        let length = limit.div_ceil(shares);
        threads::for_ranges(shares, 1, &|part| work(&runs, 0..count, part.start * length..part.end * length));
    } else {
        let grain = threads::GRAIN.div_ceil(group);
        threads::for_ranges(count / group, grain, &|part| work(&runs, part.start * group..part.end * group, 0..limit));
    }
}
