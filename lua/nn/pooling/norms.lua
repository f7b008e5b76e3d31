-- Pooling by the p-th root of a sum of p-th powers.
local check = require 'nn.check'
local native = require 'nn.native'
local precision = require 'nn.precision'
local passes = require 'nn.pooling.passes'

local Module = torch.getmetatable 'nn.Module'

---The p-norm over windows of each plane, for `[batch x] planes x height x width`.
---@class nn.SpatialLPPooling: nn.Sequential
local Spatial, Sequential = torch.class('nn.SpatialLPPooling', 'nn.Sequential')

---@param nInputPlane integer unused
---@param pnorm number
---@param kW integer
---@param kH integer
---@param dW? integer by default, `kW`
---@param dH? integer by default, `kH`
function Spatial:__init(nInputPlane, pnorm, kW, kH, dW, dH)
   Sequential.__init(self)
   passes.set(self, 'k', 2, nil, kW, kH)
   passes.set(self, 'd', 2, 'k', dW, dH)
   self:add(pnorm == 2 and nn.Square() or nn.Power(pnorm))
   self:add(nn.SpatialAveragePooling(kW, kH, dW or kW, dH or kH)):add(nn.MulConstant(kW * kH))
   self:add(pnorm == 2 and nn.Sqrt() or nn.Power(1 / pnorm))
end

---The p-norm over windows of neighbouring features, for `[batch x] features` and up to two more dimensions.
---@class nn.FeatureLPPooling: nn.Module
local Feature = torch.class('nn.FeatureLPPooling', 'nn.Module')

---@param width integer features in a window
---@param stride integer
---@param power number
---@param batch_mode? boolean whether the first dimension is a batch
function Feature:__init(width, stride, power, batch_mode)
   Module.__init(self)
   check.that(type(power) == 'number' and power ~= 0, 'power must be a number other than 0, not %s', power)
   self.width, self.stride = check.integer(width, 'width', 1), check.integer(stride, 'stride', 1)
   self.power, self.batch_mode = power, batch_mode
end

---@param layer nn.FeatureLPPooling
---@param input Tensor
---@return Tensor frames the input as `batch x features x the rest`
---@return Storage sizes of the output
local function frames_of(layer, input)
   local dim = layer.batch_mode and 2 or 1
   check.tensor(check.class(input, 'input', layer.output), 'input', dim, dim + 2)
   local sizes, width = input:size(), layer.width
   check.that(sizes[dim] >= width, 'input size %d is too small for a kernel that spans %d', sizes[dim], width)
   local frames = input:contiguous():view(dim == 2 and sizes[1] or 1, sizes[dim], -1)
   sizes[dim] = math.floor((sizes[dim] - width) / layer.stride) + 1
   return frames, sizes
end

---@param layer nn.FeatureLPPooling
---@param frames Tensor
---@return Tensor? windows along the last dimension, if the power takes no notice of signs, as a norm takes none
local function normed_windows(layer, frames)
   return layer.power % 2 == 0 and frames:unfold(2, layer.width, layer.stride) or nil
end

---@param layer nn.FeatureLPPooling
---@param frames Tensor
---@return Tensor norms in floats, as powers soon leave the range of halves
local function norms_of(layer, frames)
   local windows = normed_windows(layer, frames)
   if windows then return native.wide_norms(windows, layer.power, 4):select(4, 1) end
   local powers = torch.pow(precision.widen(frames), layer.power)
   return native.pool(powers.new(), powers, 'sum', 'floor', layer.width, layer.stride, 0, 1):pow(1 / layer.power)
end

function Feature:updateOutput(input)
   local frames, sizes = frames_of(self, input)
   local windows = normed_windows(self, frames)
   if windows then return self.output:norm(windows, self.power, 4):resize(sizes) end
   return self.output:resize(sizes):copy(norms_of(self, frames))
end

function Feature:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local frames, sizes = frames_of(self, input)
   local norms = norms_of(self, frames)
   gradOutput = precision.widen(check.shaped(gradOutput, 'gradOutput', input, sizes))
   local shares = torch.pow(norms, 1 - self.power):maskedFill(norms:eq(0), 0):cmul(gradOutput)
   local sums = native.pool_grad_input(norms.new(), norms:narrow(2, 1, 1):expandAs(frames), shares, nil,
      'sum', 'floor', self.width, self.stride, 0, 1)
   local slopes = precision.widen(frames)
   if self.power ~= 2 then slopes = slopes.new():pow(slopes, self.power - 1) end
   return self.gradInput:resizeAs(input):copy(sums:cmul(slopes))
end

function Feature:__tostring__()
   local batch = self.batch_mode and 1 or 0
   return ('%s(w%d s%d power %g batch %d)'):format(torch.type(self), self.width, self.stride, self.power, batch)
end
