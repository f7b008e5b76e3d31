-- Puts the quick calls of src/binding/lua/quick.rs in front of the general ones that they shorten.
local ffi = require 'ffi'
local native = require 'rcutorch.native'

---@class rcutorch.QuickCalls: ffi.cdata*
---@field get fun(tensor: Tensor|Storage, index: number): number
---@field set fun(tensor: Tensor|Storage, index: number, value: number): boolean
---@field size fun(tensor: Tensor, dim: number): number
---@field rank fun(tensor: Tensor): integer
---@field count fun(tensor: Tensor): integer
---@field have_same_sizes fun(first: Tensor, second: Tensor): boolean
local calls = ffi.cast([[const struct {
   double (*get)(void*, double);
   bool (*set)(void*, double, double);
   double (*size)(void*, double);
   double (*rank)(void*);
   double (*count)(void*);
   bool (*have_same_sizes)(void*, void*);
}*]], native.quick_calls())
local get, set, size, slice = calls.get, calls.set, calls.size, native.quick_slice
local rank, count, have_same_sizes = calls.rank, calls.count, calls.have_same_sizes
local type, getmetatable, rawequal = type, getmetatable, rawequal

local quick = {}

---Whether the quick calls may be given this object.
---@param metatable table
---@param object any
---@return boolean
local function suits(metatable, object)
   return type(object) == 'userdata' and rawequal(getmetatable(object), metatable)
end

---@param metatable table of a host class
function quick.speed_up_indexing(metatable)
   local index, assign = metatable.__index, metatable.__newindex
   function metatable.__index(self, key)
      if type(key) == 'number' and suits(metatable, self) then
         local value = get(self, key)
         if value == value then return value end
         return slice(self, key) or index(self, key)
      end
      return index(self, key)
   end
   function metatable.__newindex(self, key, value)
      local are_numbers = type(value) == 'number' and type(key) == 'number'
      if are_numbers and suits(metatable, self) and set(self, key, value) then return end
      return assign(self, key, value)
   end
end

---@param metatable table of a tensor class
function quick.speed_up_shape(metatable)
   local general_size, general_rank, general_count = metatable.size, metatable.dim, metatable.nElement
   local general_comparison = metatable.isSameSizeAs
   function metatable.size(self, dim)
      if type(dim) == 'number' and suits(metatable, self) then
         local found = size(self, dim)
         if found > 0 then return found end
      end
      return general_size(self, dim)
   end
   function metatable.dim(self)
      local found = suits(metatable, self) and rank(self) or 0
      return found > 0 and found or general_rank(self)
   end
   function metatable.nElement(self)
      local found = suits(metatable, self) and count(self) or 0
      return found > 0 and found or general_count(self)
   end
   function metatable.isSameSizeAs(self, other)
      if suits(metatable, self) and suits(metatable, other) and have_same_sizes(self, other) then return true end
      return general_comparison(self, other)
   end
end

return quick
