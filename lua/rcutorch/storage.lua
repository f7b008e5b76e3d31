-- The storage classes.
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').storage
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'

local index = native.storage_index

for _, class in ipairs(builtin.classes) do
   local metatable = builtin.define(class, 'Storage', native.new_storage, methods)
   function metatable.__index(self, key)
      if type(key) == 'string' and not tonumber(key) then return rawget(metatable, key) end
      return index(self, key)
   end
   metatable.__newindex = native.storage_assign
   if not (class.cuda or class.complex) then quick.speed_up_indexing(metatable) end
end
