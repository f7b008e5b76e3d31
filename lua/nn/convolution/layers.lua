-- The layers that are one native convolution.
local check = require 'nn.check'
local shared = require 'nn.convolution.shared'

---@param class table
---@param form 'plain'|'transposed'
---@param geometry nn.Geometry
local function complete(class, form, geometry)
   shared.add_passes(class, form, geometry)
   shared.add_upkeep(class, shared.fan_in)
   class.__tostring__ = shared.describe
end

---@param layer table
---@param adjustments table<string, integer> by axis
local function adjust(layer, adjustments)
   for axis, adjustment in pairs(adjustments) do
      check.integer(adjustment, 'adj' .. axis, 0)
      local stride = check.integer(layer['d' .. axis], 'd' .. axis, 1)
      check.that(adjustment < stride, 'adj%s must be smaller than d%s', axis, axis)
      layer['adj' .. axis] = adjustment
   end
   layer.ones = torch.Tensor()
end

---Slides filters over planes × height × width, or a batch of those. Each output side is
---`floor((input + 2 * pad - k) / d) + 1`.
---@class nn.SpatialConvolution: nn.Module
local Spatial = torch.class('nn.SpatialConvolution', 'nn.Module')
complete(Spatial, 'plain', shared.spatial)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer the kernel's width
---@param kH integer
---@param dW? integer the stride, 1 by default
---@param dH? integer 1 by default
---@param padW? integer zeros at each side, 0 by default
---@param padH? integer `padW` by default
function Spatial:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.add_parameters(self, { nOutputPlane, nInputPlane, kH, kW }, nOutputPlane)
end

---As `nn.SpatialConvolution`, with a weight that has one row for each output plane.
---@class nn.SpatialConvolutionMM: nn.Module
local Flat = torch.class('nn.SpatialConvolutionMM', 'nn.Module')
complete(Flat, 'plain', shared.spatial)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer
function Flat:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.add_parameters(self, { nOutputPlane, nInputPlane * kH * kW }, nOutputPlane)
end

---As `nn.SpatialConvolution`, with the kernel's taps spread out.
---@class nn.SpatialDilatedConvolution: nn.SpatialConvolution
local Dilated = torch.class('nn.SpatialDilatedConvolution', 'nn.SpatialConvolution')

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer
---@param dilationW? integer from one tap to the next, 1 by default
---@param dilationH? integer 1 by default
function Dilated:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, dilationW, dilationH)
   Spatial.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   self.dilationW, self.dilationH = dilationW or 1, dilationH or 1
end

---The transpose of a convolution, which enlarges: each output side is `(input - 1) * d - 2 * pad + k + adj`. Given
---`{input, target}`, it chooses the adjustments that make the output as high and wide as the target.
---@class nn.SpatialFullConvolution: nn.Module
local Full = torch.class('nn.SpatialFullConvolution', 'nn.Module')
complete(Full, 'transposed', shared.spatial)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer 1 by default
---@param dH? integer 1 by default
---@param padW? integer cut from each side of the output, 0 by default
---@param padH? integer 0 by default
---@param adjW? integer added to the output's width, and below `dW`; 0 by default
---@param adjH? integer 0 by default
function Full:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, adjW, adjH)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH or 0)
   adjust(self, { W = adjW or 0, H = adjH or 0 })
   shared.add_parameters(self, { nInputPlane, nOutputPlane, kH, kW }, nOutputPlane)
end

local VOLUME_SIZES = { 'nInputPlane', 'nOutputPlane', 'kT', 'kW', 'kH' }

---Slides filters over planes × time × height × width, or a batch of those.
---@class nn.VolumetricConvolution: nn.Module
local Volumetric = torch.class('nn.VolumetricConvolution', 'nn.Module')
complete(Volumetric, 'plain', shared.volumetric)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kT integer the kernel's length in time
---@param kW integer
---@param kH integer
---@param dT? integer the stride; each is 1 by default
---@param dW? integer
---@param dH? integer
---@param padT? integer zeros at each end, 0 by default
---@param padW? integer `padT` by default
---@param padH? integer `padW` by default
function Volumetric:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   shared.start(self, VOLUME_SIZES, {
      nInputPlane = nInputPlane, nOutputPlane = nOutputPlane, kT = kT, kW = kW, kH = kH,
      dT = dT or 1, dW = dW or 1, dH = dH or 1,
      padT = padT or 0, padW = padW or padT or 0, padH = padH or padW or padT or 0,
   })
   shared.add_parameters(self, { nOutputPlane, nInputPlane, kT, kH, kW }, nOutputPlane)
end

---As `nn.VolumetricConvolution`, with the kernel's taps spread out.
---@class nn.VolumetricDilatedConvolution: nn.VolumetricConvolution
local DilatedVolumetric = torch.class('nn.VolumetricDilatedConvolution', 'nn.VolumetricConvolution')

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kT integer
---@param kW integer
---@param kH integer
---@param dT? integer
---@param dW? integer
---@param dH? integer
---@param padT? integer
---@param padW? integer
---@param padH? integer
---@param dilationT? integer from one tap to the next; each is 1 by default
---@param dilationW? integer
---@param dilationH? integer
function DilatedVolumetric:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH,
   dilationT, dilationW, dilationH)
   Volumetric.__init(self, nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   self.dilationT, self.dilationW, self.dilationH = dilationT or 1, dilationW or 1, dilationH or 1
end

---As `nn.SpatialFullConvolution`, over planes × time × height × width.
---@class nn.VolumetricFullConvolution: nn.Module
local FullVolumetric = torch.class('nn.VolumetricFullConvolution', 'nn.Module')
complete(FullVolumetric, 'transposed', shared.volumetric)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kT integer
---@param kW integer
---@param kH integer
---@param dT? integer each stride is 1 by default
---@param dW? integer
---@param dH? integer
---@param padT? integer each padding and adjustment is 0 by default
---@param padW? integer
---@param padH? integer
---@param adjT? integer
---@param adjW? integer
---@param adjH? integer
function FullVolumetric:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH, adjT, adjW, adjH)
   shared.start(self, VOLUME_SIZES, {
      nInputPlane = nInputPlane, nOutputPlane = nOutputPlane, kT = kT, kW = kW, kH = kH,
      dT = dT or 1, dW = dW or 1, dH = dH or 1, padT = padT or 0, padW = padW or 0, padH = padH or 0,
   })
   adjust(self, { T = adjT or 0, W = adjW or 0, H = adjH or 0 })
   -- Torch7 needs these to run what we save.
   self.finput, self.fgradInput = torch.Tensor(), torch.Tensor()
   shared.add_parameters(self, { nInputPlane, nOutputPlane, kT, kH, kW }, nOutputPlane)
end

local read = FullVolumetric.read

---@param self table
---@param file File
function FullVolumetric.read(self, file)
   read(self, file)
   if self.adjW then return end
   -- Before it had adjustments, its output planes came first and its paddings had other names.
   self.weight = self.weight:transpose(1, 2):contiguous()
   self.gradWeight = self.gradWeight and self.gradWeight:transpose(1, 2):contiguous()
   self.padT, self.padW, self.padH = self.padT or self.pT, self.padW or self.pW, self.padH or self.pH
   self.adjT, self.adjW, self.adjH = 0, 0, 0
end

---@param layer table
---@return number
local function frames_fan_in(layer) return layer.kW * layer.inputFrameSize end

---Slides filters along frames × features, or a batch of those.
---@class nn.TemporalConvolution: nn.Module
local Temporal = torch.class('nn.TemporalConvolution', 'nn.Module')
shared.add_passes(Temporal, 'frames', function(layer) return 1, layer.kW, layer.dW, 0, 1, 0 end)
shared.add_upkeep(Temporal, frames_fan_in)

---@param inputFrameSize integer
---@param outputFrameSize integer
---@param kW integer the frames that a filter spans
---@param dW? integer the stride, 1 by default
function Temporal:__init(inputFrameSize, outputFrameSize, kW, dW)
   shared.start(self, { 'inputFrameSize', 'outputFrameSize', 'kW' },
      { inputFrameSize = inputFrameSize, outputFrameSize = outputFrameSize, kW = kW, dW = dW or 1 })
   shared.add_parameters(self, { outputFrameSize, inputFrameSize * kW }, outputFrameSize)
end

function Temporal:sharedAccUpdateGradParameters(...) return self:defaultAccUpdateGradParameters(...) end

---Slides a filter of its own along each feature of frames × features, or a batch of those.
---@class nn.TemporalRowConvolution: nn.Module
---@field inputFrameSize integer
---@field kW integer
---@field dW integer
local Row = torch.class('nn.TemporalRowConvolution', 'nn.Module')
shared.add_upkeep(Row, frames_fan_in)

---@param inputFrameSize integer
---@param kW integer the frames that a filter spans
---@param dW? integer the stride, 1 by default
---@param featFirst? boolean whether inputs and outputs are features × frames
function Row:__init(inputFrameSize, kW, dW, featFirst)
   shared.start(self, { 'inputFrameSize', 'kW' }, { inputFrameSize = inputFrameSize, kW = kW, dW = dW or 1 })
   self.featFirst = featFirst and true or false
   shared.add_parameters(self, { inputFrameSize, 1, kW }, inputFrameSize)
end

---@type nn.Geometry
local function by_feature(layer) return layer.weight:size(1), layer.kW, layer.dW, 0, 1, 0 end

local features_first, features_last = {}, {}
shared.add_passes(features_first, 'plain', by_feature)
shared.add_passes(features_last, 'frames', by_feature)
for pass in pairs(features_first) do
   Row[pass] = function(self, ...) return (self.featFirst and features_first or features_last)[pass](self, ...) end
end

function Row:__tostring__()
   local stride, bias = self.dW ~= 1 and ', ' .. self.dW or '', self.bias and '' or ' without bias'
   return ('%s(%d, %d%s)%s'):format(torch.type(self), self.inputFrameSize, self.kW, stride, bias)
end
