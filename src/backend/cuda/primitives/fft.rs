//! Fourier transforms on a card, by cuFFT.

use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cufft::sys::{self, cufftResult, cufftType, cufftType_t::*};
use lru::LruCache;
use smallvec::SmallVec;

use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::cuda::runtime::{Effort, Library, Stream, loader};
use crate::backend::fft::{Direction, Fourier, KEPT_PLANS};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Problem {
    kind: cufftType,
    sizes: SmallVec<[i64; 3]>,
    batch: i64,
    /// Whether the signals lie side by side, and not one after another.
    is_interleaved: bool,
}

/// It owns no work area: each call borrows one from the pool, so that idle plans hold little memory.
struct Plan {
    handle: sys::cufftHandle,
    work_bytes: usize,
}

impl Plan {
    fn new(stream: &Stream, problem: &Problem) -> Result<Plan> {
        loader::CUFFT.require()?;
        let (kind, batch, mut sizes, mut handle) = (problem.kind, problem.batch, problem.sizes.clone(), 0);
        // SAFETY: the library is loaded and the card bound. Without embeddings, the data is contiguous.
        unsafe {
            check(sys::cufftCreate(&mut handle))?;
            let mut plan = Plan { handle, work_bytes: 0 };
            check(sys::cufftSetAutoAllocation(handle, 0))?;
            let (rank, sizes, work) = (sizes.len() as i32, sizes.as_mut_ptr(), &mut plan.work_bytes);
            let (within, step) = if problem.is_interleaved { (sizes, batch) } else { (null_mut(), 1) };
            check(sys::cufftMakePlanMany64(handle, rank, sizes, within, step, 1, within, step, 1, kind, batch, work))?;
            stream.queue().call_now(|stream| plan.set_stream(stream))?;
            Ok(plan)
        }
    }
}

impl Library for Plan {
    fn set_stream(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::cufftSetStream(self.handle, stream.cast()) })
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and cuFFT waits for work that uses it.
        unsafe { sys::cufftDestroy(self.handle) };
    }
}

impl Fourier for Stream {
    fn fft_rank(&self) -> usize {
        3
    }

    fn fft_interleaves(&self) -> bool {
        true
    }

    unsafe fn fft(&self, target: &ViewMut, source: &View, rank: usize, direction: Direction) -> Result<()> {
        let kind = match (source.dtype, target.dtype) {
            (DType::Float, _) => CUFFT_R2C,
            (DType::Double, _) => CUFFT_D2Z,
            (_, DType::Float) => CUFFT_C2R,
            (_, DType::Double) => CUFFT_Z2D,
            (DType::ZFloat, _) => CUFFT_C2C,
            _ => CUFFT_Z2Z,
        };
        let whole = if target.dtype.is_complex() { *source } else { target.read_only() };
        let (outer, sizes) = whole.sizes.split_at(whole.rank() - rank);
        let batch = outer.iter().product::<usize>() as i64;
        let sizes = sizes.iter().map(|&size| size as i64).collect();
        let problem = Problem { kind, sizes, batch, is_interleaved: !whole.is_contiguous() };

        let plans = self.handle(|| Ok(RefCell::new(LruCache::<Problem, Rc<Plan>>::new(KEPT_PLANS))))?;
        let mut plans = plans.borrow_mut();
        let plan = plans.try_get_or_insert_ref(&problem, || Plan::new(self, &problem).map(Rc::new))?.clone();
        let scratch = (plan.work_bytes > 0).then(|| self.scratch(plan.work_bytes)).transpose()?;
        let work = scratch.as_ref().map(|scratch| scratch.address().pointer());
        let (from, to) = (source.address.get(), target.address.get());
        let sign = if direction == Direction::Forward { -1 } else { 1 };
        let handle = plan.handle;
        // SAFETY: the plan was made for these views' types and sizes, and the work area has the size that it asked.
        self.queue().call_keyed(plan, (from, to, work, sign), Effort::default(), move |_| unsafe {
            work.map(|work| check(sys::cufftSetWorkArea(handle, work))).transpose()?;
            check(match kind {
                CUFFT_R2C => sys::cufftExecR2C(handle, from as _, to as _),
                CUFFT_D2Z => sys::cufftExecD2Z(handle, from as _, to as _),
                CUFFT_C2R => sys::cufftExecC2R(handle, from as _, to as _),
                CUFFT_Z2D => sys::cufftExecZ2D(handle, from as _, to as _),
                CUFFT_C2C => sys::cufftExecC2C(handle, from as _, to as _, sign),
                CUFFT_Z2Z => sys::cufftExecZ2Z(handle, from as _, to as _, sign),
            })
        })
    }
}

fn check(status: cufftResult) -> Result<()> {
    match status {
        cufftResult::CUFFT_SUCCESS => Ok(()),
        cufftResult::CUFFT_ALLOC_FAILED => {
            Err(ErrorKind::OutOfMemory("cuFFT cannot allocate its tables".into()).into())
        }
        other => Err(Error::device(format_args!("cuFFT failed with {other:?}"))),
    }
}
