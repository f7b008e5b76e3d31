local check = require 'nn.check'
local learning = require 'nn.learning'
local native = require 'nn.native'
local utils = require 'nn.utils'

---`weight * x + bias`, for a vector or for each row of a matrix. It also takes complex tensors.
---@class nn.Linear: nn.Module
local Linear, parent = torch.class('nn.Linear', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
---@param bias? boolean true by default
function Linear:__init(inputSize, outputSize, bias)
   parent.__init(self)
   outputSize, inputSize = check.size(outputSize, 'outputSize', 1), check.size(inputSize, 'inputSize', 1)
   self.weight, self.gradWeight = torch.Tensor(outputSize, inputSize), torch.zeros(outputSize, inputSize)
   if bias ~= false then self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize) end
   self:reset()
end

---Removes the bias.
---@return self
function Linear:noBias()
   self.bias, self.gradBias = nil, nil
   return self
end

function Linear:reset(deviation)
   learning.draw(deviation, self.weight:size(2), self.weight, self.bias)
   return self
end

---Fills `addBuffer` with a 1 for each row of the batch, for subclasses that add their bias as a product.
---@param input Tensor
function Linear:updateAddBuffer(input)
   self.addBuffer = self.addBuffer or input.new()
   if self.addBuffer:nElement() ~= input:size(1) then self.addBuffer:resize(input:size(1)):fill(1) end
end

function Linear:updateOutput(input) return native.linear(self.output, input, self.weight, self.bias) end

function Linear:updateGradInput(input, gradOutput)
   return self.gradInput and native.linear_grad_input(self.gradInput, input, gradOutput, self.weight)
end

function Linear:accGradParameters(input, gradOutput, scale)
   local gradBias = self.bias and self.gradBias
   if self.gradWeight then
      native.linear_accumulate(input, gradOutput, scale or 1, self.gradWeight, gradBias)
   elseif gradBias then
      local rows = check.tensor(input, 'input', 1, 2) == 2 and input:size(1) or 1
      gradBias:add(scale or 1, check.shaped(gradOutput, 'gradOutput', gradBias, { rows, gradBias:nElement() }):sum(1))
   end
end

function Linear:sharedAccUpdateGradParameters(...) return self:defaultAccUpdateGradParameters(...) end

function Linear:clearState() return parent.clearState(utils.clear(self, 'addBuffer')) end

function Linear:__tostring__()
   local sizes = ('(%d -> %d)'):format(self.weight:size(2), self.weight:size(1))
   return torch.type(self) .. sizes .. (self.bias and '' or ' without bias')
end
