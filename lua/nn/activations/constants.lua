-- Arithmetic with a constant.
local check = require 'nn.check'
local native = require 'nn.native'

---An expanded tensor has no room for its results.
---@param self nn.AddConstant|nn.MulConstant
---@param x Tensor
---@return boolean
local function overwrites(self, x)
   if not self.inplace then return false end
   if x:isContiguous() then return true end
   for dim = 1, x:dim() do
      if x:stride(dim) == 0 and x:size(dim) > 1 then return false end
   end
   return true
end

---The tensor to write a function of `x` to: `field`, which becomes a view of `x` if the layer works in place.
---@param self nn.AddConstant|nn.MulConstant
---@param field Tensor
---@param x Tensor
---@return Tensor field
local function result_for(self, field, x)
   if overwrites(self, x) then return field:set(x) end
   return self.inplace and field:set() or field
end

---Adds a number, or a vector to a vector or to each row of a matrix.
---@class nn.AddConstant: nn.Module
local AddConstant, parent = torch.class('nn.AddConstant', 'nn.Module')

---@param constant number|Tensor
---@param inplace? boolean overwrites the input, which `backward` restores
function AddConstant:__init(constant, inplace)
   parent.__init(self)
   self.constant_scalar = torch.isTensor(constant) and constant or check.number(constant, 'the constant')
   self.inplace = check.flag(inplace, 'inplace')
end

---@param self nn.AddConstant
---@param input Tensor
---@return number|Tensor
local function addend(self, input)
   local constant = self.constant_scalar
   if type(constant) == 'number' then return constant end
   local rank = check.tensor(input, 'input', 1, 2)
   constant = check.shaped(constant, 'the constant', input, { input:size(rank) })
   return rank == 1 and constant or constant:contiguous():view(1, -1):expandAs(input)
end

function AddConstant:updateOutput(input)
   local constant = addend(self, check.class(input, 'input', self.output))
   return torch.add(result_for(self, self.output, input), input, constant)
end

function AddConstant:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   gradOutput = check.gradient(self, input, gradOutput)
   if not self.inplace then return self.gradInput:resizeAs(gradOutput):copy(gradOutput) end
   if overwrites(self, input) then input:csub(addend(self, input)) end
   return self.gradInput:set(gradOutput)
end

---Multiplies by a number.
---@class nn.MulConstant: nn.Module
local MulConstant = torch.class('nn.MulConstant', 'nn.Module')

---@param constant number
---@param inplace? boolean overwrites the input, which `backward` restores, and the gradient that it is given
function MulConstant:__init(constant, inplace)
   parent.__init(self)
   self.constant_scalar, self.inplace = check.number(constant, 'the constant'), check.flag(inplace, 'inplace')
   -- Nothing could restore an input that was multiplied by 0.
   if constant == 0 then self.inplace = false end
end

function MulConstant:updateOutput(input)
   return torch.mul(result_for(self, self.output, input), input, self.constant_scalar)
end

function MulConstant:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   gradOutput = check.gradient(self, input, gradOutput)
   torch.mul(result_for(self, self.gradInput, gradOutput), gradOutput, self.constant_scalar)
   if overwrites(self, input) and self.constant_scalar ~= 0 then input:div(self.constant_scalar) end
   return self.gradInput
end

---Raises `x` to a power.
---@class nn.Power: nn.Module
local Power = torch.class('nn.Power', 'nn.Module')

---@param power number
function Power:__init(power)
   parent.__init(self)
   self.pow = check.number(power, 'the power')
end

function Power:updateOutput(input) return torch.pow(self.output, input, self.pow) end

function Power:updateGradInput(input, gradOutput)
   return self.gradInput and native.power_gradient(self.gradInput, input, gradOutput, false, self.pow)
end
