//! Torch7's and cutorch's tensors for LuaJIT. Each module imports only from those listed after it:
//! `binding`, `formats`, `ops`, then `tensor`, `storage` and `context` together, `backend`, `layout`, `class`,
//! `dtype`, `error`.

mod backend;
mod binding;
mod class;
mod context;
mod dtype;
mod error;
mod formats;
mod layout;
mod ops;
mod storage;
mod tensor;

// A module finds Lua's functions in the program that loads it; a test binary has to link them.
#[cfg(test)]
#[link(name = "luajit-5.1")]
unsafe extern "C" {}
