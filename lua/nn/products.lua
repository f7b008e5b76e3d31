-- Layers that multiply the two tensors of their input.
local check = require 'nn.check'
local fields = require 'nn.fields'
local learning = require 'nn.learning'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'
local unsqueeze = utils.addSingletonDimension

---@param self nn.Module
local function init(self)
   Module.__init(self)
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param x Tensor a matrix, or a batch of them
---@param is_wanted? boolean
---@return Tensor
local function transposed(x, is_wanted)
   if not is_wanted then return x end
   local rank = x:dim()
   return x:transpose(rank - 1, rank)
end

---@param result Tensor
---@param a Tensor
---@param b Tensor
---@return Tensor result
local function multiply(result, a, b) return a:dim() == 2 and result:mm(a, b) or result:bmm(a, b) end

---Sets the gradients of the two factors of a product, which were transposed for it if the flags say so.
---@param gradients Tensor[]
---@param a Tensor as it was multiplied
---@param b Tensor
---@param gradOutput Tensor
---@param flips_a? boolean
---@param flips_b? boolean
local function derive(gradients, a, b, gradOutput, flips_a, flips_b)
   local rank = a:dim()
   local g = native.shaped_along(gradOutput, a, rank, b:size(rank))
   local flipped = (flips_a or flips_b) and transposed(g, true)
   multiply(gradients[1], flips_a and b or g, flips_a and flipped or transposed(b, true))
   multiply(gradients[2], flips_b and flipped or transposed(a, true), flips_b and a or g)
end

---The product of two matrices, or of two batches of them.
---@class nn.MM: nn.Module
local MM = torch.class('nn.MM', 'nn.Module')

---@param transA? boolean whether to transpose the first
---@param transB? boolean whether to transpose the second
function MM:__init(transA, transB)
   init(self)
   self.transA, self.transB = transA or false, transB or false
end

---@param self nn.MM
---@param input Tensor[]
---@return Tensor a
---@return Tensor b
local function matrices(self, input)
   check.list(input, 'input', 2)
   check.tensor(input[2], 'the second tensor', check.tensor(input[1], 'the first tensor', 2, 3))
   return transposed(input[1], self.transA), transposed(input[2], self.transB)
end

function MM:updateOutput(input) return multiply(self.output, matrices(self, input)) end

function MM:updateGradInput(input, gradOutput)
   local a, b = matrices(self, input)
   derive(fields.list(self, 'gradInput', input), a, b, gradOutput, self.transA, self.transB)
   return self.gradInput
end

---The product of a matrix and a vector, or of batches of them.
---@class nn.MV: nn.Module
local MV = torch.class('nn.MV', 'nn.Module')

---@param trans? boolean whether to transpose the matrix
function MV:__init(trans)
   init(self)
   self.trans = trans or false
end

---@param self nn.MV
---@param input Tensor[]
---@return Tensor matrix
---@return Tensor column
local function matrix_and_column(self, input)
   check.list(input, 'input', 2)
   local rank = check.tensor(input[1], 'the matrix', 2, 3)
   check.tensor(input[2], 'the vector', rank - 1)
   return transposed(input[1], self.trans), unsqueeze(input[2], rank)
end

function MV:updateOutput(input)
   local output = multiply(self.output, matrix_and_column(self, input))
   return output:squeeze(output, output:dim())
end

function MV:updateGradInput(input, gradOutput)
   local matrix, column = matrix_and_column(self, input)
   derive(fields.list(self, 'gradInput', input), matrix, column, gradOutput, self.trans)
   self.gradInput[2]:resizeAs(input[2])
   return self.gradInput
end

function MV:clearState()
   self.gradInput = { self.output.new(), self.output.new() }
   return utils.clear(self, 'output')
end

---Takes two matrices `{x, y}` with a row for each sample. Output k is `x * weight[k] * y + bias[k]`.
---@class nn.Bilinear: nn.Module
local Bilinear = torch.class('nn.Bilinear', 'nn.Module')

---The most elements of outer products that are held at once.
local BLOCK = 2 ^ 22

---@param inputSize1 integer
---@param inputSize2 integer
---@param outputSize integer
---@param bias? boolean true by default
function Bilinear:__init(inputSize1, inputSize2, outputSize, bias)
   init(self)
   check.integer(inputSize1, 'inputSize1', 1)
   check.integer(inputSize2, 'inputSize2', 1)
   self.weight = torch.Tensor(check.integer(outputSize, 'outputSize', 1), inputSize1, inputSize2)
   self.gradWeight = torch.zeros(self.weight:size())
   if bias ~= false then self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize) end
   self:reset()
end

function Bilinear:reset(deviation)
   learning.draw(deviation, self.weight:size(2), self.weight, self.bias)
   return self
end

---The layer is a Linear of each sample's outer product. This goes through those in blocks of rows.
---@param self nn.Bilinear
---@param input Tensor[]
---@param visit fun(products: Tensor, rows: fun(x: Tensor): Tensor)
local function each_block(self, input, visit)
   local count, width = input[1]:size(1), self.weight[1]:nElement()
   local step, products = math.ceil(BLOCK / width), self.weight.new()
   for first = 1, count, step do
      local function rows(x) return x:narrow(1, first, math.min(step, count - first + 1)) end
      visit(products:bmm(unsqueeze(rows(input[1]), 3), unsqueeze(rows(input[2]), 2)):view(-1, width), rows)
   end
end

---@param self nn.Bilinear
---@param input Tensor[]
---@return integer[] sizes of the output
local function output_sizes(self, input)
   for i = 1, check.list(input, 'input', 2) do
      check.tensor(check.class(input[i], 'item ' .. i, self.weight), 'item ' .. i, 2)
      local fits = input[i]:size(1) == input[1]:size(1) and input[i]:size(2) == self.weight:size(i + 1)
      check.that(fits, 'size mismatch: the weight is %s', self.weight)
   end
   return { input[1]:size(1), self.weight:size(1) }
end

---@param weight Tensor
---@return Tensor
local function as_matrix(weight) return weight:view(weight:size(1), -1) end

function Bilinear:updateOutput(input)
   self.output:resize(unpack(output_sizes(self, input)))
   each_block(self, input, function(products, rows)
      native.linear(rows(self.output), products, as_matrix(self.weight), self.bias)
   end)
   return self.output
end

function Bilinear:updateGradInput(input, gradOutput)
   if not self.gradInput then return nil end
   gradOutput = check.shaped(gradOutput, 'gradOutput', self.weight, output_sizes(self, input))
   local gradients = utils.recursiveResizeAs(self.gradInput, input)
   each_block(self, input, function(products, rows)
      native.linear_grad_input(products, products, rows(gradOutput), as_matrix(self.weight))
      local slopes = products:view(-1, self.weight:size(2), self.weight:size(3))
      unsqueeze(rows(gradients[1]), 3):bmm(slopes, unsqueeze(rows(input[2]), 3))
      unsqueeze(rows(gradients[2]), 2):bmm(unsqueeze(rows(input[1]), 2), slopes)
   end)
   return gradients
end

function Bilinear:accGradParameters(input, gradOutput, scale)
   gradOutput = check.shaped(gradOutput, 'gradOutput', self.weight, output_sizes(self, input))
   each_block(self, input, function(products, rows)
      local gradBias = self.bias and self.gradBias
      native.linear_accumulate(products, rows(gradOutput), scale or 1, as_matrix(self.gradWeight), gradBias)
   end)
end

function Bilinear:sharedAccUpdateGradParameters(...) return self:defaultAccUpdateGradParameters(...) end

function Bilinear:__tostring__()
   local outputs, first, second = unpack(self.weight:size():totable())
   return ('%s(%dx%d -> %d) %s'):format(torch.type(self), first, second, outputs, self.bias and '' or ' without bias')
end
