//! Torch7's and cutorch's tensors for LuaJIT. `docs/architecture.md` has the layers, which import only downwards.

mod backend;
mod binding;
mod class;
mod context;
mod dtype;
mod error;
mod formats;
mod layout;
mod memory;
mod ops;
mod tensor;
mod threading;

// A module finds Lua's functions in the program that loads it; a test binary has to link them.
#[cfg(test)]
#[link(name = "luajit-5.1")]
unsafe extern "C" {}
