-- Normalisation by the statistics of a batch, by neighbouring planes, and to unit length.
local check = require 'nn.check'
local native = require 'nn.native'
local outcome = require('nn.errors').outcome
local precision = require 'nn.precision'
local utils = require 'nn.utils'

---Brings each column of a batch to mean 0 and variance 1, and then scales and shifts it. Training uses the batch's
---statistics, and keeps running ones. Evaluation uses those, and so does a batch with one value for each feature.
---@class nn.BatchNormalization: nn.Module
---@field running_mean Tensor
---@field running_var Tensor
local BatchNormalization, parent = torch.class('nn.BatchNormalization', 'nn.Module')
BatchNormalization.__version, BatchNormalization.nDim = 2, 2

---@param features integer
---@param epsilon? number added to the variance, 1e-5 by default
---@param momentum? number how far each batch moves the running statistics, 0.1 by default
---@param affine? boolean false leaves out the weight and the bias
function BatchNormalization:__init(features, epsilon, momentum, affine)
   parent.__init(self)
   features = check.size(features, 'the number of features', 1)
   self.eps, self.momentum = check.number(epsilon or 1e-5, 'eps'), check.number(momentum or 0.1, 'momentum')
   self.affine, self.train = check.flag(affine, 'affine', true), true
   self.running_mean, self.running_var = torch.zeros(features), torch.ones(features)
   if self.affine then
      self.weight, self.bias = torch.Tensor(features), torch.Tensor(features)
      self.gradWeight, self.gradBias = torch.zeros(features), torch.zeros(features)
      self:reset()
   end
end

function BatchNormalization:reset()
   if self.weight then self.weight:uniform() end
   if self.bias then self.bias:zero() end
   self.running_mean:zero()
   self.running_var:fill(1)
end

---@param self nn.BatchNormalization
---@param input Tensor
---@return Tensor batch in evaluation, one sample becomes a batch of one
---@return boolean is_measured whether the batch's own statistics are used
local function batch_of(self, input)
   local rank, is_training = check.tensor(input, 'input'), self.train ~= false
   if rank == self.nDim then return input, is_training and input:nElement() > input:size(2) end
   local message = 'only mini-batch supported (%dD tensor), got %dD tensor instead'
   check.that(rank == self.nDim - 1 and not is_training, message, self.nDim, rank)
   return utils.addSingletonDimension(input), false
end

---Raises an error unless the layer can take this input.
---@param input Tensor
function BatchNormalization:checkInputDim(input)
   local given, wanted = batch_of(self, input):size(2), self.running_mean:nElement()
   check.that(given == wanted, 'got %d-feature tensor, expected %d', given, wanted)
end

---A buffer for the batch's statistics. Halves keep them in floats, since a rounded mean would shift the gradients.
---@param buffer? Tensor
---@param mean Tensor
---@return Tensor
local function sized(buffer, mean)
   local own = mean:type()
   if buffer and buffer:type() == (precision.WIDER[own] or own) and buffer:isSameSizeAs(mean) then return buffer end
   -- Only training sets it, but scripts and checkpoints see it either way.
   return precision.widen(mean).new(mean:size()):zero()
end

function BatchNormalization:updateOutput(input)
   local batch, is_measured = batch_of(self, input)
   local mean, variance, epsilon = self.running_mean, self.running_var, self.eps or 1e-5
   self.save_mean, self.save_std = sized(self.save_mean, mean), sized(self.save_std, mean)
   if not is_measured then
      return native.batch_norm(self.output, batch, self.weight, self.bias, mean, variance, epsilon)
   end
   return native.batch_norm(
      self.output, batch, self.weight, self.bias, mean, variance, epsilon, self.momentum or 0.1, self.save_mean,
      self.save_std
   )
end

---One pass over the batch gives all the gradients that are asked for.
---@param self nn.BatchNormalization
---@param input Tensor
---@param gradOutput Tensor
---@param gradInput? Tensor
---@param scale? number nil leaves the parameters' gradients alone
---@return Tensor? gradInput
local function backward(self, input, gradOutput, gradInput, scale)
   local batch, is_measured = batch_of(self, input)
   local gradWeight, gradBias = scale and self.weight and self.gradWeight, scale and self.bias and self.gradBias
   local mean, spread, epsilon = self.running_mean, self.running_var, not is_measured and (self.eps or 1e-5) or nil
   if is_measured then
      mean, spread = self.save_mean, self.save_std
      check.that(mean and spread and mean:dim() > 0, 'must call :updateOutput() first')
   end
   if gradInput then
      return native.batch_norm_gradient(
         gradInput, batch, gradOutput, self.weight, gradWeight, gradBias, scale or 1, mean, spread, epsilon
      )
   elseif gradWeight or gradBias then
      native.batch_norm_accumulate(batch, gradOutput, gradWeight, gradBias, scale, mean, spread, epsilon)
   end
   return self.gradInput
end

function BatchNormalization:backward(input, gradOutput, scale)
   local gradInput = self.gradInput
   return outcome(self, 'backward', input, gradOutput, pcall(backward, self, input, gradOutput, gradInput, scale or 1))
end

function BatchNormalization:updateGradInput(input, gradOutput)
   return backward(self, input, gradOutput, self.gradInput)
end

function BatchNormalization:accGradParameters(input, gradOutput, scale)
   backward(self, input, gradOutput, nil, scale or 1)
end

function BatchNormalization:write(file)
   local fields = {}
   for key, value in pairs(self) do fields[key] = value end
   -- Torch7 needs these in the layer's own class.
   for _, name in ipairs { 'save_mean', 'save_std' } do
      if fields[name] and self.running_mean then fields[name] = fields[name]:typeAs(self.running_mean) end
   end
   parent.write(fields, file)
end

function BatchNormalization:read(file, version)
   parent.read(self, file, version)
   -- Before 2016, checkpoints held 1 / sqrt(variance + eps).
   if self.running_std and not self.running_var then
      local inverse = precision.widen(self.running_std)
      self.running_var = torch.pow(inverse, -2):csub(self.eps or 1e-5):typeAs(self.running_std)
      self.running_std = nil
   end
end

function BatchNormalization:clearState()
   utils.clear(self, 'save_mean', 'save_std')
   -- Checkpoints from Torch7 hold these.
   utils.clear(self, 'buffer', 'buffer2', 'centered', 'std', 'normalized', '_input', '_gradOutput')
   return parent.clearState(self)
end

function BatchNormalization:__tostring__()
   return ('%s (%dD) (%d)'):format(torch.type(self), self.nDim, self.running_mean:nElement())
end

---`nn.BatchNormalization` of each plane of a batch of pictures. One picture is enough to train on.
---@class nn.SpatialBatchNormalization: nn.BatchNormalization
local SpatialBatchNormalization = torch.class('nn.SpatialBatchNormalization', 'nn.BatchNormalization')
SpatialBatchNormalization.__version, SpatialBatchNormalization.nDim = 2, 4

---`nn.BatchNormalization` of each plane of a batch of volumes.
---@class nn.VolumetricBatchNormalization: nn.BatchNormalization
local VolumetricBatchNormalization = torch.class('nn.VolumetricBatchNormalization', 'nn.BatchNormalization')
VolumetricBatchNormalization.nDim = 5

---Divides each element of a picture by `(k + alpha / size * s) ^ beta`, where `s` is the sum of the squares at its
---place in the nearest `size` planes.
---@class nn.SpatialCrossMapLRN: nn.Module
local LRN = torch.class('nn.SpatialCrossMapLRN', 'nn.Module')

---@param size integer
---@param alpha? number 1e-4 by default
---@param beta? number 0.75 by default
---@param k? number 1 by default
function LRN:__init(size, alpha, beta, k)
   parent.__init(self)
   self.size, self.alpha = check.integer(size, 'size', 1), check.number(alpha or 1e-4, 'alpha')
   self.beta, self.k = check.number(beta or 0.75, 'beta'), check.number(k or 1, 'k')
end

---@param self table
---@param result Tensor
---@param input Tensor
---@param gradOutput? Tensor
---@return Tensor result
local function respond(self, result, input, gradOutput)
   -- Early checkpoints of cudnn's layer spell it K.
   return native.response_norm(result, input, self.size, self.alpha, self.beta, self.K or self.k or 1, gradOutput)
end

function LRN:updateOutput(input) return respond(self, self.output, input) end

function LRN:updateGradInput(input, gradOutput)
   return self.gradInput and respond(self, self.gradInput, input, check.count(gradOutput, 'gradOutput', input))
end

function LRN:clearState() return parent.clearState(utils.clear(self, 'scale', 'paddedRatio', 'accumRatio')) end

---Scales a vector, or each row of a matrix, to a p-norm of 1.
---@class nn.Normalize: nn.Module
local Normalize = torch.class('nn.Normalize', 'nn.Module')

---@param p number above 0; `math.huge` is the largest magnitude
---@param epsilon? number added to the sum of the powers, 1e-10 by default
function Normalize:__init(p, epsilon)
   parent.__init(self)
   check.that(check.number(p, 'p') > 0, '%s-norm not supported', p)
   self.p, self.eps = p, check.number(epsilon or 1e-10, 'eps')
end

---@param self nn.Normalize
---@param input Tensor
---@return Tensor norms expanded to its sizes, in floats if it has halves
local function measure(self, input)
   local last, p, epsilon = check.tensor(input, 'input', 1, 2), self.p, self.eps or 1e-10
   local norms = native.wide_norms(check.class(input, 'input', self.output), p, last)
   if p == math.huge then norms:add(epsilon) else norms:pow(p):add(epsilon):pow(1 / p) end
   return norms:expandAs(input)
end

function Normalize:updateOutput(input) return native.divide(self.output, input, measure(self, input)) end

function Normalize:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local norms, x = measure(self, input), precision.widen(input)
   local gradient, last = precision.widen(check.shaped(gradOutput, 'gradOutput', input)), x:dim()
   local units = torch.cdiv(x, norms)
   local along = torch.cmul(units, gradient):sum(last):expandAs(x)
   -- The gradient of the norm. Powers below 1 have none at 0, where this takes it to be 0.
   local slopes = units
   if self.p == math.huge then
      local _, largest = torch.abs(x):max(last)
      slopes = x.new(x:size()):zero():scatter(last, largest, units:gather(last, largest))
   elseif self.p ~= 2 then
      slopes = torch.abs(units):pow(self.p - 1):maskedFill(units:eq(0), 0):cmul(units:sign())
   end
   return self.gradInput:resizeAs(input):copy(slopes:cmul(along):neg():add(gradient):cdiv(norms))
end

function Normalize:clearState()
   -- Checkpoints from Torch7 hold these.
   utils.clear(self, '_output', '_indices', '_gradInput', 'buffer', 'buffer2', 'norm', 'normp', 'cross')
   return parent.clearState(self)
end

function Normalize:type(class, cache)
   if class then self._indices = nil end
   return parent.type(self, class, cache)
end

function Normalize:__tostring__() return (self.p % 1 == 0 and '%s(%d)' or '%s(%f)'):format(torch.type(self), self.p) end
