-- What layers do alike with their parameters.
local errors = require 'nn.errors'

local learning = {}

---Draws from the uniform distribution that has this standard deviation, or by default within 1 / sqrt(inputs) of 0.
---@param deviation? number
---@param inputs integer
---@param ... Tensor? parameters, of which those that are nil are skipped
function learning.draw(deviation, inputs, ...)
   local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(inputs)
   for i = 1, select('#', ...) do
      local parameter = select(i, ...)
      if parameter then parameter:uniform(-bound, bound) end
   end
end

---Takes a step of gradient descent by accumulating straight into the parameters.
---@param layer nn.Module
---@param names table<string, string> the field of each gradient, and that of its parameter
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
function learning.step(layer, names, input, gradOutput, rate)
   local gradients = {}
   for gradient, parameter in pairs(names) do
      gradients[gradient], layer[gradient] = layer[gradient], layer[parameter]
   end
   local ok, message = pcall(layer.accGradParameters, layer, input, gradOutput, -rate)
   for gradient in pairs(names) do layer[gradient] = gradients[gradient] end
   if not ok then errors.rethrow(message, layer, 'accGradParameters', input, gradOutput) end
end

return learning
