-- Layers that combine a table of tensors element by element. All must have as many elements as the first, whose shape
-- the output takes.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'
local combine, copy_as, cmul_as = native.combine, native.copy_as, native.cmul_as

---@param self nn.Module
local function init(self)
   Module.__init(self)
   self.gradInput = {}
end

---@param name string
---@param op string the method of tensors that it applies from left to right
---@param count? integer of inputs, if that is fixed
---@param derive fun(result: Tensor, i: integer, input: Tensor[], gradOutput: Tensor, self: any): any sets a gradient
---@return table class
local function define(name, op, count, derive)
   local class = torch.class(name, 'nn.Module')
   local of_two = native[op .. '_as']
   class.__init = init

   function class:updateOutput(input)
      local is_pair = check.list(input, 'input', count) == 2
      local output, first = self.output, input[1]
      if fields.works_in_place(self) then output:set(first) end
      if is_pair and of_two then return of_two(output, first, first, input[2]) end
      return combine(output, op, first, input)
   end

   function class:updateGradInput(input, gradOutput)
      local length = check.list(input, 'input', count)
      local gradients = fields.list(self, 'gradInput', input)
      for i = 1, length do derive(gradients[i], i, input, gradOutput, self) end
      return gradients
   end
   return class
end

---The sum of the tensors.
---@class nn.CAddTable: nn.Module
local CAddTable = define('nn.CAddTable', 'add', nil, function(result, i, input, gradOutput, self)
   if self.inplace then
      result:set(check.shaped(gradOutput, 'gradOutput', input[i]))
   else
      copy_as(result, gradOutput, input[i])
   end
end)
CAddTable.obeys_inplace = true

---@param inplace? boolean whether to add into the first tensor, and let the gradients be views of `gradOutput`
function CAddTable:__init(inplace)
   init(self)
   self.inplace = inplace
end

---The first tensor less the second.
---@class nn.CSubTable: nn.Module
define('nn.CSubTable', 'csub', 2, function(result, i, input, gradOutput)
   result:mul(check.shaped(gradOutput, 'gradOutput', input[i]), i == 1 and 1 or -1)
end)

---The product of the tensors.
---@class nn.CMulTable: nn.Module
define('nn.CMulTable', 'cmul', nil, function(result, i, input, gradOutput, self)
   local count, gradients = #input, self.gradInput
   if count == 2 then return cmul_as(result, input[i], gradOutput, input[3 - i]) end
   -- Each gradient gets the factors before it, and at the end those after it. Dividing the output would fail at zeros.
   if i == 1 then return copy_as(result, gradOutput, input[1]) end
   cmul_as(result, input[i], gradients[i - 1], input[i - 1])
   if i < count then return end
   local after = input[count]:clone()
   for j = count - 1, 1, -1 do
      gradients[j]:cmul(after)
      if j > 1 then after:cmul(input[j]) end
   end
end)

---The first tensor divided by the second.
---@class nn.CDivTable: nn.Module
define('nn.CDivTable', 'cdiv', 2, function(result, i, input, gradOutput, self)
   if i == 1 then
      combine(result, 'cdiv', input[1], { gradOutput, input[2] })
   else
      combine(result, 'cdiv', input[2], { self.gradInput[1], input[2] }):cmul(input[1]):neg()
   end
end)

---@param name string
---@param extreme 'max'|'min'
local function define_extreme(name, extreme)
   local class, winners = torch.class(name, 'nn.Module'), extreme .. 'Idx'
   local buffers = { winners, extreme .. 'Vals', 'mask', 'gradMaxVals' }

   function class:__init()
      init(self)
      for _, buffer in ipairs(buffers) do self[buffer] = torch.Tensor() end
   end

   function class:updateOutput(input)
      check.list(input, 'input')
      return (native.extreme(self.output, self[winners], extreme == 'max', input))
   end

   function class:updateGradInput(input, gradOutput)
      check.list(input, 'input')
      for i, gradient in ipairs(fields.list(self, 'gradInput', input)) do
         check.count(gradOutput, 'gradOutput', input[i])
         native.extreme_gradient(gradient, self[winners], gradOutput, i):resizeAs(input[i])
      end
      return self.gradInput
   end

   function class:clearState()
      self.maskByteTensor = nil
      return Module.clearState(utils.clear(self, buffers))
   end
end

---The largest of the tensors at each position. Of equals, the first gets the gradient.
---@class nn.CMaxTable: nn.Module
define_extreme('nn.CMaxTable', 'max')

---The smallest of the tensors at each position. Of equals, the first gets the gradient.
---@class nn.CMinTable: nn.Module
define_extreme('nn.CMinTable', 'min')

---Takes `{x, {a, b, ...}}`, and gives `{x + a, x + b, ...}`.
---@class nn.CAddTensorTable: nn.Module
local CAddTensorTable = torch.class('nn.CAddTensorTable', 'nn.Module')

CAddTensorTable.__init = init

function CAddTensorTable:updateOutput(input)
   check.list(input, 'input', 2)
   check.list(input[2], 'item 2')
   for i, sum in ipairs(fields.list(self, 'output', input[2])) do
      native.add_as(sum, input[1], input[1], input[2][i])
   end
   return self.output
end

function CAddTensorTable:updateGradInput(input, gradOutput)
   check.list(input, 'input', 2)
   check.list(gradOutput, 'gradOutput', check.list(input[2], 'item 2'))
   local gradients = self.gradInput --[[@as table]]
   gradients[1] = combine(gradients[1] or input[1].new(), 'add', input[1], gradOutput)
   gradients[2] = utils.recursiveCopy(gradients[2], gradOutput)
   return gradients
end
