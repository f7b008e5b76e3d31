-- Normalisation by the weighted neighbourhood of each position, taken across all planes.
--
-- The layers inside are those that Torch7 expects in a checkpoint, and are made in its order, as each draws weights.
local check = require 'nn.check'
local fields = require 'nn.fields'

---@param layer table
---@param planes? integer
---@param kernel? Tensor
local function start(layer, planes, kernel)
   nn.Module.__init(layer)
   layer.nInputPlane = check.integer(planes or 1, 'nInputPlane', 1)
   kernel = kernel or torch.ones(9, 9)
   local rank = check.tensor(kernel, 'the kernel', 1, 2)
   check.that(kernel:size(1) % 2 == 1 and kernel:size(rank) % 2 == 1, 'the kernel must have odd sizes, but is %s',
      kernel)
   layer.kernel = kernel:clone()
end

---Adds the layers that give every plane the sum of each neighbourhood. A vector is applied along one axis at a time.
---@param net nn.Sequential
---@param layer table
---@return nn.Sequential net
local function add_neighbourhood(net, layer)
   local kernel, planes = layer.kernel, layer.nInputPlane
   local height, width = kernel:size(1), kernel:size(kernel:dim())
   local function weighted(convolution)
      convolution.weight:copy(kernel:contiguous():view(1, -1):expand(planes, kernel:nElement()))
      convolution.bias:zero()
      return convolution
   end
   net:add(nn.SpatialZeroPadding((width - 1) / 2, (width - 1) / 2, (height - 1) / 2, (height - 1) / 2))
   if kernel:dim() == 1 then net:add(weighted(nn.SpatialConvolutionMap(nn.tables.oneToOne(planes), width, 1))) end
   net:add(weighted(nn.SpatialConvolution(planes, 1, kernel:dim() == 1 and 1 or width, height)))
   return net:add(nn.Replicate(planes, 1, 3))
end

---Keeps in `coverage` the weight of each neighbourhood that falls inside the picture.
---@param layer table
---@param input Tensor
local function measure_coverage(layer, input)
   local rank = check.tensor(check.class(input, 'input', layer.kernel), 'input', 3, 4)
   local ones = input.new(input:size(rank - 2), input:size(rank - 1), input:size(rank)):fill(1)
   local sizes = { 1, 1, ones:size(2), ones:size(3) }
   layer.coverage = layer.meanestimator:updateOutput(ones)[1]:clone():view(unpack(sizes, 5 - rank)):expandAs(input)
end

---@param layer table
---@return table layer
local function clear(layer)
   for _, inner in pairs(layer) do
      if torch.isTypeOf(inner, 'nn.Module') then inner:clearState() end
   end
   -- Torch7 works its own coverage out again when it finds these.
   layer._inpsz, layer.coef = nil, layer.coef and layer.kernel.new(1, 1, 1):fill(1)
   return fields.release(layer, 'output', 'gradInput', 'coverage', 'ones', '_coef',
      'localsums', 'adjustedsums', 'localstds', 'adjustedstds', 'thresholdedstds')
end

---Subtracts the weighted mean of its neighbourhood in all planes from each element.
---@class nn.SpatialSubtractiveNormalization: nn.Module
---@field nInputPlane integer
---@field kernel Tensor
---@field coverage Tensor
local Subtractive = torch.class('nn.SpatialSubtractiveNormalization', 'nn.Module')
Subtractive.clearState = clear

---@param nInputPlane? integer 1 by default
---@param kernel? Tensor weights of odd sizes: a matrix, or a vector that serves both axes; 9 × 9 ones by default
function Subtractive:__init(nInputPlane, kernel)
   start(self, nInputPlane, kernel)
   self.kernel:div(self.kernel:sum() * self.nInputPlane)
   self.meanestimator = add_neighbourhood(nn.Sequential(), self)
   self.subtractor, self.divider, self.coef = nn.CSubTable(), nn.CDivTable(), torch.ones(1, 1, 1)
end

function Subtractive:updateOutput(input)
   measure_coverage(self, input)
   return self.output:resizeAs(input):addcdiv(input, -1, self.meanestimator:updateOutput(input), self.coverage)
end

function Subtractive:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   gradOutput = check.shaped(gradOutput, 'gradOutput', input)
   local through_means = self.meanestimator:updateGradInput(input, torch.cdiv(gradOutput, self.coverage))
   return self.gradInput:resizeAs(input):add(gradOutput, -1, through_means)
end

---Divides each element by the weighted root mean square of its neighbourhood in all planes.
---@class nn.SpatialDivisiveNormalization: nn.Module
---@field nInputPlane integer
---@field kernel Tensor
---@field coverage Tensor
local Divisive = torch.class('nn.SpatialDivisiveNormalization', 'nn.Module')
Divisive.clearState = clear

---@param self table
---@param threshold? number
---@param thresval? number
local function set_threshold(self, threshold, thresval)
   self.threshold = threshold or 1e-4
   self.thresval = thresval or self.threshold
end

---@param nInputPlane? integer 1 by default
---@param kernel? Tensor as for `nn.SpatialSubtractiveNormalization`
---@param threshold? number a divisor no larger than this is replaced; 1e-4 by default
---@param thresval? number what replaces it, `threshold` by default
function Divisive:__init(nInputPlane, kernel, threshold, thresval)
   start(self, nInputPlane, kernel)
   set_threshold(self, threshold, thresval)
   -- A vector is applied twice.
   self.kernel:div(self.kernel:sum() * self.nInputPlane ^ (self.kernel:dim() / 2))
   self.meanestimator = add_neighbourhood(nn.Sequential(), self)
   self.stdestimator = add_neighbourhood(nn.Sequential():add(nn.Square()), self):add(nn.Sqrt())
   self.thresholder = nn.Threshold(self.threshold, self.thresval)
   self.normalizer, self.divider, self.coef = nn.CDivTable(), nn.CDivTable(), torch.ones(1, 1, 1)
end

function Divisive:updateOutput(input)
   measure_coverage(self, input)
   self.adjustedstds = torch.cdiv(self.stdestimator:updateOutput(input), self.coverage)
   return self.output:resizeAs(input):cdiv(input, self.thresholder:updateOutput(self.adjustedstds))
end

function Divisive:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local divisors = self.thresholder.output
   local direct = torch.cdiv(check.shaped(gradOutput, 'gradOutput', input), divisors)
   local of_deviations = self.thresholder:updateGradInput(self.adjustedstds, torch.cmul(direct, input):cdiv(divisors))
   local through_divisors = self.stdestimator:updateGradInput(input, of_deviations:cdiv(self.coverage))
   return self.gradInput:resizeAs(input):add(direct, -1, through_divisors)
end

---`nn.SpatialSubtractiveNormalization`, and then `nn.SpatialDivisiveNormalization`.
---@class nn.SpatialContrastiveNormalization: nn.Module
local Contrastive = torch.class('nn.SpatialContrastiveNormalization', 'nn.Module')
Contrastive.clearState = clear

---@param nInputPlane? integer 1 by default
---@param kernel? Tensor
---@param threshold? number
---@param thresval? number
function Contrastive:__init(nInputPlane, kernel, threshold, thresval)
   start(self, nInputPlane, kernel)
   set_threshold(self, threshold, thresval)
   self.normalizer = nn.Sequential():add(nn.SpatialSubtractiveNormalization(nInputPlane, kernel))
      :add(nn.SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval))
end

function Contrastive:updateOutput(input)
   self.output = self.normalizer:updateOutput(input)
   return self.output
end

function Contrastive:updateGradInput(input, gradOutput)
   check.count(gradOutput, 'gradOutput', input)
   self.gradInput = self.gradInput and self.normalizer:updateGradInput(input, gradOutput)
   return self.gradInput
end
