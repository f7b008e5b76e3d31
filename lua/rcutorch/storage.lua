-- The storage classes.
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').storage
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'

local index, new_storage = native.storage_index, native.new_storage

for _, class in ipairs(builtin.classes) do
   local number = class.number
   ---Makes a storage of this class from nothing, a size, a table, `(storage [, offset [, size]])` for a window,
   ---`(file name [, shared [, size]])` for a mapping, or `(size, pointer)`.
   ---@param ... any
   ---@return Storage
   local function construct(...) return new_storage(number, ...) end
   local metatable = builtin.define(class, 'Storage', construct, methods)
   function metatable.__index(self, key)
      if type(key) == 'string' and not tonumber(key) then return rawget(metatable, key) end
      return index(self, key)
   end
   metatable.__newindex = native.storage_assign
   if not (class.cuda or class.complex) then quick.speed_up_indexing(metatable) end
end
