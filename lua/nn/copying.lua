-- Copying modules, criteria and their tensors: as they are, or into another class.
local check = require 'nn.check'
local utils = require 'nn.utils'

local copying = {}

---The methods that convert a layer, and their classes.
local CONVERSIONS = {
   float = 'torch.FloatTensor', double = 'torch.DoubleTensor', half = 'torch.HalfTensor',
   cuda = 'torch.CudaTensor', cudaDouble = 'torch.CudaDoubleTensor', cudaHalf = 'torch.CudaHalfTensor',
   bfloat16 = 'torch.BFloat16Tensor', cudaBFloat16 = 'torch.CudaBFloat16Tensor',
}

---@param class table gets `float`, `cuda` and the like, which call its `type`
function copying.add_conversions(class)
   for method, name in pairs(CONVERSIONS) do
      ---As `type`, to the class in its name.
      ---@param cache? table
      ---@return self
      class[method] = function(self, cache) return self:type(name, cache) end
   end
end

---Converts every tensor that a layer's fields lead to.
---@param layer table
---@param class string
---@param cache? table
function copying.convert(layer, class, cache)
   local is_known = type(class) == 'string' and class:find 'Tensor$' and torch.getconstructortable(class)
   check.that(is_known, '%s is not a class of tensors', class)
   cache = cache or {}
   for key, value in pairs(layer) do layer[key] = utils.recursiveType(value, class, cache) end
end

---A copy of a value's tables, which may be the script's. Its tensors are the same ones, unless they need converting.
---@param value any
---@param class? string
---@param copies? table of what has been met, so that what was one object stays one
---@return any
function copying.activity(value, class, copies)
   copies = copies or {}
   if copies[value] then return copies[value] end
   if class and torch.isTensor(value) then
      copies[value] = value:type(class)
   elseif torch.type(value) == 'table' then
      copies[value] = {}
      for key, item in pairs(value) do copies[value][key] = copying.activity(item, class, copies) end
   end
   return copies[value] or value
end

---Copies of the objects, through their `write` and `read` methods. What they share, the copies share.
---@param object any
---@param later? table written once `object` has been
---@return any object
---@return any later
function copying.clone(object, later)
   local file = torch.MemoryFile('rw'):binary()
   file:writeObject(object)
   file:writeObject(later)
   file:seek(1)
   object, later = file:readObject(), file:readObject()
   file:close()
   return object, later
end

return copying
