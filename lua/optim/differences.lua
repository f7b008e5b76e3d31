local step = require 'optim.step'

---Compares an objective's gradient with central differences. Use doubles.
---@param objective optim.Objective
---@param x Tensor
---@param epsilon? number the step; 1e-7 by default
---@return number error the norm of their difference over that of their sum
---@return Tensor gradient
---@return Tensor estimate
function optim.checkgrad(objective, x, epsilon)
   step.begin(x)
   epsilon = epsilon or 1e-7
   -- The objective may reuse its gradient's tensor.
   local gradient, elements, slopes = select(2, step.evaluate(objective, x)):clone(), x:clone(), {}
   local flat = elements:view(-1)
   local function value_at(i, element)
      flat[i] = element
      local value = objective(x:copy(elements))
      return torch.isTensor(value) and value:sum() or value
   end
   for i, element in ipairs(flat:totable()) do
      slopes[i] = (value_at(i, element + epsilon) - value_at(i, element - epsilon)) / (2 * epsilon)
      flat[i] = element
   end
   local estimate = x:copy(elements).new(slopes):viewAs(x)
   local gap = gradient:dist(estimate)
   return gap == 0 and 0 or gap / (gradient + estimate):norm(), gradient, estimate
end
