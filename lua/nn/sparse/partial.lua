local check = require 'nn.check'
local entries = require 'nn.sparse.entries'
local native = require 'nn.native'

---A `Linear` that can compute only some of its outputs, and keeps the parameters of all.
---@class nn.PartialLinear: nn.Module
local PartialLinear, parent = torch.class('nn.PartialLinear', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
---@param bias? boolean true by default
function PartialLinear:__init(inputSize, outputSize, bias)
   parent.__init(self)
   self.inputsize = check.integer(inputSize, 'inputSize', 1)
   self.outputsize = check.integer(outputSize, 'outputSize', 1)
   -- Checkpoints keep the weights in the table of this network.
   local factors = nn.ParallelTable():add(nn.Identity()):add(nn.LookupTable(outputSize, inputSize))
   self.network = nn.Sequential():add(factors):add(nn.MM(false, true))
   if bias ~= false then self.bias, self.gradBias = torch.zeros(1, outputSize), torch.zeros(1, outputSize) end
   self.allcolumns = torch.LongTensor():range(1, outputSize)
   self:resetPartition()
end

---Chooses the outputs to compute.
---@param indices Tensor
function PartialLinear:setPartition(indices)
   check.tensor(indices, 'indices')
   self.partition = entries.indices(indices, self.allcolumns, self.outputsize)
end

---Goes back to computing all outputs.
function PartialLinear:resetPartition() self.partition = self.allcolumns end

---@param self nn.PartialLinear
---@return nn.Module
local function lookup(self) return self.network:get(1):get(2) end

function PartialLinear:parameters()
   return { lookup(self).weight, self.bias }, { lookup(self).gradWeight, self.bias and self.gradBias }
end

---@param self nn.PartialLinear
---@return Tensor weights of the chosen outputs
---@return Tensor indices
local function chosen(self)
   local indices = entries.indices(self.partition, lookup(self).weight)
   return lookup(self).weight:index(1, indices), indices
end

function PartialLinear:updateOutput(input)
   local weights, indices = chosen(self)
   return native.linear(self.output, input, weights, self.bias and self.bias:index(2, indices))
end

function PartialLinear:updateGradInput(input, gradOutput)
   return self.gradInput and native.linear_grad_input(self.gradInput, input, gradOutput, (chosen(self)))
end

---@param self nn.PartialLinear
---@param totals Tensor[] of the weights and of the bias
---@param input Tensor
---@param gradOutput Tensor
---@param scale number
local function accumulate(self, totals, input, gradOutput, scale)
   local weights, indices = chosen(self)
   local sums = weights.new(1, indices:nElement()):zero()
   native.linear_accumulate(input, gradOutput, scale, weights:zero(), sums)
   totals[1]:indexAdd(1, indices, weights)
   if totals[2] then totals[2]:indexAdd(2, indices, sums) end
end

function PartialLinear:accGradParameters(input, gradOutput, scale)
   accumulate(self, select(2, self:parameters()), input, gradOutput, scale or 1)
end

function PartialLinear:accUpdateGradParameters(input, gradOutput, rate)
   accumulate(self, self:parameters(), input, gradOutput, -rate)
end

function PartialLinear:share(other, ...)
   self.network:share(other.network, ...)
   return parent.share(self, other, ...)
end

function PartialLinear:type(class, cache)
   if not class then return self._type end
   local all, partition = self.allcolumns:long(), self.partition:long()
   parent.type(self, class, cache)
   self.allcolumns, self.partition = all, partition
   return self
end

function PartialLinear:clearState()
   self.network:clearState()
   return parent.clearState(self)
end

function PartialLinear:__tostring__()
   local sizes = ('(%d -> %d)'):format(self.inputsize, self.outputsize)
   return torch.type(self) .. sizes .. (self.bias and '' or ' without bias')
end
