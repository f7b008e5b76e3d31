//! Pointwise ops on Cuda tensors wait here, and run as one kernel when something else needs the device or the data.
//!
//! So may one piece of work at their head. Nothing here knows which back end runs the programs.

mod company;
mod group;
mod head;
mod history;

use std::cell::{Cell, RefCell};

use super::{Context, Executor};
use crate::backend::pointwise::{Form, Op, Operands, Program, Step};
use crate::backend::{View, ViewMut};
use crate::class::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, ensure};
use crate::memory::Storage;
use crate::tensor::Tensor;
pub use company::Touched;
use group::{Group, Refusal};
use head::Head;
use history::History;

/// Where an automatic group ends. Beyond this a kernel runs short of registers, and gains little.
const MAX_STEPS: usize = 32;
const MAX_OPERANDS: usize = 16;

/// Up to this many elements a launch costs more than the work, and a thread has few of each operand, so more may join.
const SMALL_COUNT: usize = 1 << 17;
const MAX_SMALL_OPERANDS: usize = 40;

/// The most calls that `rcutorch.fuse` puts into its kernel.
const MAX_TRACED_STEPS: usize = 256;

/// From this many elements, an op whose operands lie across its rows does better with a tiled kernel of its own.
const TILED_COUNT: usize = 1 << 16;

pub struct Fusion {
    is_enabled: Cell<bool>,
    is_tracing: Cell<bool>,
    /// The card of the waiting steps, if there are any.
    waiting_on: Cell<Option<Device>>,
    /// Whether a group has been launched since `is_filling` was last asked.
    has_launched: Cell<bool>,
    head: RefCell<Option<Head>>,
    group: RefCell<Group>,
    history: RefCell<History>,
    /// What the traced function has allocated and nobody has claimed.
    temporaries: RefCell<Vec<Storage>>,
    /// Without a card: a step that has met its flaw, which the next flush raises as a wait would.
    flawed: Cell<Option<Step>>,
}

impl Default for Fusion {
    fn default() -> Fusion {
        Fusion {
            is_enabled: Cell::new(std::env::var_os("RCUTORCH_FUSION").is_none_or(|value| value != "0")),
            is_tracing: Cell::new(false),
            waiting_on: Cell::new(None),
            has_launched: Cell::new(false),
            head: RefCell::default(),
            group: RefCell::default(),
            history: RefCell::default(),
            temporaries: RefCell::default(),
            flawed: Cell::new(None),
        }
    }
}

impl Fusion {
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.get()
    }

    #[inline]
    pub fn is_tracing(&self) -> bool {
        self.is_tracing.get()
    }

    /// Whether the card may be idle for want of the waiting steps, so that a slow chore is better put off. Asked after
    /// every call, it says no at least once per group.
    #[inline]
    pub fn is_filling(&self) -> bool {
        !self.has_launched.replace(false) && self.waiting_on.get().is_some()
    }

    /// Notes new memory on a card.
    #[inline]
    pub fn allocated(&self, storage: &Storage) {
        if self.is_tracing() {
            self.temporaries.borrow_mut().push(storage.clone());
        }
    }

    /// Has the traced function's kernel write this storage, which outlives the function.
    pub fn keep(&self, storage: &Storage) {
        self.temporaries.borrow_mut().retain(|temporary| !temporary.shares_root_with(storage));
    }

    /// A storage that a traced function puts into an existing tensor is a result, not a temporary.
    pub fn keep_if_adopted(&self, before: Option<&Storage>, after: Option<&Storage>) {
        after.filter(|new| !before.is_some_and(|old| old.shares_root_with(new))).inspect(|new| self.keep(new));
    }

    pub(super) fn note_flawed(&self, step: Option<Step>) {
        self.flawed.update(|earlier| earlier.or(step));
    }

    fn join(&self, device: Device, work: &Work) -> Result<(), Refusal> {
        if self.waiting_on.get().is_some_and(|waiting| waiting != device) {
            return Err(Refusal::Shape);
        }
        self.group.borrow_mut().join(work)?;
        self.waiting_on.set(Some(device));
        Ok(())
    }

    fn forget_group(&self) {
        self.has_launched.set(true);
        self.waiting_on.set(None);
        self.group.borrow_mut().clear();
    }
}

/// One step, with the tensors that its operands are views of. The views keep the rules of `Program::operands`.
pub struct Work<'a> {
    pub op: &'static Op,
    pub dtype: DType,
    pub scalars: &'a [Scalar],
    pub result: &'a Tensor,
    pub inputs: &'a [&'a Tensor],
    pub output: ViewMut<'a>,
    pub views: &'a [View<'a>],
    /// As in a `Program`.
    pub serial_dims: &'a [usize],
    pub statement: Option<&'a str>,
}

impl Work<'_> {
    #[inline]
    fn as_program(&self, run: impl FnOnce(&Program) -> Result<()>) -> Result<()> {
        let operands = Operands::new(self.op, self.dtype, self.output, self.views, self.scalars);
        run(&Program { statement: self.statement, ..operands.program(self.serial_dims) })
    }

    /// Whether waiting could change what a script sees, or cost more than it saves.
    #[inline]
    fn must_run_alone(&self) -> bool {
        let lies_across = |view: &View| view.rank() > 1 && view.strides[view.rank() - 1] > 1;
        let is_tiled = || lies_across(&self.output.read_only()) || self.views.iter().any(lies_across);
        !self.can_share_a_kernel() || self.result.count() >= TILED_COUNT && is_tiled()
    }

    #[inline]
    fn can_share_a_kernel(&self) -> bool {
        // A script's own code may fail to compile, and that error belongs to its call.
        self.serial_dims.is_empty()
            && self.op.form != Form::Statement
            && !is_exposed(self.result)
            && !self.inputs.iter().copied().any(is_exposed)
    }
}

#[inline]
fn is_exposed(x: &Tensor) -> bool {
    x.storage().is_some_and(Storage::is_exposed)
}

impl Executor<'_> {
    /// Runs a step, now or later.
    ///
    /// # Safety
    /// As `Pointwise::pointwise`.
    #[inline]
    pub unsafe fn submit(&self, work: &Work) -> Result<()> {
        let fusion = &self.ctx.fusion;
        if self.device == Device::Host {
            // SAFETY: the caller's promise.
            work.as_program(|program| unsafe { self.pointwise(program) })
        } else if fusion.is_tracing() {
            self.ctx.trace(self.device, work)
        } else if fusion.is_enabled() {
            self.ctx.defer(self.device, work)
        } else {
            work.as_program(|program| self.launch(program))
        }
    }
}

impl Context {
    /// Launches the work that waits to be fused. Call it before changing stream or device, and before any wait.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        ensure!(!self.fusion.is_tracing(), "rcutorch.fuse cannot trace this call: it takes only pointwise ops");
        self.run_waiting()?;
        match self.fusion.flawed.take().and_then(|step| Some((step.op.name, step.flaw()?))) {
            Some((op, flaw)) => Err(Error::earlier(op, (flaw.describe)(0, 0))),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn run_waiting(&self) -> Result<()> {
        self.fusion.waiting_on.get().map_or(Ok(()), |device| self.run_group(device))
    }

    /// `sightings` is how often a sequence must be seen to be fused.
    pub fn set_fusion(&self, is_enabled: bool, sightings: Option<u32>) -> Result<()> {
        self.flush()?;
        self.fusion.is_enabled.set(is_enabled);
        self.fusion.history.borrow_mut().sightings = sightings;
        Ok(())
    }

    fn defer(&self, device: Device, work: &Work) -> Result<()> {
        let fusion = &self.fusion;
        // An op that holds an executor may already have addresses that it is about to launch on.
        let may_wait = self.open_executors.get() == 0 && !self.pending.is_holding() && !work.must_run_alone();
        // The door orders a kernel after what a peer's stream holds, which does not include a group.
        let may_wait = may_wait && device == Device::Card(self.devices.current());
        let has_room = || {
            let group = fusion.group.borrow();
            let most = if work.result.count() <= SMALL_COUNT { MAX_SMALL_OPERANDS } else { MAX_OPERANDS };
            group.steps().len() < MAX_STEPS && group.operand_count() + work.inputs.len() < most
        };
        if may_wait && has_room() && fusion.join(device, work).is_ok() {
            return Ok(());
        }
        self.run_waiting()?;
        if may_wait && fusion.join(device, work).is_ok() {
            return Ok(());
        }
        fusion.forget_group();
        work.as_program(|program| self.without_flush(device)?.launch(program))
    }

    /// The calls of these steps have returned, so those that cannot be launched stay, and fail every flush until they can.
    fn run_group(&self, device: Device) -> Result<()> {
        let (fusion, on) = (&self.fusion, self.without_flush(device)?);
        on.launch_head()?;
        let (mut group, mut history) = (fusion.group.borrow_mut(), fusion.history.borrow_mut());
        let signature = (group.steps().len() > 1)
            .then(|| group.signature())
            .filter(|&signature| history.admits(signature, group.count()));
        let is_done = match signature {
            Some(_) => group.as_one(0, |program| on.launch(program)).is_ok(),
            None => group.steps().is_empty(),
        };
        if !is_done {
            signature.inspect(|&signature| history.ban(signature));
            group.one_by_one(|program| on.launch(program))?;
        }
        drop(group);
        fusion.forget_group();
        Ok(())
    }

    /// From here until `end_trace`, every op on Cuda tensors joins one group or is an error.
    pub fn begin_trace(&self) -> Result<()> {
        self.flush()?;
        self.fusion.is_tracing.set(true);
        Ok(())
    }

    fn trace(&self, device: Device, work: &Work) -> Result<()> {
        let joined = match self.fusion.group.borrow().steps().len() {
            MAX_TRACED_STEPS.. => Err(Refusal::Full),
            _ => Ok(()),
        };
        let reason = match work.can_share_a_kernel() {
            false => "it runs a statement, writes to an expanded tensor, or uses memory whose pointer is known",
            true => match joined.and_then(|()| self.fusion.join(device, work)) {
                Ok(()) => return Ok(()),
                Err(Refusal::Shape) => "its shape differs from that of the calls before it",
                Err(Refusal::Overlap) => "a view that is written overlaps a different one",
                Err(Refusal::Full) => "the function has too many calls, tensors or numbers for one kernel",
            },
        };
        bail!("rcutorch.fuse cannot trace this call: {reason}")
    }

    /// Launches what was traced, if the function succeeded, and frees its temporaries.
    pub fn end_trace(&self, succeeded: bool) -> Result<()> {
        let fusion = &self.fusion;
        fusion.is_tracing.set(false);
        let temporaries = fusion.temporaries.take();
        let launched = fusion.waiting_on.get().filter(|_| succeeded).map_or(Ok(()), |device| {
            let group = fusion.group.borrow();
            let unstored = group.operands_in(|storage| temporaries.iter().any(|own| own.shares_root_with(storage)));
            group.as_one(unstored, |program| self.without_flush(device)?.launch(program))
        });
        fusion.forget_group();
        self.storage_moved();
        temporaries.iter().for_each(Storage::discard);
        launched
    }
}
