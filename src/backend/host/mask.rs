//! Masks on the host. Going from one set bit to the next spares a mispredicted branch per element.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::simd::vectorised;
use super::strided::with_size;
use super::{Host, threads};
use crate::backend::View;
use crate::backend::mask::{Marks, Mask, TILE, Visit};
use crate::error::Result;

const WORD: usize = u64::BITS as usize;
const GRAIN: usize = threads::GRAIN / TILE;

impl Mask for Host {
    unsafe fn mark(&self, mask: View) -> Result<Marks> {
        let mut marks = Marks::new(self, mask.count())?;
        let (starts, bits) = (marks.starts(), marks.bits());
        // SAFETY: the mask is contiguous bytes.
        let flags = unsafe { from_raw_parts(mask.address.get() as *const u8, marks.positions) };
        threads::for_ranges(marks.tiles(), GRAIN, &|tiles| {
            for (tile, flags) in tiles.clone().zip(flags.chunks(TILE).skip(tiles.start)) {
                // SAFETY: the marks have these words and this count, and only this tile writes them.
                unsafe {
                    let words =
                        from_raw_parts_mut(bits.pointer::<u64>().add(tile * TILE / WORD), flags.len().div_ceil(WORD));
                    *starts.pointer::<usize>().add(tile) = mark_tile(words, flags);
                }
            }
        });
        // SAFETY: every tile's count has been written.
        for start in unsafe { from_raw_parts_mut(starts.pointer::<usize>(), marks.tiles()) } {
            marks.chosen += std::mem::replace(start, marks.chosen);
        }
        Ok(marks)
    }

    unsafe fn visit_marked(&self, marks: &Marks, visit: Visit) -> Result<()> {
        // SAFETY: positions lie within the whole, and each rank within the packed side comes up once.
        unsafe {
            match visit {
                Visit::Extract { whole, packed } => with_size!(whole.dtype.size(), T => each_marked(marks, |at, rank| {
                    *packed.address.pointer::<T>().add(rank) = *whole.address.pointer::<T>().add(at);
                })),
                Visit::Deposit { whole, packed } => with_size!(whole.dtype.size(), T => each_marked(marks, |at, rank| {
                    *whole.address.pointer::<T>().add(at) = *packed.address.pointer::<T>().add(rank);
                })),
                Visit::Subscripts { sizes, rows } => each_marked(marks, |mut at, rank| {
                    let row = rows.address.pointer::<usize>().add(rank * sizes.len());
                    for dim in (1..sizes.len()).rev() {
                        *row.add(dim) = at % sizes[dim] + 1;
                        at /= sizes[dim];
                    }
                    *row = at + 1;
                }),
            }
        }
        Ok(())
    }
}

/// Sets a bit for each flag that is not 0, and counts them.
fn mark_tile(words: &mut [u64], flags: &[u8]) -> usize {
    let bits_of = |flags: &[u8]| flags.iter().enumerate().fold(0, |bits, (i, &flag)| bits | u64::from(flag != 0) << i);
    let (whole, rest) = flags.as_chunks::<WORD>();
    vectorised(
        #[inline(always)]
        || words.iter_mut().zip(whole).for_each(|(word, flags)| *word = word_of(flags)),
    );
    if !rest.is_empty() {
        words[whole.len()] = bits_of(rest);
    }
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// Eight flags at a time: each byte's top bit comes to say whether it is set, and a product gathers those bits.
#[inline(always)]
fn word_of(flags: &[u8; WORD]) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    flags.as_chunks::<8>().0.iter().enumerate().fold(0, |word, (i, bytes)| {
        let bytes = u64::from_le_bytes(*bytes);
        let tops = (((bytes & LOW) + LOW) | bytes) & !LOW;
        word | (tops.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * i)
    })
}

/// Shows `visit` each marked position with its rank among them.
fn each_marked(marks: &Marks, visit: impl Fn(usize, usize) + Sync) {
    // SAFETY: `mark` has written all of both.
    let (starts, words) = unsafe {
        let starts = from_raw_parts(marks.starts().pointer::<usize>(), marks.tiles());
        (starts, from_raw_parts(marks.bits().pointer::<u64>(), marks.positions.div_ceil(WORD)))
    };
    threads::for_ranges(starts.len(), GRAIN, &|tiles| {
        let mut rank = starts[tiles.start];
        let own = words.iter().copied().enumerate().take(tiles.end * TILE / WORD).skip(tiles.start * TILE / WORD);
        for (number, mut word) in own {
            while word != 0 {
                visit(number * WORD + word.trailing_zeros() as usize, rank);
                (rank, word) = (rank + 1, word & (word - 1));
            }
        }
    });
}
