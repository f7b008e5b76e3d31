local copying = require 'nn.copying'
local outcome = require('nn.errors').outcome
local watch = require 'rcutorch.profile.watch'

---The parent of every loss. A new one defines `updateOutput` and `updateGradInput`.
---@class nn.Criterion
---@field output number of the last `forward`
---@field gradInput nn.Activity of the last `backward`
---@field [string] any scripts and checkpoints bring fields of their own
local Criterion = torch.class('nn.Criterion')

function Criterion:__init() self.output, self.gradInput = 0, torch.Tensor() end

---The loss.
---@param input nn.Activity
---@param target any
---@return number loss
function Criterion:forward(input, target)
   return outcome(self, 'updateOutput', input, target, watch.pcall(self.updateOutput, self, input, target))
end

---The gradient of the loss with respect to the input.
---@param input nn.Activity
---@param target any
---@return nn.Activity gradInput
function Criterion:backward(input, target)
   return outcome(self, 'updateGradInput', input, target, watch.pcall(self.updateGradInput, self, input, target))
end

---`forward`, then `backward`.
---@param input nn.Activity
---@param target any
---@return number loss
---@return nn.Activity gradInput
function Criterion:__call__(input, target)
   self.output = self:forward(input, target)
   self.gradInput = self:backward(input, target)
   return self.output, self.gradInput
end

---What `forward` calls.
---@param input nn.Activity
---@param target any
function Criterion:updateOutput(input, target) end

---What `backward` calls.
---@param input nn.Activity
---@param target any
function Criterion:updateGradInput(input, target) end

---A deep copy.
---@return self
function Criterion:clone() return (copying.clone(self)) end

---Converts every tensor of the criterion to a class.
---@param class string such as 'torch.FloatTensor'
---@param cache? table keeps storages shared between the layers that are converted with it
---@return self
function Criterion:type(class, cache)
   copying.convert(self, class, cache)
   return self
end

copying.add_conversions(Criterion)
