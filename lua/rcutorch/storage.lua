-- The storage classes.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').storage
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'

local index, new_storage = native.storage_index, native.new_storage

---What a pointer may point to besides the elements themselves.
local PARTS = { Half = 'short*', BFloat16 = 'short*', ZFloat = 'float*', ZDouble = 'double*' }

---@param class rcutorch.Class
---@param size any
---@param value ffi.cdata* a pointer, an array or an address
local function check_memory(class, size, value)
   local name = tostring(ffi.typeof(value)):match '^ctype<(.*)>$' or ''
   local is_array = name:find '%]$'
   local function points_to(pointer_type)
      if is_array then return (pcall(ffi.new, pointer_type, value)) end
      return ffi.istype(pointer_type, value)
   end
   local is_untyped, parts = name:find 'void %*$' or name:find '^u?int64_t$', PARTS[class.type]
   if not (is_untyped or points_to(builtin.pointer_type(class)) or parts and points_to(parts)) then
      builtin.raise(("a torch.%sStorage cannot lie at a '%s': cast it to 'void *' first"):format(class.stem, name))
   end
   if is_array and (tonumber(size) or 0) * class.size > ffi.sizeof(value) then
      builtin.raise(('the array has %d bytes, too few for %s elements'):format(ffi.sizeof(value), size))
   end
end

---A storage over memory that Lua values own, which it keeps alive.
---@param class rcutorch.Class
---@param size any
---@param memory ffi.cdata*|integer
---@param owner any
---@return Storage
local function anchored(class, size, memory, owner)
   if type(memory) == 'cdata' then check_memory(class, size, memory) end
   local storage, anchor = native.anchored_storage(class.number, size, ffi.cast('intptr_t', memory))
   require('rcutorch.anchors').keep(anchor, memory, owner)
   return storage
end

for _, class in ipairs(builtin.classes) do
   local number = class.number
   ---Makes a storage of this class from nothing, a size, a table, `(storage [, offset [, size]])` for a window,
   ---`(file name [, shared [, size]])` for a mapping, or `(size, pointer or FFI array [, owner])`.
   ---@param ... any
   ---@return Storage
   local function construct(...)
      local size, memory, owner = ...
      if type(size) == 'table' then return new_storage(number, size) end
      local is_sized = type(size) == 'number' or type(size) == 'cdata'
      if is_sized and (type(memory) == 'cdata' or type(memory) == 'number' and owner) then
         return anchored(class, size, memory, owner)
      end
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
