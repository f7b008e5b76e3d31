//! Raw work on the Lua stack, behind a safe interface.
//!
//! A Lua error that crosses `catch_unwind` aborts the process, and any allocation can raise one through a finalizer.
//! So `read` allocates nothing in Lua and runs inside the catch; `push` runs after it.

mod new_state;
mod push;
mod quick;
mod read;
mod userdata;
mod visit;

pub use new_state::run_in_new_state;
pub use push::push_metatable;
pub use quick::{QUICK_CALLS, slice};
pub use read::{Arg, Table};
pub use userdata::Userdata;
pub use visit::visit_few;

use std::cell::Cell;
use std::ffi::c_int;

use mlua::ffi::lua_State;

use crate::class::Class;
use crate::context::Context;

/// What the module keeps for one Lua state. The numbers are references in the Lua registry.
pub struct State {
    pub ctx: Context,
    /// Whether the running call has been given a linked tensor.
    pub has_seen_link: Cell<bool>,
    pub tensor_metatables: [c_int; Class::COUNT],
    pub storage_metatables: [c_int; Class::COUNT],
    /// The functions of `lua/rcutorch/cdata.lua`.
    pub identify_cdata: c_int,
    pub make_complex: c_int,
    pub fill_list: c_int,
    /// The function of `lua/rcutorch/class/override.lua`.
    pub find_override: c_int,
}

/// The stack of a running call.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub lua: *mut lua_State,
    pub state: &'a State,
}
