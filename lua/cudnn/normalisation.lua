-- nn's normalisations, with cudnn's fields.
local twin = require 'cudnn.twin'

local WIDER = require('nn.precision').WIDER

---As `nn.BatchNormalization`. Converted to halves, it keeps its parameters and statistics in floats, until
---`getParameters` puts them beside halves.
---@class cudnn.BatchNormalization: nn.BatchNormalization
local Batch, parent = twin 'BatchNormalization'
Batch.__version = 2

function Batch:type(class, cache)
   if not WIDER[class] then return parent.type(self, class, cache) end
   local output, gradInput = self.output, self.gradInput
   self.output, self.gradInput, cache = nil, nil, cache or {}
   parent.type(self, WIDER[class], cache)
   self.output, self.gradInput = unpack(nn.utils.recursiveType({ output, gradInput }, class, cache), 1, 2)
   self._type = class
   return self
end

local Module = torch.getmetatable 'nn.Module' --[[@as table]]
local flatten_parameters = Module.getParameters

-- One vector cannot hold both floats and halves, so beside halves these layers give up their floats.
function Module:getParameters()
   local class, cache = nil, {}
   for _, parameter in ipairs(self:parameters() or {}) do
      class = WIDER[torch.type(parameter)] and torch.type(parameter) or class
   end
   for _, layer in ipairs(class and self:listModules() or {}) do
      local is_wide = torch.isTypeOf(layer, 'cudnn.BatchNormalization') and torch.type(layer.output) == class
      if is_wide then parent.type(layer, class, cache) end
   end
   return flatten_parameters(self)
end

---As `nn.SpatialBatchNormalization`.
---@class cudnn.SpatialBatchNormalization: cudnn.BatchNormalization
local Spatial = twin('SpatialBatchNormalization', 'cudnn.BatchNormalization')
Spatial.__version, Spatial.nDim = 2, 4

---As `nn.VolumetricBatchNormalization`.
---@class cudnn.VolumetricBatchNormalization: cudnn.BatchNormalization
local Volumetric = twin('VolumetricBatchNormalization', 'cudnn.BatchNormalization')
Volumetric.__version, Volumetric.nDim = 2, 5

---As `nn.SpatialCrossMapLRN`.
---@class cudnn.SpatialCrossMapLRN: nn.SpatialCrossMapLRN
local Response, plain = twin 'SpatialCrossMapLRN'

---@param size? integer 5 by default
---@param alpha? number
---@param beta? number
---@param k? number
function Response:__init(size, alpha, beta, k) plain.__init(self, size or 5, alpha, beta, k) end
