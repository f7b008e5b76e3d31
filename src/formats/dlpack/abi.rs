//! The structs and codes of `dlpack.h`.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::dtype::DType;
use crate::error::{Result, bail, ensure};

const VERSION: [u32; 2] = [1, 0];
const READ_ONLY: u64 = 1;

pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
pub const CUDA_HOST: i32 = 3;
pub const CUDA_MANAGED: i32 = 13;

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    pub const BOOL: DataType = DataType { code: BOOL, bits: 8, lanes: 1 };

    pub fn of(dtype: DType) -> DataType {
        let code = match dtype {
            DType::Byte => UINT,
            DType::BFloat16 => BFLOAT,
            _ if dtype.is_integer() => INT,
            _ if dtype.is_float() => FLOAT,
            _ => COMPLEX,
        };
        DataType { code, bits: (8 * dtype.size()) as u8, lanes: 1 }
    }

    pub fn dtype(self) -> Result<DType> {
        let DataType { code, bits, lanes } = self;
        match DType::ALL.into_iter().find(|&dtype| DataType::of(dtype) == self) {
            Some(dtype) => Ok(dtype),
            None if self == DataType::BOOL => Ok(DType::Byte),
            None if code == UINT && lanes == 1 => {
                bail!("no tensor holds uint{bits}: convert it to a signed type first")
            }
            None => bail!("no tensor holds the type with code {code}, {bits} bits and {lanes} lanes"),
        }
    }
}

/// `DLTensor`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    pub data: usize,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub data_type: DataType,
    pub sizes: *const i64,
    /// In elements. Null means row-major order.
    pub strides: *const i64,
    pub byte_offset: u64,
}

pub type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// A description with its owner.
pub trait Managed: Sized + 'static {
    fn new(description: Description, deleter: Deleter<Self>) -> Self;
    fn description(&self) -> Result<Description>;
    fn deleter(&self) -> Deleter<Self>;
    fn is_read_only(&self) -> bool;
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter<Versioned>,
    flags: u64,
    description: Description,
}

impl Managed for Versioned {
    fn new(description: Description, deleter: Deleter<Self>) -> Self {
        Versioned { version: VERSION, context: null_mut(), deleter, flags: 0, description }
    }

    fn description(&self) -> Result<Description> {
        ensure!(
            self.version[0] == VERSION[0],
            "it is not a DLManagedTensorVersioned of version 1: for a DLManagedTensor, give {{legacy = true}}"
        );
        Ok(self.description)
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn is_read_only(&self) -> bool {
        self.flags & READ_ONLY != 0
    }
}

/// `DLManagedTensor`, from before version 1.
#[repr(C)]
pub struct Legacy {
    description: Description,
    context: *mut c_void,
    deleter: Deleter<Legacy>,
}

impl Managed for Legacy {
    fn new(description: Description, deleter: Deleter<Self>) -> Self {
        Legacy { description, context: null_mut(), deleter }
    }

    fn description(&self) -> Result<Description> {
        // The other struct has its major version in the low half of this address, and a small number in the high one.
        let is_versioned = self.description.data as u32 == VERSION[0] && self.description.data >> 32 < 256;
        ensure!(!is_versioned, "it is a DLManagedTensorVersioned: leave the option 'legacy' out");
        Ok(self.description)
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn is_read_only(&self) -> bool {
        false
    }
}

const _: () = assert!(size_of::<Description>() == 48 && size_of::<Legacy>() == 64 && size_of::<Versioned>() == 80);
