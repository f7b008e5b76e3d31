-- nn's activations and softmax, with cudnn's arguments and fields.
local check = require 'nn.check'
local native = require 'nn.native'
local twin = require 'cudnn.twin'

---@param self table
---@param inplace? boolean
local function init(self, inplace)
   nn.Module.__init(self)
   self.inplace = inplace and true or false
end

---As `nn.ReLU`.
---@class cudnn.ReLU: nn.ReLU
local ReLU = twin 'ReLU'
ReLU.threshold, ReLU.val = 0, 0

---@param inplace? boolean overwrites the input, and the gradient that it is given
function ReLU:__init(inplace) init(self, inplace) end

---As `nn.Tanh`.
---@class cudnn.Tanh: nn.Tanh
local Tanh = twin 'Tanh'
Tanh.obeys_inplace = true

---@param inplace? boolean
function Tanh:__init(inplace) init(self, inplace) end

---As `nn.Sigmoid`.
---@class cudnn.Sigmoid: nn.Sigmoid
local Sigmoid = twin 'Sigmoid'
Sigmoid.obeys_inplace = true

---@param inplace? boolean
function Sigmoid:__init(inplace) init(self, inplace) end

---`min(max(0, x), ceiling)`.
---@class cudnn.ClippedReLU: nn.Module
---@field inplace? boolean
local Clipped = twin('ClippedReLU', 'nn.Module')

---@param ceiling number
---@param inplace? boolean overwrites the input, and the gradient that it is given
function Clipped:__init(ceiling, inplace)
   init(self, inplace)
   self.ceiling = check.number(ceiling, 'the ceiling')
end

function Clipped:updateOutput(input)
   return native.hard_tanh(self.output, input, self.inplace or false, 0, self.ceiling)
end

function Clipped:updateGradInput(input, gradOutput)
   return self.gradInput
      and native.hard_tanh_gradient(self.gradInput, input, gradOutput, self.inplace or false, 0, self.ceiling)
end

---@alias cudnn.Fold fun(layer: table, x: Tensor): Tensor gives `x` in a shape whose softmax is the layer's

---@type cudnn.Fold
local function by_planes(_, x) return x end

---`convert` marks the layers that were nn's, which go by planes.
---@type cudnn.Fold
local function by_samples(layer, x)
   local rank = check.tensor(x, 'input', 1, 4)
   if rank <= 2 or layer.mode == 'CUDNN_SOFTMAX_MODE_CHANNEL' then return x end
   return x:contiguous():view(rank == 4 and x:size(1) or 1, -1)
end

---@type cudnn.Fold
local function by_volumes(_, x)
   local rank = check.tensor(x, 'input', 4, 5)
   return x:contiguous():view(rank == 5 and x:size(1) or 1, x:size(rank - 3), -1, x:size(rank))
end

---@param name string
---@param is_log boolean
---@param fold cudnn.Fold
---@return table class
local function softmax(name, is_log, fold)
   local class = twin(name, 'nn.Module')

   function class:__init()
      nn.Module.__init(self)
      -- Torch7 finds out from these what to compute.
      self.algorithm = is_log and 'CUDNN_SOFTMAX_LOG' or 'CUDNN_SOFTMAX_ACCURATE'
      if fold == by_volumes then self.ssm = is_log and cudnn.SpatialLogSoftMax() or cudnn.SpatialSoftMax() end
   end

   function class:updateOutput(input) return native.softmax(self.output, fold(self, input), is_log):resizeAs(input) end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      return native.softmax_gradient(self.gradInput, fold(self, self.output), gradOutput, is_log):resizeAs(self.output)
   end

   function class:clearState()
      if self.ssm then self.ssm:clearState() end
      return nn.Module.clearState(nn.utils.clear(self, '_gradOutput'))
   end

   return class
end

---`exp(x)` over its sum across a whole sample: a vector, a row, a picture or each picture of a batch.
---@class cudnn.SoftMax: nn.Module
softmax('SoftMax', false, by_samples)

---The logarithm of `cudnn.SoftMax`.
---@class cudnn.LogSoftMax: nn.Module
softmax('LogSoftMax', true, by_samples)

---As `nn.SpatialSoftMax`.
---@class cudnn.SpatialSoftMax: nn.Module
softmax('SpatialSoftMax', false, by_planes)

---As `nn.SpatialLogSoftMax`.
---@class cudnn.SpatialLogSoftMax: nn.Module
softmax('SpatialLogSoftMax', true, by_planes)

---The softmax across the planes of a volume, or of each in a batch.
---@class cudnn.VolumetricSoftMax: nn.Module
softmax('VolumetricSoftMax', false, by_volumes)

---The logarithm of `cudnn.VolumetricSoftMax`.
---@class cudnn.VolumetricLogSoftMax: nn.Module
softmax('VolumetricLogSoftMax', true, by_volumes)
