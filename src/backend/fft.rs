//! The Fourier primitive, and the bounded store of plans that each back end keeps.

use super::View;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

pub trait Fourier {
    /// The most dimensions that one call of `fft` can cover.
    fn fft_rank(&self) -> usize;

    /// Transforms the last `rank` dimensions, without scaling. Both views are contiguous, of one precision, aligned
    /// for complex numbers, and either apart or the same.
    ///
    /// If one is real, with `n` in its last dimension, the other has `n / 2 + 1` there. A real `source` goes forward;
    /// a real `target` comes from an inverse transform of rank 1, which may overwrite `source`.
    fn fft(&self, target: &View, source: &View, rank: usize, direction: Direction) -> Result<()>;
}

/// The plans last used, the latest at the end.
pub struct Plans<Key, Plan>(Vec<(Key, Plan)>);

impl<Key: PartialEq, Plan> Plans<Key, Plan> {
    const CAPACITY: usize = 32;

    pub const fn new() -> Self {
        Plans(Vec::new())
    }

    pub fn get(&mut self, key: Key, make: impl FnOnce(&Key) -> Result<Plan>) -> Result<&Plan> {
        match self.0.iter().rposition(|(known, _)| *known == key) {
            Some(found) => self.0[found..].rotate_left(1),
            None => {
                let plan = make(&key)?;
                self.0.drain(..self.0.len().saturating_sub(Self::CAPACITY - 1));
                self.0.push((key, plan));
            }
        }
        Ok(&self.0[self.0.len() - 1].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_longest_unused_is_dropped() {
        let (mut plans, mut made) = (Plans::new(), Vec::new());
        for key in (0..32).chain([0, 32, 0, 1]) {
            let make = |key: &i32| {
                made.push(*key);
                Ok(-key)
            };
            assert_eq!(*plans.get(key, make).unwrap(), -key);
        }
        assert_eq!(made[32..], [32, 1]);
        assert_eq!(plans.0.len(), 32);
    }
}
