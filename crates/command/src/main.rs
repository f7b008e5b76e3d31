//! The `rcutorch` command, also installed as `th`: a LuaJIT that loads the module and hands its arguments to
//! `lua/rcutorch/command/`.

mod editor;
mod interrupt;
mod search;

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, process, ptr};

use mlua::prelude::*;
use mlua::{ffi, ffi::lua_State};

/// The names and sources of LuaJIT's own Lua modules.
const TOOLS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/tools.rs"));

fn main() {
    // SAFETY: the state is used on this thread alone, and nothing of it outlives `lua_close`.
    let status = unsafe {
        // Rust ignores it, so that `th train.lua | head` would never end.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let state = ffi::luaL_newstate();
        assert!(!state.is_null(), "there is no memory for a Lua state");
        ffi::luaL_openlibs(state);
        let status = run(Lua::get_or_init_from_ptr(state), state).unwrap_or_else(|problem| {
            eprintln!("rcutorch: {problem}");
            1
        });
        interrupt::release();
        ffi::lua_close(state);
        status
    };
    if status != 0 {
        // SAFETY: both may be called at any time. Workers may still be inside libraries, whose exit handlers must not run.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(status);
        }
    }
    process::exit(0)
}

/// Gives the exit status.
fn run(lua: &Lua, state: *mut lua_State) -> LuaResult<c_int> {
    let text = |text: &OsStr| lua.create_string(text.as_bytes());
    let program = env::current_exe()?;
    let tree = search::tree(&program);

    let host = lua.create_table()?;
    host.set("tree", text(tree.as_os_str())?)?;
    host.set("path", text(&search::lua_path(tree))?)?;
    host.set("cpath", text(&search::c_path(tree))?)?;
    host.set("tools", lua.create_sequence_from(TOOLS.iter().map(|tool| tool.0))?)?;
    host.set(
        "tool",
        lua.create_function(|_, name: String| Ok(TOOLS.iter().find(|tool| tool.0 == name).map(|tool| tool.1)))?,
    )?;
    host.set(
        "catch_interrupts",
        lua.create_function(move |_, is_once| {
            // SAFETY: `main` releases the state before it closes it.
            unsafe { interrupt::catch(state, is_once) };
            Ok(())
        })?,
    )?;
    host.set(
        "defer_interrupts",
        lua.create_function(|_, ()| {
            interrupt::defer();
            Ok(())
        })?,
    )?;
    host.set("editor", lua.create_function(|_, complete| editor::Editor::new(complete).into_lua_err())?)?;

    let words = lua.create_table()?;
    for (position, word) in env::args_os().enumerate() {
        words.set(position, text(&word)?)?;
    }
    let own = search::module(tree);
    let own = own.as_deref().map(Path::as_os_str).map(text).transpose()?;
    lua.load(include_str!("start.lua")).set_name("=rcutorch/command/start").call((host, words, own))
}
