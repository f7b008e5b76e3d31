//! Cutting the flow of commands into runs, at the same places each time that a loop goes round.
//!
//! Runs are short after a wait, since the card is idle, and then grow. Some cuts depend only on the last few commands,
//! so a loop that never waits, or one whose turns differ in length, soon falls back into the same runs.

use crate::backend::cuda::runtime::queue::Effort;

/// The most commands in a run.
const MAX_COMMANDS: usize = 64;

/// From this length, one command in as many ends the run by what it is.
const USUAL_COMMANDS: usize = 16;

/// The most effort of the first run after a wait, and how much more each next one may have.
const EFFORT_STEP: Effort = Effort::of_microseconds(12);

/// What is noted of a command.
#[derive(Clone, Copy)]
pub struct Mark {
    /// Equal for commands that one node of a graph can stand for.
    pub signature: u64,
    pub effort: Effort,
    /// What issuing it costs the host, in launches of a kernel.
    pub launches: usize,
}

/// The run so far, whether its commands have waited or not.
pub struct Trail {
    /// The hash of each beginning of the run. The last is that of the whole.
    pub prefixes: Vec<u64>,
    pub launches: usize,
    effort: Effort,
    most_effort: Effort,
    /// Depends on the last four signatures alone.
    window: u64,
}

#[inline]
fn scrambled(word: u64) -> u64 {
    let product = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Trail {
    pub fn new() -> Trail {
        Trail { prefixes: Vec::new(), launches: 0, effort: Effort::default(), most_effort: EFFORT_STEP, window: 0 }
    }

    /// Returns the hash of the run with this command.
    #[inline]
    pub fn extend(&mut self, mark: Mark) -> u64 {
        let signature = scrambled(mark.signature);
        let hash = scrambled(self.prefixes.last().unwrap_or(&0) ^ signature);
        self.prefixes.push(hash);
        self.launches += mark.launches;
        self.effort = self.effort + mark.effort;
        self.window = (self.window << 16).wrapping_add(signature);
        hash
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        let length = self.prefixes.len();
        let is_landmark = || (scrambled(self.window) as usize).is_multiple_of(USUAL_COMMANDS);
        self.effort >= self.most_effort || length == MAX_COMMANDS || length >= USUAL_COMMANDS && is_landmark()
    }

    pub fn begin_next(&mut self) {
        self.prefixes.clear();
        (self.launches, self.effort) = (0, Effort::default());
        self.most_effort = Effort::OF_A_RUN.min(self.most_effort + EFFORT_STEP);
    }

    /// Says that the card will be idle before the next run.
    pub fn rest(&mut self) {
        self.most_effort = EFFORT_STEP;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The different runs in the last turns of a loop that never waits.
    fn runs_of_loop(period: u64, turns: u64) -> HashSet<u64> {
        let (mut trail, mut runs) = (Trail::new(), HashSet::new());
        for position in 0..period * (turns + 10) {
            let signature = scrambled(position % period + 1000 * period) % 40;
            let hash = trail.extend(Mark { signature, effort: Effort::of_microseconds(1), launches: 1 });
            if trail.is_complete() {
                runs.extend((position >= 10 * period).then_some(hash));
                trail.begin_next();
            }
        }
        runs
    }

    #[test]
    fn a_loop_without_waits_falls_into_few_runs() {
        for period in [101, 257, 1009, 4001] {
            assert!(runs_of_loop(period, 200).len() <= period as usize / 8, "{period}");
        }
    }
}
