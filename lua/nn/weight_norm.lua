-- Layers that learn the length `g` and the direction of `v` apart, for the weights of each output.
local check = require 'nn.check'
local learning = require 'nn.learning'
local native = require 'nn.native'
local rows = require 'nn.rows'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---@param self nn.WeightNorm|nn.LinearWeightNorm
---@param gradient Tensor of the weights
---@param norms Tensor
local function accumulate(self, gradient, norms)
   local across, along = rows.through_directions(gradient, rows.divided(self.v, norms), norms)
   self.gradV:add(across:cmul(self.g:view(-1, 1):expandAs(across)))
   self.gradG:add(along)
end

---@param self nn.WeightNorm|nn.LinearWeightNorm
---@return Tensor[] parameters
---@return Tensor[] gradients
local function parameters(self)
   return { self.v, self.g, self.bias }, { self.gradV, self.gradG, self.bias and self.gradBias }
end

---A `Linear` whose `weight` is `g * v / |v|`, row by row.
---@class nn.LinearWeightNorm: nn.Linear
local LinearWeightNorm, Linear = torch.class('nn.LinearWeightNorm', 'nn.Linear')

LinearWeightNorm.parameters = parameters

---@param inputSize integer
---@param outputSize integer
---@param bias? boolean true by default
---@param eps? number the least that a norm counts as
function LinearWeightNorm:__init(inputSize, outputSize, bias, eps)
   self.inputSize, self.outputSize, self.eps = inputSize, outputSize, eps or 1e-16
   self.v, self.g, self.norm, self.scale = torch.Tensor(), torch.Tensor(), torch.Tensor(), torch.Tensor()
   Linear.__init(self, inputSize, outputSize, bias)
   self.gradV, self.gradG, self.gradWeight = self.gradWeight, torch.zeros(outputSize, 1), nil
end

---Sets `g` and `v` so that they give these weights.
---@param weight? Tensor by default, the present `weight`
---@return self
function LinearWeightNorm:initFromWeight(weight)
   weight = weight or self.weight
   rows.above(self.g:norm(weight, 2, 2), self.eps)
   self.v:resizeAs(weight):copy(weight)
   return self
end

function LinearWeightNorm:reset(deviation)
   self.weight:resize(self.outputSize, self.inputSize)
   return Linear.reset(self, deviation):initFromWeight()
end

---Computes `weight` from `g` and `v`, as each `forward` does.
function LinearWeightNorm:updateWeightMatrix()
   self.scale:cdiv(self.g, rows.above(self.norm:norm(self.v, 2, 2), self.eps))
   self.weight:cmul(self.v, self.scale:expandAs(self.v))
end

---A layer that computes what a `Linear` does.
---@param linear nn.Linear
---@return nn.LinearWeightNorm
function LinearWeightNorm.fromLinear(linear)
   local layer = nn.LinearWeightNorm(linear.weight:size(2), linear.weight:size(1), linear.bias ~= nil)
   layer:type(linear.weight:type()).weight:copy(linear.weight)
   if linear.bias then layer.bias:copy(linear.bias) end
   return layer:initFromWeight()
end

---A `Linear` that computes what this does.
---@return nn.Linear
function LinearWeightNorm:toLinear()
   self:updateWeightMatrix()
   local linear = nn.Linear(self.inputSize, self.outputSize, self.bias ~= nil):type(self.v:type())
   linear.weight:copy(self.weight)
   if self.bias then linear.bias:copy(self.bias) end
   return linear
end

function LinearWeightNorm:updateOutput(input)
   self:updateWeightMatrix()
   return Linear.updateOutput(self, input)
end

function LinearWeightNorm:accGradParameters(input, gradOutput, scale)
   local gradient = self.v:clone():zero()
   native.linear_accumulate(input, gradOutput, scale or 1, gradient, self.bias and self.gradBias)
   accumulate(self, gradient, rows.above(self.v:norm(2, 2), self.eps))
end

function LinearWeightNorm:defaultAccUpdateGradParameters(...)
   learning.step(self, { gradV = 'v', gradG = 'g', gradBias = 'bias' }, ...)
end

function LinearWeightNorm:evaluate()
   self:updateWeightMatrix()
   Linear.evaluate(self)
end

function LinearWeightNorm:clearState() return Linear.clearState(utils.clear(self, 'weight', 'norm', 'scale')) end

function LinearWeightNorm:__tostring__()
   local sizes = ('(%d -> %d)'):format(self.inputSize, self.outputSize)
   return torch.type(self) .. sizes .. (self.bias and '' or ' without bias')
end

---Makes the `weight` of any layer `g * v / |v|`, for each output. It draws `v` anew, and sets the bias to 0.
---@class nn.WeightNorm: nn.Decorator
local WeightNorm, Decorator = torch.class('nn.WeightNorm', 'nn.Decorator')

WeightNorm.parameters, WeightNorm.updateParameters = parameters, Module.updateParameters
WeightNorm.zeroGradParameters = Module.zeroGradParameters
WeightNorm.accUpdateGradParameters = Module.sharedAccUpdateGradParameters
WeightNorm.sharedAccUpdateGradParameters = Module.sharedAccUpdateGradParameters

---Added to each squared norm.
local EPSILON = 1e-4

---@param self nn.WeightNorm
---@param weight Tensor
---@return Tensor view with the outputs first, and the other dimensions in their order
local function by_output(self, weight)
   for dim = self.outputDim, 2, -1 do weight = weight:transpose(dim - 1, dim) end
   return weight
end

---@param module nn.Module
---@param outputDim? integer the dimension of its weight that counts the outputs; 1 by default
function WeightNorm:__init(module, outputDim)
   Decorator.__init(self, module)
   self.outputDim = check.dimension(module.weight, outputDim or 1)
   for _, name in ipairs { 'weight', 'gradWeight', 'bias', 'gradBias' } do self[name] = module[name] end
   local outputs = self.weight:size(self.outputDim)
   self.otherDims, self.weightSize = self.weight:nElement() / outputs, self.weight:size()
   self.viewIn, self.viewOut = torch.LongStorage { outputs, self.otherDims }, by_output(self, self.weight):size()
   self.v, self.gradV = self.weight.new(self.viewIn), self.weight.new(self.viewIn):zero()
   for _, name in ipairs { 'g', 'gradG', '_norm', '_scale' } do self[name] = self.v.new(outputs, 1):zero() end
   self:resetInit()
end

---Draws `v` again, makes `g` its norms, and sets the bias to 0.
function WeightNorm:resetInit()
   self.g:norm(self.v:normal(0, math.sqrt(2 / self.otherDims)), 2, 2)
   if self.bias then self.bias:zero() end
end

---@param self nn.WeightNorm
---@return Tensor
local function norms_of(self) return (self._norm or self.v.new()):norm(self.v, 2, 2):pow(2):add(EPSILON):sqrt() end

---Computes the layer's `weight` from `g` and `v`, as each `forward` does.
function WeightNorm:updateWeight()
   self.weight = self.modules[1].weight
   local scales, rearranged = norms_of(self), by_output(self, self.weight)
   native.cmul_as(rearranged, rearranged, self.v, scales:cdiv(self.g:viewAs(scales), scales):expandAs(self.v))
end

function WeightNorm:updateOutput(input)
   self:updateWeight()
   return self.output:set(self:rethrowErrors(self.modules[1], 1, 'updateOutput', input))
end

function WeightNorm:accGradParameters(input, gradOutput, scale)
   local gradWeight = self.modules[1].gradWeight:zero()
   Decorator.accGradParameters(self, input, gradOutput, scale or 1)
   accumulate(self, by_output(self, gradWeight):contiguous():view(self.viewIn), norms_of(self))
end

function WeightNorm:share(other, ...)
   for _, name in ipairs { ... } do
      if name == 'weight' then Module.share(self, other, 'v', 'g') end
      if name == 'gradWeight' then Module.share(self, other, 'gradV', 'gradG') end
   end
   return Decorator.share(Module.share(self, other, ...), other, ...)
end

function WeightNorm:evaluate()
   self:updateWeight()
   Decorator.evaluate(self)
end

---@param self nn.WeightNorm
---@param weight? Tensor
---@param gradWeight? Tensor
local function set_derived(self, weight, gradWeight)
   for _, holder in ipairs { self, self.modules[1] } do holder.weight, holder.gradWeight = weight, gradWeight end
end

function WeightNorm:write(file)
   local weight, gradWeight = self.modules[1].weight, self.modules[1].gradWeight
   self.weightSize = self.weightSize or self.weight:size()
   set_derived(self, nil, nil)
   local ok, message = pcall(Decorator.write, self, file)
   set_derived(self, weight, gradWeight)
   if not ok then error(message, 0) end
end

function WeightNorm:read(file)
   Decorator.read(self, file)
   if not self.weight then set_derived(self, self.v.new(self.weightSize), self.v.new(self.weightSize):zero()) end
   -- While a clone that shares them is read, the parameters are still empty.
   if self.v:dim() > 0 and self.g:dim() > 0 then self:updateWeight() end
end
