//! Pushing results. This can raise Lua errors, which unwind through these frames.

use std::ffi::c_int;

use mlua::ffi::{self, LUA_REGISTRYINDEX};

use super::Stack;
use super::userdata::{Content, Userdata, collect};
use crate::binding::value::Value;
use crate::tensor::Tensor;

impl Stack<'_> {
    /// Returns how many values it pushed.
    ///
    /// # Safety
    /// The stack must have room for four values, and no `catch_unwind` may lie between here and Lua.
    pub unsafe fn push(self, value: Value) -> c_int {
        let lua = self.lua;
        // SAFETY: the caller's promise; containers make room for their items.
        unsafe {
            match value {
                Value::Results => return 0,
                Value::Nil => ffi::lua_pushnil(lua),
                Value::Boolean(value) => ffi::lua_pushboolean(lua, value.into()),
                Value::Number(value) => self.push_number(value),
                Value::Complex(value) => {
                    ffi::lua_rawgeti_(lua, LUA_REGISTRYINDEX, self.state.make_complex);
                    self.push_number(value.re);
                    self.push_number(value.im);
                    ffi::lua_call(lua, 2, 1);
                }
                Value::Bytes(bytes) => ffi::lua_pushlstring_(lua, bytes.as_ptr().cast(), bytes.len()),
                Value::Argument(position) => ffi::lua_pushvalue(lua, position as c_int + 1),
                Value::Tensor(tensor) => self.push_tensor(tensor),
                Value::Linked(link) => {
                    self.push_tensor(link.tensor.clone());
                    Userdata::at(lua, -1).expect("it has just been pushed").set_link(Some(link));
                }
                Value::Storage(storage) => {
                    let metatable = self.state.storage_metatables[storage.class().number()];
                    self.push_instance(Content::Storage(storage), metatable);
                }
                Value::Object(class, object) => {
                    Userdata::push(lua, Content::Object(object));
                    push_metatable(lua, class);
                    ffi::lua_setmetatable(lua, -2);
                }
                Value::List(items) => self.push_list(items.into_iter(), |item| self.push_one(item)),
                Value::Tensors(tensors) => self.push_list(tensors.into_iter(), |tensor| self.push_tensor(tensor)),
                Value::Numbers(mut numbers, sizes) => {
                    numbers.iter_mut().for_each(|number| *number = harmless(*number));
                    self.push_nested(&numbers, &sizes);
                }
                Value::Map(pairs) => {
                    self.make_room();
                    ffi::lua_createtable(lua, 0, pairs.len() as c_int);
                    for (key, value) in pairs {
                        self.push_one(key);
                        self.push_one(value);
                        ffi::lua_rawset(lua, -3);
                    }
                }
                Value::Many(values) => {
                    let push_with_room = |value| {
                        self.make_room();
                        self.push(value)
                    };
                    return values.into_iter().map(push_with_room).sum();
                }
            }
        }
        1
    }

    /// # Safety
    /// No `catch_unwind` may lie between here and Lua.
    unsafe fn make_room(self) {
        // SAFETY: the caller's promise.
        unsafe { ffi::luaL_checkstack(self.lua, 6, c"too many results".as_ptr()) }
    }

    /// # Safety
    /// As `push`, and `push_item` must push one value.
    #[inline]
    unsafe fn push_list<T>(self, items: impl ExactSizeIterator<Item = T>, push_item: impl Fn(T)) {
        // SAFETY: the caller's promise.
        unsafe {
            self.make_room();
            ffi::lua_createtable(self.lua, items.len() as c_int, 0);
            for (item, number) in items.zip(1..) {
                push_item(item);
                ffi::lua_rawseti_(self.lua, -2, number);
            }
        }
    }

    /// # Safety
    /// As `push`, and the numbers must be `harmless`.
    unsafe fn push_nested(self, numbers: &[f64], sizes: &[usize]) {
        /// From this length, compiled Lua fills a list sooner than two calls for each item.
        const LONG_LIST: usize = 32;
        let lua = self.lua;
        // SAFETY: the caller's promise.
        unsafe {
            match sizes {
                [size, inner @ ..] if !inner.is_empty() => {
                    self.push_list(numbers.chunks(numbers.len() / size), |part| self.push_nested(part, inner));
                }
                _ if numbers.len() >= LONG_LIST => {
                    self.make_room();
                    ffi::lua_createtable(lua, numbers.len() as c_int, 0);
                    ffi::lua_rawgeti_(lua, LUA_REGISTRYINDEX, self.state.fill_list);
                    ffi::lua_pushvalue(lua, -2);
                    ffi::lua_pushnumber(lua, numbers.as_ptr() as usize as f64);
                    ffi::lua_pushnumber(lua, numbers.len() as f64);
                    ffi::lua_call(lua, 3, 0);
                }
                _ => self.push_list(numbers.iter(), |&number| self.push_number(number)),
            }
        }
    }

    /// # Safety
    /// As `push`.
    unsafe fn push_one(self, value: Value) {
        // SAFETY: the caller's promise.
        unsafe {
            let top = ffi::lua_gettop(self.lua);
            self.push(value);
            ffi::lua_settop(self.lua, top + 1);
        }
    }

    /// # Safety
    /// As `push`.
    #[inline]
    unsafe fn push_number(self, value: f64) {
        // SAFETY: the caller's promise.
        unsafe { ffi::lua_pushnumber(self.lua, harmless(value)) }
    }

    /// # Safety
    /// As `push`.
    #[inline]
    pub unsafe fn push_tensor(self, tensor: Tensor) {
        let metatable = self.state.tensor_metatables[tensor.class().number()];
        // SAFETY: the caller's promise.
        unsafe { self.push_instance(Content::Tensor(tensor), metatable) }
    }

    /// # Safety
    /// As `push`.
    #[inline]
    unsafe fn push_instance(self, content: Content, metatable: c_int) {
        // SAFETY: the caller's promise, and the reference is to a table.
        unsafe {
            Userdata::push(self.lua, content);
            ffi::lua_rawgeti_(self.lua, LUA_REGISTRYINDEX, metatable);
            ffi::lua_setmetatable(self.lua, -2);
        }
    }
}

/// LuaJIT keeps its other types in the payloads of NaNs, so an arbitrary one must not get in.
#[inline]
fn harmless(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

/// Pushes the table that the registry holds under a class's name, made if need be, with our finalizer in it.
///
/// # Safety
/// As `Stack::push`.
pub unsafe fn push_metatable(lua: *mut ffi::lua_State, class: &str) {
    // SAFETY: the caller's promise; at most three values are added to the stack.
    unsafe {
        let push_text = |text: &str| ffi::lua_pushlstring_(lua, text.as_ptr().cast(), text.len());
        push_text(class);
        if ffi::lua_rawget(lua, LUA_REGISTRYINDEX) != ffi::LUA_TTABLE {
            ffi::lua_pop(lua, 1);
            ffi::lua_newtable(lua);
            push_text(class);
            ffi::lua_pushvalue(lua, -2);
            ffi::lua_rawset(lua, LUA_REGISTRYINDEX);
        }
        push_text("__gc");
        ffi::lua_pushcfunction(lua, collect);
        ffi::lua_rawset(lua, -3);
    }
}
