//! The C function behind every Lua function: it reads the arguments, runs the handler, and pushes or raises.

use std::any::Any;
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use mlua::ffi::{self, lua_State};

use crate::binding::call::{Outcome, Returned};
use crate::binding::lua::{Arg, Stack, State};
use crate::binding::registry::Entry;
use crate::binding::value::Value;
use crate::error::{Error, Result};

/// Chunks of the module's own Lua have names that start with this.
pub(super) const OWN_CHUNK: &str = "=rcutorch/";

/// Enough for a convolution over three axes.
const USUAL_ARGS: usize = 24;

/// The one upvalue of each function.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub entry: &'static Entry,
    /// A userdata that the registry keeps. It is emptied when the Lua state closes.
    pub state: *const Option<State>,
}

pub(super) unsafe extern "C-unwind" fn dispatch(lua: *mut lua_State) -> c_int {
    // SAFETY: `open` gave this closure a `Target`. Lua leaves a C function twenty free slots.
    unsafe {
        let Target { entry, state } = *ffi::lua_touserdata(lua, ffi::lua_upvalueindex(1)).cast::<Target>();
        let Some(state) = &*state else { raise(lua, entry.name, Error::invalid("the Lua state is closing")) };
        let (stack, count) = (Stack { lua, state }, ffi::lua_gettop(lua));
        let mut outcome = Outcome::default();
        if let Err(error) = attempt(stack, count, entry, &mut outcome) {
            if let Some(pushed) = stack.call_override(entry, count) {
                return pushed;
            }
            let retried = if error.is_out_of_memory() { retry(stack, count, entry, &mut outcome) } else { Err(error) };
            retried.unwrap_or_else(|error| raise(lua, entry.name, error));
        }
        let pushed = match outcome.value {
            Value::Results => {
                let pushed = outcome.results.len() as c_int;
                for result in outcome.results.drain(..) {
                    match result {
                        Returned::Argument(position) => ffi::lua_pushvalue(lua, c_int::from(position) + 1),
                        Returned::New(tensor) => stack.push_tensor(tensor),
                    }
                }
                pushed
            }
            value => stack.push(value),
        };
        if state.ctx.ledger.wants_collection(state.ctx.fusion.is_filling()) {
            collect_garbage(stack);
        }
        pushed
    }
}

/// # Safety
/// The stack must hold `count` arguments.
#[inline(always)]
unsafe fn attempt(stack: Stack, count: c_int, entry: &Entry, outcome: &mut Outcome) -> Result<()> {
    let call = || {
        // SAFETY: arguments stay on the stack for the whole call.
        let arg = |index| unsafe { stack.arg(index) };
        // Read in place: collecting them would move each several times, which costs more than reading it.
        let mut room = [const { MaybeUninit::<Arg>::uninit() }; USUAL_ARGS];
        let args: &[Arg] = match room.get_mut(..count as usize) {
            Some(places) => {
                for (place, index) in places.iter_mut().zip(1..) {
                    // SAFETY: as above.
                    unsafe { stack.arg_into(place, index) };
                }
                // SAFETY: each has just been written.
                unsafe { std::slice::from_raw_parts(places.as_ptr().cast(), places.len()) }
            }
            None => &(1..=count).map(arg).collect::<Vec<_>>(),
        };
        entry.call(&stack.state.ctx, args, outcome)?;
        if stack.state.has_seen_link.get() { publish_changes(stack.state, args) } else { Ok(()) }
    };
    stack
        .state
        .ctx
        .run_call(|| catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| Err(internal_error(&*panic))))
}

/// Tells the other handles of linked tensors that the call has resized or set.
#[cold]
fn publish_changes(state: &State, args: &[Arg]) -> Result<()> {
    state.has_seen_link.set(false);
    args.iter()
        .try_for_each(|arg| if let Arg::Tensor(userdata, _) = arg { userdata.publish(&state.ctx) } else { Ok(()) })
}

/// Frees what can be freed, in this state and then in the others, and calls again. `Context::run_call` makes that safe.
///
/// # Safety
/// As `attempt`, outside any `catch_unwind`.
#[cold]
unsafe fn retry(stack: Stack, count: c_int, entry: &Entry, outcome: &mut Outcome) -> Result<()> {
    /// Busy states may fill the room again before this one gets it.
    const MAX_ROUNDS: usize = 8;
    let ctx = &stack.state.ctx;
    let mut again = || {
        *outcome = Outcome::default();
        // SAFETY: the caller's promise.
        ctx.empty_caches().and_then(|()| unsafe { attempt(stack, count, entry, outcome) })
    };
    // To end the cycle under way, for a whole one, and for the tensors that only finalized objects held.
    // SAFETY: the caller's promise.
    (0..3).for_each(|_| unsafe { collect_garbage(stack) });
    let mut result = again();
    for _ in 0..MAX_ROUNDS {
        if !result.as_ref().is_err_and(Error::is_out_of_memory) || !ctx.ledger.inbox.ask_others_to_collect() {
            break;
        }
        result = again();
    }
    result
}

/// Frees at least the garbage that has piled up since the last time.
///
/// # Safety
/// No `catch_unwind` may lie between here and Lua.
#[cold]
unsafe fn collect_garbage(stack: Stack) {
    const LUA_GCISRUNNING: c_int = 9;
    const STEP_KILOBYTES: c_int = 1 << 20;
    // The card can work meanwhile. A failure means that the context has gone, which the next call reports.
    let _ = stack.state.ctx.devices.issue_waiting();
    let (ledger, start) = (&stack.state.ctx.ledger, Instant::now());
    // SAFETY: the caller's promise.
    let heap_kilobytes = unsafe {
        // A cycle would restart a collector that the script has stopped.
        let was_running = ffi::lua_gc(stack.lua, LUA_GCISRUNNING, 0) != 0;
        // By steps, since a full collection sweeps the heap twice.
        let finish_cycle = || while ffi::lua_gc(stack.lua, ffi::LUA_GCSTEP, STEP_KILOBYTES) == 0 {};
        finish_cycle();
        // A cycle that was already under way may have marked what has died since.
        if !ledger.has_collected_enough() {
            finish_cycle();
        }
        if !was_running {
            ffi::lua_gc(stack.lua, ffi::LUA_GCSTOP, 0);
        }
        ffi::lua_gc(stack.lua, ffi::LUA_GCCOUNT, 0)
    };
    ledger.collected((heap_kilobytes as usize) << 10, start.elapsed(), stack.state.ctx.devices.least_room());
}

#[cold]
fn internal_error(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::invalid(format_args!("internal error (panic): {}", text.unwrap_or("no message")))
}

/// Raises a string with the line of the nearest caller that is not the module's own Lua.
///
/// # Safety
/// No `catch_unwind` may lie between here and Lua.
#[cold]
pub(super) unsafe fn raise(lua: *mut lua_State, op: &str, error: Error) -> ! {
    // SAFETY: the caller's promise; `lua_getinfo` fills the fields that are read.
    unsafe {
        let mut frame: ffi::lua_Debug = std::mem::zeroed();
        let mut level = 1;
        while ffi::lua_getstack(lua, level, &mut frame) != 0
            && ffi::lua_getinfo(lua, c"S".as_ptr(), &mut frame) != 0
            && CStr::from_ptr(frame.source).to_bytes().starts_with(OWN_CHUNK.as_bytes())
        {
            level += 1;
        }
        ffi::luaL_where(lua, level);
        let message = format!("{}: {error}", op.trim_start_matches('_'));
        ffi::lua_pushlstring_(lua, message.as_ptr().cast(), message.len());
        drop((message, error));
        ffi::lua_concat(lua, 2);
        ffi::lua_error(lua)
    }
}
