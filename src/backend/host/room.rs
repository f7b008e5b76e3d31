//! Working memory whose size follows the input. Rust aborts where an allocation fails, so these ask first.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::heap::out_of_memory;
use super::{Host, threads};
use crate::backend::AddressMut;
use crate::backend::memory::{Block, Memory};
use crate::error::Result;

/// An empty list that takes `count` items without allocating.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(count).map_err(|_| out_of_memory(count.saturating_mul(size_of::<T>())))?;
    Ok(list)
}

pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut list = reserved(count)?;
    list.resize(count, value);
    Ok(list)
}

/// Fails unless so many bytes can be had now: for code that cannot report a failure of its own allocations.
#[inline]
pub fn check_room(bytes: usize) -> Result<()> {
    const NEGLIGIBLE: usize = 1 << 16;
    const ALLOCATOR_SLACK: usize = 1 << 20;
    if bytes > NEGLIGIBLE {
        std::hint::black_box(reserved::<u8>(bytes.saturating_add(ALLOCATOR_SLACK))?);
    }
    Ok(())
}

/// Tasks that threads share, with a block for each thread. All are allocated before any task can write.
pub struct Workers {
    tasks: usize,
    grain: usize,
    blocks: Vec<Block>,
}

impl Workers {
    /// `tasks` and `grain` are those of `threads::for_ranges`.
    pub fn new(tasks: usize, grain: usize, bytes: usize) -> Result<Workers> {
        let count = threads::count().min(tasks / grain).max(1);
        let blocks = (0..count).map(|_| Host.allocate(bytes.max(1))).collect::<Result<_>>()?;
        Ok(Workers { tasks, grain: if count > 1 { grain } else { tasks }, blocks })
    }

    pub fn count(&self) -> usize {
        self.blocks.len()
    }

    /// Calls `work` on ranges that cover the tasks, each time with a block that no other call is using.
    pub fn run(&self, work: &(dyn Fn(Range<usize>, AddressMut) + Sync)) {
        let idle = Mutex::new(self.blocks.iter().map(Block::address).collect::<Vec<_>>());
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        threads::for_ranges(self.tasks, self.grain, &|tasks| {
            let address = idle().pop().expect("there is a block for each thread");
            work(tasks, address);
            idle().push(address);
        });
    }
}
