//! Pointwise ops on Cuda tensors wait here, and run as one kernel when something else needs the device or the data.
//!
//! Nothing here knows which back end runs the programs.

mod company;
mod group;
mod history;

use std::cell::{Cell, RefCell};

use super::{Context, Executor};
use crate::backend::pointwise::{Form, Program, Step};
use crate::class::Device;
use crate::error::{Error, Result, bail, ensure};
use crate::memory::Storage;
use crate::tensor::Tensor;
pub use company::Touched;
use group::{Group, Refusal};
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
        self.group.borrow_mut().join(work.program, work.result, work.inputs)?;
        self.waiting_on.set(Some(device));
        Ok(())
    }

    fn forget_group(&self) {
        self.has_launched.set(true);
        self.waiting_on.set(None);
        self.group.borrow_mut().clear();
    }
}

/// A program of one step that is safe to run, with the tensors that its operands are views of.
struct Work<'a> {
    program: &'a Program<'a>,
    result: &'a Tensor,
    inputs: &'a [&'a Tensor],
}

/// Whether waiting could change what a script sees, or cost more than it saves.
fn must_run_alone(work: &Work) -> bool {
    let lies_across = |view: &crate::backend::View| view.rank() > 1 && view.strides[view.rank() - 1] > 1;
    !can_share_a_kernel(work) || work.result.count() >= TILED_COUNT && work.program.operands.iter().any(lies_across)
}

fn can_share_a_kernel(work: &Work) -> bool {
    // A script's own code may fail to compile, and that error belongs to its call.
    work.program.serial_dims.is_empty()
        && work.program.steps[0].op.form != Form::Statement
        && ![work.result].iter().chain(work.inputs).any(|x| x.storage().is_some_and(Storage::is_exposed))
}

impl Executor<'_> {
    /// Runs a program of one step, now or later. Its operands are views of these tensors.
    ///
    /// # Safety
    /// As `Pointwise::pointwise`.
    pub unsafe fn submit(&self, program: &Program, result: &Tensor, inputs: &[&Tensor]) -> Result<()> {
        let (fusion, work) = (&self.ctx.fusion, &Work { program, result, inputs });
        if self.device == Device::Host {
            // SAFETY: the caller's promise.
            unsafe { self.pointwise(program) }
        } else if fusion.is_tracing() {
            self.ctx.trace(self.device, work)
        } else if fusion.is_enabled() {
            self.ctx.defer(self.device, work)
        } else {
            self.launch(program)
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
        let may_wait = self.open_executors.get() == 0 && !self.pending.is_holding() && !must_run_alone(work);
        let has_room = || {
            let group = fusion.group.borrow();
            let most = if work.result.count() <= SMALL_COUNT { MAX_SMALL_OPERANDS } else { MAX_OPERANDS };
            group.steps().len() < MAX_STEPS && group.operand_count() + work.program.operands.len() <= most
        };
        if may_wait && has_room() && fusion.join(device, work).is_ok() {
            return Ok(());
        }
        self.run_waiting()?;
        if may_wait && fusion.join(device, work).is_ok() {
            return Ok(());
        }
        fusion.forget_group();
        self.without_flush(device)?.launch(work.program)
    }

    /// The calls of these steps have returned, so those that cannot be launched stay, and fail every flush until they can.
    fn run_group(&self, device: Device) -> Result<()> {
        let (fusion, on) = (&self.fusion, self.without_flush(device)?);
        let (mut group, mut history) = (fusion.group.borrow_mut(), fusion.history.borrow_mut());
        let signature =
            (group.steps().len() > 1).then(|| group.signature()).filter(|&signature| history.admits(signature));
        if signature.is_none() || group.as_one(0, |program| on.launch(program)).is_err() {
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
        let reason = match can_share_a_kernel(work) {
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
