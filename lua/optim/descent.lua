-- Gradient descent with one rate for all parameters, or with given ones.
local check = require 'nn.check'
local step = require 'optim.step'

---One step of stochastic gradient descent. Settings: `learningRate` (1e-3), `learningRateDecay`, `weightDecay`,
---`momentum` (all 0), `dampening` (as `momentum`), `nesterov`, and the tensors `learningRates` and `weightDecays`.
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.sgd(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local momentum = config.momentum or 0
   local dampening = config.dampening or momentum
   check.that(not config.nesterov or momentum > 0 and dampening == 0,
      'Nesterov momentum requires a momentum and zero dampening')
   local value, direction = step.evaluate(objective, x)
   local is_first = not state.dfdx
   local velocity = momentum ~= 0 and step.kept(state, 'dfdx', x)
   local decays = step.per_parameter(config, 'weightDecays', state, 'decayParameters', x)
   local rates = step.per_parameter(config, 'learningRates', state, 'deltaParameters', x)

   if not step.decay(config, x, direction) and decays then direction:add(decays:cmul(x)) end
   if velocity then
      if is_first then velocity:copy(direction) else velocity:mul(momentum):add(1 - dampening, direction) end
      direction = config.nesterov and direction:add(momentum, velocity) or velocity
   end
   return x:add(-step.count(config, state, 'evalCounter'), rates and rates:cmul(direction) or direction), { value }
end

---One step of Nesterov's accelerated gradient, as in Sutskever et al. (2013): the gradient is taken where the momentum
---leads. Settings: `momentum` (0.9), and `learningRate`, `learningRateDecay`, `weightDecay` and `learningRates` as for
---`sgd`.
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.nag(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local momentum = config.momentum or 0.9
   check.that(momentum > 0, 'Momentum must be positive for Nesterov Accelerated Gradient')
   local velocity = step.kept(state, 'dfdx', x)
   local rates = step.per_parameter(config, 'learningRates', state, 'deltaParameters', x)

   local value, direction = step.evaluate(objective, x:add(momentum, velocity))
   step.decay(config, x, direction)
   if rates then direction = rates:cmul(direction) end
   local rate = step.count(config, state, 'evalCounter')
   velocity:mul(momentum):add(-rate, direction)
   return x:add(-rate, direction), { value }
end

---One step of averaged gradient descent (Polyak and Juditsky, 1992), with Bottou's schedule. Settings: the first rate
---`eta0` (1e-4), the decay `lambda` (1e-4), the power `alpha` (0.75), and the step `t0` (1e6) at which averaging
---starts.
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
---@return Tensor average
function optim.asgd(objective, x, config, state)
   config, state = step.begin(x, config, state)
   for name, default in pairs { eta0 = 1e-4, lambda = 1e-4, alpha = 0.75, t0 = 1e6 } do
      config[name] = config[name] or default
   end
   local value, gradient = step.evaluate(objective, x)
   local average, gap = step.kept(state, 'ax', x), step.kept(state, 'tmp', x)

   local rate, share = state.eta_t or config.eta0, state.mu_t or 1
   x:mul(1 - config.lambda * rate):add(-rate, gradient)
   if share == 1 then average:copy(x) else average:add(gap:csub(x, average):mul(share)) end
   state.t = (state.t or 0) + 1
   state.eta_t = config.eta0 / (1 + config.lambda * config.eta0 * state.t) ^ config.alpha
   state.mu_t = 1 / math.max(1, state.t - config.t0)
   return x, { value }, state.ax
end
