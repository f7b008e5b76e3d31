local check = require 'nn.check'
local passes = require 'nn.pooling.passes'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---The maximum of each feature over windows of frames, for `[batch x] frames x features`.
---@class nn.TemporalMaxPooling: nn.Module
local Temporal = torch.class('nn.TemporalMaxPooling', 'nn.Module')

---@param kW integer frames in a window
---@param dW? integer frames from one window to the next; by default, `kW`
function Temporal:__init(kW, dW)
   Module.__init(self)
   passes.set(self, 'k', 1, nil, kW)
   passes.set(self, 'd', 1, 'k', dW)
end

passes.add_max(Temporal, function(layer) return 'max by tap', 'floor', layer.kW, layer.dW, 0, 1 end)

---The maximum over windows of each plane, for `[batch x] planes x height x width`. `indices` holds where in its plane
---each was found.
---@class nn.SpatialMaxPooling: nn.Module
---@field indices Tensor
---@field ceil fun(self): self counts the windows that hang over the end too
---@field floor fun(self): self leaves them out, which is the default
local Spatial = torch.class('nn.SpatialMaxPooling', 'nn.Module')

---@param kW integer
---@param kH integer
---@param dW? integer by default, `kW`
---@param dH? integer by default, `kH`
---@param padW? integer at most half of `kW`
---@param padH? integer at most half of `kH`
function Spatial:__init(kW, kH, dW, dH, padW, padH)
   Module.__init(self)
   passes.set_windows(self, 2, kW, kH, dW, dH, padW, padH)
   self.indices = torch.LongTensor()
end

passes.add_max(Spatial, function(layer) return 'max', passes.spatial(layer) end, 'iheight', 'iwidth')
passes.add_rounding(Spatial)
Spatial.__tostring__ = passes.title

---As `nn.SpatialMaxPooling`, with the elements of a window spread apart.
---@class nn.SpatialDilatedMaxPooling: nn.SpatialMaxPooling
local SpatialDilated = torch.class('nn.SpatialDilatedMaxPooling', 'nn.SpatialMaxPooling')

---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer
---@param dilationW? integer 1 by default
---@param dilationH? integer 1 by default
function SpatialDilated:__init(kW, kH, dW, dH, padW, padH, dilationW, dilationH)
   Spatial.__init(self, kW, kH, dW, dH, padW, padH)
   passes.set(self, 'dilation', 2, 1, dilationW, dilationH)
end

---As `nn.SpatialMaxPooling`, for `[batch x] planes x time x height x width`.
---@class nn.VolumetricMaxPooling: nn.Module
---@field ceil fun(self): self counts the windows that hang over the end too
---@field floor fun(self): self leaves them out, which is the default
local Volumetric = torch.class('nn.VolumetricMaxPooling', 'nn.Module')
Volumetric.__version = 2

---@param kT integer
---@param kW integer
---@param kH integer
---@param dT? integer by default, `kT`
---@param dW? integer by default, `kW`
---@param dH? integer by default, `kH`
---@param padT? integer
---@param padW? integer
---@param padH? integer
function Volumetric:__init(kT, kW, kH, dT, dW, dH, padT, padW, padH)
   Module.__init(self)
   passes.set_windows(self, 3, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   self.indices = torch.LongTensor()
end

passes.add_max(Volumetric, function(layer)
   return passes.numbers_taps(layer) and 'max by tap' or 'max', passes.volumetric(layer)
end, 'itime', 'iheight', 'iwidth')
passes.add_rounding(Volumetric)
Volumetric.__tostring__ = passes.title

---As `nn.VolumetricMaxPooling`, with the elements of a window spread apart.
---@class nn.VolumetricDilatedMaxPooling: nn.VolumetricMaxPooling
local VolumetricDilated = torch.class('nn.VolumetricDilatedMaxPooling', 'nn.VolumetricMaxPooling')

---@param kT integer
---@param kW integer
---@param kH integer
---@param dT? integer
---@param dW? integer
---@param dH? integer
---@param padT? integer
---@param padW? integer
---@param padH? integer
---@param dilationT? integer 1 by default
---@param dilationW? integer 1 by default
---@param dilationH? integer 1 by default
function VolumetricDilated:__init(kT, kW, kH, dT, dW, dH, padT, padW, padH, dilationT, dilationW, dilationH)
   Volumetric.__init(self, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   passes.set(self, 'dilation', 3, 1, dilationT, dilationW, dilationH)
end

---Maxima over windows that give planes of `H x W`, whatever the size of the input.
---@class nn.SpatialAdaptiveMaxPooling: nn.Module
local Adaptive = torch.class('nn.SpatialAdaptiveMaxPooling', 'nn.Module')

---@param W integer
---@param H integer
function Adaptive:__init(W, H)
   Module.__init(self)
   passes.set(self, '', 2, nil, W, H)
end

passes.add_max(Adaptive, function(layer) return 'max', 'adaptive', layer.H, layer.W end)

---The k largest values of each feature, in their order, for `[batch x] frames x features`.
---@class nn.TemporalDynamicKMaxPooling: nn.Module
local KMax = torch.class('nn.TemporalDynamicKMaxPooling', 'nn.Module')

---@param minK integer
---@param factor? number k is this share of the frames, where that is more than `minK`
function KMax:__init(minK, factor)
   Module.__init(self)
   self.minK, self.factor = check.integer(minK, 'minK', 1), check.number(factor or 0, 'factor')
end

function KMax:updateOutput(input)
   local dim = check.tensor(check.class(input, 'input', self.output), 'input', 2, 3) - 1
   local k = math.max(self.minK, math.ceil(self.factor * input:size(dim)))
   check.that(k <= input:size(dim), 'a sequence of %d frames is too small for k = %d', input:size(dim), k)
   self.indices = select(2, input:topk(k, dim, true)):sort(dim)
   return self.output:gather(input, dim, self.indices)
end

function KMax:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local dim = check.tensor(input, 'input', 2, 3) - 1
   check.that(self.indices and self.indices:dim() > 0, 'must call updateOutput/forward first')
   gradOutput = check.shaped(gradOutput, 'gradOutput', self.gradInput, self.indices:size())
   return self.gradInput:resizeAs(input):zero():scatter(dim, passes.longs(self.indices, input), gradOutput)
end

function KMax:clearState() return Module.clearState(utils.clear(self, 'indices')) end
