-- Containers that give the same input to all their layers.
local branches = require 'nn.containers.branches'
local check = require 'nn.check'
local fields = require 'nn.fields'

---@param self nn.Container
---@param input nn.Activity
---@param outputs table
---@return nn.Activity[] outputs
local function run_all(self, input, outputs)
   local layers = self.modules
   for i = 1, #layers do outputs[i] = self:rethrowErrors(layers[i], i, 'updateOutput', input) end
   return fields.trim(outputs, #layers)
end

---Gives the input to each layer, and returns a table of their outputs.
---@class nn.ConcatTable: nn.Container
local ConcatTable, Container = torch.class('nn.ConcatTable', 'nn.Container')

function ConcatTable:__init()
   Container.__init(self)
   self.output = {}
end

function ConcatTable:updateOutput(input) return run_all(self, input, self.output) end

branches.fan_out(ConcatTable, function(self, gradOutput)
   return branches.items(gradOutput, 'gradOutput', #self.modules)
end)
ConcatTable.__tostring__ = branches.draw

---Gives the input to each layer, and joins their outputs along a dimension.
---@class nn.Concat: nn.Container
local Concat = torch.class('nn.Concat', 'nn.Container')

---@param dimension? integer without it, it only holds layers
function Concat:__init(dimension)
   Container.__init(self)
   self.dimension, self.outputSize = dimension and check.integer(dimension, 'dimension'), torch.LongStorage()
end

function Concat:updateOutput(input)
   local outputs = run_all(self, input, {})
   return branches.join(self.output, outputs, (check.dimension(outputs[1], self.dimension)))
end

branches.fan_out(Concat, function(self, gradOutput)
   local outputs = branches.outputs(self, #self.modules)
   return branches.divide(gradOutput, outputs, (check.dimension(outputs[1], self.dimension)))
end)
Concat.__tostring__ = branches.draw

---As `Concat`, but outputs that are smaller in the other dimensions are centred in zeros.
---@class nn.DepthConcat: nn.Concat
local DepthConcat = torch.class('nn.DepthConcat', 'nn.Concat')

---@param outputs Tensor[]
---@param joined integer
---@return integer[] sizes of the whole
local function enclosing(outputs, joined)
   local _, rank = check.dimension(outputs[1], joined)
   local sizes = {}
   for i, output in ipairs(outputs) do
      for dim = 1, check.tensor(output, 'output ' .. i, rank) do
         local size, so_far = output:size(dim), sizes[dim] or 0
         sizes[dim] = dim == joined and so_far + size or math.max(so_far, size)
      end
   end
   return sizes
end

---@param whole Tensor
---@param outputs Tensor[]
---@param joined integer
---@return Tensor[] windows of the whole, one for each output
local function windows(whole, outputs, joined)
   local list, passed = {}, 0
   for i, output in ipairs(outputs) do
      local window = whole
      for dim = 1, whole:dim() do
         local margin = dim == joined and passed or math.floor((whole:size(dim) - output:size(dim)) / 2)
         window = window:narrow(dim, margin + 1, output:size(dim))
      end
      list[i], passed = window, passed + output:size(joined)
   end
   return list
end

function DepthConcat:updateOutput(input)
   local outputs = run_all(self, input, {})
   self.outputSize = torch.LongStorage(enclosing(outputs, self.dimension))
   self.output:resize(self.outputSize):zero()
   for i, window in ipairs(windows(self.output, outputs, self.dimension)) do window:copy(outputs[i]) end
   return self.output
end

branches.fan_out(DepthConcat, function(self, gradOutput)
   local outputs = branches.outputs(self, #self.modules)
   gradOutput = check.shaped(gradOutput, 'gradOutput', self.output, enclosing(outputs, self.dimension))
   return windows(gradOutput, outputs, self.dimension)
end)
