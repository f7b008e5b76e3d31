-- What modules and criteria do alike with their fields.
local check = require 'nn.check'
local errors = require 'nn.errors'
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

---Only some classes heed the field `inplace`, which scripts set on all.
---@param layer table
---@return boolean
function fields.works_in_place(layer) return layer.inplace and layer.obeys_inplace or false end

---Whether a criterion divides by its count. Torch7 handed the field to C, for which 0 is false.
---@param criterion table
---@return boolean
function fields.averages(criterion) return criterion.sizeAverage ~= false and criterion.sizeAverage ~= 0 end

---@param value any
---@return any copy of its tables, with the same tensors
local function own_tables(value)
   if torch.type(value) ~= 'table' then return value end
   local copy = {}
   for key, item in pairs(value) do copy[key] = own_tables(item) end
   return copy
end

---Marks a class whose `output` and `gradInput` are what it was given, so that clearing or converting spares those.
---@param class table
function fields.borrow(class)
   function class:clearState() return fields.release(self, 'output', 'gradInput') end
   function class:type(name, cache)
      if name then self.output, self.gradInput = own_tables(self.output), own_tables(self.gradInput) end
      return nn.Module.type(self, name, cache)
   end
end

---The list in a field, with a tensor for each of `models` and no more.
---@param layer table
---@param name string
---@param models Tensor[] new tensors get their classes
---@return Tensor[]
function fields.list(layer, name, models)
   local list = layer[name]
   if type(list) ~= 'table' then
      list = {}
      layer[name] = list
   end
   for i = 1, #models do
      if not rawequal(getmetatable(list[i]), getmetatable(models[i])) then list[i] = models[i].new() end
   end
   return fields.trim(list, #models)
end

---The class of the indices into a tensor.
---@param x Tensor
---@return string
function fields.index_class(x) return torch.type(x):find 'Cuda' and 'torch.CudaLongTensor' or 'torch.LongTensor' end

---Removes the items after the first `count`.
---@generic T: table
---@param list T
---@param count integer
---@return T list
function fields.trim(list, count)
   for i = #list, count + 1, -1 do list[i] = nil end
   return list
end

---Draws from the uniform distribution that has this standard deviation, or by default within 1 / sqrt(inputs) of 0.
---@param deviation? number
---@param inputs integer
---@param ... Tensor? parameters, of which those that are nil are skipped
function fields.draw(deviation, inputs, ...)
   local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(inputs)
   for i = 1, select('#', ...) do
      local parameter = select(i, ...)
      if parameter then parameter:uniform(-bound, bound) end
   end
end

---Takes a step of gradient descent by accumulating straight into the parameters.
---@param layer nn.Module
---@param names table<string, string> the field of each gradient, and that of its parameter
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
function fields.step(layer, names, input, gradOutput, rate)
   local gradients = {}
   for gradient, parameter in pairs(names) do
      gradients[gradient], layer[gradient] = layer[gradient], layer[parameter]
   end
   local ok, message = pcall(layer.accGradParameters, layer, input, gradOutput, -rate)
   for gradient in pairs(names) do layer[gradient] = gradients[gradient] end
   if not ok then errors.rethrow(message, layer, 'accGradParameters', input, gradOutput) end
end

---Copies of the objects, through their `write` and `read` methods. What they share, the copies share.
---@param object any
---@param later? table written once `object` has been
---@return any object
---@return any later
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
