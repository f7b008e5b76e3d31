//! One tensor with several handles, in any Lua states. As in Torch7, each sees the others resize or set it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::class::Class;
use crate::context::{Context, Parcel};
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// A tensor as it was at one time.
struct Snapshot {
    class: Class,
    layout: Layout,
    storage: Option<Parcel>,
}

impl Snapshot {
    fn of(ctx: &Context, tensor: &Tensor) -> Result<Snapshot> {
        let storage = tensor.storage().map(|storage| ctx.send(storage)).transpose()?;
        Ok(Snapshot { class: tensor.class(), layout: tensor.layout().clone(), storage })
    }

    fn tensor(&self, ctx: &Context) -> Result<Tensor> {
        let whole = self.storage.as_ref().map(|parcel| ctx.receive(parcel)).transpose()?;
        Ok(whole.map_or(Tensor::empty(self.class), |storage| Tensor::over(storage, self.layout.clone())))
    }
}

#[derive(Default)]
struct Changes {
    /// It grows only under the lock.
    count: AtomicU64,
    latest: Mutex<Option<Box<Snapshot>>>,
}

/// One handle's tie to the others.
pub struct Link {
    changes: Arc<Changes>,
    known: u64,
    /// What the handle held when it last agreed with them.
    pub tensor: Tensor,
}

/// A handle on its way to another state, or at rest in a collection.
pub struct SentTensor {
    changes: Arc<Changes>,
    known: u64,
    snapshot: Snapshot,
}

impl Link {
    /// The same for all the handles of one tensor.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.changes).addr()
    }

    pub fn new(tensor: Tensor) -> Link {
        Link { changes: Arc::default(), known: 0, tensor }
    }

    #[inline]
    pub fn is_behind(&self) -> bool {
        self.known != self.changes.count.load(Relaxed)
    }

    /// Takes the latest change up into `tensor`.
    pub fn catch_up(&mut self, ctx: &Context) -> Result<()> {
        if let Some(latest) = &*self.changes.latest.lock() {
            (self.tensor, self.known) = (latest.tensor(ctx)?, self.changes.count.load(Relaxed));
        }
        Ok(())
    }

    /// Tells the others what the handle holds now, if that has changed.
    pub fn publish(&mut self, ctx: &Context, tensor: &Tensor) -> Result<()> {
        if !tensor.is_set_to(&self.tensor) && (tensor.storage().is_some() || self.tensor.storage().is_some()) {
            let (snapshot, mut latest) = (Snapshot::of(ctx, tensor)?, self.changes.latest.lock());
            *latest = Some(Box::new(snapshot));
            (self.tensor, self.known) = (tensor.clone(), self.changes.count.fetch_add(1, Relaxed) + 1);
        }
        Ok(())
    }

    pub fn send(&self, ctx: &Context) -> Result<SentTensor> {
        Ok(SentTensor { changes: self.changes.clone(), known: self.known, snapshot: Snapshot::of(ctx, &self.tensor)? })
    }
}

impl SentTensor {
    pub fn receive(&self, ctx: &Context) -> Result<Link> {
        Ok(Link { changes: self.changes.clone(), known: self.known, tensor: self.snapshot.tensor(ctx)? })
    }

    /// The same for all handles of one tensor.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.changes) as usize
    }
}
