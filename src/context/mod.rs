//! What belongs to one Lua state. Every op is passed it.

mod allocating;
mod call;
mod channels_last;
mod devices;
mod elements;
mod executor;
mod fusion;
mod generators;
mod handover;
mod ordering;
pub mod profile;

pub use channels_last::Claim;
pub use devices::Devices;
pub use executor::Executor;
pub use fusion::{Touched, Work};
pub use generators::{Generator, Generators, fresh_seed};
pub use handover::Parcel;
pub use ordering::{Event, StreamId};

use std::cell::Cell;
use std::rc::Rc;

use crate::backend::host::threads;
use crate::class::{Class, Device};
use crate::dtype::DType;
use crate::error::Result;
use crate::memory::{Ledger, SharedStorages};
use crate::tensor::Tensor;

pub struct Context {
    pub devices: Devices,
    pub generators: Generators,
    pub ledger: Rc<Ledger>,
    /// Whether a card may round single precision factors to TF32. If unset, only cudnn's layers do.
    pub allows_tf32: Cell<Option<bool>>,
    pub default_class: Cell<Class>,
    /// Counts the storages that have moved, so that Lua loops over raw pointers can notice.
    pub moves: Cell<u32>,
    pub fusion: fusion::Fusion,
    pub channels_last: channels_last::ChannelsLast,
    pub profile: profile::Profile,
    /// The executors of cards that ops are holding.
    open_executors: Cell<u32>,
    /// How many threads its large host ops use.
    pub threads: Cell<usize>,
    shared: Rc<SharedStorages>,
    pending: call::Pending,
}

impl Context {
    pub fn new() -> Context {
        let ledger = Rc::new(Ledger::open());
        Context {
            devices: Devices::new(),
            generators: Generators::default(),
            shared: SharedStorages::new(&ledger),
            ledger,
            allows_tf32: Cell::new(
                std::env::var_os("RCUTORCH_TF32").filter(|value| !value.is_empty()).map(|value| value != "0"),
            ),
            default_class: Cell::new(Class::host(DType::Double)),
            moves: Cell::new(0),
            fusion: Default::default(),
            channels_last: Default::default(),
            profile: Default::default(),
            open_executors: Cell::new(0),
            threads: Cell::new(threads::default_count()),
            pending: Default::default(),
        }
    }

    /// Where new tensors of a class go, and where its ops run.
    #[inline]
    pub fn device_for(&self, class: Class) -> Device {
        if class.cuda { Device::Card(self.devices.current()) } else { Device::Host }
    }

    /// Refuses a tensor on a card that the current one cannot reach. The door does so too, but a copy would not.
    #[inline]
    pub fn check_card(&self, tensor: &Tensor) -> Result<()> {
        if !tensor.class().cuda {
            return Ok(());
        }
        let (current, own) = (self.device_for(tensor.class()), tensor.device(self));
        if own == current { Ok(()) } else { self.devices.check_reach(current, own) }
    }

    /// The executor for ops on a class.
    #[inline]
    pub fn on(&self, class: Class) -> Result<Executor<'_>> {
        self.on_device(self.device_for(class))
    }

    /// The executor of any device, current or not, for copies and element access.
    #[inline]
    pub fn on_device(&self, device: Device) -> Result<Executor<'_>> {
        Executor::new(self, device)
    }

    /// An executor that leaves deferred work waiting. It serves only to allocate, and to submit pointwise programs.
    #[inline]
    pub fn without_flush(&self, device: Device) -> Result<Executor<'_>> {
        Executor::without_flush(self, device)
    }

    /// Gives memory that waits for reuse back to the system and the driver.
    pub fn empty_caches(&self) -> Result<()> {
        if !self.fusion.is_tracing() {
            self.flush()?;
        }
        crate::backend::host::empty_cache();
        crate::backend::cuda::pinned::empty_cache();
        self.devices.empty_pools()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.ledger.drop_replaced();
        self.ledger.inbox.close();
    }
}
