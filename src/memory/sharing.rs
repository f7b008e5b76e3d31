//! Storages that several Lua states hold.
//!
//! Each state has a root storage of its own over the same block. A resize publishes a new edition, and every state
//! keeps the block that it knows until it takes that up, so no view ever dangles.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::allocation::Span;
use super::neighbours::Inbox;
use super::storage::WeakStorage;
use super::{Allocation, Ledger, Storage};
use crate::backend::cuda::{Fence, Users};
use crate::backend::memory::Block;
use crate::class::{Class, Device};
use crate::error::Result;

/// A shared storage's memory as it was at one time.
pub struct Edition {
    block: Arc<Block>,
    span: Span,
    is_resizable: bool,
    /// On a card, the point from which the block holds its elements.
    pub fence: Option<Fence>,
}

impl Edition {
    fn of(root: &Storage, fence: Option<Fence>) -> Edition {
        let mut own = root.allocation_mut();
        Edition { block: own.share(), span: own.span, is_resizable: own.account.is_some(), fence }
    }

    pub fn device(&self) -> Option<Device> {
        self.span.device
    }
}

/// What all the holders of one storage have in common.
struct Commons {
    class: Class,
    /// How many editions there have been. It changes only under the lock.
    number: AtomicU64,
    latest: Mutex<Edition>,
    holders: Mutex<Vec<Arc<Inbox>>>,
}

impl Commons {
    fn key(self: &Arc<Commons>) -> usize {
        Arc::as_ptr(self) as usize
    }
}

/// A root storage's tie to its other holders.
pub(super) struct Membership {
    commons: Arc<Commons>,
    /// The number of the edition that the root has.
    known: Cell<u64>,
    state: Rc<SharedStorages>,
}

impl Membership {
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.known.get() != self.commons.number.load(Ordering::Relaxed)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.state.roots.borrow_mut().remove(&self.commons.key());
        self.commons.holders.lock().retain(|holder| !Arc::ptr_eq(holder, &self.state.ledger.inbox));
    }
}

/// A storage on its way to another state. It keeps the memory alive, and may cross threads.
pub struct Ticket {
    commons: Arc<Commons>,
    /// The class, first byte and length of a storage that is part of its root.
    window: Option<(Class, usize, usize)>,
}

impl Ticket {
    pub fn identity(&self) -> usize {
        self.commons.key()
    }

    pub fn device(&self) -> Option<Device> {
        self.commons.latest.lock().device()
    }
}

/// Puts a state's current stream behind an edition, and gives that stream as the block's first user there.
pub type Arrive<'a> = &'a dyn Fn(&Edition) -> Result<Option<Users>>;

/// One state's shared storages.
pub struct SharedStorages {
    ledger: Rc<Ledger>,
    /// By the key of their commons.
    roots: RefCell<FxHashMap<usize, WeakStorage>>,
}

impl SharedStorages {
    pub fn new(ledger: &Rc<Ledger>) -> Rc<SharedStorages> {
        Rc::new(SharedStorages { ledger: ledger.clone(), roots: RefCell::default() })
    }

    /// No work on the storage may be waiting to be fused.
    pub fn offer(self: &Rc<Self>, storage: &Storage) -> Ticket {
        let (root, start) = storage.root();
        let commons = root.membership().map(|own| own.commons.clone()).unwrap_or_else(|| {
            let (number, latest) = (AtomicU64::new(1), Mutex::new(Edition::of(root, None)));
            let commons = Arc::new(Commons { class: root.class(), number, latest, holders: Mutex::default() });
            self.join(root, &commons, 1);
            commons
        });
        Ticket {
            commons,
            window: (root.identity() != storage.identity()).then(|| (storage.class(), start, storage.len())),
        }
    }

    /// This state's storage for a ticket. It has one root for all tickets to the same memory.
    pub fn accept(self: &Rc<Self>, Ticket { commons, window }: &Ticket, arrive: Arrive) -> Result<Storage> {
        let root = self.root(commons.key()).unwrap_or_else(|| {
            let root = Storage::of(commons.class, Allocation::empty(None));
            self.join(&root, commons, 0);
            root
        });
        self.catch_up(&root, arrive)?;
        Ok(window.map_or_else(|| root.clone(), |(class, start, len)| root.window_of(class.dtype, start, len)))
    }

    fn root(&self, key: usize) -> Option<Storage> {
        self.roots.borrow().get(&key)?.upgrade()
    }

    fn join(self: &Rc<Self>, root: &Storage, commons: &Arc<Commons>, known: u64) {
        self.roots.borrow_mut().insert(commons.key(), root.downgrade());
        commons.holders.lock().push(self.ledger.inbox.clone());
        root.set_membership(Membership { commons: commons.clone(), known: Cell::new(known), state: self.clone() });
        // Others may use it at any time, so work on it is never deferred.
        root.expose();
    }

    /// Takes up what other states have resized. No view may be in use.
    pub fn follow_resizes(&self, arrive: Arrive) -> Result<()> {
        let (inbox, mut outcome) = (&self.ledger.inbox, Ok(()));
        for (key, root) in inbox.take_resized().into_iter().filter_map(|key| Some((key, self.root(key)?))) {
            let followed = self.catch_up(&root, arrive).inspect_err(|_| inbox.tell_resized(key));
            outcome = outcome.and(followed);
        }
        outcome
    }

    fn catch_up(&self, root: &Storage, arrive: Arrive) -> Result<()> {
        root.membership().map_or(Ok(()), |own| self.adopt(root, own, &own.commons.latest.lock(), arrive))
    }

    /// `latest` is locked.
    fn adopt(&self, root: &Storage, own: &Membership, latest: &Edition, arrive: Arrive) -> Result<()> {
        if own.is_behind() {
            let (users, allocation) = (arrive(latest)?, Allocation::of_shared(latest.block.clone(), latest.span));
            root.replace(if latest.is_resizable { allocation.counted(&self.ledger, users) } else { allocation });
            own.known.set(own.commons.number.load(Ordering::Relaxed));
        }
        Ok(())
    }

    /// Runs `resize` on the latest edition of a shared root, and publishes what it leaves behind the fence that it
    /// gives. Meanwhile no other state can resize it.
    pub fn publish(
        &self,
        root: &Storage,
        arrive: Arrive,
        resize: impl FnOnce() -> Result<Option<Fence>>,
    ) -> Result<()> {
        let own = root.membership().expect("the storage is shared");
        let mut latest = own.commons.latest.lock();
        self.adopt(root, own, &latest, arrive)?;
        *latest = Edition::of(root, resize()?);
        own.known.set(own.commons.number.fetch_add(1, Ordering::Relaxed) + 1);
        let holders = own.commons.holders.lock();
        let others = holders.iter().filter(|holder| !Arc::ptr_eq(holder, &self.ledger.inbox));
        others.for_each(|holder| holder.tell_resized(own.commons.key()));
        Ok(())
    }
}
