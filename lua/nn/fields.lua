-- What modules and criteria do alike with their fields.
local check = require 'nn.check'
local utils = require 'nn.utils'

local fields = {}

---The methods that convert a layer, and their classes.
local CONVERSIONS = {
   float = 'torch.FloatTensor', double = 'torch.DoubleTensor', half = 'torch.HalfTensor',
   cuda = 'torch.CudaTensor', cudaDouble = 'torch.CudaDoubleTensor', cudaHalf = 'torch.CudaHalfTensor',
}

---@param class table gets `float`, `cuda` and the like, which call its `type`
function fields.add_conversions(class)
   for method, name in pairs(CONVERSIONS) do
      class[method] = function(self, cache) return self:type(name, cache) end
   end
end

---Converts every tensor that a layer's fields lead to.
---@param layer table
---@param class string
---@param cache? table
function fields.convert(layer, class, cache)
   local is_known = type(class) == 'string' and class:find 'Tensor$' and torch.getconstructortable(class)
   check.that(is_known, '%s is not a class of tensors', class)
   cache = cache or {}
   for key, value in pairs(layer) do layer[key] = utils.recursiveType(value, class, cache) end
end

---As `nn.utils.clear`, for fields that may hold tensors of the caller or of another layer: those are left as they are.
---@generic T
---@param layer T
---@param ... string
---@return T layer
function fields.release(layer, ...)
   for _, name in ipairs { ... } do
      if torch.isTensor(layer[name]) then layer[name] = layer[name].new() else utils.clear(layer, name) end
   end
   return layer
end

---Copies of the objects, through their `write` and `read` methods. What they share, the copies share.
---@param object any
---@param later? table written once `object` has been
---@return any object
---@return table? later
function fields.copy(object, later)
   local file = torch.MemoryFile('rw'):binary()
   file:writeObject(object)
   file:writeObject(later)
   file:seek(1)
   object, later = file:readObject(), file:readObject()
   file:close()
   return object, later
end

return fields
