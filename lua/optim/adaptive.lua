-- Gradient descent that finds a rate for each parameter from the gradients so far.
local check = require 'nn.check'
local step = require 'optim.step'

local kept = step.kept

---@param mean Tensor becomes `keep * mean + (1 - keep) * x ^ 2`
---@param keep number
---@param x Tensor
---@return Tensor mean
local function follow_square(mean, keep, x) return mean:mul(keep):addcmul(1 - keep, x, x) end

---One step of AdaGrad (Duchi et al., 2011). Settings: `learningRate` (1e-3), `learningRateDecay` and `weightDecay` (0).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.adagrad(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local value, gradient = step.evaluate(objective, x)
   local squares, scale = kept(state, 'paramVariance', x), kept(state, 'paramStd', x)

   step.decay(config, x, gradient)
   scale:sqrt(squares:addcmul(gradient, gradient)):add(1e-10)
   return x:addcdiv(-step.count(config, state, 'evalCounter'), gradient, scale), { value }
end

---One step of AdaDelta (Zeiler, 2012). Settings: `rho` (0.9), `eps` (1e-6) and `weightDecay` (0).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.adadelta(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local keep, epsilon = config.rho or 0.9, config.eps or 1e-6
   local value, gradient = step.evaluate(objective, x)
   local squares, scale = kept(state, 'paramVariance', x), kept(state, 'paramStd', x)
   local move, squared_moves = kept(state, 'delta', x), kept(state, 'accDelta', x)

   step.decay(config, x, gradient)
   scale:add(follow_square(squares, keep, gradient), epsilon):sqrt()
   follow_square(squared_moves, keep, move:add(squared_moves, epsilon):sqrt():cdiv(scale):cmul(gradient))
   step.count(config, state, 'evalCounter')
   return x:csub(move), { value }
end

---One step of RMSProp (Tieleman and Hinton, 2012). Settings: `learningRate` (1e-2), `alpha` (0.99), `epsilon` (1e-8),
---`weightDecay` and `initialMean` (0).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.rmsprop(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local value, gradient = step.evaluate(objective, x)
   local squares, scale = kept(state, 'm', x, config.initialMean), kept(state, 'tmp', x)

   step.decay(config, x, gradient)
   scale:sqrt(follow_square(squares, config.alpha or 0.99, gradient)):add(config.epsilon or 1e-8)
   return x:addcdiv(-(config.learningRate or 1e-2), gradient, scale), { value }
end

---One step of Adam (Kingma and Ba, 2015), with the corrections folded into the rate. Settings: `learningRate` (1e-3),
---`beta1` (0.9), `beta2` (0.999), `epsilon` (1e-8), `learningRateDecay` and `weightDecay` (0).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.adam(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local beta1, beta2 = config.beta1 or 0.9, config.beta2 or 0.999
   local value, gradient = step.evaluate(objective, x)
   local mean, squares, scale = kept(state, 'm', x), kept(state, 'v', x), kept(state, 'denom', x)

   step.decay(config, x, gradient)
   mean:mul(beta1):add(1 - beta1, gradient)
   scale:sqrt(follow_square(squares, beta2, gradient)):add(config.epsilon or 1e-8)
   local rate = step.count(config, state, 't')
   return x:addcdiv(-rate * math.sqrt(1 - beta2 ^ state.t) / (1 - beta1 ^ state.t), mean, scale), { value }
end

---One step of AdaMax, Adam's form for the largest gradient. Settings: `learningRate` (2e-3), `beta1` (0.9), `beta2`
---(0.999), `epsilon` (1e-38) and `weightDecay` (0).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.adamax(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local beta1 = config.beta1 or 0.9
   local value, gradient = step.evaluate(objective, x)
   local mean, peak = kept(state, 'm', x), kept(state, 'u', x)
   -- Torch7's state has two rows of scratch here.
   state.max = state.max or x.new(2, unpack(x:size():totable())):zero()
   local magnitude = check.shaped(state.max[2], 'a row of state.max', x)

   step.decay(config, x, gradient)
   mean:mul(beta1):add(1 - beta1, gradient)
   peak:mul(config.beta2 or 0.999):cmax(magnitude:abs(gradient):add(config.epsilon or 1e-38))
   step.count(config, state, 't')
   return x:addcdiv(-(config.learningRate or 2e-3) / (1 - beta1 ^ state.t), mean, peak), { value }
end

---@param state table
---@param name string
---@param x Tensor
---@return Tensor mask on the device of `x`
local function mask(state, name, x)
   local class = torch.type(x):find 'Cuda' and 'torch.CudaByteTensor' or 'torch.ByteTensor'
   if torch.type(state[name]) ~= class then state[name] = torch.getconstructortable(class)() end
   return state[name]:resize(x:size())
end

---`niter` (1) steps of iRprop- (Igel and Hüsken, 2000), which uses only the gradient's signs. Settings: the first
---`stepsize` (0.1), its factors `etaplus` (1.2) and `etaminus` (0.5), and its bounds `stepsizemin` (1e-6) and
---`stepsizemax` (50).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return table values
function optim.rprop(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local values = {}
   for i = 1, config.niter or 1 do
      local value, gradient = step.evaluate(objective, x)
      -- The setting and the tensor have one name, and often one table.
      if not state.delta then state.stepsize = x.new():resizeAs(x):fill(tonumber(config.stepsize) or 0.1) end
      local earlier, sizes, work = kept(state, 'delta', x), kept(state, 'stepsize', x), kept(state, 'sign', x)
      local holds, flips = mask(state, 'psign', x), mask(state, 'nsign', x)
      -- Torch7 needs these to resume from the state.
      state.zsign, state.dminmax = mask(state, 'zsign', x), mask(state, 'dminmax', x)

      torch.gt(holds, work:cmul(gradient, earlier), 0)
      torch.lt(flips, work, 0)
      sizes:cmul(work:fill(1):maskedFill(holds, config.etaplus or 1.2):maskedFill(flips, config.etaminus or 0.5))
      sizes:clamp(config.stepsizemin or 1e-6, config.stepsizemax or 50)
      x:addcmul(-1, work:sign(earlier:copy(gradient):maskedFill(flips, 0)), sizes)
      values[i] = value
   end
   return x, values
end
