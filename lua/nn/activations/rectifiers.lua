-- Rectifiers and gates that need more than one formula.
local check = require 'nn.check'
local native = require 'nn.native'
local precision = require 'nn.precision'
local utils = require 'nn.utils'

---A leaky ReLU that learns its slope: one in all, or one for each plane.
---@class nn.PReLU: nn.Module
local PReLU, parent = torch.class('nn.PReLU', 'nn.Module')

---@param planes? integer the input's second size, or the first of a vector or picture; by default, one slope
function PReLU:__init(planes)
   parent.__init(self)
   self.nOutputPlane = check.integer(planes or 0, 'nOutputPlane', 0)
   self.weight = torch.Tensor(math.max(1, self.nOutputPlane)):fill(0.25)
   self.gradWeight = torch.zeros(self.weight:size(1))
end

---The input's sizes as samples, planes and positions.
---@param self nn.PReLU
---@param input Tensor
---@return integer, integer, integer
local function planes_of(self, input)
   local rank, planes = check.tensor(input, 'input'), self.weight:nElement()
   if (self.nOutputPlane or 0) == 0 and planes == 1 then return 1, 1, input:nElement() end
   local samples, given = rank > 1 and input:size(1) or 1, input:size(math.min(rank, 2))
   -- In early versions of nn, three dimensions meant one picture. They still do where they cannot be a batch.
   if rank == 3 and given ~= planes and samples == planes then samples, given = 1, planes end
   check.that(given == planes, 'Wrong number of input planes. Expected %d but got %d.', planes, given)
   return samples, planes, input:nElement() / (samples * planes)
end

---@param self nn.PReLU
---@param input Tensor
---@return Tensor slopes one for each element
local function slopes_for(self, input)
   local samples, planes, positions = planes_of(self, input)
   return self.weight:contiguous():view(1, planes, 1):expand(samples, planes, positions)
end

function PReLU:updateOutput(input) return native.parametric(self.output, input, slopes_for(self, input)) end

function PReLU:updateGradInput(input, gradOutput)
   return self.gradInput and native.parametric_gradient(self.gradInput, input, gradOutput, slopes_for(self, input))
end

function PReLU:accGradParameters(input, gradOutput, scale)
   if not self.gradWeight then return end
   self.gradWeightBuf = self.gradWeightBuf or input.new()
   local terms = native.slope_gradient(self.gradWeightBuf, input, gradOutput, false):view(planes_of(self, input))
   local sums = precision.widen(terms):sum(3):sum(1):mul(scale or 1):typeAs(input)
   self.gradWeight:add(check.shaped(sums, 'the sums of the planes', self.gradWeight))
end

function PReLU:clearState() return parent.clearState(utils.clear(self, 'gradWeightBuf', 'gradWeightBuf2')) end

---A leaky ReLU whose slopes are drawn from a range in training, and are its middle otherwise.
---@class nn.RReLU: nn.Module
local RReLU = torch.class('nn.RReLU', 'nn.Module')

---@param lower? number 1/8 by default
---@param upper? number 1/3 by default
---@param inplace? boolean overwrites the input, and the gradient that it is given
function RReLU:__init(lower, upper, inplace)
   parent.__init(self)
   self.lower, self.upper = check.number(lower or (1 / 8), 'lower'), check.number(upper or (1 / 3), 'upper')
   check.that(0 <= self.lower and self.lower <= self.upper, 'the slopes must satisfy 0 <= lower <= upper')
   self.noise, self.train, self.inplace = torch.Tensor(), true, check.flag(inplace, 'inplace')
end

function RReLU:updateOutput(input)
   local in_place = self.inplace or false
   if not self.train then return native.leaky(self.output, input, in_place, (self.lower + self.upper) / 2) end
   local noise = self.noise:resizeAs(input)
   if torch.type(input):find 'Cuda' then
      noise:uniform(self.lower, self.upper):maskedFill(input:gt(0), 1)
   else
      -- As in Torch7, only the elements that need a slope use up a random number.
      local leaks = input:le(0)
      noise:fill(1)
      if leaks:any() then
         noise:maskedCopy(leaks, torch.DoubleTensor(leaks:sum()):uniform(self.lower, self.upper):typeAs(input))
      end
   end
   return native.product(self.output, noise, input, in_place)
end

function RReLU:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   if self.train then return native.product(self.gradInput, self.noise, gradOutput, self.inplace or false) end
   return native.leaky_gradient(self.gradInput, input, gradOutput, self.inplace or false, (self.lower + self.upper) / 2)
end

function RReLU:clearState() return parent.clearState(utils.clear(self, 'noise')) end

function RReLU:__tostring__() return ('%s (l:%f, u:%f)'):format(torch.type(self), self.lower, self.upper) end

---The ReLUs of `x` and of `-x`, joined into twice as many planes.
---@class nn.CReLU: nn.Sequential
local CReLU, Sequential = torch.class('nn.CReLU', 'nn.Sequential')

---@param nInputDims integer of one sample
---@param inplace? boolean
function CReLU:__init(nInputDims, inplace)
   Sequential.__init(self)
   self.nInputDims, self.inplace = check.integer(nInputDims, 'nInputDims', 1), check.flag(inplace, 'inplace')
   self:add(nn.ConcatTable():add(nn.Identity()):add(nn.MulConstant(-1))):add(nn.JoinTable(2)):add(nn.ReLU(inplace))
end

---@param self nn.CReLU
---@param input Tensor
---@return Tensor rows one for each sample
---@return integer dim of the planes
local function as_rows(self, input)
   local dim = check.tensor(input, 'input') == self.nInputDims + 1 and 2 or 1
   return input:contiguous():view(dim == 2 and input:size(1) or 1, -1), dim
end

function CReLU:updateOutput(input)
   local rows, dim = as_rows(self, input)
   local sizes = input:size()
   sizes[dim] = 2 * sizes[dim]
   self.output = Sequential.updateOutput(self, rows):view(sizes)
   return self.output
end

function CReLU:updateGradInput(input, gradOutput)
   local rows = as_rows(self, input)
   gradOutput = check.shaped(gradOutput, 'gradOutput', input, { rows:size(1), 2 * rows:size(2) })
   self.gradInput = Sequential.updateGradInput(self, rows, gradOutput):viewAs(input)
   return self.gradInput
end

CReLU.backward, CReLU.accGradParameters = parent.backward, parent.accGradParameters

function CReLU:accUpdateGradParameters() end

function CReLU:__tostring__() return 'CReLU()' end

---The first half of a dimension, times the sigmoid of its second half.
---@class nn.GatedLinearUnit: nn.Module
local GatedLinearUnit = torch.class('nn.GatedLinearUnit', 'nn.Module')

---@param dim? integer the last by default
function GatedLinearUnit:__init(dim)
   parent.__init(self)
   self.dim = dim and check.integer(dim, 'dim', 1)
end

---@param self nn.GatedLinearUnit
---@param x Tensor
---@return Tensor values
---@return Tensor gates
local function halves(self, x)
   local rank = check.tensor(x, 'input', self.dim or 1, math.huge)
   local dim = self.dim or rank
   local half = x:size(dim) / 2
   check.that(half % 1 == 0, 'Halving dimension must be even. Dim %d is size %d', dim, 2 * half)
   return x:narrow(dim, 1, half), x:narrow(dim, half + 1, half)
end

function GatedLinearUnit:updateOutput(input) return native.gate(self.output, halves(self, input)) end

function GatedLinearUnit:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local values, gates = halves(self, input)
   gradOutput = check.shaped(gradOutput, 'gradOutput', values)
   local of_values, of_gates = halves(self, self.gradInput:resizeAs(input))
   native.gate_gradient(of_gates, gates, gradOutput, values)
   native.gate(of_values, gradOutput, gates)
   return self.gradInput
end
