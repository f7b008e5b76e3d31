-- The storage classes.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').storage
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'

local index, new_storage = native.storage_index, native.new_storage

---What a pointer may point to besides the elements themselves.
local PARTS = { Half = 'short*', ZFloat = 'float*', ZDouble = 'double*' }

---@param class rcutorch.Class
---@param value ffi.cdata*
local function check_pointer(class, value)
   local name = tostring(ffi.typeof(value)):match '^ctype<(.*%*)>$'
   if not name or name:find 'void %*$' or ffi.istype(builtin.pointer_type(class), value) then return end
   if PARTS[class.type] and ffi.istype(PARTS[class.type], value) then return end
   builtin.raise(("a torch.%sStorage cannot lie at a '%s': cast it to 'void *' first"):format(class.stem, name))
end

for _, class in ipairs(builtin.classes) do
   local number = class.number
   ---Makes a storage of this class from nothing, a size, a table, `(storage [, offset [, size]])` for a window,
   ---`(file name [, shared [, size]])` for a mapping, or `(size, pointer)`.
   ---@param ... any
   ---@return Storage
   local function construct(...)
      local _, second = ...
      if type(second) == 'cdata' then check_pointer(class, second) end
      return new_storage(number, ...)
   end
   local metatable = builtin.define(class, 'Storage', construct, methods)
   function metatable.__index(self, key)
      if type(key) == 'string' and not tonumber(key) then return rawget(metatable, key) end
      return index(self, key)
   end
   metatable.__newindex = native.storage_assign
   if not (class.cuda or class.complex) then quick.speed_up_indexing(metatable) end
end
