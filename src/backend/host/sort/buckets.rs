//! A stable radix sort from the most significant bits down, which leaves unwanted ranks unsorted.

use std::ops::Range;
use std::sync::Mutex;

use crate::backend::host::threads;

/// A key above its element's position, so that entries compare as a stable sort orders them.
pub trait Entry: bytemuck::Pod + Ord + Send + Sync {
    const LAST_POSITION: usize;

    fn new(key: u64, position: usize) -> Self;
    fn key(self) -> u64;
    fn position(self) -> usize;
}

macro_rules! entries {
    ($($whole:ty: $half:ty),*) => {$(
        impl Entry for $whole {
            const LAST_POSITION: usize = <$half>::MAX as usize;

            #[inline(always)]
            fn new(key: u64, position: usize) -> Self {
                <$whole>::from(key) << <$half>::BITS | position as $whole
            }

            #[inline(always)]
            fn key(self) -> u64 {
                (self >> <$half>::BITS) as u64
            }

            #[inline(always)]
            fn position(self) -> usize {
                self as $half as usize
            }
        }
    )*};
}

entries!(u64: u32, u128: u64);

/// Up to this many entries are quicker to compare than to deal out.
const FEW: usize = 48;

/// Buckets of up to this many entries are left to one insertion sort over them all.
const INSERTED: usize = 8;

/// More buckets than this would not stay in the first-level cache.
const MAX_BUCKET_BITS: u32 = 11;

/// Puts the right entries at the `wanted` ranks. They arrive in order of position, and `spare` is as long.
pub fn sort<E: Entry>(entries: &mut [E], spare: &mut [E], wanted: Range<usize>, in_parallel: bool) {
    match entries.len() {
        ..=FEW => entries.sort_unstable(),
        length if length <= 256 => deal::<E, 256>(entries, spare, wanted, false),
        _ => deal::<E, { 1 << MAX_BUCKET_BITS }>(entries, spare, wanted, in_parallel),
    }
}

/// Spreads the range of the keys over about one bucket per entry, and then sorts the buckets.
fn deal<E: Entry, const BUCKETS: usize>(entries: &mut [E], spare: &mut [E], wanted: Range<usize>, in_parallel: bool) {
    let (low, high) = entries.iter().fold((u64::MAX, 0), |(low, high), e| (low.min(e.key()), high.max(e.key())));
    if low == high {
        return;
    }
    let bits = (entries.len().ilog2() + 1).min(BUCKETS.ilog2());
    let shift = ((high - low).ilog2() + 1).saturating_sub(bits);
    let bucket = |entry: E| ((entry.key() - low) >> shift) as usize % BUCKETS;
    let used = ((high - low) >> shift) as usize + 1;

    let mut ends = [0; BUCKETS];
    entries.iter().for_each(|&entry| ends[bucket(entry)] += 1);
    let (mut total, mut largest) = (0, 0);
    for end in &mut ends[..used] {
        largest = largest.max(*end);
        total += std::mem::replace(end, total);
    }
    for &entry in &*entries {
        let end = &mut ends[bucket(entry)];
        spare[*end] = entry;
        *end += 1;
    }

    let start_of = |bucket: usize| bucket.checked_sub(1).map_or(0, |previous| ends[previous]);
    let holding = |rank: usize| ends[..used].partition_point(|&end| end <= rank);
    let buckets = holding(wanted.start)..holding(wanted.end - 1) + 1;
    let covered = start_of(buckets.start)..ends[buckets.end - 1];
    if shift == 0 {
        return entries[covered.clone()].copy_from_slice(&spare[covered]);
    }
    if largest > INSERTED {
        let (mut dealt, mut free) = (&mut spare[covered.clone()], &mut entries[covered.clone()]);
        let crowded = buckets.filter_map(|bucket| {
            let (start, end) = (start_of(bucket), ends[bucket]);
            let parts = (dealt.split_off_mut(..end - start)?, free.split_off_mut(..end - start)?);
            (end - start > INSERTED).then(|| (parts, wanted.start.max(start) - start..wanted.end.min(end) - start))
        });
        sort_each(crowded, in_parallel && covered.len() >= threads::GRAIN);
    }
    // Past the wanted ranks, a crowded bucket holds leftovers.
    let is_crowded = |rank: usize| ends[holding(rank)] - start_of(holding(rank)) > INSERTED;
    let start = if is_crowded(wanted.start) { wanted.start } else { covered.start };
    let end = if is_crowded(wanted.end - 1) { wanted.end } else { covered.end };
    insert_each(&mut entries[start..end], &spare[start..end]);
}

type Bucket<'a, E> = ((&'a mut [E], &'a mut [E]), Range<usize>);

fn sort_each<'a, E: Entry>(buckets: impl Iterator<Item = Bucket<'a, E>> + Send, in_parallel: bool) {
    if !in_parallel {
        return buckets.for_each(|((entries, spare), wanted)| sort(entries, spare, wanted, false));
    }
    let queue = Mutex::new(buckets);
    threads::for_ranges(threads::count(), 1, &|_| {
        while let Some(((entries, spare), wanted)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            sort(entries, spare, wanted, true);
        }
    });
}

/// Insertion sort from `source` into `target`, for entries that are at most `INSERTED` from their places.
fn insert_each<E: Entry>(target: &mut [E], source: &[E]) {
    let mut top = source[0];
    for (i, &entry) in source.iter().enumerate().skip(1) {
        // The commonest move, by one place, costs no branch.
        let (lower, mut place) = (entry.min(top), i - 1);
        top = entry.max(top);
        while place > 0 && target[place - 1] > lower {
            target[place] = target[place - 1];
            place -= 1;
        }
        target[place] = lower;
    }
    target[source.len() - 1] = top;
}
