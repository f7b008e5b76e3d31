local check = require 'nn.check'
local entries = require 'nn.sparse.entries'
local learning = require 'nn.learning'

---A `Linear` for sparse inputs. A sample is a matrix with a row `{index, value}` for each feature that is not 0, and a
---batch is a table of those, or a 3D tensor. After one `backward`, updating and zeroing touch only its features.
---@class nn.SparseLinear: nn.Module
---@field weightDecay number this times `weight` is added to `gradWeight` in each `backward`
---@field private _touched any true when `gradWeight` is all zeros, the only columns that are not, or else nil
local SparseLinear, parent = torch.class('nn.SparseLinear', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
---@param doGradInput? boolean whether to compute `gradInput`, which has a pair for every feature
function SparseLinear:__init(inputSize, outputSize, doGradInput)
   parent.__init(self)
   self.weight = torch.Tensor(check.integer(outputSize, 'outputSize', 1), check.integer(inputSize, 'inputSize', 1))
   self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize)
   self.gradWeight, self.gradInput = torch.zeros(outputSize, inputSize), {}
   self.weightDecay, self.doGradInput, self.sparseUpdate = 0, doGradInput or false, 0
   self:reset()
end

function SparseLinear:reset(deviation)
   learning.draw(deviation, self.weight:size(2), self.weight, self.bias)
   self.bias:mul(1e-6)
end

---@param self nn.SparseLinear
---@param input Tensor|Tensor[]
---@return nn.Entries
local function entries_of(self, input)
   local samples, lengths = input, {}
   if torch.isTensor(input) then samples = check.tensor(input, 'input', 2, 3) == 2 and { input } or input:split(1) end
   local matrices = {}
   for i = 1, check.list(samples, 'input') do
      local rank = check.tensor(check.class(samples[i], 'a sample', self.weight), 'a sample', 2, 3)
      check.that(samples[i]:size(rank) == 2, 'a sample must have rows of an index and a value, but is %s', samples[i])
      matrices[i] = samples[i]:contiguous():view(-1, 2)
      lengths[i] = matrices[i]:size(1)
   end
   local all = self.weight.new():cat(matrices, 1)
   return entries.new(lengths, all:select(2, 1), all:select(2, 2), self.weight:t())
end

function SparseLinear:updateOutput(input)
   entries.multiply(self.output, entries_of(self, input), self.weight:t(), self.bias)
   if torch.isTensor(input) and input:dim() == 2 then self.output:resize(self.bias:nElement()) end
   return self.output
end

function SparseLinear:updateGradInput(input, gradOutput)
   local count = type(input) == 'table' and #input or check.tensor(input, 'input', 2, 3) == 2 and 1 or input:size(1)
   gradOutput = check.shaped(gradOutput, 'gradOutput', self.bias, { count, self.bias:nElement() })
   self.gradInput = {}
   if not self.doGradInput then return self.gradInput end
   local width = self.weight:size(2)
   local dense = self.weight.new(count, width, 2)
   dense:select(3, 1):copy(self.weight.new():range(1, width):expand(count, width))
   dense:select(3, 2):copy(gradOutput * self.weight)
   for i = 1, count do self.gradInput[i] = dense[i] end
   if torch.isTensor(input) and input:dim() == 3 then self.gradInput = dense end
   return self.gradInput
end

function SparseLinear:accGradParameters(input, gradOutput, scale)
   local batch, decay = entries_of(self, input), self.weightDecay or 0
   local gradient, terms = entries.spread(batch, gradOutput, self.bias)
   self.gradWeight:t():indexAdd(1, batch.features, terms:cmul(batch.values:expandAs(terms)):mul(scale or 1))
   self.gradBias:add(scale or 1, gradient:sum(1))
   if decay ~= 0 then self.gradWeight:add(decay, self.weight) end
   self._touched = self._touched == true and decay == 0 and not self.shared and batch.features:clone() or nil
end

function SparseLinear:updateParameters(rate)
   local columns = self._touched
   if self.shared or not torch.isTensor(columns) then return parent.updateParameters(self, rate) end
   self.weight:indexCopy(2, columns, self.weight:index(2, columns):add(-rate, self.gradWeight:index(2, columns)))
   self.bias:add(-rate, self.gradBias)
end

function SparseLinear:zeroGradParameters()
   local is_known = torch.isTensor(self._touched) and not self.shared
   if is_known then self.gradWeight:indexFill(2, self._touched, 0) else self.gradWeight:zero() end
   self.gradBias:zero()
   self._touched = true
end

function SparseLinear:parameters()
   -- The caller may write into the gradients.
   self._touched = nil
   return parent.parameters(self)
end

function SparseLinear:type(class, cache)
   self._touched = nil
   return parent.type(self, class, cache)
end

function SparseLinear:clearState()
   self._touched, self.lastInput, self.formatted_input = nil, nil, nil
   return parent.clearState(self)
end
