-- Normalisation by the weighted neighbourhood of each position, taken across all planes.
--
-- The layers inside are those that Torch7 expects in a checkpoint, and are made in its order, as each draws weights.
-- Only their kernels are used: every plane has the same, so the planes are summed first.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local precision = require 'nn.precision'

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

---The weighted sum over each neighbourhood, or the gradient of that.
---@param layer table
---@param maps Tensor samples × 1 × height × width, in floats or doubles
---@param is_gradient? boolean
---@return Tensor
local function blurred(layer, maps, is_gradient)
   for _, inner in ipairs(layer.meanestimator.modules) do
      if inner.weight then
         local kH, kW = inner.kH, inner.kW
         local kernel = precision.widen(inner.weight:view(-1):narrow(1, 1, kH * kW)):view(1, 1, kH, kW)
         maps = native.convolution(maps.new(), maps, kernel, nil, is_gradient and 'transposed' or 'plain', 'exact', 1,
            kH, 1, (kH - 1) / 2, 1, 0, kW, 1, (kW - 1) / 2, 1, 0)
      end
   end
   return maps
end

---@param layer table
---@param x Tensor a picture, or a batch
---@return Tensor batch
local function batch_of(layer, x)
   local rank = check.tensor(check.class(x, 'input', layer.kernel), 'input', 3, 4)
   local planes = layer.nInputPlane
   check.that(x:size(rank - 2) == planes, 'the input must have %d planes, but is %s', planes, x)
   return rank == 4 and x or nn.utils.addSingletonDimension(x)
end

---As `blurred`. It also keeps in `coverage` the weight of each neighbourhood that falls inside one plane.
---@param layer table
---@param maps Tensor
---@return Tensor
local function blurred_with_coverage(layer, maps)
   local samples = maps:size(1)
   local both = blurred(layer, torch.cat(maps, maps.new(1, 1, maps:size(3), maps:size(4)):fill(1), 1))
   layer.coverage = both:narrow(1, samples + 1, 1):expandAs(maps)
   return both:narrow(1, 1, samples)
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
   local batch = batch_of(self, input)
   local means = blurred_with_coverage(self, precision.widen(batch:mean(2))):cdiv(self.coverage)
   return self.output:resizeAs(input):add(input, -1, means:typeAs(input):expandAs(batch))
end

function Subtractive:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   gradOutput = check.shaped(gradOutput, 'gradOutput', input)
   local batch = batch_of(self, gradOutput)
   local through_means = blurred(self, precision.widen(batch:mean(2)):cdiv(self.coverage), true)
   return self.gradInput:resizeAs(input):add(gradOutput, -1, through_means:typeAs(input):expandAs(batch))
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

---@param self nn.SpatialDivisiveNormalization
---@return Tensor divisors
---@return Tensor mask of those that are replaced
local function divisors_of(self)
   local is_small = self.adjustedstds:le(self.thresholder.threshold)
   return self.adjustedstds:clone():maskedFill(is_small, self.thresholder.val), is_small
end

function Divisive:updateOutput(input)
   local batch = batch_of(self, input)
   local squares = blurred_with_coverage(self, native.wide_norms(batch, 2, 2):pow(2))
   self.adjustedstds = squares:sqrt():cdiv(self.coverage):div(self.nInputPlane)
   return native.divide(self.output, input, divisors_of(self):expandAs(batch))
end

function Divisive:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local batch, stds = batch_of(self, input), self.adjustedstds
   gradOutput = check.shaped(gradOutput, 'gradOutput', input)
   local divisors, is_small = divisors_of(self)
   local direct = native.divide(self.gradInput, gradOutput, divisors:expandAs(batch))
   local slopes = precision.widen(torch.cmul(batch, direct):mean(2)):cdiv(divisors):cdiv(stds):div(self.nInputPlane)
   slopes:cdiv(self.coverage):cdiv(self.coverage):maskedFill(is_small, 0):maskedFill(stds:eq(0), 0)
   return direct:addcmul(-1, input, blurred(self, slopes, true):typeAs(input):expandAs(batch))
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
