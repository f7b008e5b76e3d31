//! A run as a CUDA graph: capturing it, and bringing its arguments up to date.

use std::ptr::{null, null_mut};
use std::rc::Rc;

use super::run::{Run, Step};
use crate::backend::cuda::runtime::driver::{self, Release, check, output, sys};
use crate::backend::cuda::runtime::queue::Library;
use crate::backend::cuda::runtime::queue::command::narrowed;
use crate::backend::cuda::runtime::{Card, Launch};
use crate::error::{Error, Result};

/// `cuStreamGetCaptureInfo_v2`, which every driver has. cudarc binds only its successor, of CUDA 12.3.
type CaptureInfo = unsafe extern "C" fn(
    sys::CUstream,
    *mut u32,
    *mut u64,
    *mut sys::CUgraph,
    *mut *const sys::CUgraphNode,
    *mut usize,
) -> sys::CUresult;

const EARLY_STARTS_IN_GRAPHS: Release = Release(12, 3);

/// Why there is no graph.
pub struct Failure {
    pub cause: Error,
    /// The hash of the library's call that could not be captured, if that is known.
    pub call: Option<u64>,
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Failure {
        Failure { cause, call: None }
    }
}

/// A stream in which nothing ever runs. The default stream cannot be captured, and capturing a blocking one would make
/// other threads' use of the default stream an error.
pub struct Recorder {
    card: &'static Card,
    stream: sys::CUstream,
    capture_info: CaptureInfo,
}

impl Recorder {
    /// The card must be bound.
    pub fn new(card: &'static Card) -> Result<Recorder> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the symbol has this type, and the call writes its output.
        unsafe {
            let capture_info = *sys::culib().get(b"cuStreamGetCaptureInfo_v2\0").map_err(Error::device)?;
            Ok(Recorder { card, stream: output(|stream| sys::cuStreamCreate(stream, flags))?, capture_info })
        }
    }

    /// Makes a graph of a run, and empties the run if that succeeds. Its libraries are set to `home` again afterwards.
    ///
    /// # Safety
    /// Its steps must be fit to issue, and no thread may wait for the whole card meanwhile.
    pub unsafe fn record(&self, run: &mut Run, home: sys::CUstream) -> Result<Graph, Failure> {
        let mut libraries: Vec<Rc<dyn Library>> = run.calls().map(|call| call.library.clone()).collect();
        libraries.dedup_by(|one, other| Rc::ptr_eq(one, other));
        let set_all = |stream| libraries.iter().map(|library| library.set_stream(stream)).fold(Ok(()), Result::and);
        // SAFETY: the caller's promise.
        let captured = set_all(self.stream).map_err(Failure::from).and_then(|()| unsafe { self.capture(run) });
        set_all(home)?;
        let mut graph = captured?;
        // SAFETY: the graph is whole, and without a list the call only counts.
        check(unsafe { sys::cuGraphGetNodes(graph.template, null_mut(), &mut graph.node_count) })?;
        // SAFETY: the graph is whole, and the call writes its output.
        graph.executable = unsafe { output(|made| sys::cuGraphInstantiateWithFlags(made, graph.template, 0)) }?;
        graph.run = run.take();
        Ok(graph)
    }

    /// # Safety
    /// As `record`, with the run's libraries set to this stream.
    unsafe fn capture(&self, run: &Run) -> Result<Graph, Failure> {
        // What cannot be captured, such as a library's allocation, fails in this thread and nowhere else.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours.
        check(unsafe { sys::cuStreamBeginCapture_v2(self.stream, mode) })?;
        let may_be_early = driver::release() >= Some(EARLY_STARTS_IN_GRAPHS);
        let node_of = |step: &Step| {
            let call = if let Step::Call(call) = step { Some(call.hash) } else { None };
            // SAFETY: the caller's promise, and nothing runs.
            let issued = unsafe { run.issue(step, self.stream, may_be_early) };
            let node = issued.and_then(|()| if call.is_some() { self.check_capture() } else { self.last_node() });
            node.map_err(|cause| Failure { cause, call })
        };
        let nodes = run.steps.iter().map(node_of).collect::<Result<Vec<_>, _>>();
        let (card, run) = (self.card, Run::default());
        let mut graph =
            Graph { card, template: null_mut(), executable: null_mut(), nodes: Vec::new(), node_count: 0, run };
        // SAFETY: the capture has begun, and must end whatever has failed.
        let ended = check(unsafe { sys::cuStreamEndCapture(self.stream, &mut graph.template) });
        graph.nodes = nodes?;
        ended?;
        Ok(graph)
    }

    /// A library may spoil the capture and yet report success. Its nodes are never patched, and so go unnamed.
    fn check_capture(&self) -> Result<sys::CUgraphNode> {
        let mut status = 0;
        // SAFETY: the call writes the outputs that it is given.
        check(unsafe {
            (self.capture_info)(self.stream, &mut status, null_mut(), null_mut(), null_mut(), null_mut())
        })?;
        match status == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32 {
            true => Ok(null_mut()),
            false => Err(Error::device("a library's call cannot be captured")),
        }
    }

    /// That of the kernel that has just been launched, which is all that the next would depend on.
    fn last_node(&self) -> Result<sys::CUgraphNode> {
        let (mut status, mut nodes, mut count) = (0, null(), 0);
        // SAFETY: the call writes the outputs that it is given. The list lasts until the next call on the stream.
        unsafe {
            check((self.capture_info)(self.stream, &mut status, null_mut(), null_mut(), &mut nodes, &mut count))?;
            if count == 1 { Ok(*nodes) } else { Err(Error::device(format_args!("a launch left {count} last nodes"))) }
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. A failure means that the context has gone.
        let _ = self.card.within(|| check(unsafe { sys::cuStreamDestroy_v2(self.stream) }));
    }
}

pub struct Graph {
    card: &'static Card,
    /// It owns the nodes, by which the executable is patched.
    template: sys::CUgraph,
    executable: sys::CUgraphExec,
    /// One for each step.
    nodes: Vec<sys::CUgraphNode>,
    /// With those of libraries.
    pub node_count: usize,
    /// What a launch would do now. Its calls keep alive the plans whose kernels the graph has.
    run: Run,
}

impl Graph {
    pub fn has_calls(&self) -> bool {
        self.run.calls().next().is_some()
    }

    /// Makes it do what another run of the same commands does, and returns how many kernels had to change. Launches
    /// that are under way are not affected. After a failure it is of no use.
    pub fn patch(&mut self, wanted: &Run) -> Result<usize> {
        let different = || Error::device("two different runs have the same hash");
        if self.run.steps.len() != wanted.steps.len() {
            return Err(different());
        }
        let mut patched = 0;
        for ((own, new), &node) in self.run.steps.iter_mut().zip(&wanted.steps).zip(&self.nodes) {
            match (own, new) {
                (Step::Call(own), Step::Call(new)) if own.is_same_as(new) => {}
                (
                    Step::Launch { function, launch, arguments, .. },
                    Step::Launch { function: new_function, launch: new_launch, arguments: new_arguments, .. },
                ) if function == new_function && arguments == new_arguments => {
                    let (own, new) = (&mut self.run.arguments[arguments.clone()], &wanted.arguments[arguments.clone()]);
                    if own != new || launch != new_launch {
                        // SAFETY: the node is a launch of this function, which takes one struct of that size.
                        unsafe { set_kernel(self.executable, node, *function, *new_launch, new) }?;
                        own.copy_from_slice(new);
                        *launch = *new_launch;
                        patched += 1;
                    }
                }
                _ => return Err(different()),
            }
        }
        Ok(patched)
    }

    /// # Safety
    /// As `Queue::submit`, for the run that it was last made or patched for.
    pub unsafe fn launch(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuGraphLaunch(self.executable, stream) })
    }

    /// Gives back the run that it was made of.
    pub fn take_run(&mut self) -> Run {
        std::mem::take(&mut self.run)
    }
}

/// # Safety
/// The node is in the executable's template, and the arguments are the function's.
unsafe fn set_kernel(
    executable: sys::CUgraphExec,
    node: sys::CUgraphNode,
    function: sys::CUfunction,
    launch: Launch,
    arguments: &[u8],
) -> Result<()> {
    let ([x, y, z], [tx, ty, tz]) = (launch.blocks.map(narrowed), launch.threads.map(narrowed));
    let mut pointer = arguments.as_ptr().cast_mut().cast();
    let params = sys::CUDA_KERNEL_NODE_PARAMS {
        func: function,
        gridDimX: x,
        gridDimY: y,
        gridDimZ: z,
        blockDimX: tx,
        blockDimY: ty,
        blockDimZ: tz,
        sharedMemBytes: narrowed(launch.shared_bytes),
        kernelParams: &mut pointer,
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    };
    // SAFETY: the caller's promise. The driver copies the arguments before it returns.
    check(unsafe { sys::cuGraphExecKernelNodeSetParams_v2(executable, node, &params) })
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: each is ours if it was made, and the driver lets launches finish. A failure means that the context
        // has gone.
        let _ = self.card.within(|| unsafe {
            (!self.executable.is_null()).then(|| sys::cuGraphExecDestroy(self.executable));
            (!self.template.is_null()).then(|| sys::cuGraphDestroy(self.template));
            Ok(())
        });
    }
}
