-- A sum of experts, each times its gate.
local check = require 'nn.check'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module, lifted = torch.getmetatable 'nn.Module', utils.addSingletonDimension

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

local MISMATCH = 'Should be one gater output per expert'

---Of a mixture whose experts are a table.
---@param mixture nn.Activity[] the input or its gradient
---@return Tensor[] gates each with one element for each sample, and the rank of an expert
---@return Tensor[] experts
local function members(mixture)
   local all_gates, experts = unpack(mixture)
   local rank = check.tensor(all_gates, 'the gates', 1, 2)
   check.that(check.list(experts, 'the experts') == all_gates:size(rank), MISMATCH)
   local gates = {}
   for i, expert in ipairs(experts) do
      check.count(expert, 'expert ' .. i, experts[1])
      gates[i] = rank == 1 and all_gates:narrow(1, i, 1) or all_gates:select(2, i)
      for dim = 2, expert:dim() do utils.addSingletonDimension(gates[i], gates[i], dim) end
      check.that(rank == 1 or all_gates:size(1) == expert:size(1), 'gates and experts differ in their batch size')
   end
   return gates, experts
end

---Of a mixture whose experts are one tensor.
---@param self nn.MixtureTable
---@param mixture nn.Activity[]
---@return Tensor gates samples x experts x 1
---@return Tensor experts a view with samples, experts, and then the dimensions of one
local function stacked(self, mixture)
   local gates, experts = unpack(mixture)
   local rank = check.tensor(check.class(gates, 'the gates', self.output), 'the gates', 1, 2)
   local dim = check.dimension(check.class(experts, 'the experts', gates), self.dim or rank)
   if rank == 1 then gates, experts, dim = lifted(gates, 1), lifted(experts, 1), dim + 1 end
   if dim == 1 and experts:dim() > 1 then experts = experts:transpose(1, 2) end
   for place = dim, 3, -1 do experts = experts:transpose(place - 1, place) end
   check.that(experts:dim() > 1 and experts:size(2) == gates:size(2), MISMATCH)
   check.that(experts:size(1) == gates:size(1), 'gates and experts differ in their batch size')
   return lifted(gates, 3), experts
end

---@param experts Tensor as `stacked` gives them
---@return Tensor matrices with a row for each expert
local function flattened(experts) return experts:contiguous():view(experts:size(1), experts:size(2), -1) end

function MixtureTable:updateOutput(input)
   check.list(input, 'input', 2)
   if torch.isTensor(input[2]) then
      local gates, experts = stacked(self, input)
      local one = experts:select(2, 1)
      if input[1]:dim() == 1 and one:dim() > 1 then one = one[1] end
      return self.output:bmm(gates:transpose(2, 3), flattened(experts)):resizeAs(one)
   end
   local gates, experts = members(input)
   self.output:resizeAs(experts[1]):zero()
   for i, expert in ipairs(experts) do self.output:addcmul(expert, gates[i]:expandAs(expert)) end
   return self.output
end

---@param self nn.MixtureTable
---@param input Tensor[]
---@param gradOutput Tensor
local function derive_stacked(self, input, gradOutput)
   local gates, experts = stacked(self, input)
   local rows = flattened(experts)
   local columns = check.shaped(gradOutput, 'gradOutput', gates, { rows:size(1), rows:size(3), 1 })
   self.gradInput = utils.recursiveResizeAs(self.gradInput, input)
   local of_gates, of_experts = stacked(self, self.gradInput)
   of_gates:bmm(rows, columns)
   native.cmul_as(of_experts, experts, columns:transpose(2, 3):expandAs(rows), gates:expandAs(rows))
   return self.gradInput
end

function MixtureTable:updateGradInput(input, gradOutput)
   check.list(input, 'input', 2)
   if torch.isTensor(input[2]) then return derive_stacked(self, input, gradOutput) end
   local gates, experts = members(input)
   self.gradInput = utils.recursiveResizeAs(self.gradInput, input)
   local gate_gradients, expert_gradients = members(self.gradInput)
   local products = experts[1].new()
   for i, expert in ipairs(experts) do
      native.cmul_as(products, expert, gradOutput, expert)
      gate_gradients[i]:copy(products:view(gates[i]:size(1), -1):sum(2))
      native.cmul_as(expert_gradients[i], expert, gradOutput, gates[i]:expandAs(expert))
   end
   return self.gradInput
end
