//! Values that belong to no Lua state, and tickets that stand for them as plain numbers.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::SentTensor;
use crate::context::Parcel;
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub enum Item {
    #[default]
    Nil,
    Boolean(bool),
    Number(f64),
    Bytes(Arc<[u8]>),
    Tensor(Arc<SentTensor>),
    Storage(Arc<Parcel>),
    /// A collection, a counter or a means of waiting.
    Object(Arc<dyn Any + Send + Sync>),
}

/// What makes two items the same key.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Plain(Option<bool>),
    Number(u64),
    Bytes(&'a [u8]),
    Address(usize),
}

impl Item {
    pub fn is_nil(&self) -> bool {
        matches!(self, Item::Nil)
    }

    fn identity(&self) -> Identity<'_> {
        match self {
            Item::Nil => Identity::Plain(None),
            Item::Boolean(flag) => Identity::Plain(Some(*flag)),
            // The sum makes both zeros one.
            Item::Number(number) => Identity::Number((number + 0.0).to_bits()),
            Item::Bytes(bytes) => Identity::Bytes(bytes),
            Item::Tensor(tensor) => Identity::Address(tensor.identity()),
            Item::Storage(parcel) => Identity::Address(parcel.identity()),
            Item::Object(object) => Identity::Address(Arc::as_ptr(object).addr()),
        }
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Item) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Item {}

impl Hash for Item {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

static UNCLAIMED: Mutex<BTreeMap<usize, Item>> = Mutex::new(BTreeMap::new());

/// A ticket, which keeps the item alive.
pub fn issue(item: Item) -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let ticket = LAST.fetch_add(1, Ordering::Relaxed) + 1;
    UNCLAIMED.lock().insert(ticket, item);
    ticket
}

/// Uses the ticket up, unless `take` fails.
pub fn claim<T>(ticket: usize, take: impl FnOnce(&Item) -> Result<T>) -> Result<T> {
    let unknown = || Error::invalid(format_args!("{ticket} is no ticket of rcutorch.share, or has been claimed"));
    let item = UNCLAIMED.lock().remove(&ticket).ok_or_else(unknown)?;
    take(&item).inspect_err(|_| _ = UNCLAIMED.lock().insert(ticket, item))
}
