-- The layers that graphs need around others.
local check = require 'nn.check'
local fields = require 'nn.fields'
local utils = require 'nn.utils'

---The only item of a table. `node:split(1)` makes one.
---@class nngraph.JustElement: nn.Module
local JustElement, parent = torch.class('nngraph.JustElement', 'nn.Module')

function JustElement:__init()
   parent.__init(self)
   self.gradInput = {}
end

function JustElement:updateOutput(input)
   check.list(input, 'input', 1)
   self.output = input[1]
   return self.output
end

function JustElement:updateGradInput(_, gradOutput)
   self.gradInput[1] = gradOutput
   return self.gradInput
end

fields.borrow(JustElement)

---A table whose only item is the input.
---@class nngraph.JustTable: nn.Module
local JustTable = torch.class('nngraph.JustTable', 'nn.Module')

function JustTable:__init()
   parent.__init(self)
   self.output = {}
end

function JustTable:updateOutput(input)
   self.output[1] = input
   return self.output
end

function JustTable:updateGradInput(_, gradOutput)
   check.list(gradOutput, 'gradOutput', 1)
   self.gradInput = gradOutput[1]
   return self.gradInput
end

fields.borrow(JustTable)

---A criterion as a layer, from `{input, target}` to a tensor of one element. The target's gradient is zero.
---@class nn.ModuleFromCriterion: nn.Module
---@field criterion nn.Criterion
local FromCriterion = torch.class('nn.ModuleFromCriterion', 'nn.Module')

---@param criterion nn.Criterion
function FromCriterion:__init(criterion)
   check.that(type(criterion) == 'table', 'a criterion expected, got %s', torch.type(criterion))
   parent.__init(self)
   self.criterion = criterion
   self:clearState()
end

function FromCriterion:updateOutput(input)
   check.that(type(input) == 'table', 'input must be a table of the input and the target, not %s', input)
   local loss = self.criterion:updateOutput(input[1], input[2])
   return self.output:resize(1):fill(loss)
end

---@param result any an earlier one, to be reused
---@param source any
---@param factor number
---@return nn.Activity product zeros where the factor is 0, and empty for what is not a tensor
local function scaled(result, source, factor)
   if torch.type(source) == 'table' then
      result = torch.type(result) == 'table' and result or {}
      for i, item in ipairs(source) do result[i] = scaled(result[i], item, factor) end
      return fields.trim(result, #source)
   end
   if not torch.isTensor(source) then return torch.Tensor() end
   if torch.type(result) ~= torch.type(source) then result = source.new() end
   return factor == 0 and result:resizeAs(source):zero() or result:mul(source, factor)
end

function FromCriterion:updateGradInput(input, gradOutput)
   if torch.isTensor(gradOutput) then gradOutput = check.count(gradOutput, 'gradOutput', gradOutput, 1):view(1) end
   local gradients = self.gradInput --[[@as table]]
   gradients[1] = scaled(gradients[1], self.criterion:updateGradInput(input[1], input[2]), gradOutput[1])
   gradients[2] = scaled(gradients[2], input[2], 0)
   return gradients
end

function FromCriterion:clearState()
   -- Torch7's methods need these shapes.
   local output = utils.clear(self, 'output').output
   self.output, self.gradInput = output:resize(1):zero(), { output.new(), output.new() }
   return self
end
