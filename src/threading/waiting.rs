//! Mutexes, conditions and channels for Lua states.
//!
//! No wait here is long. Lua asks again, and meanwhile can collect garbage for another state, or be interrupted.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Item;
use crate::error::{Result, ensure};

const PATIENCE: Duration = Duration::from_millis(50);

/// Unlike Rust's, it is held between calls, and any thread may open it.
#[derive(Default)]
pub struct Lock {
    is_held: Mutex<bool>,
    opened: Condvar,
}

impl Lock {
    /// Tells whether it got the lock in time.
    pub fn acquire(&self) -> bool {
        let mut is_held = self.is_held.lock();
        self.opened.wait_while_for(&mut is_held, |is_held| *is_held, PATIENCE);
        !std::mem::replace(&mut is_held, true)
    }

    pub fn release(&self) -> Result<()> {
        ensure!(std::mem::take(&mut *self.is_held.lock()), "the mutex is not locked");
        self.opened.notify_one();
        Ok(())
    }
}

/// Waiters take numbers, so that a signal between two short waits is not lost.
#[derive(Default)]
pub struct Condition {
    /// How many numbers have been taken, and how many of those have been signalled.
    numbers: Mutex<[usize; 2]>,
    signalled: Condvar,
}

impl Condition {
    /// Opens the lock and takes a number, with no signal in between.
    pub fn enlist(&self, lock: &Lock) -> Result<usize> {
        let [taken, _] = &mut *self.numbers.lock();
        lock.release()?;
        *taken += 1;
        Ok(*taken)
    }

    /// Tells whether the number was signalled in time.
    pub fn wait(&self, number: usize) -> bool {
        let mut numbers = self.numbers.lock();
        self.signalled.wait_while_for(&mut numbers, |[_, served]| *served < number, PATIENCE);
        numbers[1] >= number
    }

    /// Wakes the longest waiter, if there is one.
    pub fn signal(&self) {
        let [taken, served] = &mut *self.numbers.lock();
        *served = (*served + 1).min(*taken);
        self.signalled.notify_all();
    }
}

/// Messages in order, each for one reader by its number or, with 0, for whichever comes first.
#[derive(Default)]
pub struct Channel {
    messages: Mutex<VecDeque<(usize, Vec<Item>)>>,
    arrived: Condvar,
}

impl Channel {
    pub fn put(&self, reader: usize, message: Vec<Item>) {
        self.messages.lock().push_back((reader, message));
        if reader == 0 { _ = self.arrived.notify_one() } else { _ = self.arrived.notify_all() }
    }

    /// The reader's first message, if one comes in time.
    pub fn take(&self, reader: usize) -> Option<Vec<Item>> {
        let first = |messages: &VecDeque<(usize, _)>| messages.iter().position(|(to, _)| *to == 0 || *to == reader);
        let mut messages = self.messages.lock();
        self.arrived.wait_while_for(&mut messages, |messages| first(messages).is_none(), PATIENCE);
        first(&messages).and_then(|place| messages.remove(place)).map(|(_, message)| message)
    }
}
