//! Ctrl-C, as an error in the Lua code that is running.

use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::{mem, ptr};

use mlua::ffi::{self, lua_Debug, lua_State};

/// The state that Ctrl-C interrupts, if any.
static TARGET: AtomicPtr<lua_State> = AtomicPtr::new(ptr::null_mut());

/// Makes Ctrl-C raise an error in `state`. If `is_once`, a second one ends the process.
///
/// # Safety
/// The state must stay open until `defer` or `release` is called.
pub unsafe fn catch(state: *mut lua_State, is_once: bool) {
    TARGET.store(state, SeqCst);
    // Without SA_RESTART, so that a wait for input ends too.
    handle(on_signal as *const () as usize, if is_once { libc::SA_RESETHAND } else { 0 });
}

/// Makes Ctrl-C do nothing until the next `catch`, and forgets one that has not been raised yet.
pub fn defer() {
    let state = TARGET.swap(ptr::null_mut(), SeqCst);
    // SAFETY: `catch` was promised that the state is open.
    unsafe {
        if !state.is_null() && ffi::lua_gethook(state).is_some_and(|hook| ptr::fn_addr_eq(hook, raise as ffi::lua_Hook))
        {
            ffi::lua_sethook(state, None, 0, 0);
        }
    }
}

/// Lets Ctrl-C end the process.
pub fn release() {
    handle(libc::SIG_DFL, 0);
    defer();
}

/// Leaves the signal alone if it is ignored, as in a job that a shell script has put in the background.
fn handle(handler: libc::sighandler_t, flags: c_int) {
    // SAFETY: zeros are a valid action, and `on_signal` does only what a handler may.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            (action.sa_sigaction, action.sa_flags) = (handler, flags);
            libc::sigaction(libc::SIGINT, &action, ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(_: c_int) {
    let state = TARGET.load(SeqCst);
    if !state.is_null() {
        // SAFETY: the state is open, and LuaJIT allows this one call in a signal handler.
        unsafe { ffi::lua_sethook(state, Some(raise), ffi::LUA_MASKCALL | ffi::LUA_MASKRET | ffi::LUA_MASKCOUNT, 1) };
    }
}

unsafe extern "C-unwind" fn raise(state: *mut lua_State, _: *mut lua_Debug) {
    // SAFETY: LuaJIT calls a hook with room on the stack, and this frame has nothing to drop.
    unsafe {
        ffi::lua_sethook(state, None, 0, 0);
        ffi::lua_pushstring(state, c"interrupted!".as_ptr());
        ffi::lua_error(state);
    }
}
