//! The descriptors of cuDNN's backend API, which are all made alike: attributes are set, and then it is finalised.

use std::ffi::c_void;

use super::sys::cudnnBackendAttributeType_t::{self as Type, *};
use super::sys::{self, cudnnBackendAttributeName_t as Name, cudnnBackendDescriptorType_t as Kind};
use super::{call, check};
use crate::error::Result;

/// Only a thread that has made a `Handle`, and so loaded the library, may make one.
#[repr(transparent)]
pub struct Descriptor(sys::cudnnBackendDescriptor_t);

/// A number from `cudnnBackendNumericalNote_t`, of which later versions may have more.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Note(pub u32);

/// A type that is laid out as cuDNN's `TYPE`.
pub trait Attribute {
    const TYPE: Type;
}

macro_rules! attributes {
    ($($type:ty => $name:ident,)*) => { $(impl Attribute for $type { const TYPE: Type = $name; })* };
}

attributes! {
    i64 => CUDNN_TYPE_INT64,
    f32 => CUDNN_TYPE_FLOAT,
    f64 => CUDNN_TYPE_DOUBLE,
    *mut c_void => CUDNN_TYPE_VOID_PTR,
    Descriptor => CUDNN_TYPE_BACKEND_DESCRIPTOR,
    Note => CUDNN_TYPE_NUMERICAL_NOTE,
    sys::cudnnHandle_t => CUDNN_TYPE_HANDLE,
    sys::cudnnDataType_t => CUDNN_TYPE_DATA_TYPE,
    sys::cudnnConvolutionMode_t => CUDNN_TYPE_CONVOLUTION_MODE,
    sys::cudnnBackendHeurMode_t => CUDNN_TYPE_HEUR_MODE,
}

impl Descriptor {
    pub fn new(kind: Kind) -> Result<Descriptor> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the call writes its output.
        unsafe { call!(cudnnBackendCreateDescriptor(kind, &mut raw)) }.map(|()| Descriptor(raw))
    }

    pub fn raw(&self) -> sys::cudnnBackendDescriptor_t {
        self.0
    }

    pub fn with<T: Attribute>(self, name: Name, value: &T) -> Result<Descriptor> {
        self.with_all(name, std::slice::from_ref(value))
    }

    pub fn with_all<T: Attribute>(self, name: Name, values: &[T]) -> Result<Descriptor> {
        let (count, values) = (values.len() as i64, values.as_ptr().cast_mut().cast());
        // SAFETY: the values have the type and the count that cuDNN is told, and it only reads them.
        let status = unsafe { sys::cudnnBackendSetAttribute(self.0, name, T::TYPE, count, values) };
        check(status, format_args!("setting {name:?}")).map(|()| self)
    }

    /// `what` names it in an error.
    pub fn finalised(self, what: &str) -> Result<Descriptor> {
        // SAFETY: the descriptor is ours.
        check(unsafe { sys::cudnnBackendFinalize(self.0) }, format_args!("finalising {what}")).map(|()| self)
    }

    /// Fills as much of `room` as there are values, and returns how many there are. Descriptors are filled in place.
    pub fn read<T: Attribute>(&self, name: Name, room: &mut [T]) -> Result<usize> {
        let (mut count, start) = (0, if room.is_empty() { std::ptr::null_mut() } else { room.as_mut_ptr().cast() });
        // SAFETY: the room has the type and the count that cuDNN is told.
        let status =
            unsafe { sys::cudnnBackendGetAttribute(self.0, name, T::TYPE, room.len() as i64, &mut count, start) };
        check(status, format_args!("reading {name:?}")).map(|()| count as usize)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.0) };
    }
}
