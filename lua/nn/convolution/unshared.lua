-- A convolution with other filters at each position: one small product for each, in a batch.
local check = require 'nn.check'
local precision = require 'nn.precision'
local shared = require 'nn.convolution.shared'

---As `nn.SpatialConvolution`, with filters and biases of its own at each position of the output.
---@class nn.SpatialConvolutionLocal: nn.Module
---@field nOutputPlane integer
---@field dW integer
---@field dH integer
---@field padW integer
---@field padH integer
local Local = torch.class('nn.SpatialConvolutionLocal', 'nn.Module')
shared.add_upkeep(Local, shared.fan_in)
Local.__tostring__ = shared.describe

---@param nInputPlane integer
---@param nOutputPlane integer
---@param iW integer the width of every input
---@param iH integer
---@param kW integer
---@param kH integer
---@param dW? integer the stride; each is 1 by default
---@param dH? integer
---@param padW? integer 0 by default
---@param padH? integer `padW` by default
function Local:__init(nInputPlane, nOutputPlane, iW, iH, kW, kH, dW, dH, padW, padH)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   self.iW, self.iH = check.integer(iW, 'iW', 1), check.integer(iH, 'iH', 1)
   self.oW = math.floor((iW + 2 * self.padW - kW) / check.integer(self.dW, 'dW', 1)) + 1
   self.oH = math.floor((iH + 2 * self.padH - kH) / check.integer(self.dH, 'dH', 1)) + 1
   check.that(self.oW >= 1 and self.oH >= 1, 'an input of %dx%d is too small for the kernel', iW, iH)
   shared.add_parameters(self, { self.oH, self.oW, nOutputPlane, nInputPlane, kH, kW }, nOutputPlane, self.oH, self.oW)
end

---@param layer table
---@param input Tensor
---@return integer samples
local function count_samples(layer, input)
   local rank = check.tensor(check.class(input, 'input', layer.weight), 'input', 3, 4)
   local planes, height, width = layer.nInputPlane, layer.iH, layer.iW
   local fits = input:size(rank - 2) == planes and input:size(rank - 1) == height and input:size(rank) == width
   check.that(fits, 'each sample must be %d x %d x %d, but the input is %s', planes, height, width, input)
   return rank == 4 and input:size(1) or 1
end

---Two views of a padded batch of zeros, which lies position by position as the products do.
---@param layer table
---@param model Tensor of the class wanted
---@param samples integer
---@return Tensor inside without the padding
---@return Tensor windows rows × columns × samples × planes × the kernel
local function canvas(layer, model, samples)
   local height, width = layer.iH + 2 * layer.padH, layer.iW + 2 * layer.padW
   local padded = model.new(height, width, samples, layer.nInputPlane):zero():permute(3, 4, 1, 2)
   return padded:narrow(3, layer.padH + 1, layer.iH):narrow(4, layer.padW + 1, layer.iW),
      padded:unfold(3, layer.kH, layer.dH):unfold(4, layer.kW, layer.dW):permute(3, 4, 1, 2, 5, 6)
end

---@param layer table
---@param input Tensor
---@return Tensor patches positions × samples × a window's elements
local function patches(layer, input)
   local samples = count_samples(layer, input)
   local inside, windows = canvas(layer, input, samples)
   inside:copy(input)
   return windows:contiguous():view(layer.oH * layer.oW, samples, -1)
end

---@param layer table
---@return Tensor filters positions × output planes × a window's elements
local function filters(layer)
   local sizes = { layer.oH * layer.oW, layer.nOutputPlane, layer.nInputPlane * layer.kH * layer.kW }
   return check.shaped(layer.weight, 'weight', layer.weight, sizes)
end

---@param layer table
---@param input Tensor
---@param gradOutput Tensor
---@return Tensor gradient positions × samples × output planes
local function by_position(layer, input, gradOutput)
   local sizes = { count_samples(layer, input), layer.nOutputPlane, layer.oH * layer.oW }
   return check.shaped(gradOutput, 'gradOutput', input, sizes):permute(3, 1, 2):contiguous()
end

function Local:updateOutput(input)
   local sums = torch.bmm(patches(self, input), filters(self):transpose(2, 3)):permute(2, 3, 1)
   local bias = self.bias and check.shaped(self.bias, 'bias', sums, { 1, sums:size(2), sums:size(3) })
   if bias then sums:add(bias:expandAs(sums)) end
   local sizes = { sums:size(1), self.nOutputPlane, self.oH, self.oW }
   return self.output:resize(unpack(sizes, 5 - input:dim())):copy(sums)
end

function Local:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local parts = torch.bmm(by_position(self, input, gradOutput), filters(self))
   -- The windows overlap, so adding to them sums: for halves, in floats. Those of one tap lie apart.
   parts = precision.widen(parts)
   local inside, windows = canvas(self, parts, parts:size(2))
   parts = parts:view(windows:size())
   for row = 1, self.kH do
      local targets, terms = windows:select(5, row), parts:select(5, row)
      for column = 1, self.kW do targets:select(5, column):add(terms:select(5, column)) end
   end
   return self.gradInput:resizeAs(input):copy(inside)
end

function Local:accGradParameters(input, gradOutput, scale)
   local gradient = by_position(self, input, gradOutput)
   local of_weight = torch.bmm(gradient:transpose(2, 3), patches(self, input))
   shared.accumulate(self, scale or 1, of_weight, self.bias and gradient:sum(2):transpose(1, 3))
end
