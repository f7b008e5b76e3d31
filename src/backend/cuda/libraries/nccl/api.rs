//! The functions of nccl.h. Statuses stay plain numbers, since NCCL adds new ones within its major version.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use once_cell::sync::OnceCell;

use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::cuda::runtime::loader;
use crate::error::{Error, Result};

pub type Status = c_int;
const SUCCESS: Status = 0;
pub const IN_PROGRESS: Status = 7;

/// One rank's end of a set of connections.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Communicator(*mut c_void);

// SAFETY: any thread may use one, as long as no other does at the same time.
unsafe impl Send for Communicator {}

impl Communicator {
    pub const NULL: Communicator = Communicator(std::ptr::null_mut());
}

#[repr(C)]
pub struct UniqueId(pub [c_char; 128]);

/// `ncclConfig_t` as it was in 2.14. NCCL goes by the size, and takes its defaults for the later fields.
#[repr(C, packed(4))]
pub struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
}

impl Config {
    pub const NON_BLOCKING: Config =
        Config { size: size_of::<Config>(), magic: 0xcafe_beef, version: 21400, blocking: 0 };
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        /// Loads NCCL on first use.
        pub fn api() -> Result<&'static Api> {
            static API: OnceCell<Api> = OnceCell::new();
            API.get_or_try_init(|| {
                let library = loader::NCCL.handle()?;
                // SAFETY: the types are those of nccl.h, and the library stays loaded.
                Ok(unsafe { Api { $($field: *library.get($symbol).map_err(Error::device)?,)* } })
            })
        }
    };
}

type Source = *const c_void;
type Target = *mut c_void;
pub type DataType = c_int;
pub type Operator = c_int;
type Root = c_int;

functions! {
    describe = "ncclGetErrorString" (Status) -> *const c_char;
    last_warning = "ncclGetLastError" (Communicator) -> *const c_char;
    unique_id = "ncclGetUniqueId" (*mut UniqueId) -> Status;
    init_rank = "ncclCommInitRankConfig" (*mut Communicator, c_int, UniqueId, c_int, *const Config) -> Status;
    init_all = "ncclCommInitAll" (*mut Communicator, c_int, *const c_int) -> Status;
    progress = "ncclCommGetAsyncError" (Communicator, *mut Status) -> Status;
    abort = "ncclCommAbort" (Communicator) -> Status;
    destroy = "ncclCommDestroy" (Communicator) -> Status;
    group_start = "ncclGroupStart" () -> Status;
    group_end = "ncclGroupEnd" () -> Status;
    all_reduce = "ncclAllReduce" (Source, Target, usize, DataType, Operator, Communicator, CUstream) -> Status;
    reduce = "ncclReduce" (Source, Target, usize, DataType, Operator, Root, Communicator, CUstream) -> Status;
    broadcast = "ncclBroadcast" (Source, Target, usize, DataType, Root, Communicator, CUstream) -> Status;
    all_gather = "ncclAllGather" (Source, Target, usize, DataType, Communicator, CUstream) -> Status;
    reduce_scatter = "ncclReduceScatter" (Source, Target, usize, DataType, Operator, Communicator, CUstream) -> Status;
}

impl Api {
    /// A call that is still in progress has not failed.
    pub fn check(&self, status: Status) -> Result<()> {
        if matches!(status, SUCCESS | IN_PROGRESS) {
            return Ok(());
        }
        // SAFETY: both give static strings, and the second ignores its argument.
        let [kind, warning] = unsafe {
            [(self.describe)(status), (self.last_warning)(Communicator::NULL)]
                .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        let separator = if warning.is_empty() { "" } else { "; its last warning: " };
        Err(Error::device(format_args!("NCCL error {status}: {kind}{separator}{}", warning.trim_end())))
    }

    /// Launches together what `calls` asks for. If one of them fails, NCCL launches none.
    pub fn group(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the group belongs to this thread, and is ended below.
        self.check(unsafe { (self.group_start)() })?;
        let called = calls();
        // SAFETY: as above.
        called.and(self.check(unsafe { (self.group_end)() }))
    }
}
