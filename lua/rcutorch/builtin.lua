-- The built-in classes, and what their tensors and storages share.
local bit = require 'bit'
local ffi = require 'ffi'
local class_system = require 'rcutorch.class'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

---@class rcutorch.Class
---@field number integer how native functions name it
---@field stem string as in `torch.<stem>Tensor`
---@field conversion string the method that converts to it
---@field type string the element type: 'Byte' to 'ZDouble'
---@field bit integer the element type's bit in a set of types
---@field size integer bytes per element
---@field cuda boolean
---@field half boolean whether its elements are floats of 16 bits, of either kind
---@field complex boolean
---@field pointer_type? ffi.ctype*
---@field tensor table the metatable of its tensors
---@field storage table the metatable of its storages

local builtin = {
   ---@type rcutorch.Class[]
   classes = native.classes(),
   ---By the name of the tensor class or the storage class.
   ---@type table<string, rcutorch.Class>
   by_name = {},
}

ffi.cdef 'typedef struct { unsigned short x; } THHalf; struct rcutorch_object;'

local C_TYPES = {
   Byte = 'unsigned char', Char = 'signed char', Short = 'short', Int = 'int', Long = 'long', Half = 'THHalf',
   BFloat16 = 'uint16_t', Float = 'float', Double = 'double', ZFloat = 'complex float', ZDouble = 'complex double',
}

---@param class rcutorch.Class
---@return ffi.ctype*
function builtin.pointer_type(class)
   class.pointer_type = class.pointer_type or ffi.typeof(C_TYPES[class.type] .. '*')
   return class.pointer_type
end

local by_handle = setmetatable({}, { __mode = 'v' })

---@param handle ffi.cdata* from `cdata`
---@return Tensor|Storage|nil
function builtin.object_of(handle) return by_handle[tonumber(ffi.cast('intptr_t', handle))] end

---An opaque handle, valid while the object lives.
---@param self Tensor|Storage
---@return ffi.cdata*
local function cdata(self)
   by_handle[torch.pointer(self)] = self
   return ffi.cast('struct rcutorch_object*', torch.pointer(self))
end

---Defines `torch.<stem>Tensor` or `torch.<stem>Storage`, with the native methods that its type has.
---@param class rcutorch.Class
---@param kind 'Tensor'|'Storage'
---@param construct function
---@param methods table<string, {types: integer, call: function}>
---@return table metatable
function builtin.define(class, kind, construct, methods)
   local name = 'torch.' .. class.stem .. kind
   local metatable = class_system.define(name, { constructor = construct, factory = function() return construct() end })
   builtin.by_name[name], class[kind:lower()] = class, metatable
   for method_name, method in pairs(methods) do
      if bit.band(method.types, class.bit) ~= 0 then
         metatable[method_name] = method.call
         -- Torch7's name for the same operator, which subclasses inherit.
         if method_name:sub(1, 2) == '__' then metatable[method_name .. '__'] = method.call end
      end
   end
   metatable.cdata = cdata
   ---The bytes of one element.
   ---@return integer
   function metatable.elementSize() return class.size end
   function metatable.__tostring__(self)
      if torch.typename(self) ~= name then builtin.raise(('tostring: %s expected'):format(name)) end
      return require('rcutorch.print')[kind:lower()](self)
   end
   ---A typed pointer to the first element, or nil without a storage. Nothing checks what is done with it.
   ---@return ffi.cdata*?
   function metatable.data(self)
      local address = native.address(self)
      return address and ffi.cast(builtin.pointer_type(class), address)
   end
   return metatable
end

---Raises an error at the nearest caller outside the module.
---@param message string
---@return any never so that it can stand for a value, as in `x or raise(...)`
function builtin.raise(message)
   local level = 2
   while (debug.getinfo(level, 'S') or { source = '' }).source:find '^=rcutorch/' do level = level + 1 end
   error(message, level)
end

for _, accessor in ipairs { 'data', 'cdata' } do
   ---As the method of this name, but nil gives nil, and the pointer can be had as an integer.
   ---@param object? Tensor|Storage
   ---@param as_number? boolean
   ---@return ffi.cdata*?
   torch[accessor] = function(object, as_number)
      if not object then return nil end
      if not builtin.by_name[torch.typename(object)] then
         builtin.raise(('%s: tensor or storage expected, got %s'):format(accessor, torch.type(object)))
      end
      local pointer = object[accessor](object)
      return as_number and ffi.cast('intptr_t', pointer) or pointer
   end
end

return builtin
