//! `apply`, `map` and `map2` of a few elements, for which `lua/rcutorch/apply/` would take longer to start than to run.
//!
//! The callback may do anything to the tensors, or raise an error. So nothing is held while it runs, and each element is
//! found afresh.

use std::ffi::c_int;

use mlua::ffi::{self, lua_State};

use super::userdata::Userdata;
use crate::dtype::{DType, Element, Scalar, with_dtype};

/// From this many elements, a loop that LuaJIT compiles with the callback pays for its start.
const MANY: usize = 32;

/// All that would show that a tensor has been resized.
#[derive(Clone, Copy, PartialEq)]
struct Mark {
    dtype: DType,
    address: usize,
    count: usize,
    capacity: usize,
    /// A digest of the sizes and strides.
    shape: usize,
}

/// A real host tensor's mark, and the offset of the element at a row-major position from its first.
#[inline(always)]
fn find(object: &Userdata, mut position: usize) -> Option<(Mark, usize)> {
    let x = object.tensor().ok().filter(|_| !object.is_behind())?;
    let storage = x.storage().filter(|own| !own.class().cuda && !own.dtype().is_complex() && !own.is_behind())?;
    let (count, mut shape, mut offset) = (x.count(), 0usize, 0);
    if position >= count {
        return None;
    }
    for (&size, &stride) in x.sizes().iter().zip(x.strides()).rev() {
        shape = (shape.rotate_left(21) ^ size).rotate_left(21) ^ stride;
        let (outer, along) = if position < size { (0, position) } else { (position / size, position % size) };
        (position, offset) = (outer, offset + along * stride);
    }
    let address = storage.locate(x.layout().offset(), offset + 1).ok()?;
    Some((Mark { dtype: storage.dtype(), address, count, capacity: storage.len(), shape }, offset))
}

/// Takes a function that stores what is not a plain number, the callback, and one to three tensors. Gives true once it
/// has visited them, false if the callback resized one, and nothing to decline.
pub unsafe extern "C-unwind" fn visit_few(lua: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with its own state, and leaves room on the stack.
    unsafe {
        // In a coroutine the callback may yield, which it could not do through this function.
        let is_in_coroutine = ffi::lua_pushthread(lua) == 0;
        ffi::lua_pop(lua, 1);
        let outcome = match ffi::lua_gettop(lua) - 2 {
            _ if is_in_coroutine => None,
            1 => visit::<1>(lua),
            2 => visit::<2>(lua),
            3 => visit::<3>(lua),
            _ => None,
        };
        outcome.inspect(|&is_whole| ffi::lua_pushboolean(lua, is_whole.into())).is_some().into()
    }
}

/// # Safety
/// The stack is that of `visit_few`, with so many tensors.
unsafe fn visit<const N: usize>(lua: *mut lua_State) -> Option<bool> {
    const STORE: c_int = 1;
    const CALLBACK: c_int = 2;
    const RECEIVER: c_int = 3;
    // SAFETY: the arguments' types are checked, and they stay on the stack. `find` has checked each element's bounds
    // since Lua last ran, and an error unwinds past nothing that needs dropping.
    unsafe {
        let object =
            |index: c_int| (ffi::lua_type(lua, index) == ffi::LUA_TUSERDATA).then(|| Userdata::at(lua, index))?;
        let marked =
            |index: c_int| object(index).and_then(|x| Some((x, find(x, x.tensor().ok()?.count().checked_sub(1)?)?.0)));
        let mut tensors = [marked(RECEIVER)?; N];
        let (receiver, Mark { dtype, count, .. }) = tensors[0];
        for (number, tensor) in tensors.iter_mut().enumerate().skip(1) {
            *tensor =
                marked(RECEIVER + number as c_int).filter(|(_, mark)| (mark.dtype, mark.count) == (dtype, count))?;
        }
        if count >= MANY
            || ffi::lua_type(lua, CALLBACK) != ffi::LUA_TFUNCTION
            || receiver.tensor().ok()?.overlaps_itself()
        {
            return None;
        }
        let locate = |(x, mark): (&Userdata, Mark), position: usize| {
            find(x, position).filter(|(now, _)| *now == mark).map(|(_, offset)| (mark.address, offset))
        };
        let visit_one = |position: usize| {
            ffi::lua_pushvalue(lua, CALLBACK);
            for tensor in tensors {
                let (first, offset) = locate(tensor, position)?;
                let value = with_dtype!(dtype, T => (first as *const T).add(offset).read().cast::<f64>());
                // LuaJIT keeps its other types in the payloads of NaNs.
                ffi::lua_pushnumber(lua, if value.is_nan() { f64::NAN } else { value });
            }
            ffi::lua_call(lua, N as c_int, 1);
            let (first, offset) = locate(tensors[0], position)?;
            if ffi::lua_type(lua, -1) == ffi::LUA_TNUMBER {
                let value = Scalar::Float(ffi::lua_tonumber(lua, -1));
                with_dtype!(dtype, T => (first as *mut T).add(offset).write(value.to()));
            } else if ffi::lua_toboolean(lua, -1) != 0 {
                [STORE, RECEIVER, -3].into_iter().for_each(|index| ffi::lua_pushvalue(lua, index));
                ffi::lua_pushnumber(lua, offset as f64);
                ffi::lua_call(lua, 3, 0);
            }
            ffi::lua_settop(lua, CALLBACK + N as c_int);
            Some(())
        };
        Some((0..count).try_for_each(visit_one).is_some() && tensors[1..].iter().all(|&x| locate(x, 0).is_some()))
    }
}
