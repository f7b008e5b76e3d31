//! Lookups whose rows each look all over one slice of the table, so that a block can do that in shared memory.

use std::ops::RangeInclusive;

use super::kernels::{Stage, StagedKernel, StagedParams};
use super::{FEW_INDICES, operands, width_for};
use crate::backend::cuda::primitives::unit::Unit;
use crate::backend::cuda::runtime::{Launch, MAX_THREADS, Stream};
use crate::backend::index::{Action, DENSE, Lookup};
use crate::error::Result;
use crate::layout::Walk;

/// What gains from shared memory, in bytes there. Shorter slices stay in the cache by themselves.
const STAGED_BYTES: RangeInclusive<usize> = 2 << 10..=96 << 10;

const WORD_BYTES: usize = 4;

#[derive(Clone, Copy)]
pub struct Staging {
    stage: Stage,
    /// The places of the slice, or those of the hash table.
    slots: usize,
    bytes: usize,
    /// How much of a row a block takes.
    share: usize,
}

impl Staging {
    pub fn of(stream: &Stream, lookup: &Lookup, walk: &Walk) -> Option<Staging> {
        let (inner, limit) = (walk.axes().last().filter(|axis| axis.strides[..=DENSE] == [0, 1, 1])?, lookup.limit());
        let length = inner.size;
        let names_one_in = |places: usize| lookup.step() == 1 && length >= limit / places;
        let fitting = |stage, slots, bytes, share| {
            let fits = STAGED_BYTES.contains(&bytes) && bytes <= stream.card.shared_bytes;
            fits.then_some(Staging { stage, slots, bytes, share })
        };
        match lookup.action {
            Action::Take { .. } if names_one_in(4) => {
                let share = length.div_ceil(length.div_ceil(8 * limit));
                let fills_the_card = walk.count() / share >= stream.card.multiprocessors;
                fitting(Stage::Slice, limit, limit * lookup.table().dtype.size(), share).filter(|_| fills_the_card)
            }
            // A put saves two launches this way, so it gains even when it leaves the card idle.
            Action::Put { .. } if length > FEW_INDICES && limit < 1 << 31 => {
                let put = |stage, slots, words: usize| {
                    fitting(stage, slots, (words * WORD_BYTES).max(*STAGED_BYTES.start()), length)
                };
                let hashed = (2 * length).next_power_of_two();
                // Going through all the places pays soon, since that writes in the order of memory.
                let by_place = put(Stage::Winners, limit, limit).filter(|_| names_one_in(32) && length <= 8 * limit);
                by_place.or_else(|| put(Stage::HashedWinners, hashed, 2 * hashed))
            }
            _ => None,
        }
    }

    pub fn launch(self, stream: &Stream, lookup: &Lookup, mut walk: Walk) -> Result<()> {
        let (Staging { stage, slots, bytes, share }, width) = (self, width_for(lookup, &walk));
        let length = walk.remove_innermost().size;
        let (rows, shares, step) = (walk.merged(), length.div_ceil(share), lookup.step());
        let operands = operands(stream, lookup);
        let params = StagedParams { operands, length, share, shares, step, slots: slots as u32, rows: &rows };
        let kernel = StagedKernel { stage, unit: Unit(lookup.table().dtype.size()), rank: rows.rank(), width };
        let per_thread = if stage == Stage::HashedWinners { 4 } else { 16 };
        let threads = (share.max(slots) / per_thread).next_power_of_two().clamp(64, MAX_THREADS);
        stream.launch(&kernel, Launch { shared_bytes: bytes, ..Launch::new(rows.count() * shares, threads) }, &params)
    }
}
