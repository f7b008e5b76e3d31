-- The tensor classes: their native methods, and the few that are simpler in Lua.
local apply = require 'rcutorch.apply'
local builtin = require 'rcutorch.builtin'
local methods = require('rcutorch.methods').method
local native = require 'rcutorch.native'
local quick = require 'rcutorch.quick'
local torch = require 'rcutorch.torch'

local index, assign, convert = native.index, native.assign, methods.type.call
local type, is_tensor = type, torch.isTensor

---Methods of every class.
local shared = { apply = apply.apply, map = apply.map, map2 = apply.map2, isTensor = is_tensor }

for _, class in ipairs(builtin.classes) do
   local name, number = class.stem:gsub('^Z?%u', string.lower), class.number
   shared[name] = function(self) return convert(self, number) end
end

-- As in Torch7, classes that cannot do bit operations still have the methods, which say so.
for _, name in ipairs { 'bitand', 'bitor', 'bitxor', 'cbitand', 'cbitor', 'cbitxor' } do
   shared[name] = methods[name].call
end

---As in Torch7, `torch.Tensor.type(value)` names the class of any value, or gives nil.
---@param name? string a class to convert to
---@return Tensor|string|nil
function shared.type(self, name)
   if name == nil then return torch.typename(self) end
   return convert(self, name)
end

---@return Tensor
function shared.real(self) return convert(self, torch.getdefaulttensortype()) end

for name, cut in pairs { split = native.split, chunk = native.chunk } do
   torch[name] = function(result, ...)
      if type(result) ~= 'table' then return cut(result, ...) end
      local pieces = cut(...)
      for key in pairs(result) do result[key] = nil end
      for number, piece in ipairs(pieces) do result[number] = piece end
      return result
   end
   shared[name] = torch[name]
end

---@param metatable table
local function add_indexing(metatable)
   local rawget = rawget
   function metatable.__index(self, key)
      local kind = type(key)
      if kind == 'string' then
         local method = rawget(metatable, key)
         if method ~= nil or not tonumber(key) then return method end
      elseif kind == 'userdata' and is_tensor(key) then
         return metatable.maskedSelect(self, key)
      end
      return index(self, key)
   end
   function metatable.__newindex(self, key, value)
      if type(key) ~= 'userdata' or not is_tensor(key) then return assign(self, key, value) end
      if is_tensor(value) then return metatable.maskedCopy(self, key, value) end
      return metatable.maskedFill(self, key, value)
   end
end

for _, class in ipairs(builtin.classes) do
   local metatable = builtin.define(class, 'Tensor', native.new_tensor, methods)
   for name, method in pairs(shared) do metatable[name] = method end
   add_indexing(metatable)
   quick.speed_up_size(metatable)
   if not (class.cuda or class.complex) then quick.speed_up_indexing(metatable) end
   if class.complex then
      metatable.cuda = shared.zcuda
      local construct = metatable.new
      -- Unlike the constructor, z-cutorch's `new` reads a table as sizes.
      function metatable.new(...)
         if type((...)) == 'table' then return construct(unpack((...))) end
         return construct(...)
      end
   end
end

local default_name

---@param name string a tensor class, such as 'torch.FloatTensor'
function torch.setdefaulttensortype(name)
   native.set_default_class(tostring(name))
   default_name = name
   torch.Tensor = torch.getconstructortable(name)
   torch.Storage = torch.getconstructortable((name:gsub('Tensor$', 'Storage')))
end

---@return string
function torch.getdefaulttensortype() return default_name end

---@param object Tensor|Storage
---@return table
function torch.totable(object)
   if not (is_tensor(object) or torch.isStorage(object)) then error('obj must be a Storage or a Tensor', 2) end
   return object:totable()
end
