-- Containers that give each of their layers one part of the input.
local branches = require 'nn.containers.branches'
local check = require 'nn.check'
local fields = require 'nn.fields'

---Calls a method of the first `count` layers, each with its own input and gradient.
---@param self nn.Container
---@param method string
---@param results table
---@param count integer
---@param inputs nn.Activity
---@param gradients any
---@param ... number
---@return table results
local function run_each(self, method, results, count, inputs, gradients, ...)
   local layers = self.modules
   if method == 'updateOutput' then
      for i = 1, count do results[i] = self:rethrowErrors(layers[i], i, method, inputs[i]) end
   else
      branches.items(gradients, 'gradOutput', count)
      for i = 1, count do results[i] = self:rethrowErrors(layers[i], i, method, inputs[i], gradients[i], ...) end
   end
   return fields.trim(results, count)
end

---@param class table
---@param divide fun(self: any, input: nn.Activity, gradOutput: nn.Activity): integer, nn.Activity, nn.Activity
local function add_accumulation(class, divide)
   for _, method in ipairs { 'accGradParameters', 'accUpdateGradParameters' } do
      class[method] = function(self, input, gradOutput, scale)
         local count, inputs, gradients = divide(self, input, gradOutput)
         run_each(self, method, {}, count, inputs, gradients, scale or 1)
      end
   end
end

---Gives each item of a table to the layer at its position, and returns a table of their outputs.
---@class nn.ParallelTable: nn.Container
local ParallelTable, Container = torch.class('nn.ParallelTable', 'nn.Container')

function ParallelTable:__init()
   Container.__init(self)
   self.output, self.gradInput = {}, {}
end

---@param self nn.ParallelTable
---@param input nn.Activity
---@param gradOutput? nn.Activity
---@return integer count
---@return nn.Activity inputs
---@return nn.Activity? gradients
local function by_layer(self, input, gradOutput)
   return #self.modules, branches.items(input, 'input', #self.modules), gradOutput
end

function ParallelTable:updateOutput(input) return run_each(self, 'updateOutput', self.output, by_layer(self, input)) end

function ParallelTable:updateGradInput(input, gradOutput)
   self.gradInput = run_each(self, 'updateGradInput', self.gradInput or {}, by_layer(self, input, gradOutput))
   return self.gradInput
end

add_accumulation(ParallelTable, by_layer)
ParallelTable.__tostring__ = branches.draw

---Gives each slice of a tensor to the layer at its position, and joins their outputs.
---@class nn.Parallel: nn.Container
local Parallel = torch.class('nn.Parallel', 'nn.Container')

---@param inputDimension? integer along which the input is sliced. Without the two, it only holds layers.
---@param outputDimension? integer along which the outputs are joined
function Parallel:__init(inputDimension, outputDimension)
   Container.__init(self)
   self.inputDimension = inputDimension and check.integer(inputDimension, 'inputDimension', 1)
   self.outputDimension = outputDimension and check.integer(outputDimension, 'outputDimension', 1)
end

---@param self nn.Parallel
---@param input Tensor
---@param gradOutput? Tensor
---@return integer count
---@return Tensor[] inputs
---@return any gradients if there is a gradOutput
local function by_slice(self, input, gradOutput)
   local dim, slices = check.dimension(input, self.inputDimension), {}
   local count = input:size(dim)
   check.that(count <= #self.modules, 'the input has %d slices for %d modules', count, #self.modules)
   for i = 1, count do slices[i] = input:select(dim, i) end
   return count, slices, gradOutput and branches.divide(gradOutput, branches.outputs(self, count), self.outputDimension)
end

function Parallel:updateOutput(input)
   local outputs = run_each(self, 'updateOutput', {}, by_slice(self, input))
   return branches.join(self.output, outputs, (check.dimension(outputs[1], self.outputDimension)))
end

function Parallel:updateGradInput(input, gradOutput)
   local count, inputs, gradients = by_slice(self, input, gradOutput)
   self.gradInput:resize(input:size())
   for i = 1, count do
      local gradient = self:rethrowErrors(self.modules[i], i, 'updateGradInput', inputs[i], gradients[i])
      local slice = self.gradInput:narrow(self.inputDimension, i, 1)
      if gradient then slice:copy(gradient) else slice:zero() end
   end
   return self.gradInput
end

add_accumulation(Parallel, by_slice)
Parallel.__tostring__ = branches.draw

---Applies one layer to every item of a table, by way of as many clones as that takes.
---@class nn.MapTable: nn.Container
local MapTable = torch.class('nn.MapTable', 'nn.Container')

local SHARED = { 'weight', 'bias', 'gradWeight', 'gradBias' }

---@param module? nn.Module
---@param shared? boolean whether the clones share its parameters; true by default
function MapTable:__init(module, shared)
   Container.__init(self)
   self.shared, self.sharedparams, self.output, self.gradInput = shared ~= false, { unpack(SHARED) }, {}, {}
   if module then self:add(module) end
end

function MapTable:add(layer)
   check.that(not self.module, 'Single module required')
   self.module = layer
   return Container.add(self, layer)
end

---@param self nn.MapTable
---@param count integer
local function extend(self, count)
   check.that(self.module, 'there is no module to apply')
   local layers = self.modules
   layers[1] = self.module
   for i = #layers + 1, count do
      layers[i] = self.module:clone(unpack(self.shared ~= false and (self.sharedparams or SHARED) or {}))
   end
end

---Makes or drops clones, so that there are `count` layers.
---@param count integer
function MapTable:resize(count)
   extend(self, count)
   fields.trim(self.modules, count)
end

---@param self nn.MapTable
---@param input table
---@param gradOutput? table
---@return integer count
---@return table inputs
---@return table? gradients
local function by_item(self, input, gradOutput)
   check.that(type(input) == 'table', 'input must be a table, not %s', input or 'nil')
   extend(self, #input)
   return #input, input, gradOutput
end

function MapTable:updateOutput(input)
   self.output = run_each(self, 'updateOutput', {}, by_item(self, input))
   return self.output
end

function MapTable:updateGradInput(input, gradOutput)
   self.gradInput = run_each(self, 'updateGradInput', {}, by_item(self, input, gradOutput))
   return self.gradInput
end

add_accumulation(MapTable, by_item)

for _, method in ipairs { 'zeroGradParameters', 'updateParameters' } do
   MapTable[method] = function(self, rate)
      if self.shared == false or not self.module then return Container[method](self, rate) end
      return self.module[method](self.module, rate)
   end
end

function MapTable:replace(substitute)
   local replacement = Container.replace(self, substitute)
   self.module = self.modules[1]
   return replacement
end

function MapTable:clearState()
   -- Clones with parameters of their own cannot be made again.
   local has_own = self.shared == false and #self:parameters() > 0
   if not has_own then fields.trim(self.modules, 1) end
   return Container.clearState(self)
end

function MapTable:__tostring__()
   if not self.module then return torch.type(self) .. ' { }' end
   return ('%s {\n  %s\n}'):format(torch.type(self), (tostring(self.module):gsub('\n', '\n        ')))
end
