//! Passing a call of `torch.f(object)` on to the function that the object's class has for it.

use std::ffi::c_int;

use mlua::ffi;

use crate::binding::function::Scope;
use crate::binding::lua::Stack;
use crate::binding::registry::Entry;

impl Stack<'_> {
    /// Calls the function that an argument's class has for the entry, if any, and returns the count of its results.
    ///
    /// # Safety
    /// The stack must hold just the `count` arguments, and no `catch_unwind` may lie between here and Lua.
    #[cold]
    pub(super) unsafe fn call_override(self, entry: &Entry, count: c_int) -> Option<c_int> {
        let lua = self.lua;
        // SAFETY: the caller's promise, and there is room for a second copy of the arguments.
        unsafe {
            if entry.scope != Scope::torch || ffi::lua_checkstack(lua, count + 2) == 0 {
                return None;
            }
            ffi::lua_rawgeti_(lua, ffi::LUA_REGISTRYINDEX, self.state.find_override);
            ffi::lua_pushlstring_(lua, entry.name.as_ptr().cast(), entry.name.len());
            (1..=count).for_each(|index| ffi::lua_pushvalue(lua, index));
            ffi::lua_call(lua, count + 1, 1);
            if ffi::lua_type(lua, -1) != ffi::LUA_TFUNCTION {
                ffi::lua_pop(lua, 1);
                return None;
            }
            ffi::lua_insert(lua, 1);
            ffi::lua_call(lua, count, ffi::LUA_MULTRET);
            Some(ffi::lua_gettop(lua))
        }
    }
}
