//! Loading the module into a Lua state.

use std::ffi::{CString, c_int};

use mlua::ffi::{self, LUA_REGISTRYINDEX, lua_State};

use super::dispatch::{OWN_CHUNK, Target, dispatch, raise};
use crate::binding::api::ENTRIES;
use crate::binding::lua::{Stack, State, push_metatable, slice, visit_few};
use crate::class::Class;
use crate::context::Context;
use crate::error::Error;

#[derive(rust_embed::Embed)]
#[folder = "lua/"]
struct LuaFiles;

/// What `require "rcutorch"` calls.
///
/// # Safety
/// Only Lua may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn luaopen_rcutorch(lua: *mut lua_State) -> c_int {
    // SAFETY: Lua leaves twenty free slots, of which fewer than ten are used, and errors may unwind from here.
    unsafe {
        push_chunk(lua, "rcutorch/check_host.lua");
        ffi::lua_call(lua, 0, 0);
        let state = new_state(lua);
        push_chunk(lua, "rcutorch/init.lua");
        push_functions(lua, state);
        push_loaders(lua);
        ffi::lua_pushcfunction(lua, slice);
        ffi::lua_pushcfunction(lua, visit_few);
        ffi::lua_call(lua, 4, 1);
    }
    1
}

/// # Safety
/// As `Stack::push`.
unsafe fn push_chunk(lua: *mut lua_State, file: &str) {
    let name = CString::new(format!("{OWN_CHUNK}{}", file.trim_start_matches("rcutorch/"))).unwrap_or_default();
    // SAFETY: the caller's promise; the text and the name outlive the call.
    unsafe {
        let Some(source) = LuaFiles::get(file) else { raise(lua, "rcutorch", Error::invalid(format!("no {file}"))) };
        if ffi::luaL_loadbuffer(lua, source.data.as_ptr().cast(), source.data.len(), name.as_ptr()) != 0 {
            ffi::lua_error(lua);
        }
    }
}

/// Pushes a table that has, under each embedded file's name, a function that compiles it, or that gives its text
/// when it is called with `true`.
///
/// # Safety
/// As `Stack::push`.
unsafe fn push_loaders(lua: *mut lua_State) {
    unsafe extern "C-unwind" fn compile(lua: *mut lua_State) -> c_int {
        // SAFETY: the upvalue is a string.
        unsafe {
            let file = std::ffi::CStr::from_ptr(ffi::lua_tostring(lua, ffi::lua_upvalueindex(1))).to_string_lossy();
            match (ffi::lua_toboolean(lua, 1) != 0).then(|| LuaFiles::get(&file)).flatten() {
                Some(source) => ffi::lua_pushlstring_(lua, source.data.as_ptr().cast(), source.data.len()),
                None => push_chunk(lua, &file),
            }
        }
        1
    }
    // SAFETY: the caller's promise.
    unsafe {
        ffi::lua_newtable(lua);
        for file in LuaFiles::iter() {
            ffi::lua_pushlstring_(lua, file.as_ptr().cast(), file.len());
            ffi::lua_pushvalue(lua, -1);
            ffi::lua_pushcclosure(lua, compile, 1);
            ffi::lua_rawset(lua, -3);
        }
    }
}

/// # Safety
/// As `Stack::push`.
unsafe fn new_state(lua: *mut lua_State) -> *const Option<State> {
    unsafe extern "C-unwind" fn close(lua: *mut lua_State) -> c_int {
        // SAFETY: only the collector reaches this function, with the state's userdata, once no call is running.
        unsafe { *ffi::lua_touserdata(lua, 1).cast::<Option<State>>() = None };
        0
    }
    const { assert!(align_of::<State>() <= 8, "Lua aligns userdata to 8 bytes") };

    // SAFETY: the caller's promise; the userdata is written before anything can read it.
    unsafe {
        let keep = || ffi::luaL_ref(lua, LUA_REGISTRYINDEX);
        let metatables = |name: fn(Class) -> String| {
            let mut references = [0; Class::COUNT];
            for class in Class::all() {
                push_metatable(lua, &name(class));
                references[class.number()] = keep();
            }
            references
        };
        push_chunk(lua, "rcutorch/cdata.lua");
        ffi::lua_call(lua, 0, 3);
        push_chunk(lua, "rcutorch/class/override.lua");
        ffi::lua_call(lua, 0, 1);
        let state = State {
            find_override: keep(),
            fill_list: keep(),
            make_complex: keep(),
            identify_cdata: keep(),
            tensor_metatables: metatables(|class| class.to_string()),
            storage_metatables: metatables(Class::storage_name),
            ctx: Context::new(),
            has_seen_link: Default::default(),
        };
        let place = ffi::lua_newuserdata(lua, size_of::<Option<State>>()).cast::<Option<State>>();
        place.write(Some(state));
        ffi::lua_newtable(lua);
        ffi::lua_pushcfunction(lua, close);
        ffi::lua_setfield(lua, -2, c"__gc".as_ptr());
        ffi::lua_setmetatable(lua, -2);
        keep();
        place
    }
}

/// Pushes a list of `{scope, name, types, function}`, which `init.lua` deals out.
///
/// # Safety
/// As `Stack::push`, with the state that `new_state` made.
unsafe fn push_functions(lua: *mut lua_State, state: *const Option<State>) {
    // SAFETY: the caller's promise; each `Target` is written before its closure exists.
    unsafe {
        let Some(stack) = (*state).as_ref().map(|state| Stack { lua, state }) else { return ffi::lua_pushnil(lua) };
        ffi::lua_createtable(lua, ENTRIES.len() as c_int, 0);
        for (entry, number) in ENTRIES.iter().zip(1..) {
            stack.push(entry.summary());
            ffi::lua_newuserdata(lua, size_of::<Target>()).cast::<Target>().write(Target { entry, state });
            ffi::lua_pushcclosure(lua, dispatch, 1);
            ffi::lua_rawseti_(lua, -2, 4);
            ffi::lua_rawseti_(lua, -2, number);
        }
    }
}
