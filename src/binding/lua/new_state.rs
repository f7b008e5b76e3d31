//! Running code in a Lua state of its own.

use std::ffi::{CStr, c_int};

use mlua::ffi::{self, lua_State};

unsafe extern "C-unwind" {
    /// The module's own entry, which a new state gets without a search.
    fn luaopen_rcutorch(lua: *mut lua_State) -> c_int;
}

/// Runs `source` with the module's loader and some strings as its arguments, and closes the state.
pub fn run_in_new_state(source: &[u8], arguments: &[Vec<u8>]) -> Result<(), String> {
    unsafe extern "C-unwind" fn run(lua: *mut lua_State) -> c_int {
        // SAFETY: the one argument is the pair below, and Lua leaves a C function twenty free slots.
        unsafe {
            let (source, arguments) = *ffi::lua_touserdata(lua, 1).cast::<(&[u8], &[Vec<u8>])>();
            ffi::luaL_openlibs(lua);
            if ffi::luaL_loadbuffer(lua, source.as_ptr().cast(), source.len(), c"=threads".as_ptr()) != 0 {
                ffi::lua_error(lua);
            }
            ffi::lua_pushcfunction(lua, luaopen_rcutorch);
            arguments.iter().for_each(|text| ffi::lua_pushlstring_(lua, text.as_ptr().cast(), text.len()));
            ffi::lua_call(lua, 1 + arguments.len() as c_int, 0);
        }
        0
    }
    assert!(arguments.len() < 16);
    // SAFETY: the state is this function's alone, and all that can raise runs under `lua_cpcall`.
    unsafe {
        let lua = ffi::luaL_newstate();
        if lua.is_null() {
            return Err("there is no memory for a Lua state".into());
        }
        let has_failed = ffi::lua_cpcall(lua, run, std::ptr::from_mut(&mut (source, arguments)).cast()) != 0;
        let text = if has_failed && ffi::lua_type(lua, -1) == ffi::LUA_TSTRING {
            CStr::from_ptr(ffi::lua_tostring(lua, -1))
        } else {
            c"an error"
        };
        let outcome = if has_failed { Err(text.to_string_lossy().into_owned()) } else { Ok(()) };
        ffi::lua_close(lua);
        outcome
    }
}
