-- Targets may be numbers, or tensors of another class than the input.
local check = require 'nn.check'

local targets = {}

---@param target any a number or a tensor
---@return Tensor classes
function targets.classes(target)
   if type(target) == 'number' then return torch.LongTensor { target } end
   check.tensor(target, 'target')
   return target
end

---Ones and minus ones, in the class and sizes of `model`. A number stands for all.
---@param target number|Tensor
---@param model Tensor
---@return Tensor signs
function targets.signs(target, model)
   check.tensor(model, 'input')
   if type(target) == 'number' then return model.new(model:size()):fill(target) end
   check.tensor(target, 'target')
   return check.shaped(target:typeAs(model), 'target', model)
end

return targets
