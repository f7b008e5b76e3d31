//! Choosing one of cuDNN's engines for a graph of operations, and running it.

use std::ffi::c_void;
use std::rc::Rc;

use super::descriptor::{Descriptor, Note};
use super::sys::cudnnBackendAttributeName_t::*;
use super::sys::cudnnBackendDescriptorType_t::*;
use super::sys::cudnnBackendHeurMode_t::{self as Heuristic, CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
use super::sys::cudnnBackendNumericalNote_t as Quirk;
use super::{Handle, call};
use crate::backend::cuda::runtime::{DeviceBlock, Effort, Stopwatch, Stream};
use crate::error::{Error, Result};

/// As many as PyTorch times: the quickest is nearly always among the first few.
const CANDIDATES: usize = 10;
const TIMED_RUNS: usize = 2;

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
    pub workspace_bytes: usize,
    _configuration: Descriptor,
    handle: Rc<Handle>,
}

impl Plan {
    /// Tries engines in the order that cuDNN suggests. Some turn a graph down only when they are run.
    ///
    /// # Safety
    /// As for `launch`. The graph's result is overwritten.
    pub unsafe fn choose(stream: &Stream, graph: &Descriptor, demands: &Demands, at: Addresses) -> Result<Rc<Plan>> {
        let (mut tried, mut refusal) = (Vec::new(), None::<Error>);
        for heuristic in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
            let configurations = configurations(graph, heuristic).map_err(|error| refusal = Some(error));
            for configuration in configurations.unwrap_or_default() {
                let trial = Plan::new(stream, configuration, demands).and_then(|plan| {
                    // SAFETY: the caller's promise.
                    plan.map(|plan| unsafe { plan.try_out(stream, at, demands.is_timed) }).transpose()
                });
                match trial {
                    Ok(trial) => tried.extend(trial),
                    // That is the one to report, as collecting garbage may help.
                    Err(_) if refusal.as_ref().is_some_and(Error::is_out_of_memory) => {}
                    Err(error) => refusal = Some(error),
                }
                if tried.len() == if demands.is_timed { CANDIDATES } else { 1 } {
                    break;
                }
            }
            if let Some((plan, _)) = tried.drain(..).min_by(|(_, left), (_, right)| f64::total_cmp(left, right)) {
                return Ok(plan);
            }
        }
        Err(refusal.unwrap_or_else(|| Error::device("cuDNN has no engine for these sizes at this precision")))
    }

    /// None if the engine does not meet the demands.
    fn new(stream: &Stream, configuration: Descriptor, demands: &Demands) -> Result<Option<Rc<Plan>>> {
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
        let plan = Plan { plan, workspace_bytes: bytes[0] as usize, _configuration: configuration, handle };
        Ok((plan.workspace_bytes <= demands.most_workspace).then(|| Rc::new(plan)))
    }

    /// Runs it at once, and gives it back with the seconds that further runs take, if they are to be timed.
    ///
    /// # Safety
    /// As for `launch`.
    unsafe fn try_out(self: Rc<Plan>, stream: &Stream, at: Addresses, is_timed: bool) -> Result<(Rc<Plan>, f64)> {
        let workspace = stream.scratch(self.workspace_bytes)?;
        // SAFETY: the caller's promise, and the workspace has the size that the plan asked for.
        let run = || stream.queue().call_now(|_| unsafe { self.execute(at, workspace.address().pointer()) });
        run()?;
        if !is_timed {
            return Ok((self, 0.0));
        }
        let stopwatch = Stopwatch::start(stream)?;
        (0..TIMED_RUNS).try_for_each(|_| run())?;
        Ok((self, stopwatch.stop().seconds()?))
    }

    /// # Safety
    /// The addresses hold the tensors of the plan's graph, and the workspace has `workspace_bytes`.
    pub unsafe fn launch(self: Rc<Plan>, stream: &Stream, at: Addresses, workspace: &DeviceBlock) -> Result<()> {
        let workspace = workspace.address().pointer();
        let (handle, key) = (self.handle.clone(), (Rc::as_ptr(&self), at, workspace));
        // SAFETY: the caller's promise. Memory is reused in the stream's order.
        stream.queue().call_keyed(handle, key, Effort::default(), move |_| unsafe { self.execute(at, workspace) })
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
