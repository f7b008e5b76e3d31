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
---@return Tensor norms in that form too
---@return Storage sizes of the output
local function norms_of(layer, input)
   local dim = layer.batch_mode and 2 or 1
   check.tensor(check.class(input, 'input', layer.output), 'input', dim, dim + 2)
   local sizes = input:size()
   -- Powers soon leave the range of halves.
   local frames = precision.widen(input):contiguous():view(dim == 2 and sizes[1] or 1, sizes[dim], -1)
   local powers = torch.pow(frames, layer.power)
   local sums = native.pool(frames.new(), powers, 'sum', 'floor', layer.width, layer.stride, 0, 1)
   sizes[dim] = sums:size(2)
   return frames, sums:pow(1 / layer.power), sizes
end

function Feature:updateOutput(input)
   local _, norms, sizes = norms_of(self, input)
   return self.output:resize(sizes):copy(norms)
end

function Feature:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local frames, norms, sizes = norms_of(self, input)
   gradOutput = precision.widen(check.shaped(gradOutput, 'gradOutput', input, sizes))
   local shares = torch.pow(norms, 1 - self.power):maskedFill(norms:eq(0), 0):cmul(gradOutput)
   local sums = native.pool_grad_input(frames.new(), frames, shares, nil, 'sum', 'floor', self.width, self.stride, 0, 1)
   return self.gradInput:resizeAs(input):copy(sums:cmul(torch.pow(frames, self.power - 1)))
end

function Feature:__tostring__()
   local batch = self.batch_mode and 1 or 0
   return ('%s(w%d s%d power %g batch %d)'):format(torch.type(self), self.width, self.stride, self.power, batch)
end
