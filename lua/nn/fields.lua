-- The fields in which layers keep their results and buffers.
local copying = require 'nn.copying'
local utils = require 'nn.utils'

local fields = {}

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

---Marks a class whose `output` and `gradInput` are what it was given, so that clearing or converting spares those.
---@param class table
function fields.borrow(class)
   function class:clearState() return fields.release(self, 'output', 'gradInput') end
   function class:type(name, cache)
      if name then self.output, self.gradInput = copying.activity(self.output), copying.activity(self.gradInput) end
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
   local count = #models
   for i = 1, count do
      if not rawequal(getmetatable(list[i]), getmetatable(models[i])) then list[i] = models[i].new() end
   end
   return fields.trim(list, count)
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
   if list[count + 1] == nil then return list end
   for i = #list, count + 1, -1 do list[i] = nil end
   return list
end

return fields
