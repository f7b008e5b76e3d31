//! Guessing how long a card will take over a command, which decides how long the command may wait.

use std::ops::Add;

/// Nanoseconds on a large card, to within a factor of a few.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effort(usize);

impl Effort {
    /// The most that waits in a queue. A command with this much ends its run.
    pub const OF_A_RUN: Effort = Effort::of_microseconds(128);

    /// Beside this much a launch costs nothing, so the command is issued at once.
    pub const LONG: Effort = Effort::of_microseconds(1024);

    pub(super) const fn of_microseconds(microseconds: usize) -> Effort {
        Effort(1000 * microseconds)
    }

    /// Of reading or writing them.
    #[inline]
    pub fn of_bytes(bytes: usize) -> Effort {
        Effort(bytes >> 11)
    }

    /// Of so many multiplications, each with its addition.
    #[inline]
    pub fn of_products(products: usize) -> Effort {
        Effort(products >> 15)
    }

    #[inline]
    pub(super) fn of_threads(threads: usize) -> Effort {
        Effort(threads >> 4)
    }
}

impl Add for Effort {
    type Output = Effort;

    #[inline]
    fn add(self, other: Effort) -> Effort {
        Effort(self.0.saturating_add(other.0))
    }
}
