//! Recurrent networks, through version 8 of cuDNN's interface for them.

use std::cell::RefCell;
use std::ffi::c_void;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use lru::LruCache;

use super::sys::{self, cudnnForwardMode_t::*, cudnnStatus_t};
use super::{Handle, call, check, data_type};
use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::cuda::runtime::loader::CUDNN;
use crate::backend::cuda::runtime::{Effort, Stream};
use crate::backend::nn::recurrence::{Cell, Found, Given, Network, Pass, Recurrence, Run};
use crate::backend::{AddressMut, View, ViewMut};
use crate::dtype::DType;
use crate::error::{Result, ensure};

const KEPT_PLANS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

const FIRST_WITH_BFLOAT16: [i32; 3] = [9, 13, 0];

/// A descriptor, and the function that destroys it.
struct Owned<T>(*mut T, unsafe fn(*mut T) -> cudnnStatus_t);

impl<T> Owned<T> {
    /// # Safety
    /// The library is loaded, and the functions are a pair of its own.
    unsafe fn new(
        create: unsafe fn(*mut *mut T) -> cudnnStatus_t,
        destroy: unsafe fn(*mut T) -> cudnnStatus_t,
    ) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the caller's promise.
        check(unsafe { create(&mut raw) }, format_args!("creating a {}", std::any::type_name::<T>()))?;
        Ok(Owned(raw, destroy))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { self.1(self.0) };
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    network: Network,
    batches: Vec<usize>,
    /// The bits of the chance, and the address of the generator.
    dropout: Option<(u32, usize)>,
}

/// It owns no device memory.
struct Plan {
    handle: Rc<Handle>,
    network: Owned<sys::cudnnRNNStruct>,
    _dropout: Owned<sys::cudnnDropoutStruct>,
    input: Owned<sys::cudnnRNNDataStruct>,
    output: Owned<sys::cudnnRNNDataStruct>,
    state: Owned<sys::cudnnTensorStruct>,
    weight_bytes: usize,
    reserve_bytes: usize,
    /// Without a reserve, and with one.
    work_bytes: [usize; 2],
}

impl Plan {
    fn of(stream: &Stream, run: &Run) -> Result<Rc<Plan>> {
        let dropout = run.dropout.map(|dropout| (dropout.chance.to_bits(), dropout.noise.get()));
        let key = Key { network: run.network, batches: run.batches.to_vec(), dropout };
        let plans = stream.handle(|| Ok(RefCell::new(LruCache::<Key, Rc<Plan>>::new(KEPT_PLANS))))?;
        plans.borrow_mut().try_get_or_insert(key, || Plan::new(stream, run).map(Rc::new)).cloned()
    }

    fn new(stream: &Stream, run: &Run) -> Result<Plan> {
        let (handle, network) = (Handle::of(stream)?, &run.network);
        ensure!(
            network.dtype != DType::BFloat16
                || stream.card.has_type(network.dtype) && CUDNN.require()?.version >= FIRST_WITH_BFLOAT16,
            "a recurrent network in bfloat16 needs cuDNN 9.13 and compute capability 8.0: \
             convert it with cuda() or cudaHalf()"
        );
        let sizes = [network.units(), run.batches[0], network.hidden];
        ensure!(i32::try_from(sizes.iter().product::<usize>()).is_ok(), "the states are too large for cuDNN");
        let (sizes, (mut weight_bytes, mut reserve_bytes, mut work_bytes)) =
            (sizes.map(|size| size as i32), (0, 0, [0; 2]));
        // SAFETY: the library is loaded, each array has the length that is given, and the noise has its size.
        unsafe {
            let dropout = Owned::new(sys::cudnnCreateDropoutDescriptor, sys::cudnnDestroyDropoutDescriptor)?;
            match run.dropout {
                Some(given) => {
                    let (noise, bytes) = (given.noise.pointer(), stream.noise_bytes()?);
                    call!(cudnnRestoreDropoutDescriptor(dropout.0, handle.raw, given.chance, noise, bytes, 0))?
                }
                None => call!(cudnnSetDropoutDescriptor(dropout.0, handle.raw, 0.0, null_mut(), 0, 0))?,
            }
            let described = describe_network(network, &dropout)?;
            let (input, output) = (describe_rows(run, network.inputs)?, describe_rows(run, network.outputs())?);
            let state = Owned::new(sys::cudnnCreateTensorDescriptor, sys::cudnnDestroyTensorDescriptor)?;
            let strides = [sizes[1] * sizes[2], sizes[2], 1];
            call!(cudnnSetTensorNdDescriptor(state.0, data_type(network.dtype), 3, sizes.as_ptr(), strides.as_ptr()))?;
            call!(cudnnGetRNNWeightSpaceSize(handle.raw, described.0, &mut weight_bytes))?;
            let expected = network.weights() * network.dtype.size();
            ensure!(weight_bytes == expected, "cuDNN lays this weight out in {weight_bytes} bytes, not {expected}");
            for (mode, work) in [CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING].into_iter().zip(&mut work_bytes) {
                call!(cudnnGetRNNTempSpaceSizes(handle.raw, described.0, mode, input.0, work, &mut reserve_bytes))?;
            }
            let (network, _dropout) = (described, dropout);
            Ok(Plan { handle, network, _dropout, input, output, state, weight_bytes, reserve_bytes, work_bytes })
        }
    }
}

/// # Safety
/// The library is loaded.
unsafe fn describe_network(
    network: &Network,
    dropout: &Owned<sys::cudnnDropoutStruct>,
) -> Result<Owned<sys::cudnnRNNStruct>> {
    use sys::{cudnnDirectionMode_t::*, cudnnMathType_t::*, cudnnRNNInputMode_t::*, cudnnRNNMode_t::*};
    let cell = match network.cell {
        Cell::Relu => CUDNN_RNN_RELU,
        Cell::Tanh => CUDNN_RNN_TANH,
        Cell::Lstm => CUDNN_LSTM,
        Cell::Gru => CUDNN_GRU,
    };
    let math = match network.dtype {
        DType::Half | DType::BFloat16 => CUDNN_TENSOR_OP_MATH,
        DType::Float if !network.allows_tf32 => CUDNN_FMA_MATH,
        _ => CUDNN_DEFAULT_MATH,
    };
    // SAFETY: the caller's promise.
    unsafe {
        let described = Owned::new(sys::cudnnCreateRNNDescriptor, sys::cudnnDestroyRNNDescriptor)?;
        call!(cudnnSetRNNDescriptor_v8(
            described.0,
            sys::cudnnRNNAlgo_t::CUDNN_RNN_ALGO_STANDARD,
            cell,
            sys::cudnnRNNBiasMode_t::CUDNN_RNN_DOUBLE_BIAS,
            if network.directions == 2 { CUDNN_BIDIRECTIONAL } else { CUDNN_UNIDIRECTIONAL },
            if network.skips_input { CUDNN_SKIP_INPUT } else { CUDNN_LINEAR_INPUT },
            data_type(network.dtype),
            data_type(network.dtype.compute()),
            math,
            network.inputs as i32,
            network.hidden as i32,
            network.hidden as i32,
            network.layers as i32,
            dropout.0,
            0,
        ))?;
        Ok(described)
    }
}

/// # Safety
/// The library is loaded.
unsafe fn describe_rows(run: &Run, width: usize) -> Result<Owned<sys::cudnnRNNDataStruct>> {
    let length = |sequence: usize| run.batches.partition_point(|&batch| batch > sequence) as i32;
    let lengths: Vec<_> = (0..run.batches[0]).map(length).collect();
    let (dtype, layout) =
        (data_type(run.network.dtype), sys::cudnnRNNDataLayout_t::CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED);
    let [steps, batch, width] = [run.batches.len(), lengths.len(), width].map(|size| size as i32);
    // SAFETY: the caller's promise. There is a length for each sequence, which the call copies.
    unsafe {
        let rows = Owned::new(sys::cudnnCreateRNNDataDescriptor, sys::cudnnDestroyRNNDataDescriptor)?;
        call!(cudnnSetRNNDataDescriptor(rows.0, dtype, layout, steps, batch, width, lengths.as_ptr(), null_mut()))?;
        Ok(rows)
    }
}

/// Submits a pass of a plan, which owns the plan and depends on nothing else but `at`.
fn submit(
    stream: &Stream,
    run: &Run,
    plan: &Rc<Plan>,
    at: impl Hash,
    pass: impl Fn(CUstream) -> Result<()> + 'static,
) -> Result<()> {
    // cuDNN does not say that all of its generator's state is on the card.
    if run.dropout.is_some() {
        return stream.queue().call(pass);
    }
    stream.queue().call_keyed(plan.handle.clone(), (Rc::as_ptr(plan), at), Effort::OF_A_RUN, pass)
}

/// The rows, the hidden state and the cell state.
fn sources(given: &Given) -> [*const c_void; 3] {
    [Some(given.rows), given.states[0], given.states[1]].map(|view| view.map_or(null(), |view| view.address.pointer()))
}

fn targets(found: &Found) -> [*mut c_void; 3] {
    [found.rows, found.states[0], found.states[1]].map(|view| view.address.pointer())
}

impl Recurrence for Stream {
    fn noise_bytes(&self) -> Result<usize> {
        let (handle, mut bytes) = (Handle::of(self)?, 0);
        // SAFETY: the handle is live.
        unsafe { call!(cudnnDropoutGetStatesSize(handle.raw, &mut bytes))? };
        Ok(bytes)
    }

    unsafe fn seed_noise(&self, noise: AddressMut, seed: u64) -> Result<()> {
        let (handle, bytes, noise) = (Handle::of(self)?, self.noise_bytes()?, noise.pointer());
        // SAFETY: the caller's promise. Any chance above 0 has the states seeded.
        self.queue().call(move |_| unsafe {
            let dropout = Owned::new(sys::cudnnCreateDropoutDescriptor, sys::cudnnDestroyDropoutDescriptor)?;
            call!(cudnnSetDropoutDescriptor(dropout.0, handle.raw, 0.5, noise, bytes, seed))
        })
    }

    fn reserve_bytes(&self, run: &Run) -> Result<usize> {
        Ok(Plan::of(self, run)?.reserve_bytes)
    }

    unsafe fn recur(
        &self,
        run: &Run,
        weight: View,
        input: Given,
        output: Found,
        reserve: Option<ViewMut>,
    ) -> Result<()> {
        let plan = Plan::of(self, run)?;
        let (mode, work_bytes, reserve_bytes, reserve) = match reserve {
            Some(reserve) => {
                (CUDNN_FWD_MODE_TRAINING, plan.work_bytes[1], plan.reserve_bytes, reserve.address.pointer())
            }
            None => (CUDNN_FWD_MODE_INFERENCE, plan.work_bytes[0], 0, null_mut()),
        };
        let scratch = self.scratch(work_bytes)?;
        let ([x, hx, cx], [y, hy, cy]) = (sources(&input), targets(&output));
        let (weight, work) = (weight.address.pointer(), scratch.address().pointer());
        let known = plan.clone();
        // SAFETY: the caller's promise, for the run that the plan describes.
        #[rustfmt::skip]
        let pass = move |_| unsafe {
            call!(cudnnRNNForward(
                plan.handle.raw, plan.network.0, mode, null(), plan.input.0, x, plan.output.0, y,
                plan.state.0, hx, hy, plan.state.0, cx, cy,
                plan.weight_bytes, weight, work_bytes, work, reserve_bytes, reserve,
            ))
        };
        submit(self, run, &known, (mode, [x, hx, cx, weight], [y, hy, cy, work, reserve]), pass)
    }

    unsafe fn recur_back(&self, run: &Run, pass: &Pass, weight: View, from: Given, into: Found) -> Result<()> {
        let plan = Plan::of(self, run)?;
        let scratch = self.scratch(plan.work_bytes[1])?;
        let ([_, hx, cx], [dy, dhy, dcy], [dx, dhx, dcx]) = (sources(&pass.input), sources(&from), targets(&into));
        let (y, reserve) = (pass.output.address.pointer(), pass.reserve.address.pointer());
        let (weight, work) = (weight.address.pointer(), scratch.address().pointer());
        let known = plan.clone();
        // SAFETY: as in `recur`.
        #[rustfmt::skip]
        let pass = move |_| unsafe {
            call!(cudnnRNNBackwardData_v8(
                plan.handle.raw, plan.network.0, null(), plan.output.0, y, dy, plan.input.0, dx,
                plan.state.0, hx, dhy, dhx, plan.state.0, cx, dcy, dcx,
                plan.weight_bytes, weight, plan.work_bytes[1], work, plan.reserve_bytes, reserve,
            ))
        };
        submit(self, run, &known, ([y, hx, cx, dy, dhy, dcy, weight], [dx, dhx, dcx, work, reserve]), pass)
    }

    unsafe fn add_recurrent_gradient(&self, run: &Run, pass: &Pass, total: ViewMut) -> Result<()> {
        let plan = Plan::of(self, run)?;
        let scratch = self.scratch(plan.work_bytes[1])?;
        let ([x, hx, _], y, reserve) =
            (sources(&pass.input), pass.output.address.pointer(), pass.reserve.address.pointer());
        let (total, work) = (total.address.pointer(), scratch.address().pointer());
        let known = plan.clone();
        // SAFETY: as in `recur`.
        #[rustfmt::skip]
        let pass = move |_| unsafe {
            call!(cudnnRNNBackwardWeights_v8(
                plan.handle.raw, plan.network.0, sys::cudnnWgradMode_t::CUDNN_WGRAD_MODE_ADD, null(),
                plan.input.0, x, plan.state.0, hx, plan.output.0, y,
                plan.weight_bytes, total, plan.work_bytes[1], work, plan.reserve_bytes, reserve,
            ))
        };
        submit(self, run, &known, ([x, hx, y], [total, work, reserve]), pass)
    }
}
