-- Activations that are one formula of src/backend/pointwise/layers.rs, with another for the gradient.
local check = require 'nn.check'
local native = require 'nn.native'
local works_in_place = require('nn.fields').works_in_place

---Formulas whose gradient is worked out from their output. The others' needs their input.
local READS_OUTPUT = { elu = true, exp = true, root = true, sigmoid = true, soft_plus = true, tanh = true }

---Formulas that may work in place, since their gradient needs nothing that their output does not tell. So may sigmoid
---and tanh, but only cudnn's do: scripts set `inplace` on every layer, and count on nn's to ignore it.
local MAY_OVERWRITE = { elu = true, hard_tanh = true, leaky = true, threshold = true }

---Gradients that are not named after their formula.
local GRADIENTS = { exp = 'product', hard_shrink = 'shrink_gradient', soft_shrink = 'shrink_gradient' }

---@param name string
---@param formula string
---@param settings? fun(self: table): number, number? gives the numbers that the formula and its gradient take
---@return table class
local function activation(name, formula, settings)
   local class = torch.class('nn.' .. name, 'nn.Module')
   local forward, backward = native[formula], native[GRADIENTS[formula] or (formula .. '_gradient')]
   local reads_output = READS_OUTPUT[formula]
   class.obeys_inplace = MAY_OVERWRITE[formula]
   settings = settings or function() return 0 end

   function class:updateOutput(input)
      return forward(self.output, input, works_in_place(self), settings(self))
   end

   function class:updateGradInput(input, gradOutput)
      local x, in_place = reads_output and self.output or input, works_in_place(self)
      return self.gradInput and backward(self.gradInput, x, gradOutput, in_place, settings(self))
   end

   return class
end

local init = nn.Module.__init

---`x` where it is above a threshold, and a constant elsewhere.
---@class nn.Threshold: nn.Module
local Threshold = activation('Threshold', 'threshold', function(self)
   if self.inplace and self.val > self.threshold then self:validateParameters() end
   return self.threshold, self.val
end)

---@param threshold? number 1e-6 by default
---@param value? number 0 by default
---@param inplace? boolean overwrites the input, and the gradient that it is given
function Threshold:__init(threshold, value, inplace)
   init(self)
   self.threshold, self.val = check.number(threshold or 1e-6, 'threshold'), check.number(value or 0, 'value')
   self.inplace = check.flag(inplace, 'inplace')
   self:validateParameters()
end

---Raises an error if the layer works in place, and its output would not tell where the threshold was passed.
function Threshold:validateParameters()
   local message = 'in-place processing requires value (%s) not exceed threshold (%s)'
   check.that(not self.inplace or self.val <= self.threshold, message, self.val, self.threshold)
end

---`max(0, x)`.
---@class nn.ReLU: nn.Threshold
local ReLU = torch.class('nn.ReLU', 'nn.Threshold')

---@param inplace? boolean overwrites the input, and the gradient that it is given
function ReLU:__init(inplace) Threshold.__init(self, 0, 0, inplace) end

---`min(max(0, x), 6)`.
---@class nn.ReLU6: nn.Module
local ReLU6 = activation('ReLU6', 'hard_tanh', function() return 0, 6 end)

---@param inplace? boolean overwrites the input, and the gradient that it is given
function ReLU6:__init(inplace)
   init(self)
   self.inplace = check.flag(inplace, 'inplace')
end

---`x` where it is positive, and a fraction of it elsewhere.
---@class nn.LeakyReLU: nn.Module
local LeakyReLU = activation('LeakyReLU', 'leaky', function(self) return self.negval end)

---@param slope? number 0.01 by default
---@param inplace? boolean overwrites the input, and the gradient that it is given, unless the slope is negative
function LeakyReLU:__init(slope, inplace)
   init(self)
   self.negval = check.number(slope ~= true and slope or 0.01, 'slope')
   self.inplace = self.negval >= 0 and inplace or false
end

function LeakyReLU:__tostring__() return ('%s(%g)'):format(torch.type(self), self.negval) end

---`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.
---@class nn.ELU: nn.Module
local ELU = activation('ELU', 'elu', function(self) return self.alpha end)

---@param alpha? number 1 by default
---@param inplace? boolean overwrites the input, and the gradient that it is given
function ELU:__init(alpha, inplace)
   init(self)
   self.alpha, self.inplace = check.number(alpha or 1, 'alpha'), check.flag(inplace, 'inplace')
end

function ELU:__tostring__() return ('%s (alpha:%f)'):format(torch.type(self), self.alpha) end

---Limits `x` to a range.
---@class nn.HardTanh: nn.Module
local HardTanh = activation('HardTanh', 'hard_tanh', function(self)
   return self.min_val or -1, self.max_val or 1
end)

---@param low? number -1 by default
---@param high? number 1 by default
---@param inplace? boolean overwrites the input, and the gradient that it is given
function HardTanh:__init(low, high, inplace)
   init(self)
   self.min_val, self.max_val = check.number(low or -1, 'min_value'), check.number(high or 1, 'max_value')
   self.inplace = check.flag(inplace, 'inplace')
   check.that(self.max_val > self.min_val, 'max_value must be larger than min_value')
end

---`nn.HardTanh` under the name of the tensors' method.
---@class nn.Clamp: nn.HardTanh
local Clamp = torch.class('nn.Clamp', 'nn.HardTanh')

---@param low number
---@param high number
function Clamp:__init(low, high) HardTanh.__init(self, low, high) end

local function lambda_of(self) return self.lambda end

local function init_shrink(self, lambda)
   init(self)
   self.lambda = check.number(lambda or 0.5, 'lambda')
end

---0 where `|x| <= lambda`, and `x` elsewhere.
---@class nn.HardShrink: nn.Module
local HardShrink = activation('HardShrink', 'hard_shrink', lambda_of)

---@param lambda? number 0.5 by default
function HardShrink:__init(lambda) init_shrink(self, lambda) end

---Moves `x` toward 0 by `lambda`, and no further than 0.
---@class nn.SoftShrink: nn.Module
local SoftShrink = activation('SoftShrink', 'soft_shrink', lambda_of)

---@param lambda? number 0.5 by default
function SoftShrink:__init(lambda) init_shrink(self, lambda) end

---`x - tanh(x)`.
---@class nn.TanhShrink: nn.Module
local TanhShrink = torch.class('nn.TanhShrink', 'nn.Module')

function TanhShrink:__init()
   init(self)
   self.tanh = nn.Tanh()
end

function TanhShrink:updateOutput(input) return torch.csub(self.output, input, self.tanh:updateOutput(input)) end

function TanhShrink:updateGradInput(_, gradOutput)
   return self.gradInput and native.tanh_shrink_gradient(self.gradInput, self.tanh.output, gradOutput, false)
end

function TanhShrink:clearState()
   self.tanh:clearState()
   return nn.Module.clearState(self)
end

---`log(1 + exp(beta * x)) / beta`, a smooth ReLU.
---@class nn.SoftPlus: nn.Module
local SoftPlus = activation('SoftPlus', 'soft_plus', function(self) return self.threshold or 20, self.beta or 1 end)

---@param beta? number 1 by default
function SoftPlus:__init(beta)
   init(self)
   self.beta, self.threshold = check.number(beta or 1, 'beta'), 20
end

---`sqrt(x + epsilon)`. Its gradient is 0 where its output is.
---@class nn.Sqrt: nn.Module
local Sqrt = activation('Sqrt', 'root', function(self) return self.eps or 0 end)

---@param epsilon? number 0 by default
function Sqrt:__init(epsilon)
   init(self)
   self.eps = check.number(epsilon or 0, 'epsilon')
end

---The hyperbolic tangent.
---@class nn.Tanh: nn.Module
activation('Tanh', 'tanh')

---`1 / (1 + exp(-x))`.
---@class nn.Sigmoid: nn.Module
activation('Sigmoid', 'sigmoid')

---The logarithm of `nn.Sigmoid`, accurate where that is too small to hold.
---@class nn.LogSigmoid: nn.Module
activation('LogSigmoid', 'log_sigmoid')

---`x / (1 + |x|)`.
---@class nn.SoftSign: nn.Module
activation('SoftSign', 'soft_sign')

---`|x|`. Its gradient at 0 is 1.
---@class nn.Abs: nn.Module
activation('Abs', 'abs')

---`e` to the power of `x`.
---@class nn.Exp: nn.Module
activation('Exp', 'exp')

---The natural logarithm.
---@class nn.Log: nn.Module
activation('Log', 'log')

---`x * x`.
---@class nn.Square: nn.Module
activation('Square', 'square')
