//! Everything that can be put into a stream. No other file has a driver call that takes one.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null_mut;

use smallvec::SmallVec;

use super::Fence;
use crate::backend::cuda::runtime::driver::{check, sys};
use crate::backend::cuda::runtime::{Card, Launch};
use crate::backend::{Address, AddressMut};
use crate::error::Result;

pub enum Command<'a> {
    /// If `is_early`, the kernel may start before the one in front of it has ended.
    Launch {
        function: sys::CUfunction,
        launch: Launch,
        is_early: bool,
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
    Record(&'a Fence),
    /// Holds later work back until the fence, which may be on another card, is passed.
    WaitFor(&'a Fence),
    /// A call of one of NVIDIA's libraries, which is shown the stream.
    Library(Box<dyn FnOnce(sys::CUstream) -> Result<()>>),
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
    BetweenCards { to: &'static Card, from: &'static Card },
}

impl<'a> Command<'a> {
    /// The command as one that can wait, unless the host counts on it, or a storage that has moved.
    ///
    /// # Safety
    /// The memory that it names must stay on the card until it has been issued.
    pub(super) unsafe fn detached(self) -> Result<Command<'static>, Command<'a>> {
        Ok(match self {
            Command::Launch { function, launch, is_early, arguments: Arguments::Struct(bytes) } => {
                Command::Launch { function, launch, is_early, arguments: Arguments::Struct(bytes.into_owned().into()) }
            }
            Command::Set { target, value, bytes } => {
                // SAFETY: the caller's promise.
                Command::Set { target: unsafe { Address::new(target.get()) }, value, bytes }
            }
            Command::Library(call) => Command::Library(call),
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
                Command::Launch { function, launch, is_early, arguments } => {
                    let mut pointers: SmallVec<[*mut c_void; 1]> = match &arguments {
                        Arguments::Struct(bytes) => [bytes.as_ptr().cast_mut().cast()].into(),
                        Arguments::Each(values) => {
                            values.iter().map(|value| &raw const *value as *mut c_void).collect()
                        }
                    };
                    let mut early = EARLY;
                    let config = config(launch, stream, if is_early { Some(&mut early) } else { None });
                    sys::cuLaunchKernelEx(&config, function, pointers.as_mut_ptr(), null_mut())
                }
                Command::Set { target, value, bytes } => {
                    sys::cuMemsetD8Async(target.get() as u64, value, bytes, stream)
                }
                Command::Copy { target, source, bytes, route } => {
                    let (into, out_of) = (target.get() as u64, source.get() as u64);
                    match route {
                        Route::WithinCard => sys::cuMemcpyDtoDAsync_v2(into, out_of, bytes, stream),
                        Route::FromHost => sys::cuMemcpyHtoDAsync_v2(into, source.pointer(), bytes, stream),
                        Route::ToHost => sys::cuMemcpyDtoHAsync_v2(target.pointer(), out_of, bytes, stream),
                        Route::BetweenCards { to, from } => {
                            sys::cuMemcpyPeerAsync(into, to.context, out_of, from.context, bytes, stream)
                        }
                    }
                }
                Command::Record(fence) => sys::cuEventRecord(fence.0, stream),
                Command::WaitFor(fence) => sys::cuStreamWaitEvent(stream, fence.0, 0),
                Command::Library(call) => return call(stream),
            }
        })
    }
}

const EARLY: sys::CUlaunchAttribute = sys::CUlaunchAttribute {
    id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    pad: [0; 4],
    value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
};

#[inline]
fn config(
    launch: Launch,
    stream: sys::CUstream,
    attribute: Option<&mut sys::CUlaunchAttribute>,
) -> sys::CUlaunchConfig {
    // The driver refuses a size that saturated.
    let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
    let ([x, y, z], [tx, ty, tz]) = (launch.blocks.map(narrow), launch.threads.map(narrow));
    sys::CUlaunchConfig {
        gridDimX: x,
        gridDimY: y,
        gridDimZ: z,
        blockDimX: tx,
        blockDimY: ty,
        blockDimZ: tz,
        sharedMemBytes: narrow(launch.shared_bytes),
        hStream: stream,
        numAttrs: attribute.is_some().into(),
        attrs: attribute.map_or(null_mut(), std::ptr::from_mut),
    }
}
