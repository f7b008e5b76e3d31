//! Reading values from the stack, without raising Lua errors.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mlua::ffi;

use super::Stack;
use super::userdata::{Content, Userdata};
use crate::backend::host::reserved;
use crate::class::Class;
use crate::dtype::{Complex32, Complex64, Element};
use crate::error::{Result, ensure};

/// A Lua value, valid while it is on the stack. Where it has an identity, that is its address.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum Arg<'a> {
    /// An optional argument that was left out.
    Absent,
    Nil,
    Boolean(bool),
    Number(f64),
    /// 64-bit integer cdata.
    Integer(i64),
    Complex(Complex64),
    /// Pointer cdata.
    Pointer(usize),
    String(&'a [u8]),
    Table(Table<'a>),
    Function(usize),
    Tensor(&'a Userdata, Class),
    Storage(&'a Userdata, Class),
    Object(&'a Userdata),
    Other(&'static str, usize),
}

const LUA_TCDATA: c_int = 10;

impl<'a> Stack<'a> {
    /// # Safety
    /// `index` must be an absolute index of a value that stays on the stack for `'a`.
    #[inline(always)]
    pub unsafe fn arg(self, index: c_int) -> Arg<'a> {
        // SAFETY: the caller's promise.
        unsafe { *self.arg_into(&mut MaybeUninit::uninit(), index) }
    }

    /// Each case writes for itself: moving a value that was just written in pieces stalls the processor.
    ///
    /// # Safety
    /// As `arg`.
    #[inline(always)]
    pub unsafe fn arg_into<'p>(self, place: &'p mut MaybeUninit<Arg<'a>>, index: c_int) -> &'p mut Arg<'a> {
        let lua = self.lua;
        // SAFETY: the caller's promise; each accessor is used on its own type.
        unsafe {
            match ffi::lua_type(lua, index) {
                ffi::LUA_TNUMBER => place.write(Arg::Number(ffi::lua_tonumber(lua, index))),
                ffi::LUA_TUSERDATA => match Userdata::at(lua, index) {
                    Some(userdata) if userdata.is_linked.get() => place.write(self.linked_arg(userdata)),
                    Some(userdata) => match &*userdata.content.borrow() {
                        Content::Tensor(tensor) => place.write(Arg::Tensor(userdata, tensor.class())),
                        Content::Storage(storage) => place.write(Arg::Storage(userdata, storage.class())),
                        Content::Object(_) | Content::Collected => place.write(Arg::Object(userdata)),
                    },
                    None => place.write(Arg::Other("userdata", ffi::lua_topointer(lua, index) as usize)),
                },
                other => place.write(self.rarer_arg(index, other)),
            }
        }
    }

    #[cold]
    fn linked_arg(self, userdata: &'a Userdata) -> Arg<'a> {
        self.state.has_seen_link.set(true);
        // It fails only with a card that cannot be used, which the call will find too.
        let _ = userdata.catch_up(&self.state.ctx);
        userdata.tensor().map_or(Arg::Object(userdata), |tensor| Arg::Tensor(userdata, tensor.class()))
    }

    /// # Safety
    /// As `arg`, with the value's type.
    unsafe fn rarer_arg(self, index: c_int, lua_type: c_int) -> Arg<'a> {
        let lua = self.lua;
        // SAFETY: as in `arg`.
        unsafe {
            let address = || ffi::lua_topointer(lua, index) as usize;
            match lua_type {
                ffi::LUA_TNIL => Arg::Nil,
                ffi::LUA_TBOOLEAN => Arg::Boolean(ffi::lua_toboolean(lua, index) != 0),
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let start = ffi::lua_tolstring(lua, index, &mut length);
                    Arg::String(std::slice::from_raw_parts(start.cast(), length))
                }
                ffi::LUA_TTABLE => Arg::Table(Table { stack: self, index }),
                ffi::LUA_TFUNCTION => Arg::Function(address()),
                ffi::LUA_TTHREAD => Arg::Other("thread", address()),
                LUA_TCDATA => self.cdata(index, address()),
                _ => Arg::Other("userdata", address()),
            }
        }
    }

    /// # Safety
    /// The value at `index` must be cdata whose payload is at `payload`.
    unsafe fn cdata(self, index: c_int, payload: usize) -> Arg<'a> {
        // SAFETY: the call is protected, and `cdata.lua` names the payload's type only when it is that.
        unsafe {
            ffi::lua_rawgeti_(self.lua, ffi::LUA_REGISTRYINDEX, self.state.identify_cdata);
            ffi::lua_pushvalue(self.lua, index);
            let kind = if ffi::lua_pcall(self.lua, 1, 1, 0) == 0 { ffi::lua_tointeger_(self.lua, -1) } else { 0 };
            ffi::lua_pop(self.lua, 1);
            match kind {
                1 => Arg::Integer((payload as *const i64).read_unaligned()),
                2 => Arg::Complex((payload as *const Complex64).read_unaligned()),
                3 => Arg::Complex((payload as *const Complex32).read_unaligned().cast()),
                4 => Arg::Pointer((payload as *const usize).read_unaligned()),
                _ => Arg::Other("cdata", payload),
            }
        }
    }
}

/// Raw access to a table: no metamethod runs.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    stack: Stack<'a>,
    index: c_int,
}

impl Table<'_> {
    pub fn len(&self) -> usize {
        // SAFETY: the table is on the stack.
        unsafe { ffi::lua_objlen(self.stack.lua, self.index) }
    }

    pub fn address(&self) -> usize {
        // SAFETY: the table is on the stack.
        unsafe { ffi::lua_topointer(self.stack.lua, self.index) as usize }
    }

    /// Makes room for a key, a value and a call on it, and returns the top of the stack.
    fn reserve(&self) -> Result<c_int> {
        // SAFETY: the stack is that of the running call.
        unsafe {
            ensure!(ffi::lua_checkstack(self.stack.lua, 5) != 0, "tables are nested too deeply");
            Ok(ffi::lua_gettop(self.stack.lua))
        }
    }

    /// Shows `visit` item `number` of the list, counting from 1.
    pub fn item<R>(&self, number: usize, visit: impl FnOnce(Arg) -> Result<R>) -> Result<R> {
        let (lua, top) = (self.stack.lua, self.reserve()?);
        // SAFETY: there is room, and the item stays on the stack while `visit` has it.
        unsafe {
            ffi::lua_rawgeti_(lua, self.index, number as c_int);
            let result = visit(self.stack.arg(top + 1));
            ffi::lua_settop(lua, top);
            result
        }
    }

    /// Fills `numbers` with the items after the first `skipped`, and tells whether they are all plain numbers.
    pub fn numbers(&self, skipped: usize, numbers: &mut [f64]) -> Result<bool> {
        let (lua, top) = (self.stack.lua, self.reserve()?);
        // SAFETY: the items are pushed only if there is room for them.
        unsafe {
            let are_plain = ffi::lua_checkstack(lua, numbers.len() as c_int) != 0
                && numbers.iter_mut().zip(skipped + 1..).all(|(number, key)| {
                    ffi::lua_rawgeti_(lua, self.index, key as c_int);
                    *number = ffi::lua_tonumber(lua, -1);
                    ffi::lua_type(lua, -1) == ffi::LUA_TNUMBER
                });
            ffi::lua_settop(lua, top);
            Ok(are_plain)
        }
    }

    /// What `visit` makes of each item of the list.
    #[inline]
    pub fn items<R>(&self, mut visit: impl FnMut(Arg) -> Result<R>) -> Result<Vec<R>> {
        let (lua, top, length) = (self.stack.lua, self.reserve()?, self.len());
        let mut items = reserved(length)?;
        for number in 1..length + 1 {
            // SAFETY: as in `item`.
            unsafe {
                ffi::lua_rawgeti_(lua, self.index, number as c_int);
                let pushed = visit(self.stack.arg(top + 1)).map(|item| items.push(item));
                ffi::lua_settop(lua, top);
                pushed?;
            }
        }
        Ok(items)
    }

    /// Shows `visit` each key with its value, in no order.
    pub fn for_each(&self, mut visit: impl FnMut(Arg, Arg) -> Result<()>) -> Result<()> {
        let (lua, top) = (self.stack.lua, self.reserve()?);
        let mut result = Ok(());
        // SAFETY: there is room, the key is left as it is for `lua_next`, and both stay while `visit` has them.
        unsafe {
            ffi::lua_pushnil(lua);
            while result.is_ok() && ffi::lua_next(lua, self.index) != 0 {
                result = visit(self.stack.arg(top + 1), self.stack.arg(top + 2));
                ffi::lua_settop(lua, top + 1);
            }
            ffi::lua_settop(lua, top);
        }
        result
    }
}
