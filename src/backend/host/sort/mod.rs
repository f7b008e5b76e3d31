//! Sorting on the host. Each thread turns one slice at a time into entries, sorts those, and copies the picks out.

mod buckets;
mod keys;

use std::ops::Range;

use super::room::Workers;
use super::simd::vectorised;
use super::{Host, threads};
use crate::backend::Address;
use crate::backend::sort::{Slices, Sort};
use crate::dtype::with_dtype;
use crate::error::Result;
pub use buckets::Entry;
pub use keys::Keyed;

/// Elements that are worth another thread's sorting.
const GRAIN: usize = threads::GRAIN / 8;

impl Sort for Host {
    unsafe fn sort(&self, slices: &Slices, first: usize, descending: bool) -> Result<()> {
        let wanted = first..first + slices.picks;
        with_dtype!(slices.dtype, T => match u32::try_from(T::LAST_KEY).is_ok() && u32::try_from(slices.length).is_ok() {
            true => sort_slices::<T, u64>(slices, wanted, descending),
            false => sort_slices::<T, u128>(slices, wanted, descending),
        })
    }

    unsafe fn longest_runs(&self, slices: &Slices, origins: Address) -> Result<()> {
        threads::for_ranges(slices.outer.count(), threads::GRAIN.div_ceil(slices.length), &|numbers| {
            with_dtype!(slices.dtype, T => for number in numbers {
                let slice = Slice::<T>::new(slices, number);
                let end = slice.end_of_longest_run();
                // SAFETY: the origins lie as the input does.
                let index = unsafe { *origins.pointer::<i64>().add(slice.offsets[0] + end) };
                slice.pick(0, end, index);
            })
        });
        Ok(())
    }
}

fn sort_slices<T: Keyed, E: Entry>(slices: &Slices, wanted: Range<usize>, descending: bool) -> Result<()> {
    let (count, length) = (slices.outer.count(), slices.length);
    // Few picks from a long slice need no more room than a few times their number.
    let room = if wanted.end <= length / 32 { (4 * wanted.end).max(128).min(length) } else { length };
    let workers = Workers::new(count, GRAIN.div_ceil(length), (2 * size_of::<E>()).saturating_mul(room))?;
    let is_alone = workers.count() == 1;
    let flip = if descending { T::LAST_KEY } else { 0 };

    workers.run(&|numbers, address| {
        // SAFETY: the block has this size and is this thread's alone. No entry is read before it is written.
        let (entries, spare) =
            unsafe { std::slice::from_raw_parts_mut(address.pointer::<E>(), 2 * room) }.split_at_mut(room);
        for number in numbers {
            let slice = Slice::<T>::new(slices, number);
            if room < length {
                slice.sift(entries, wanted.end, flip);
            } else if wanted.len() == 1
                && let Some(entry) = slice.bracket(entries, wanted.start, flip)
            {
                entries[wanted.start] = entry;
            } else {
                slice.enter(entries, flip);
                buckets::sort(entries, spare, wanted.clone(), is_alone);
            }
            slice.pick_each(&entries[wanted.clone()]);
        }
    });
    Ok(())
}

/// One slice of the input and of both results. Positions and places that it is given lie within them.
///
/// Long work takes a copy. If its address got out, each store to the results would have it loaded again.
#[derive(Clone, Copy)]
struct Slice<T> {
    x: *const T,
    values: *mut T,
    indices: *mut i64,
    offsets: [usize; 3],
    steps: [usize; 3],
    length: usize,
}

impl<T: Keyed> Slice<T> {
    #[inline]
    fn new(slices: &Slices, number: usize) -> Slice<T> {
        let offsets = slices.outer.offsets(number);
        Slice {
            x: slices.x.pointer(),
            values: slices.values.pointer(),
            indices: slices.indices.pointer(),
            offsets: [offsets[0], offsets[1], offsets[2]],
            steps: slices.steps,
            length: slices.length,
        }
    }

    #[inline(always)]
    fn at(&self, position: usize) -> T {
        // SAFETY: the position lies within the slice.
        unsafe { *self.x.add(self.offsets[0] + position * self.steps[0]) }
    }

    #[inline(always)]
    fn pick(&self, place: usize, position: usize, index: i64) {
        // SAFETY: the place lies within the results' slices, which no other thread has.
        unsafe {
            *self.values.add(self.offsets[1] + place * self.steps[1]) = self.at(position);
            *self.indices.add(self.offsets[2] + place * self.steps[2]) = index;
        }
    }

    fn enter<E: Entry>(self, entries: &mut [E], flip: u64) {
        for (position, entry) in entries.iter_mut().enumerate() {
            *entry = E::new(self.at(position).key() ^ flip, position);
        }
    }

    fn pick_each<E: Entry>(self, entries: &[E]) {
        for (place, entry) in entries.iter().enumerate() {
            self.pick(place, entry.position(), entry.position() as i64 + 1);
        }
    }

    /// Leaves the first `keep` entries of the order at the start of `entries`, which has room for more.
    fn sift<E: Entry>(self, entries: &mut [E], keep: usize, flip: u64) {
        let (mut filled, mut bar) = (0, None);
        for position in 0..self.length {
            let key = self.at(position).key() ^ flip;
            if bar.is_none_or(|bar| key < bar) {
                entries[filled] = E::new(key, position);
                filled += 1;
                if filled == entries.len() {
                    (filled, bar) = (keep, Some(entries.select_nth_unstable(keep - 1).1.key()));
                }
            }
        }
        entries[..filled].select_nth_unstable(keep - 1).0.sort_unstable();
    }

    /// The entry of one rank, from among the few between two bounds that a sample gives. It is nothing for a short
    /// slice, or if the sample misleads. `entries` has room for the whole slice.
    fn bracket<E: Entry>(self, entries: &mut [E], rank: usize, flip: u64) -> Option<E> {
        const SAMPLE: usize = 1024;
        /// Places in the sample. It is three standard deviations.
        const MARGIN: usize = 48;
        let (gap, key) =
            (Some(self.length / SAMPLE).filter(|&gap| gap >= 8)?, |position| self.at(position).key() ^ flip);
        // The offsets vary, so that the sample does not keep to one column of a flattened matrix.
        let mut sample: [u64; SAMPLE] = std::array::from_fn(|n| key(n * self.length / SAMPLE + n * 40_503 % gap));
        let middle = rank * SAMPLE / self.length;
        let mut bound = |place: usize| *sample.select_nth_unstable(place).1;
        let low = middle.checked_sub(MARGIN).map_or(0, &mut bound);
        let high = Some(middle + MARGIN).filter(|&place| place < SAMPLE).map_or(u64::MAX, bound);
        let (mut below, mut kept, mut keys) = (0, 0, [0; 256]);
        for first in (0..self.length).step_by(keys.len()) {
            let keys = &mut keys[..(self.length - first).min(256)];
            below += vectorised(
                #[inline(always)]
                || {
                    keys.iter_mut().zip(first..).for_each(|(slot, position)| *slot = key(position));
                    keys.iter().filter(|&&key| key < low).count()
                },
            );
            for (&key, position) in keys.iter().zip(first..) {
                entries[kept] = E::new(key, position);
                kept += usize::from((key >= low) & (key <= high));
            }
        }
        rank.checked_sub(below).filter(|&place| place < kept).map(|place| *entries[..kept].select_nth_unstable(place).1)
    }

    fn end_of_longest_run(&self) -> usize {
        let (mut start, mut longest, mut end) = (0, 0, 0);
        for position in 1..self.length {
            if self.at(position).key() != self.at(position - 1).key() {
                start = position;
            } else if position - start > longest {
                (longest, end) = (position - start, position);
            }
        }
        end
    }
}
