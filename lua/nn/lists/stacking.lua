-- Layers between a table of tensors and one tensor.
local branches = require 'nn.containers.branches'
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'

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
