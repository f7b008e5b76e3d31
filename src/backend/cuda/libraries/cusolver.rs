//! cuSOLVER: a stream's handle, and the workspaces and reports of its routines.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

pub use cudarc::cusolver::sys;
use sys::cusolverStatus_t as Status;

use crate::backend::cuda::runtime::loader::CUSOLVER;
use crate::backend::cuda::runtime::{DeviceBlock, Stream};
use crate::backend::memory::Memory;
use crate::error::{Error, ErrorKind, Result};

pub struct Solver {
    pub raw: sys::cusolverDnHandle_t,
    pub params: sys::cusolverDnParams_t,
    /// Where routines leave LAPACK's `info`.
    report: DeviceBlock,
}

/// A routine's room on the card and on the host, each with its size in bytes.
pub struct Workspace(pub *mut c_void, pub usize, pub *mut c_void, pub usize);

impl Solver {
    pub fn of(stream: &Stream) -> Result<Rc<Solver>> {
        stream.handle(|| {
            CUSOLVER.require()?;
            let mut solver = Solver { raw: null_mut(), params: null_mut(), report: stream.scratch(size_of::<i32>())? };
            // SAFETY: the library is loaded and the card bound.
            unsafe {
                check(sys::cusolverDnCreate(&mut solver.raw))?;
                check(sys::cusolverDnCreateParams(&mut solver.params))?;
                stream.queue().call_now(|stream| check(sys::cusolverDnSetStream(solver.raw, stream.cast())))?;
            }
            Ok(solver)
        })
    }

    pub fn report(&self) -> *mut i32 {
        self.report.address().pointer()
    }

    /// Asks for the sizes of a routine's workspaces, runs it with them, waits, and returns its `info`.
    pub fn run(
        &self,
        stream: &Stream,
        measure: impl FnOnce(&mut usize, &mut usize) -> Status,
        routine: impl FnOnce(Workspace) -> Status,
    ) -> Result<usize> {
        let (mut card_bytes, mut host_bytes) = (0, 0);
        check(measure(&mut card_bytes, &mut host_bytes))?;
        let on_card = stream.scratch(card_bytes)?;
        let on_host = crate::backend::host::Host.allocate(host_bytes.max(1))?;
        // Not every routine writes a report when all is well.
        stream.set_bytes(self.report.address(), 0, size_of::<i32>())?;
        let workspace = Workspace(on_card.address().pointer(), card_bytes, on_host.address().pointer(), host_bytes);
        stream.queue().call_now(|_| check(routine(workspace)))?;
        let mut info = 0i32;
        // SAFETY: the report is that long.
        unsafe { stream.download(bytemuck::bytes_of_mut(&mut info), self.report.address().read_only()) }?;
        usize::try_from(info).map_err(|_| Error::device(format_args!("cuSOLVER refused its argument {}", -info)))
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // SAFETY: each is ours if it was made, and is not used again.
        unsafe {
            (!self.params.is_null()).then(|| sys::cusolverDnDestroyParams(self.params));
            (!self.raw.is_null()).then(|| sys::cusolverDnDestroy(self.raw));
        }
    }
}

pub fn check(status: Status) -> Result<()> {
    match status {
        Status::CUSOLVER_STATUS_SUCCESS => Ok(()),
        Status::CUSOLVER_STATUS_ALLOC_FAILED => Err(ErrorKind::OutOfMemory("in cuSOLVER".into()).into()),
        status => Err(Error::device(format_args!("cuSOLVER failed: {status:?}"))),
    }
}
