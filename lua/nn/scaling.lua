-- Layers that multiply by a parameter or add one, element by element. The parameter has as many elements as the input
-- or as one sample of it, or has the input's dimensions with some of size 1.
local check = require 'nn.check'
local learning = require 'nn.learning'
local native = require 'nn.native'

local Module = torch.getmetatable 'nn.Module'

---The sizes under which a parameter expands to the input.
---@param parameter Tensor
---@param input Tensor
---@param is_scalar? boolean
---@return Storage
local function aligned_sizes(parameter, input, is_scalar)
   local rank = check.tensor(check.class(input, 'input', parameter), 'input')
   local sizes, count = input:size(), parameter:nElement()
   if count == input:nElement() then return sizes end
   if is_scalar or count == 1 then return sizes:fill(1) end
   local expands = parameter:dim() == rank
   for dim = 1, expands and rank or 0 do
      expands = expands and (parameter:size(dim) == 1 or parameter:size(dim) == sizes[dim])
   end
   if expands then return parameter:size() end
   check.that(count * sizes[1] == input:nElement(), 'size mismatch: the parameter is %s', parameter)
   sizes[1] = 1
   return sizes
end

---@param parameter Tensor
---@param input Tensor
---@param is_scalar? boolean
---@return Tensor
local function spread(parameter, input, is_scalar)
   return parameter:contiguous():view(aligned_sizes(parameter, input, is_scalar)):expandAs(input)
end

---Adds the sums of `terms`, which has the input's shape, over the dimensions along which the parameter repeats.
---@param gradient Tensor
---@param scale? number
---@param terms Tensor
---@param is_scalar? boolean
local function accumulate(gradient, scale, terms, is_scalar)
   local sizes = aligned_sizes(gradient, terms, is_scalar)
   for dim = 1, #sizes do
      if sizes[dim] < terms:size(dim) then terms = terms:sum(dim) end
   end
   gradient:add(scale or 1, terms)
end

---@param self nn.Module
---@param parameter 'weight'|'bias'
---@param gradient 'gradWeight'|'gradBias'
---@param ... integer|Storage
---@return Storage sizes
local function init(self, parameter, gradient, ...)
   Module.__init(self)
   self[parameter], self[gradient] = torch.Tensor(...), torch.zeros(...)
   check.tensor(self[parameter], parameter)
   self:reset()
   return self[parameter]:size()
end

---Multiplies by a learnt weight, element by element.
---@class nn.CMul: nn.Module
local CMul = torch.class('nn.CMul', 'nn.Module')

---Multiplies by one learnt number.
---@class nn.Mul: nn.Module
local Mul = torch.class('nn.Mul', 'nn.Module')

---@param ... integer|Storage the sizes of the weight
function CMul:__init(...) self.size = init(self, 'weight', 'gradWeight', ...) end

function Mul:__init() init(self, 'weight', 'gradWeight', 1) end

for class, is_scalar in pairs { [CMul] = false, [Mul] = true } do
   function class:reset(deviation) learning.draw(deviation, self.weight:nElement(), self.weight) end

   function class:updateOutput(input) return self.output:cmul(input, spread(self.weight, input, is_scalar)) end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return nil end
      return native.cmul_as(self.gradInput, input, gradOutput, spread(self.weight, input, is_scalar))
   end

   function class:accGradParameters(input, gradOutput, scale)
      if not self.gradWeight then return end
      accumulate(self.gradWeight, scale, native.cmul_as(input.new(), input, gradOutput, input), is_scalar)
   end
end

---Adds a learnt bias, element by element.
---@class nn.CAdd: nn.Module
local CAdd = torch.class('nn.CAdd', 'nn.Module')

---@param ... integer|Storage the sizes of the bias
function CAdd:__init(...) self.size = init(self, 'bias', 'gradBias', ...) end

function CAdd:reset(deviation) learning.draw(deviation, self.bias:nElement(), self.bias) end

---Adds a learnt bias to each sample, or one learnt number to every element.
---@class nn.Add: nn.Module
local Add = torch.class('nn.Add', 'nn.Module')

---@param inputSize integer|Storage the sizes of the bias
---@param scalar? boolean whether it is one number instead
function Add:__init(inputSize, scalar)
   self.scalar, self._ones = scalar, torch.ones(1)
   init(self, 'bias', 'gradBias', scalar and 1 or inputSize)
end

function Add:reset(deviation) learning.draw(deviation, self.bias:size(1), self.bias) end

for _, class in ipairs { CAdd, Add } do
   function class:updateOutput(input) return self.output:add(input, spread(self.bias, input, self.scalar)) end

   function class:updateGradInput(input, gradOutput)
      return self.gradInput and native.copy_as(self.gradInput, gradOutput, input)
   end

   function class:accGradParameters(input, gradOutput, scale)
      if not self.gradBias then return end
      accumulate(self.gradBias, scale, check.shaped(gradOutput, 'gradOutput', input), self.scalar)
   end
end
