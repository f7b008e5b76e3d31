-- nn's convolutions, with TF32 and a choice of how their plans are found.
local check = require 'nn.check'
local fields = require 'nn.fields'
local search = require 'cudnn.search'
local shared = require 'nn.convolution.shared'
local twin = require 'cudnn.twin'

---@class cudnn.Convolution
local Convolution = {}

---Allows this layer plans that need much memory, or with false forbids them.
---@param mode? boolean
---@return self
function Convolution:fastest(mode)
   self.fastest_mode = mode ~= false
   return self
end

---Makes the passes that are given a mode repeat their bits from run to run. cuDNN no longer numbers its algorithms, so
---any mode will do.
---@param forward? integer|string
---@param grad_input? integer|string
---@param grad_weight? integer|string
---@return self
function Convolution:setMode(forward, grad_input, grad_weight)
   self.fmode, self.bdmode, self.bwmode = forward or self.fmode, grad_input or self.bdmode, grad_weight or self.bwmode
   return self
end

---Undoes `setMode`.
---@return self
function Convolution:resetMode()
   self.fmode, self.bdmode, self.bwmode = nil, nil, nil
   return self
end

---Scripts call it once they have changed the layer's sizes, which every pass here reads afresh.
---@return self
function Convolution:resetWeightDescriptors() return self end

---@param name string of nn's class too
---@param form 'plain'|'transposed'|'frames'
---@param geometry nn.Geometry
---@return table class
local function define(name, form, geometry)
   local class, parent = twin(name)
   shared.add_passes(class, form, geometry, search)
   for method, body in pairs(Convolution) do class[method] = body end
   -- Torch7 saved these views of its last input and output.
   function class:clearState()
      return parent.clearState(fields.release(self, 'input_slice', 'output_slice', 'buffer', '_output'))
   end
   return class
end

---As `nn.SpatialConvolution`. Each of `groups` equal groups of input planes leads to its own group of outputs.
---@class cudnn.SpatialConvolution: nn.SpatialConvolution, cudnn.Convolution
local Spatial = define('SpatialConvolution', 'plain', shared.spatial)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer 0 by default
---@param groups? integer 1 by default
function Spatial:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, groups)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH or 0)
   self.groups = check.integer(groups or 1, 'groups', 1)
   local divides = self.groups == 1 or nInputPlane % groups == 0 and nOutputPlane % groups == 0
   check.that(divides, '%d input and %d output planes cannot be split into %s groups', nInputPlane, nOutputPlane,
      groups)
   shared.add_parameters(self, { nOutputPlane, nInputPlane / self.groups, kH, kW }, nOutputPlane)
end

---As `nn.SpatialDilatedConvolution`, with groups.
---@class cudnn.SpatialDilatedConvolution: cudnn.SpatialConvolution
local Dilated = twin('SpatialDilatedConvolution', 'cudnn.SpatialConvolution')

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer 0 by default
---@param dilationW? integer from one tap to the next, 1 by default
---@param dilationH? integer 1 by default
---@param groups? integer 1 by default
function Dilated:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, dilationW, dilationH, groups)
   Spatial.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, groups)
   self.dilationW, self.dilationH = dilationW or 1, dilationH or 1
end

---As `nn.SpatialFullConvolution`.
---@class cudnn.SpatialFullConvolution: nn.SpatialFullConvolution, cudnn.Convolution
define('SpatialFullConvolution', 'transposed', shared.spatial)

---As `nn.VolumetricConvolution`.
---@class cudnn.VolumetricConvolution: nn.VolumetricConvolution, cudnn.Convolution
define('VolumetricConvolution', 'plain', shared.volumetric)

---As `nn.VolumetricDilatedConvolution`.
---@class cudnn.VolumetricDilatedConvolution: nn.VolumetricDilatedConvolution, cudnn.Convolution
define('VolumetricDilatedConvolution', 'plain', shared.volumetric)

---As `nn.VolumetricFullConvolution`.
---@class cudnn.VolumetricFullConvolution: nn.VolumetricFullConvolution, cudnn.Convolution
define('VolumetricFullConvolution', 'transposed', shared.volumetric)

---As `nn.TemporalConvolution`, with padding. Its fields are those of a convolution of one plane of frames × features.
---@class cudnn.TemporalConvolution: nn.TemporalConvolution, cudnn.Convolution
local Temporal = define('TemporalConvolution', 'frames', function(layer)
   return 1, layer.kH, layer.dH, layer.padH or 0, 1, 0
end)

---@param inputFrameSize integer
---@param outputFrameSize integer
---@param kH integer the frames that a filter spans
---@param dH? integer the stride, 1 by default
---@param padH? integer frames of zeros at each end, 0 by default
function Temporal:__init(inputFrameSize, outputFrameSize, kH, dH, padH)
   shared.start_spatial(self, 1, outputFrameSize, inputFrameSize, kH, 1, dH, 0, padH)
   self.inputFrameSize, self.outputFrameSize, self.groups = inputFrameSize, outputFrameSize, 1
   shared.add_parameters(self, { outputFrameSize, inputFrameSize * kH }, outputFrameSize)
end
