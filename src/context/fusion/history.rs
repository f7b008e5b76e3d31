//! Deciding which sequences have earned a kernel. Compiling one costs as much as some 20,000 launches.

use rustc_hash::FxHashMap;

/// How often a sequence must have been seen when it is fused, unless the script says otherwise.
pub const DEFAULT_SIGHTINGS: u32 = 3;

/// The most sequences that one Lua state fuses. Later ones run step by step.
const MAX_FUSED: usize = 1024;

/// The most sequences that are counted at a time.
const MAX_WATCHED: usize = 8192;

/// Each time this many have been fused, the next ones must recur once more, so that compiling slows down.
const FUSED_PER_SIGHTING: usize = 32;

/// From this many elements a sequence soon repays its kernel, so it is spared that.
const LARGE_COUNT: usize = 1 << 19;

#[derive(Default)]
pub struct History {
    /// If set, it replaces the rising default.
    pub sightings: Option<u32>,
    watched: FxHashMap<u64, u32>,
    /// Those that have earned a kernel, with whether it works.
    fused: FxHashMap<u64, bool>,
}

impl History {
    /// Counts a sighting, and says whether to fuse. The sequence has `count` elements.
    pub fn admits(&mut self, signature: u64, count: usize) -> bool {
        if let Some(&works) = self.fused.get(&signature) {
            return works;
        }
        if self.fused.len() == MAX_FUSED {
            return false;
        }
        if self.watched.len() == MAX_WATCHED {
            self.watched.clear();
        }
        let seen = self.watched.entry(signature).or_default();
        *seen += 1;
        let rise = if count < LARGE_COUNT { self.fused.len() / FUSED_PER_SIGHTING } else { 0 };
        let needed = self.sightings.unwrap_or(DEFAULT_SIGHTINGS + rise as u32);
        *seen >= needed && self.fused.insert(signature, true).is_none()
    }

    /// Has an admitted sequence run step by step from now on.
    pub fn ban(&mut self, signature: u64) {
        self.fused.insert(signature, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_that_never_recur_are_neither_fused_nor_hoarded() {
        let mut history = History::default();
        assert!((0..100_000).all(|signature| !history.admits(signature, 1)));
        assert!(history.watched.len() <= MAX_WATCHED);
    }

    #[test]
    fn brief_repetitions_stop_earning_kernels_but_a_loop_still_does() {
        let mut history = History::default();
        let fused = (0..1000).filter(|&signature| [(); 3].map(|()| history.admits(signature, 1))[2]).count();
        assert_eq!(fused, FUSED_PER_SIGHTING);
        assert_eq!([(); 5].map(|()| history.admits(5000, 1)), [false, false, false, true, true]);
        assert_eq!([(); 3].map(|()| history.admits(5001, LARGE_COUNT)), [false, false, true]);
    }

    #[test]
    fn the_number_of_fused_sequences_is_bounded() {
        let mut history = History { sightings: Some(1), ..History::default() };
        assert_eq!((0..5000).filter(|&signature| history.admits(signature, 1)).count(), MAX_FUSED);
        assert!(history.admits(0, 1));
    }
}
