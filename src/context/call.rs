//! What surrounds each call from Lua.
//!
//! A call that runs out of memory is repeated, so one that adds to a tensor must not have done so by then. On a card its
//! commands are held until it has succeeded. On the host, where work cannot wait, it is not repeated once it has written.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Context;
use crate::backend::cuda::{Effort, Stream};
use crate::error::{Error, Result};
use crate::memory::{Flags, Storage, Tags};

/// What the running call leaves to be done at its end.
#[derive(Default)]
pub(super) struct Pending {
    /// Whether there is anything, here or in the ledger's replaced allocations.
    is_any: Cell<bool>,
    holding: RefCell<Vec<Rc<Stream>>>,
    /// Roots with the tags and flags that they had before commands that are being held.
    rearranged: RefCell<Vec<(Storage, Tags, Option<Flags>)>>,
    /// Those on which it has used an exposed storage.
    hurried: RefCell<Vec<Rc<Stream>>>,
    host: Cell<HostSums>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum HostSums {
    #[default]
    None,
    /// A primitive has been given one to add to. If it fails, it has not written.
    Begun,
    Written,
}

impl Pending {
    pub fn hold(&self, stream: &Rc<Stream>) {
        let mut holding = self.holding.borrow_mut();
        if !holding.iter().any(|known| Rc::ptr_eq(known, stream)) {
            stream.hold();
            holding.push(stream.clone());
            self.is_any.set(true);
        }
    }

    /// Comes before a root's tags, flags or twins change, which must be undone if the commands that do it are dropped.
    pub fn note_rearranging(&self, root: &Storage) {
        if self.is_holding() {
            self.rearranged.borrow_mut().push((root.clone(), root.tags(), root.flags()));
        }
    }

    /// Notes that the call uses some bytes of a storage. Code that we cannot see may use an exposed one next.
    #[inline]
    pub fn admit(&self, stream: &Rc<Stream>, bytes: usize, is_exposed: bool) {
        stream.queue().expect(Effort::of_bytes(bytes));
        if is_exposed && !self.hurried.borrow().last().is_some_and(|known| Rc::ptr_eq(known, stream)) {
            self.hurried.borrow_mut().push(stream.clone());
            self.is_any.set(true);
        }
    }

    pub fn begin_host_sum(&self) {
        self.host.update(|sums| if sums == HostSums::None { HostSums::Begun } else { HostSums::Written });
        self.is_any.set(true);
    }

    /// The op goes on to other work, so the primitive before it has succeeded.
    #[inline]
    pub fn next_step(&self) {
        if self.host.get() == HostSums::Begun {
            self.host.set(HostSums::Written);
        }
    }

    /// Whether nothing of this call may be deferred to a later one.
    #[inline]
    pub fn is_holding(&self) -> bool {
        self.is_any.get() && !self.holding.borrow().is_empty()
    }
}

impl Context {
    /// Runs one call from Lua. Views that it takes are valid until it returns, whatever it resizes meanwhile.
    #[inline(always)]
    pub fn run_call(&self, call: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.ledger.inbox.has_resizes() {
            self.follow_resizes()?;
        }
        let outcome = call();
        if self.pending.is_any.get() { self.finish_call(outcome) } else { outcome }
    }

    /// Lets the card have what the call has added so far. From here on the call is not repeated, and may defer work.
    pub(super) fn release_updates(&self) -> Result<()> {
        self.pending.host.set(HostSums::Written);
        self.pending.is_any.set(true);
        self.pending.holding.borrow_mut().drain(..).map(|stream| stream.release()).fold(Ok(()), Result::and)
    }

    /// Notes that a storage may get another block. Lua's loops over raw pointers look at the count.
    pub(super) fn storage_moved(&self) {
        self.moves.update(|moves| moves.wrapping_add(1));
        self.pending.is_any.set(true);
    }

    #[inline(never)]
    fn finish_call(&self, mut outcome: Result<()>) -> Result<()> {
        let mut may_be_repeated = self.pending.host.take() != HostSums::Written;
        for stream in self.pending.holding.borrow_mut().drain(..) {
            match outcome {
                Ok(()) => (outcome, may_be_repeated) = (stream.release(), false),
                Err(_) => may_be_repeated &= stream.discard(),
            }
        }
        for (root, tags, flags) in self.pending.rearranged.take().into_iter().rev().filter(|_| may_be_repeated) {
            root.arrange(|own| (own.tags, own.flags, own.writes) = (tags, flags, own.writes + 1));
        }
        for stream in self.pending.hurried.borrow_mut().drain(..) {
            outcome = outcome.and(stream.queue().issue_waiting());
        }
        self.ledger.drop_replaced();
        self.pending.is_any.set(false);
        outcome.map_err(|error| if error.is_out_of_memory() && !may_be_repeated { Error::device(error) } else { error })
    }
}
