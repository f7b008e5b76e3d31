//! The commonest small calls again, as plain C functions for LuaJIT's FFI. Its compiler puts those inside a script's
//! loop, which it cannot do with Lua C functions. Each declines what is unusual, and Lua then takes the general way.

use std::ffi::c_int;

use mlua::ffi::{self, lua_State};

use super::userdata::{Content, Userdata};
use crate::dtype::{DType, Element, Scalar, with_dtype};
use crate::layout::same;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// As `lua/rcutorch/quick.lua` declares it.
#[repr(C)]
pub struct QuickCalls {
    get: unsafe extern "C" fn(*const Userdata, f64) -> f64,
    set: unsafe extern "C" fn(*const Userdata, f64, f64) -> bool,
    size: unsafe extern "C" fn(*const Userdata, f64) -> f64,
    rank: unsafe extern "C" fn(*const Userdata) -> f64,
    count: unsafe extern "C" fn(*const Userdata) -> f64,
    have_same_sizes: unsafe extern "C" fn(*const Userdata, *const Userdata) -> bool,
}

pub static QUICK_CALLS: QuickCalls = QuickCalls { get, set, size, rank, count, have_same_sizes };

/// A number from 1 to `count` as a position.
#[inline(always)]
fn position(number: f64, count: usize) -> Option<usize> {
    Some((number as i64 as usize).wrapping_sub(1)).filter(|&position| position < count)
}

/// # Safety
/// `object` must be the memory of a live userdata that has one of our metatables.
#[inline(always)]
unsafe fn inspect<R>(object: *const Userdata, look: impl FnOnce(&Content) -> Option<R>) -> Option<R> {
    // SAFETY: the caller's promise.
    look(&*unsafe { Userdata::marked(object) }.filter(|own| !own.is_behind())?.content.try_borrow().ok()?)
}

/// The address of a real element of a host vector or storage.
#[inline(always)]
fn element(content: &Content, index: f64) -> Option<(usize, DType)> {
    let (storage, offset): (&Storage, usize) = match content {
        Content::Tensor(x) if x.rank() == 1 => {
            (x.storage()?, x.layout().offset() + position(index, x.count())? * x.strides()[0])
        }
        Content::Storage(storage) => (storage, position(index, storage.len())?),
        _ => return None,
    };
    let is_plain = !storage.class().cuda && !storage.dtype().is_complex() && !storage.is_behind();
    Some((is_plain.then(|| storage.locate(offset, 1).ok())??, storage.dtype()))
}

/// Gives NaN to decline.
unsafe extern "C" fn get(object: *const Userdata, index: f64) -> f64 {
    // SAFETY: `quick.lua` keeps the promise of `inspect`, and `locate` has checked that the element is there.
    let value = unsafe {
        inspect(object, |content| element(content, index))
            .map(|(address, dtype)| with_dtype!(dtype, T => (address as *const T).read().cast::<f64>()))
    };
    // LuaJIT keeps its other types in the payloads of NaNs, so an arbitrary one must not get in.
    value.filter(|value| !value.is_nan()).unwrap_or(f64::NAN)
}

/// Gives false to decline.
unsafe extern "C" fn set(object: *const Userdata, index: f64, value: f64) -> bool {
    // SAFETY: as in `get`.
    unsafe {
        inspect(object, |content| element(content, index))
            .map(|(address, dtype)| with_dtype!(dtype, T => (address as *mut T).write(Scalar::Float(value).to())))
            .is_some()
    }
}

/// # Safety
/// As `inspect`.
#[inline(always)]
unsafe fn inspect_tensor<R>(object: *const Userdata, look: impl FnOnce(&Tensor) -> Option<R>) -> Option<R> {
    // SAFETY: the caller's promise.
    unsafe { inspect(object, |content| if let Content::Tensor(x) = content { look(x) } else { None }) }
}

/// Gives 0 to decline, as do `rank` and `count`.
unsafe extern "C" fn size(object: *const Userdata, dim: f64) -> f64 {
    // SAFETY: `quick.lua` keeps the promise of `inspect`.
    unsafe { inspect_tensor(object, |x| Some(x.sizes()[position(dim, x.rank())?])) }.unwrap_or(0) as i64 as f64
}

unsafe extern "C" fn rank(object: *const Userdata) -> f64 {
    // SAFETY: as in `size`.
    unsafe { inspect_tensor(object, |x| Some(x.rank())) }.unwrap_or(0) as i64 as f64
}

unsafe extern "C" fn count(object: *const Userdata) -> f64 {
    // SAFETY: as in `size`.
    unsafe { inspect_tensor(object, |x| Some(x.count())) }.unwrap_or(0) as i64 as f64
}

/// Gives false to decline.
unsafe extern "C" fn have_same_sizes(first: *const Userdata, second: *const Userdata) -> bool {
    // SAFETY: as in `size`.
    unsafe { inspect_tensor(first, |x| inspect_tensor(second, |y| Some(same(x.sizes(), y.sizes())))) }.unwrap_or(false)
}

/// `x[i]` of a matrix or more. It makes a userdata, so it is a Lua C function; it returns nothing to decline.
pub unsafe extern "C-unwind" fn slice(lua: *mut lua_State) -> c_int {
    // SAFETY: the first argument's type is checked, it stays on the stack, and no borrow of it spans the allocation.
    unsafe {
        let (index, is_userdata) = (ffi::lua_tonumber(lua, 2), ffi::lua_type(lua, 1) == ffi::LUA_TUSERDATA);
        let slice_of = |x: &Userdata| {
            let x = x.tensor().ok().filter(|own| own.rank() > 1 && !x.is_behind())?;
            x.select(0, position(index, x.sizes()[0])?).ok()
        };
        let Some(slice) = is_userdata.then(|| Userdata::at(lua, 1)).flatten().and_then(slice_of) else { return 0 };
        Userdata::push(lua, Content::Tensor(slice));
        if ffi::lua_getmetatable(lua, 1) != 0 {
            ffi::lua_setmetatable(lua, -2);
        }
    }
    1
}
