//! Where Lua enters the module: loading it, and the C function behind each of its functions.

mod dispatch;
mod open;
mod overrides;
