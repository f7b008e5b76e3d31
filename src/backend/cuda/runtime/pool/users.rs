//! Keeping a block from reuse while other streams than its own may be at work on it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::{DeviceBlock, LARGEST_SLOT};
use crate::backend::Address;
use crate::backend::cuda::runtime::Queue;
use crate::backend::cuda::runtime::queue::Turn;
use crate::backend::cuda::runtime::texture::Texture;
use crate::error::Result;

/// The streams of one Lua state that have used a block.
pub struct Users {
    first: Rc<Queue>,
    /// The turn of `first` in which the block became its to use.
    since: Turn,
    /// Those whose work the block's pool cannot see.
    visitors: OnceCell<Box<RefCell<Vec<Rc<Queue>>>>>,
}

impl Users {
    /// For a block from this queue's own pool.
    #[inline]
    pub fn owner(queue: &Rc<Queue>) -> Users {
        Users { first: queue.clone(), since: queue.turn(), visitors: OnceCell::new() }
    }

    /// For a block of another state, which the queue has waited for.
    pub fn visitor(queue: &Rc<Queue>) -> Users {
        let users = Users::owner(queue);
        users.add(queue);
        users
    }

    /// Must come before a stream uses the block.
    #[inline]
    pub fn admit(&self, queue: &Rc<Queue>) -> Result<()> {
        if !Rc::ptr_eq(queue, &self.first) && self.add(queue) {
            // The first may still be at work on whatever had this memory before.
            queue.wait_for(&*self.first.end_of(&self.since)?)?;
        }
        Ok(())
    }

    /// Tells whether it is new.
    fn add(&self, queue: &Rc<Queue>) -> bool {
        let mut visitors = self.visitors.get_or_init(Box::default).borrow_mut();
        let is_new = !visitors.iter().any(|known| Rc::ptr_eq(known, queue));
        is_new.then(|| visitors.push(queue.clone())).is_some()
    }

    /// The handle of a texture over some of the block's floats, which lasts as long as it. Its card must be bound.
    pub fn texture(&self, block: &DeviceBlock, address: Address, count: usize) -> Result<u64> {
        // Unlike reuse, the end of a texture does not wait for its turn in the stream.
        self.add(&self.first);
        let (textures, address) = (&mut block.ties().textures, address.get());
        if let Some(known) = textures.iter().find(|texture| (texture.address, texture.count) == (address, count)) {
            return Ok(known.handle);
        }
        Ok(textures.push_mut(Texture::new(self.first.card, address, count)?).handle)
    }

    /// Says that this state has done with the block.
    #[inline]
    pub fn leave(self, block: &DeviceBlock) {
        if block.extent.bytes > LARGEST_SLOT {
            // So that other states can have the memory, should this one fall idle. A failure means that it has gone.
            let _ = self.first.end_run();
        }
        let Some(visitors) = self.visitors.into_inner() else { return };
        let fence = |queue: &Rc<Queue>| {
            // Without a fence, only waiting makes the memory safe. If that fails too, the context has gone.
            queue.end_of(&queue.turn()).inspect_err(|_| _ = queue.card.within(|| queue.wait())).ok()
        };
        let fences: Vec<_> = visitors.borrow().iter().filter_map(fence).collect();
        let mut ties = block.ties();
        ties.fences.retain(|fence| !fence.is_passed() || fence.wait().is_err());
        ties.fences.extend(fences);
    }
}
