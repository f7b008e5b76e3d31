//! Everything that can be put into a stream. Outside `replay/`, no other file has a driver call that takes one.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null_mut;

use smallvec::SmallVec;

use super::Fence;
use super::keyed::KeyedCall;
use crate::backend::cuda::runtime::driver::{check, sys};
use crate::backend::cuda::runtime::{Card, Launch};
use crate::backend::{Address, AddressMut};
use crate::error::Result;

/// The most that `Command::Write` takes.
pub const MAX_WRITE_BYTES: usize = 1024;

pub enum Command<'a> {
    Launch {
        function: sys::CUfunction,
        launch: Launch,
        /// Whether the kernel may start before the one in front of it has ended.
        is_early: bool,
        /// Whether the function stays loaded for good, so that a graph may have it.
        is_lasting: bool,
        arguments: Arguments<'a>,
    },
    Set {
        target: AddressMut<'a>,
        value: u8,
        bytes: usize,
    },
    Copy {
        target: AddressMut<'a>,
        source: Address<'a>,
        bytes: usize,
        route: Route,
    },
    /// A copy of a few bytes of pageable memory, which are read before `submit` returns.
    Write {
        target: AddressMut<'a>,
        data: &'a [u8],
    },
    Record(&'a Fence),
    /// Holds later work back until the fence, which may be on another card, is passed.
    WaitFor(&'a Fence),
    /// A call of one of NVIDIA's libraries, which is shown the stream.
    Library(Box<dyn FnOnce(sys::CUstream) -> Result<()>>),
    /// One that may be replayed.
    Keyed(Box<KeyedCall>),
}

pub enum Arguments<'a> {
    /// The one struct that our own kernels take.
    Struct(Cow<'a, [u8]>),
    /// Each in the first bytes of its place.
    Each(&'a [u128]),
}

#[derive(Clone, Copy)]
pub enum Route {
    WithinCard,
    FromHost,
    ToHost,
    /// To pinned memory that a kernel could write as well.
    ToMailbox,
    BetweenCards {
        to: &'static Card,
        from: &'static Card,
    },
}

impl<'a> Command<'a> {
    /// The command as one that can wait, unless the host counts on it, or a storage that has moved.
    ///
    /// # Safety
    /// The memory that it names must stay on the card until it has been issued.
    pub(super) unsafe fn detached(self) -> Result<Command<'static>, Command<'a>> {
        Ok(match self {
            Command::Launch { function, launch, is_early, is_lasting, arguments: Arguments::Struct(bytes) } => {
                let arguments = Arguments::Struct(bytes.into_owned().into());
                Command::Launch { function, launch, is_early, is_lasting, arguments }
            }
            Command::Set { target, value, bytes } => {
                // SAFETY: the caller's promise.
                Command::Set { target: unsafe { Address::new(target.get()) }, value, bytes }
            }
            Command::Library(call) => Command::Library(call),
            Command::Keyed(call) => Command::Keyed(call),
            urgent => return Err(urgent),
        })
    }

    /// # Safety
    /// As `Queue::submit`, with a live stream.
    #[inline]
    pub(super) unsafe fn issue(self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the caller's promise. The driver copies a launch's arguments before it returns.
        check(unsafe {
            match self {
                Command::Launch { function, launch, is_early, arguments, .. } => {
                    let mut pointers: SmallVec<[*mut c_void; 1]> = match &arguments {
                        Arguments::Struct(bytes) => [bytes.as_ptr().cast_mut().cast()].into(),
                        Arguments::Each(values) => {
                            values.iter().map(|value| &raw const *value as *mut c_void).collect()
                        }
                    };
                    launch_kernel(function, launch, is_early, &mut pointers, stream)
                }
                Command::Set { target, value, bytes } => {
                    sys::cuMemsetD8Async(target.get() as u64, value, bytes, stream)
                }
                Command::Copy { target, source, bytes, route } => {
                    let (into, out_of) = (target.get() as u64, source.get() as u64);
                    match route {
                        Route::WithinCard => sys::cuMemcpyDtoDAsync_v2(into, out_of, bytes, stream),
                        Route::FromHost => sys::cuMemcpyHtoDAsync_v2(into, source.pointer(), bytes, stream),
                        Route::ToHost | Route::ToMailbox => {
                            sys::cuMemcpyDtoHAsync_v2(target.pointer(), out_of, bytes, stream)
                        }
                        Route::BetweenCards { to, from } => {
                            sys::cuMemcpyPeerAsync(into, to.context, out_of, from.context, bytes, stream)
                        }
                    }
                }
                Command::Write { target, data } => {
                    sys::cuMemcpyHtoDAsync_v2(target.get() as u64, data.as_ptr().cast(), data.len(), stream)
                }
                Command::Record(fence) => sys::cuEventRecord(fence.0, stream),
                Command::WaitFor(fence) => sys::cuStreamWaitEvent(stream, fence.0, 0),
                Command::Library(call) => return call(stream),
                Command::Keyed(call) => return (call.run)(stream),
            }
        })
    }
}

const EARLY: sys::CUlaunchAttribute = sys::CUlaunchAttribute {
    id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    pad: [0; 4],
    value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
};

/// The driver refuses a size that saturated.
#[inline]
pub(super) fn narrowed(size: usize) -> u32 {
    u32::try_from(size).unwrap_or(u32::MAX)
}

/// # Safety
/// As `Command::issue`, with a pointer to each of the function's arguments.
#[inline]
pub(super) unsafe fn launch_kernel(
    function: sys::CUfunction,
    launch: Launch,
    is_early: bool,
    arguments: &mut [*mut c_void],
    stream: sys::CUstream,
) -> sys::CUresult {
    let ([x, y, z], [tx, ty, tz], mut early) = (launch.blocks.map(narrowed), launch.threads.map(narrowed), EARLY);
    let config = sys::CUlaunchConfig {
        gridDimX: x,
        gridDimY: y,
        gridDimZ: z,
        blockDimX: tx,
        blockDimY: ty,
        blockDimZ: tz,
        sharedMemBytes: narrowed(launch.shared_bytes),
        hStream: stream,
        numAttrs: is_early.into(),
        attrs: if is_early { &raw mut early } else { null_mut() },
    };
    // SAFETY: the caller's promise.
    unsafe { sys::cuLaunchKernelEx(&config, function, arguments.as_mut_ptr(), null_mut()) }
}
