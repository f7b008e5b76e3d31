-- Puts the quick calls of src/binding/lua/quick.rs in front of the general ones that they shorten.
local ffi = require 'ffi'
local native = require 'rcutorch.native'

---@class rcutorch.QuickCalls: ffi.cdata*
---@field get fun(tensor: Tensor|Storage, index: number): number
---@field set fun(tensor: Tensor|Storage, index: number, value: number): boolean
---@field size fun(tensor: Tensor, dim: number): number
local calls = ffi.cast([[const struct {
   double (*get)(void*, double);
   bool (*set)(void*, double, double);
   double (*size)(void*, double);
}*]], native.quick_calls())
local get, set, size, slice = calls.get, calls.set, calls.size, native.quick_slice
local type, getmetatable, rawequal = type, getmetatable, rawequal

local quick = {}

---Whether the quick calls may be given this object and number.
---@param metatable table
---@param object any
---@param number any
---@return boolean
local function suits(metatable, object, number)
   return type(number) == 'number' and type(object) == 'userdata' and rawequal(getmetatable(object), metatable)
end

---@param metatable table of a host class
function quick.speed_up_indexing(metatable)
   local index, assign = metatable.__index, metatable.__newindex
   function metatable.__index(self, key)
      if suits(metatable, self, key) then
         local value = get(self, key)
         if value == value then return value end
         return slice(self, key) or index(self, key)
      end
      return index(self, key)
   end
   function metatable.__newindex(self, key, value)
      if type(value) == 'number' and suits(metatable, self, key) and set(self, key, value) then return end
      return assign(self, key, value)
   end
end

---@param metatable table of a tensor class
function quick.speed_up_size(metatable)
   local general = metatable.size
   function metatable.size(self, dim)
      if suits(metatable, self, dim) then
         local found = size(self, dim)
         if found > 0 then return found end
      end
      return general(self, dim)
   end
end

return quick
