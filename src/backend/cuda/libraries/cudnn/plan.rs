//! Choosing one of cuDNN's engines for a graph of operations, and running it.

use std::ffi::c_void;
use std::rc::Rc;

use super::descriptor::{Descriptor, Note};
use super::findings::Finding;
use super::sys::cudnnBackendAttributeName_t::*;
use super::sys::cudnnBackendDescriptorType_t::*;
use super::sys::cudnnBackendHeurMode_t::{self as Heuristic, CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
use super::sys::cudnnBackendNumericalNote_t as Quirk;
use super::{Handle, call};
use crate::backend::cuda::runtime::{DeviceBlock, Effort, Stopwatch, Stream};
use crate::error::{Error, Result};

/// As many as PyTorch times: the quickest is nearly always among the first few.
const CANDIDATES: usize = 10;

/// An engine is timed this often, unless it has already taken this many times as long as the quickest.
const TIMED_RUNS: usize = 3;
const HOPELESS: f64 = 1.25;

/// The card spins while a timed run is issued, which takes the host longer than a small convolution takes the card.
const HEAD_START_CYCLES: usize = 150_000;

const NOTES: usize = Quirk::CUDNN_NUMERICAL_NOTE_TYPE_COUNT as usize;

/// Where a graph's tensors are, each at the index that is its number.
pub type Addresses = [*mut c_void; 3];

/// What an engine must be like.
pub struct Demands {
    pub refused: Vec<Quirk>,
    /// By its number among the engines of the graph's kind.
    pub refused_engine: Option<i64>,
    pub most_workspace: usize,
    pub is_timed: bool,
}

/// It owns no workspace: each run borrows one from the pool, so that idle plans hold little memory.
pub struct Plan {
    plan: Descriptor,
    workspace_bytes: usize,
    pub finding: Finding,
    _configuration: Descriptor,
    handle: Rc<Handle>,
}

impl Plan {
    /// Tries engines in the order that cuDNN suggests. Some turn a graph down only when they are run.
    ///
    /// # Safety
    /// As for `launch`. The graph's result is overwritten.
    pub unsafe fn choose(stream: &Stream, graph: &Descriptor, demands: &Demands, at: Addresses) -> Result<Rc<Plan>> {
        let (mut best, mut tried, mut refusal) = (None::<(Rc<Plan>, f64)>, 0, None::<Error>);
        for heuristic in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
            let configurations = configurations(graph, heuristic).map_err(|error| refusal = Some(error));
            for (position, configuration) in configurations.unwrap_or_default().into_iter().enumerate() {
                let to_beat = best.as_ref().map_or(f64::INFINITY, |(_, seconds)| *seconds);
                let trial = Plan::new(stream, configuration, position, demands).and_then(|plan| {
                    // SAFETY: the caller's promise.
                    plan.map(|plan| unsafe { plan.try_out(stream, at, demands.is_timed.then_some(to_beat)) })
                        .transpose()
                });
                match trial {
                    Ok(Some(trial)) if trial.1 < to_beat => (best, tried) = (Some(trial), tried + 1),
                    Ok(trial) => tried += usize::from(trial.is_some()),
                    // That is the one to report, as collecting garbage may help.
                    Err(_) if refusal.as_ref().is_some_and(Error::is_out_of_memory) => {}
                    Err(error) => refusal = Some(error),
                }
                if tried == if demands.is_timed { CANDIDATES } else { 1 } {
                    break;
                }
            }
            if let Some((plan, _)) = best {
                return Ok(plan);
            }
        }
        Err(refusal.unwrap_or_else(|| Error::device("cuDNN has no engine for these sizes at this precision")))
    }

    /// The plan that an earlier search found, if it is still there and runs.
    ///
    /// # Safety
    /// As for `choose`.
    pub unsafe fn recall(
        stream: &Stream,
        graph: &Descriptor,
        demands: &Demands,
        at: Addresses,
        finding: Finding,
    ) -> Option<Rc<Plan>> {
        let position = finding.position as usize;
        let configuration = configurations(graph, CUDNN_HEUR_MODE_A).ok()?.into_iter().nth(position)?;
        let plan = Plan::new(stream, configuration, position, demands).ok()?.filter(|plan| plan.finding == finding)?;
        // SAFETY: the caller's promise.
        unsafe { plan.try_out(stream, at, None) }.ok().map(|(plan, _)| plan)
    }

    /// None if the engine does not meet the demands.
    fn new(stream: &Stream, configuration: Descriptor, position: usize, demands: &Demands) -> Result<Option<Rc<Plan>>> {
        let (mut engine, mut notes) = ([Descriptor::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR)?], [Note(u32::MAX); NOTES]);
        configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, &mut engine)?;
        engine[0].read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, &mut notes)?;
        let mut number = [0i64];
        engine[0].read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, &mut number)?;
        let has_quirk = demands.refused.iter().any(|&quirk| notes.contains(&Note(quirk as u32)));
        if has_quirk || demands.refused_engine == Some(number[0]) {
            return Ok(None);
        }
        let (handle, mut bytes) = (Handle::of(stream)?, [0i64]);
        let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &handle.raw)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &configuration)?
            .finalised("a plan")?;
        plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, &mut bytes)?;
        let finding = Finding { position: position as u32, engine: number[0] as u32 };
        let plan = Plan { plan, workspace_bytes: bytes[0] as usize, finding, _configuration: configuration, handle };
        Ok((plan.workspace_bytes <= demands.most_workspace).then(|| Rc::new(plan)))
    }

    /// A power of two where there is room, so that the plans of a network, and those that are tried, share a few blocks.
    pub fn workspace(&self, stream: &Stream) -> Result<DeviceBlock> {
        stream.scratch(self.workspace_bytes.next_power_of_two()).or_else(|_| stream.scratch(self.workspace_bytes))
    }

    /// Runs it at once. If there is a time to beat, it comes back with the seconds of its quickest further run.
    ///
    /// # Safety
    /// As for `launch`.
    unsafe fn try_out(self: Rc<Plan>, stream: &Stream, at: Addresses, to_beat: Option<f64>) -> Result<(Rc<Plan>, f64)> {
        let workspace = self.workspace(stream)?;
        // SAFETY: the caller's promise, and the workspace has the size that the plan asked for.
        let run = || stream.queue().call_now(|_| unsafe { self.execute(at, workspace.address().pointer()) });
        run()?;
        let Some(to_beat) = to_beat else { return Ok((self, 0.0)) };
        let mut quickest = f64::MAX;
        for _ in 0..TIMED_RUNS {
            stream.spin(HEAD_START_CYCLES)?;
            let stopwatch = Stopwatch::start(stream)?;
            quickest = quickest.min(run().and_then(|()| stopwatch.stop().seconds())?);
            if quickest > HOPELESS * to_beat {
                break;
            }
        }
        Ok((self, quickest))
    }

    /// # Safety
    /// The addresses hold the tensors of the plan's graph, and the workspace has `workspace_bytes`.
    pub unsafe fn launch(
        self: Rc<Plan>,
        stream: &Stream,
        at: Addresses,
        workspace: &DeviceBlock,
        effort: Effort,
    ) -> Result<()> {
        let workspace = workspace.address().pointer();
        let (handle, key) = (self.handle.clone(), (Rc::as_ptr(&self), at, workspace));
        // SAFETY: the caller's promise. Memory is reused in the stream's order.
        stream.queue().call_keyed(handle, key, effort, move |_| unsafe { self.execute(at, workspace) })
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn execute(&self, at: Addresses, workspace: *mut c_void) -> Result<()> {
        let pack = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
            .with_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &[0i64, 1, 2])?
            .with_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &at)?
            .with(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, &workspace)?
            .finalised("a plan's addresses")?;
        // SAFETY: the caller's promise.
        unsafe { call!(cudnnBackendExecute(self.handle.raw, self.plan.raw(), pack.raw())) }
    }
}

/// Engines with their settings, the most promising first.
fn configurations(graph: &Descriptor, heuristic: Heuristic) -> Result<Vec<Descriptor>> {
    let advice = Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
        .with(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)?
        .with(CUDNN_ATTR_ENGINEHEUR_MODE, &heuristic)?
        .finalised("a search for engines")?;
    let count = advice.read::<Descriptor>(CUDNN_ATTR_ENGINEHEUR_RESULTS, &mut [])?;
    let mut found =
        (0..count).map(|_| Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).collect::<Result<Vec<_>>>()?;
    let count = advice.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, &mut found)?;
    found.truncate(count);
    Ok(found)
}
