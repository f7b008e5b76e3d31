//! A pass of a convolution as a graph for cuDNN, and the plans that a stream keeps for them.

use std::cell::{Cell, LazyCell, RefCell};
use std::num::NonZero;
use std::path::PathBuf;
use std::rc::Rc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::descriptor::Descriptor;
use super::findings::Slot;
use super::plan::{Addresses, Demands, Plan};
use super::sys::cudnnBackendAttributeName_t::*;
use super::sys::cudnnBackendDescriptorType_t::*;
use super::sys::cudnnBackendNumericalNote_t::*;
use super::sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
use super::{Handle, data_type, sys};
use crate::backend::cuda::runtime::{Effort, Stream, driver, probe_cache};
use crate::backend::nn::convolution::{ALIGNMENT, Pass, Role, Search, Slide};
use crate::dtype::DType;
use crate::error::Result;

/// Enough for the three passes of several large networks.
const KEPT_PLANS: NonZero<usize> = NonZero::new(2048).unwrap();

/// A modest workspace has room for two copies of the arrays in another layout, and this much more.
const SPARE_BYTES: usize = 256 << 20;

/// An engine for the filter's gradient that rounds as a large Winograd transform does, but has no note in cuDNN 9.19.
const UNMARKED_TRANSFORM: i64 = 17;

/// All that a plan depends on. The arrays are in the order of `Role`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub pass: Pass,
    pub dtype: DType,
    pub sizes: [[usize; 5]; 3],
    pub strides: [[usize; 5]; 3],
}

struct Plans {
    kept: RefCell<LruCache<Problem, Option<Rc<Plan>>, FxBuildHasher>>,
    /// Where timed searches leave their findings.
    folder: LazyCell<Option<PathBuf>>,
    trusts_findings: Cell<bool>,
}

fn plans_of(stream: &Stream) -> Result<Rc<Plans>> {
    stream.handle(|| {
        let kept = RefCell::new(LruCache::with_hasher(KEPT_PLANS, FxBuildHasher));
        Ok(Plans { kept, folder: LazyCell::new(|| probe_cache().ok()), trusts_findings: Cell::new(true) })
    })
}

/// Later searches start afresh, and replace what earlier ones left on disk.
pub fn forget_plans(stream: &Stream) -> Result<()> {
    let plans = plans_of(stream)?;
    plans.kept.borrow_mut().clear();
    plans.trusts_findings.set(false);
    Ok(())
}

/// Tells whether it has run. If it `may_decline`, having no engine is not an error, and is remembered.
///
/// # Safety
/// The addresses hold the problem's arrays, at multiples of `ALIGNMENT`, as `Convolve::convolve` asks.
pub unsafe fn convolve(stream: &Stream, problem: &Problem, at: Addresses, may_decline: bool) -> Result<bool> {
    let plans = plans_of(stream)?;
    let mut kept = plans.kept.borrow_mut();
    // SAFETY: the caller's promise, and the graph is the problem's.
    let choose = || match unsafe { problem.with_graph(stream, |graph| problem.plan(stream, &plans, graph, at)) } {
        Err(error) if may_decline && !error.is_out_of_memory() => Ok(None),
        outcome => outcome.map(Some),
    };
    let Some(plan) = kept.try_get_or_insert_ref(problem, choose)?.clone() else { return Ok(false) };
    // When the call is repeated, it may find a plan that needs less.
    let workspace = plan.workspace(stream).inspect_err(|_| _ = kept.pop(problem))?;
    // SAFETY: as above.
    unsafe { plan.launch(stream, at, &workspace, problem.effort()) }.map(|()| true)
}

impl Problem {
    /// # Safety
    /// As for `convolve`, and the graph is the problem's.
    unsafe fn plan(&self, stream: &Stream, plans: &Plans, graph: &Descriptor, at: Addresses) -> Result<Rc<Plan>> {
        let demands = self.demands(stream);
        let slot = demands.is_timed.then(|| self.slot(stream, plans)).flatten();
        let finding = slot.as_ref().filter(|_| plans.trusts_findings.get()).and_then(Slot::read);
        // SAFETY: the caller's promise.
        unsafe {
            match finding.and_then(|finding| Plan::recall(stream, graph, &demands, at, finding)) {
                Some(plan) => Ok(plan),
                None => Plan::choose(stream, graph, &demands, at)
                    .inspect(|plan| slot.iter().for_each(|slot| slot.write(plan.finding))),
            }
        }
    }

    fn slot(&self, stream: &Stream, plans: &Plans) -> Option<Slot> {
        // SAFETY: the graph's handle has loaded the library.
        let (version, card) = (unsafe { sys::cudnnGetVersion() }, driver::name(stream.card.ordinal).ok()?);
        Slot::open(plans.folder.as_ref()?, &format!("{version} {card} {self:?}"))
    }

    pub fn modest_workspace(&self) -> usize {
        let elements: usize = self.sizes.iter().map(|sizes| sizes.iter().product::<usize>()).sum();
        2 * elements * self.dtype.size() + SPARE_BYTES
    }

    fn effort(&self) -> Effort {
        let [_, filter, response] = &self.sizes;
        Effort::of_products(filter[1..].iter().chain(response).fold(1, |count, &size| size.saturating_mul(count)))
    }

    fn demands(&self, stream: &Stream) -> Demands {
        let (Pass { search, allows_tf32, .. }, dtype) = (self.pass, self.dtype);
        let is_rough = dtype == DType::Float && allows_tf32;
        let refusals = [
            (CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, true),
            (CUDNN_NUMERICAL_NOTE_TENSOR_CORE, dtype == DType::Float && !allows_tf32),
            (CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, dtype.is_half()),
            // These transforms cost several bits.
            (CUDNN_NUMERICAL_NOTE_FFT, !is_rough),
            (CUDNN_NUMERICAL_NOTE_WINOGRAD, !is_rough),
            (CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4, !is_rough),
            (CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6, !is_rough),
            (CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13, !is_rough),
            (CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, search == Search::Repeatable),
        ];
        let modest = self.modest_workspace();
        // Only the Fourier and Winograd transforms want more, and they do not beat tensor cores with planes last.
        let has_planes_last = self.strides.iter().all(|strides| strides[1] == 1);
        let suits_tensor_cores = has_planes_last && (is_rough || dtype.is_half());
        Demands {
            refused: refusals.into_iter().filter_map(|(quirk, is_refused)| is_refused.then_some(quirk)).collect(),
            refused_engine: (self.pass.result == Role::Filter && !is_rough).then_some(UNMARKED_TRANSFORM),
            most_workspace: match search {
                Search::Repeatable | Search::Likeliest => modest,
                _ if suits_tensor_cores => modest,
                Search::Roomy | Search::Timed => modest.max(stream.card.total_bytes / 16),
            },
            is_timed: search == Search::Timed,
        }
    }

    /// The graph's parts live while `work` runs. cuDNN works the groups out from the sizes.
    fn with_graph<T>(&self, stream: &Stream, work: impl FnOnce(&Descriptor) -> Result<T>) -> Result<T> {
        let handle = Handle::of(stream)?;
        // It takes two axes or three, and has more engines for two.
        let is_flat = self.sizes.iter().all(|sizes| sizes[2] == 1) && self.pass.slides[0].padding == 0;
        let slides = &self.pass.slides[usize::from(is_flat)..];
        let tensor = |role: Role| {
            let dims = |numbers: [usize; 5]| -> Vec<i64> {
                (0..5).filter(|&dim| dim != 2 || !is_flat).map(|dim| numbers[dim] as i64).collect()
            };
            Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
                .with(CUDNN_ATTR_TENSOR_DATA_TYPE, &data_type(self.dtype))?
                .with_all(CUDNN_ATTR_TENSOR_DIMENSIONS, &dims(self.sizes[role as usize]))?
                .with_all(CUDNN_ATTR_TENSOR_STRIDES, &dims(self.strides[role as usize]))?
                .with(CUDNN_ATTR_TENSOR_UNIQUE_ID, &(role as i64))?
                .with(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &(ALIGNMENT as i64))?
                .finalised("a tensor")
        };
        let each = |field: fn(&Slide) -> usize| slides.iter().map(|slide| field(slide) as i64).collect::<Vec<_>>();
        let window = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
            .with(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, &data_type(self.dtype.compute()))?
            .with(CUDNN_ATTR_CONVOLUTION_CONV_MODE, &CUDNN_CROSS_CORRELATION)?
            .with(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &(slides.len() as i64))?
            .with_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &each(|slide| slide.padding))?
            .with_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &each(|slide| slide.padding))?
            .with_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, &each(|slide| slide.dilation))?
            .with_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &each(|slide| slide.stride))?
            .finalised("a convolution's window")?;
        let parts = [tensor(Role::Image)?, tensor(Role::Filter)?, tensor(Role::Response)?, window];
        let operation = self.operation(&parts)?;
        let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
            .with(CUDNN_ATTR_OPERATIONGRAPH_OPS, &operation)?
            .with(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, &handle.raw)?
            .finalised("a convolution's graph")?;
        work(&graph)
    }

    /// The parts are the three tensors and the window.
    fn operation(&self, parts: &[Descriptor; 4]) -> Result<Descriptor> {
        let (kind, [names @ .., alpha, beta]) = match self.pass.result {
            Role::Response => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                ],
            ),
            Role::Image => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                ],
            ),
            Role::Filter => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                ],
            ),
        };
        let mut operation = Descriptor::new(kind)?;
        for (name, part) in names.into_iter().zip(parts) {
            operation = operation.with(name, part)?;
        }
        match self.dtype {
            DType::Double => operation.with(alpha, &1f64)?.with(beta, &0f64)?,
            _ => operation.with(alpha, &1f32)?.with(beta, &0f32)?,
        }
        .finalised("a convolution")
    }
}
