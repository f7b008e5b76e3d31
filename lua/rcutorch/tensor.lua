-- The tensor classes: their native methods, and the few that are simpler in Lua.
local apply = require 'rcutorch.apply'
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').method
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'
local torch = require 'rcutorch.torch'

local index, assign, new_tensor, convert = native.index, native.assign, native.new_tensor, methods.type.call
local type, is_tensor = type, torch.isTensor

---Methods of every class.
local shared = { apply = apply.apply, map = apply.map, map2 = apply.map2, isTensor = is_tensor }

for _, class in ipairs(builtin.classes) do
   local name, number = class.conversion, class.number
   ---Converts to the class that the method is named after. A tensor of that class is returned itself.
   ---@return Tensor
   shared[name] = function(self) return convert(self, number) end
end

-- As in Torch7, classes that cannot do bit operations still have the methods, which say so.
for _, name in ipairs { 'bitand', 'bitor', 'bitxor', 'cbitand', 'cbitor', 'cbitxor' } do
   shared[name] = methods[name].call
end

-- As in Torch7, `torch.Tensor.type(value)` names the class of any value, or gives nil.
---The name of the class; or `x` in another class, copied unless that is its own.
---@overload fun(x: Tensor): string
---@overload fun(x: Tensor, name: string): Tensor
function shared.type(self, name)
   if name == nil then return torch.typename(self) end
   return convert(self, name)
end

---Converts to the default class.
---@return Tensor
function shared.real(self) return convert(self, torch.getdefaulttensortype()) end

---@param cut function
---@param result any a table to fill, or else the first argument of `cut`
---@return Tensor[]
local function pieces_of(cut, result, ...)
   if type(result) ~= 'table' then return cut(result, ...) end
   local pieces = cut(...)
   for key in pairs(result) do result[key] = nil end
   for number, piece in ipairs(pieces) do result[number] = piece end
   return result
end

---Views of `size` slices each along `dim`, by default 1; the last may be shorter. A table in front is filled.
---@overload fun(x: Tensor, size: integer, dim?: integer): Tensor[]
---@overload fun(result: table, x: Tensor, size: integer, dim?: integer): Tensor[]
function torch.split(...) return pieces_of(native.split, ...) end

---As `split`, into at most `count` views.
---@overload fun(x: Tensor, count: integer, dim?: integer): Tensor[]
---@overload fun(result: table, x: Tensor, count: integer, dim?: integer): Tensor[]
function torch.chunk(...) return pieces_of(native.chunk, ...) end

shared.split, shared.chunk = torch.split, torch.chunk

---It must be a tail call of `__index`.
---@param name string of a field that the class does not have
---@return function?
local function lacking(name)
   local caller = methods[name] and debug.getinfo(2, 'fl')
   return caller and require 'rcutorch.lacking'(caller.func, caller.currentline, name) and methods[name].call or nil
end

---@param key Tensor
---@return Tensor key unless no mask is of its class
local function as_mask(key)
   local class = builtin.by_name[torch.typename(key)]
   if not class or class.cuda or class.type == 'Byte' then return key end
   return builtin.raise(('x[key] takes a mask, not a %s: for indices, write x[{key}]'):format(torch.typename(key)))
end

---@param metatable table
local function add_indexing(metatable)
   local rawget = rawget
   function metatable.__index(self, key)
      local kind = type(key)
      if kind == 'string' then
         local method = rawget(metatable, key)
         if method ~= nil then return method end
         if not tonumber(key) then return lacking(key) end
      elseif kind == 'userdata' and is_tensor(key) then
         return metatable.maskedSelect(self, as_mask(key))
      end
      return index(self, key)
   end
   function metatable.__newindex(self, key, value)
      if type(key) ~= 'userdata' or not is_tensor(key) then return assign(self, key, value) end
      if is_tensor(value) then return metatable.maskedCopy(self, as_mask(key), value) end
      return metatable.maskedFill(self, as_mask(key), value)
   end
end

for _, class in ipairs(builtin.classes) do
   local number = class.number
   ---Makes a tensor of this class from nothing, sizes, LongStorages of sizes and strides, or nested tables; or a view
   ---of a tensor, or of `(storage [, offset, sizes [, strides]])`.
   ---@param ... any
   ---@return Tensor
   local function construct(...) return new_tensor(number, ...) end
   local metatable = builtin.define(class, 'Tensor', construct, methods)
   for name, method in pairs(shared) do metatable[name] = method end
   add_indexing(metatable)
   quick.speed_up_shape(metatable)
   if not (class.cuda or class.complex) then quick.speed_up_indexing(metatable) end
   if class.complex then
      metatable.cuda = shared.zcuda
      -- Unlike the constructor, z-cutorch's `new` reads a table as sizes.
      function metatable.new(...)
         if type((...)) == 'table' then return construct(unpack((...))) end
         return construct(...)
      end
   end
end

local default_name

---Chooses the class of `torch.Tensor`, `torch.Storage`, and results that no operand decides.
---@param name string a tensor class, such as 'torch.FloatTensor'
function torch.setdefaulttensortype(name)
   native.set_default_class(tostring(name))
   default_name = name
   torch.Tensor = torch.getconstructortable(name)
   torch.Storage = torch.getconstructortable((name:gsub('Tensor$', 'Storage')))
end

---The name of the default class.
---@return string
function torch.getdefaulttensortype() return default_name end

---The elements as nested tables.
---@param object Tensor|Storage
---@return table
function torch.totable(object)
   if not (is_tensor(object) or torch.isStorage(object)) then error('obj must be a Storage or a Tensor', 2) end
   return object:totable()
end
