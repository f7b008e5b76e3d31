local check = require 'nn.check'
local fields = require 'nn.fields'
local rethrow = require('nn.errors').rethrow
local watch = require 'rcutorch.profile.watch'

---The parent of layers that are made of others, which it keeps in `modules`.
---@class nn.Container: nn.Module
---@field modules nn.Module[]
local Container, parent = torch.class('nn.Container', 'nn.Module')

function Container:__init()
   parent.__init(self)
   self.modules = {}
end

---Appends a layer. Without one it does nothing.
---@param layer? nn.Module
---@return self
function Container:add(layer)
   local is_layer = layer == nil or type(layer) == 'table' and layer.updateOutput
   check.that(is_layer, '%s:add expects a module, not %s', torch.type(self), torch.type(layer))
   table.insert(self.modules, layer)
   return self
end

---The layer at a position.
---@param position integer
---@return nn.Module
function Container:get(position) return self.modules[position] end

---The number of layers.
---@return integer
function Container:size() return #self.modules end

---Calls a method of the layer at a position, so that an error says where it is.
---@param layer nn.Module
---@param position integer
---@param method string
---@param input any
---@param ... any
---@return any
function Container:rethrowErrors(layer, position, method, input, ...)
   local ok, result = watch.pcall(layer[method], layer, input, ...)
   if ok then return result end
   rethrow(result, layer, method, input, (...), ('In %d module of %s:\n'):format(position, torch.type(self)))
end

---Calls a function on each layer, but not on those inside them.
---@param visit fun(layer: nn.Module)
function Container:applyToModules(visit)
   for _, layer in ipairs(self.modules) do visit(layer) end
end

for _, method in ipairs { 'zeroGradParameters', 'updateParameters', 'reset' } do
   Container[method] = function(self, value) self:applyToModules(function(layer) layer[method](layer, value) end) end
end

for _, method in ipairs { 'training', 'evaluate' } do
   Container[method] = function(self)
      self:applyToModules(function(layer) layer[method](layer) end)
      parent[method](self)
   end
end

function Container:share(other, ...)
   for i, layer in ipairs(self.modules) do layer:share(other.modules[i], ...) end
   return self
end

---@param list Tensor[]
---@param value any a tensor, tables of them, or nil
local function gather(list, value)
   if torch.type(value) ~= 'table' then
      list[#list + 1] = value
      return
   end
   for i = 1, table.maxn(value) do gather(list, value[i]) end
end

function Container:parameters()
   local parameters, gradients = {}, {}
   for _, layer in ipairs(self.modules) do
      local own, their_gradients = layer:parameters()
      gather(parameters, own)
      gather(gradients, their_gradients)
   end
   return parameters, gradients
end

function Container:clearState()
   for _, layer in pairs(self.modules or {}) do layer:clearState() end
   return fields.release(self, 'output', 'gradInput')
end
