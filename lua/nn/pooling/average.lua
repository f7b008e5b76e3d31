local passes = require 'nn.pooling.passes'

local Module = torch.getmetatable 'nn.Module'

---The mean over windows of each plane, for `[batch x] planes x height x width`.
---@class nn.SpatialAveragePooling: nn.Module
---@field ceil fun(self): self counts the windows that hang over the end too
---@field floor fun(self): self leaves them out, which is the default
local Spatial = torch.class('nn.SpatialAveragePooling', 'nn.Module')

---@param kW integer
---@param kH integer
---@param dW? integer 1 by default
---@param dH? integer 1 by default
---@param padW? integer at most half of `kW`
---@param padH? integer at most half of `kH`
function Spatial:__init(kW, kH, dW, dH, padW, padH)
   Module.__init(self)
   passes.set_windows(self, 2, kW, kH, dW or 1, dH or 1, padW, padH)
   self.count_include_pad, self.divide = true, true
end

---Counts the padding as zeros, which is the default.
---@return self
function Spatial:setCountIncludePad()
   self.count_include_pad = true
   return self
end

---Takes the mean of only those elements that lie in the input.
---@return self
function Spatial:setCountExcludePad()
   self.count_include_pad = false
   return self
end

passes.add(Spatial, function(layer)
   -- The oldest checkpoints have no `divide`, and sum.
   return not layer.divide and 'sum' or passes.mean(layer), passes.spatial(layer)
end)
passes.add_rounding(Spatial)
Spatial.__tostring__ = passes.title

---The mean over windows of each volume, for `[batch x] planes x time x height x width`.
---@class nn.VolumetricAveragePooling: nn.Module
local Volumetric = torch.class('nn.VolumetricAveragePooling', 'nn.Module')

---@param kT integer
---@param kW integer
---@param kH integer
---@param dT? integer by default, `kT`
---@param dW? integer by default, `kW`
---@param dH? integer by default, `kH`
function Volumetric:__init(kT, kW, kH, dT, dW, dH)
   Module.__init(self)
   passes.set(self, 'k', 3, nil, kT, kW, kH)
   passes.set(self, 'd', 3, 'k', dT, dW, dH)
end

passes.add(Volumetric, function(layer) return passes.mean(layer), passes.volumetric(layer) end)
Volumetric.__tostring__ = passes.title

---Means over windows that give planes of `H x W`, whatever the size of the input.
---@class nn.SpatialAdaptiveAveragePooling: nn.Module
local Adaptive = torch.class('nn.SpatialAdaptiveAveragePooling', 'nn.Module')

---@param W integer
---@param H integer
function Adaptive:__init(W, H)
   Module.__init(self)
   passes.set(self, '', 2, nil, W, H)
end

passes.add(Adaptive, function(layer) return 'mean', 'adaptive', layer.H, layer.W end)
