local check = require 'nn.check'

---Passes the output of each layer to the next. `#net` is the number of layers.
---@class nn.Sequential: nn.Container
local Sequential, parent = torch.class('nn.Sequential', 'nn.Container')

function Sequential:__len() return #self.modules end

local IGNORES_LEN = #setmetatable({}, { __len = function() return 1 end }) == 0

---Where LuaJIT has no `__len` for tables, keeps the raw length equal to the number of layers. Scripts edit `modules`
---themselves, so every method does this.
---@param self nn.Sequential
---@return nn.Module[] layers
local function layers_of(self)
   local layers = self.modules
   if IGNORES_LEN and #self ~= #layers then
      for i = #self + 1, #layers do rawset(self, i, false) end
      for i = #self, #layers + 1, -1 do rawset(self, i, nil) end
   end
   return layers
end

---@param self nn.Sequential
local function adopt_ends(self)
   local layers = layers_of(self)
   if #layers == 0 then
      self.output, self.gradInput = torch.Tensor(), torch.Tensor()
   else
      self.output, self.gradInput = layers[#layers].output, layers[1].gradInput
   end
end

---@param self nn.Sequential
---@param layer nn.Module
local function append(self, layer)
   check.that(layer ~= nil, '%s:add expects a module, not nil', torch.type(self))
   parent.add(self, layer)
end

function Sequential:add(layer)
   append(self, layer)
   adopt_ends(self)
   return self
end

---Puts a layer at a position, by default after the last.
---@param layer nn.Module
---@param position? integer
function Sequential:insert(layer, position)
   local last = #self.modules + 1
   position = position or last
   check.that(position >= 1 and position <= last, 'index should be contiguous to existing modules')
   append(self, layer)
   table.insert(self.modules, position, table.remove(self.modules))
   adopt_ends(self)
end

---Takes out the layer at a position, by default the last.
---@param position? integer
function Sequential:remove(position)
   position = position or #self.modules
   check.that(self.modules[position], 'index out of range')
   table.remove(self.modules, position)
   adopt_ends(self)
end

for _, method in ipairs {
   'get', 'size', 'apply', 'applyToModules', 'parameters', 'share', 'type', 'clearState', 'listModules', 'findModules',
   'replace', 'write',
} do
   Sequential[method] = function(self, ...)
      layers_of(self)
      return parent[method](self, ...)
   end
end

function Sequential:read(file, version)
   parent.read(self, file, version)
   -- In a file with cycles, the list may not be whole yet.
   if self.modules then layers_of(self) end
end

function Sequential:updateOutput(input)
   local layers = layers_of(self)
   for i = 1, #layers do input = self:rethrowErrors(layers[i], i, 'updateOutput', input) end
   self.output = input
   return input
end

---Calls a method of each layer from the last, with its input and the gradient that the one after it left.
---@param self nn.Sequential
---@param method string
---@param gives_gradient boolean whether the method returns the gradient, or an earlier pass has left it in the layer
---@param input nn.Activity
---@param gradient nn.Activity
---@param factor? number
---@return nn.Activity gradient
local function descend(self, method, gives_gradient, input, gradient, factor)
   local layers = layers_of(self)
   for i = #layers, 1, -1 do
      local layer, own_input = layers[i], input
      if i > 1 then own_input = layers[i - 1].output end
      gradient = self:rethrowErrors(layer, i, method, own_input, gradient, factor)
      if not gives_gradient then
         gradient = layer.gradInput
      elseif i > 1 and method == 'backward' then
         layer.gradInput = gradient
      end
   end
   return gradient
end

function Sequential:updateGradInput(input, gradOutput)
   self.gradInput = descend(self, 'updateGradInput', true, input, gradOutput)
   return self.gradInput
end

function Sequential:backward(input, gradOutput, scale)
   self.gradInput = descend(self, 'backward', true, input, gradOutput, scale or 1)
   return self.gradInput
end

function Sequential:accGradParameters(input, gradOutput, scale)
   descend(self, 'accGradParameters', false, input, gradOutput, scale or 1)
end

function Sequential:accUpdateGradParameters(input, gradOutput, rate)
   descend(self, 'accUpdateGradParameters', false, input, gradOutput, rate)
end

function Sequential:__tostring__()
   local route, lines = { '[input' }, {}
   for i, layer in ipairs(layers_of(self)) do
      route[i + 1] = ('(%d)'):format(i)
      lines[i] = ('\n  (%d): %s'):format(i, (tostring(layer):gsub('\n', '\n  ')))
   end
   return ('nn.Sequential {\n  %s -> output]%s\n}'):format(table.concat(route, ' -> '), table.concat(lines))
end
