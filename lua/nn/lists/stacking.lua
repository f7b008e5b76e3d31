-- Layers between a table of tensors and one tensor.
local branches = require 'nn.containers.branches'
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---A table of the input's slices, which are views of it.
---@class nn.SplitTable: nn.Module
local SplitTable = torch.class('nn.SplitTable', 'nn.Module')

---@param dimension integer a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
function SplitTable:__init(dimension, nInputDims)
   Module.__init(self)
   self.dimension, self.nInputDims = check.integer(dimension, 'dimension'), nInputDims
end

function SplitTable:updateOutput(input)
   local dim, rank = check.dimension(input, self.dimension, self.nInputDims)
   local earlier, slices = type(self.output) == 'table' and self.output or {}, {}
   for i = 1, input:size(dim) do slices[i] = rank == 1 and input[i] or native.slice(input, dim, i, earlier[i]) end
   self.output = slices
   return slices
end

function SplitTable:updateGradInput(input, gradOutput)
   if not self.gradInput then return nil end
   local dim = check.dimension(input, self.dimension, self.nInputDims)
   local count = input:size(dim)
   branches.items(gradOutput, 'gradOutput', count)
   local whole = self.gradInput:resizeAs(input)
   for i = 1, count do
      local part = gradOutput[i]
      if type(part) == 'number' then whole:narrow(dim, i, 1):fill(part) else native.set_slice(whole, dim, i, part) end
   end
   return whole
end

---Joins a table of tensors along a dimension.
---@class nn.JoinTable: nn.Module
local JoinTable = torch.class('nn.JoinTable', 'nn.Module')

---@param dimension integer a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
function JoinTable:__init(dimension, nInputDims)
   Module.__init(self)
   self.dimension, self.nInputDims = check.integer(dimension, 'dimension'), nInputDims
   self.size, self.gradInput = torch.LongStorage(), {}
end

---@param self nn.JoinTable
---@param input Tensor[]
---@return integer
local function joined_dim(self, input)
   check.list(input, 'input')
   return (check.dimension(input[1], self.dimension, self.nInputDims))
end

function JoinTable:updateOutput(input) return branches.join(self.output, input, joined_dim(self, input)) end

function JoinTable:updateGradInput(input, gradOutput)
   local shares = branches.divide(check.class(gradOutput, 'gradOutput', self.output), input, joined_dim(self, input))
   for i, gradient in ipairs(fields.list(self, 'gradInput', input)) do gradient:resizeAs(input[i]):copy(shares[i]) end
   return self.gradInput
end

---Takes `{gates, experts}`, and gives the sum of the experts, each times its gate. The gates are a vector, or a matrix
---with a row for each sample. The experts are a table, or the slices of a tensor.
---@class nn.MixtureTable: nn.Module
local MixtureTable = torch.class('nn.MixtureTable', 'nn.Module')

---@param dim? integer along which a tensor of experts is sliced; by default, the first after the batch
function MixtureTable:__init(dim)
   Module.__init(self)
   self.dim, self.gradInput, self.batchSize = dim and check.integer(dim, 'dim', 1), {}, 0
   self.size, self.size2 = torch.LongStorage(), torch.LongStorage()
end

---@param self nn.MixtureTable
---@param mixture nn.Activity[] the input or its gradient
---@return Tensor[] gates each with one element for each sample, and the rank of an expert
---@return Tensor[] experts
local function members(self, mixture)
   check.list(mixture, 'input', 2)
   local all_gates, experts = unpack(mixture)
   local rank = check.tensor(all_gates, 'the gates', 1, 2)
   if torch.isTensor(experts) then
      local dim, slices = check.dimension(experts, self.dim or rank), {}
      for i = 1, experts:size(dim) do slices[i] = experts:dim() > 1 and experts:select(dim, i) or experts:sub(i, i) end
      experts = slices
   end
   check.that(check.list(experts, 'the experts') == all_gates:size(rank), 'Should be one gater output per expert')
   local gates = {}
   for i, expert in ipairs(experts) do
      check.count(expert, 'expert ' .. i, experts[1])
      gates[i] = rank == 1 and all_gates:narrow(1, i, 1) or all_gates:select(2, i)
      for dim = 2, expert:dim() do utils.addSingletonDimension(gates[i], gates[i], dim) end
      check.that(rank == 1 or all_gates:size(1) == expert:size(1), 'gates and experts differ in their batch size')
   end
   return gates, experts
end

function MixtureTable:updateOutput(input)
   local gates, experts = members(self, input)
   self.output:resizeAs(experts[1]):zero()
   for i, expert in ipairs(experts) do self.output:addcmul(expert, gates[i]:expandAs(expert)) end
   return self.output
end

function MixtureTable:updateGradInput(input, gradOutput)
   local gates, experts = members(self, input)
   self.gradInput = utils.recursiveResizeAs(self.gradInput, input)
   local gate_gradients, expert_gradients = members(self, self.gradInput)
   local products = experts[1].new()
   for i, expert in ipairs(experts) do
      native.cmul_as(products, expert, gradOutput, expert)
      gate_gradients[i]:copy(products:view(gates[i]:size(1), -1):sum(2))
      native.cmul_as(expert_gradients[i], expert, gradOutput, gates[i]:expandAs(expert))
   end
   return self.gradInput
end
