//! The only code that knows Lua.
//!
//! `api` declares each function's overloads as data, with a handler in plain Rust. `entry` calls them, and `lua` does
//! the raw stack work.

mod api;
mod call;
mod declare;
mod entry;
mod function;
mod held;
mod lua;
mod matching;
mod memo;
mod mismatch;
mod options;
mod params;
mod registry;
mod results;
mod value;
