-- What the optimisers do before they change anything. None of it waits for a GPU, so their updates fuse.
local check = require 'nn.check'

---@alias optim.Objective fun(x: Tensor): any, Tensor gives the value at `x`, and the gradient

local step = {}

---@param x any
---@param config? table
---@param state? table
---@return table config
---@return table state by default, the config
function step.begin(x, config, state)
   check.tensor(x, 'x')
   config = config or {}
   return config, state or config
end

---@param objective optim.Objective
---@param x Tensor
---@return any value
---@return Tensor gradient in the shape of `x`
function step.evaluate(objective, x)
   local value, gradient = objective(x)
   return value, check.shaped(gradient, 'the gradient', x)
end

---A tensor of the state, in the shape of `x`. One that was made for another model is an error.
---@param state table
---@param name string
---@param x Tensor
---@param initial? number for its elements if it is new; 0 by default
---@return Tensor
function step.kept(state, name, x, initial)
   if not state[name] then state[name] = x.new():resizeAs(x):fill(initial or 0) end
   return check.shaped(state[name], 'state.' .. name, x)
end

---A setting that has a value for each parameter, in any class, copied into a tensor of the state.
---@param config table
---@param setting string
---@param state table
---@param name string
---@param x Tensor
---@return Tensor? copy nil without the setting
function step.per_parameter(config, setting, state, name, x)
   local values = config[setting]
   if not values then return nil end
   check.tensor(values, setting)
   return step.kept(state, name, x):copy(check.shaped(values, setting, values, x:size()))
end

---Adds the gradient of the weight decay.
---@param config table
---@param x Tensor
---@param gradient Tensor
---@return boolean is_on
function step.decay(config, x, gradient)
   local is_on = (config.weightDecay or 0) ~= 0
   if is_on then gradient:add(config.weightDecay, x) end
   return is_on
end

---Counts a step.
---@param config table
---@param state table
---@param counter string the field that counts
---@return number rate for this step, after `learningRateDecay`
function step.count(config, state, counter)
   local taken = state[counter] or 0
   state[counter] = taken + 1
   return (config.learningRate or 1e-3) / (1 + taken * (config.learningRateDecay or 0))
end

return step
