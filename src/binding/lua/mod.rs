//! Raw work on the Lua stack, behind a safe interface.
//!
//! A Lua error that crosses `catch_unwind` aborts the process, and any allocation can raise one through a finalizer.
//! So `read` allocates nothing in Lua and runs inside the catch; `push` runs after it.

mod dispatch;
mod open;
mod overrides;
mod push;
mod quick;
mod read;
mod userdata;

pub use quick::QUICK_CALLS;
pub use read::{Arg, Table};
pub use userdata::Userdata;

use std::ffi::c_int;

use mlua::ffi::lua_State;

use crate::class::Class;
use crate::context::Context;

/// What the module keeps for one Lua state. The numbers are references in the Lua registry.
struct State {
    ctx: Context,
    tensor_metatables: [c_int; Class::COUNT],
    storage_metatables: [c_int; Class::COUNT],
    /// The functions of `lua/rcutorch/cdata.lua`.
    identify_cdata: c_int,
    make_complex: c_int,
    /// The function of `lua/rcutorch/class/override.lua`.
    find_override: c_int,
}

/// The stack of a running call.
#[derive(Clone, Copy)]
struct Stack<'a> {
    lua: *mut lua_State,
    state: &'a State,
}
