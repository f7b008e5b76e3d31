-- L-BFGS: algorithms 7.4 and 7.5 of Nocedal and Wright, Numerical Optimization. All its vectors are flat.
local check = require 'nn.check'
local step = require 'optim.step'

---The least curvature along a step that is worth remembering.
local MIN_CURVATURE = 1e-10

---@param state table
---@param gradient Tensor
---@param capacity integer
local function start_memory(state, gradient, capacity)
   state.old_dirs, state.old_stps, state.Hdiag, state.t = {}, {}, 1, 0
   for _, name in ipairs { 'dir_bufs', 'stp_bufs' } do
      local rows = gradient.new(capacity + 1, gradient:nElement())
      state[name] = {}
      for i = 1, capacity + 1 do state[name][i] = rows[i] end
   end
end

---Keeps the last move in `old_dirs`, what it did to the gradient in `old_stps`, and the inverse of their product in
---`ro`.
---@param state table
---@param gradient Tensor
local function remember(state, gradient)
   local moves, changes, spare_moves, spare_changes = state.old_dirs, state.old_stps, state.stp_bufs, state.dir_bufs
   local move = spare_moves[#spare_moves]:mul(state.d, state.t)
   local change = spare_changes[#spare_changes]:csub(gradient, state.g_old)
   local curvature = change:dot(move)
   if curvature <= MIN_CURVATURE or curvature ~= curvature then return end
   moves[#moves + 1], changes[#changes + 1] = table.remove(spare_moves), table.remove(spare_changes)
   if #spare_moves == 0 then
      spare_moves[1], spare_changes[1] = table.remove(moves, 1), table.remove(changes, 1)
      for i = 2, #moves do state.ro[i - 1] = state.ro[i] end
   end
   state.ro[#moves], state.Hdiag = 1 / curvature, curvature / change:dot(change)
end

---The two-loop recursion.
---@param state table
---@param gradient Tensor
---@param direction Tensor becomes minus the gradient times the estimate of the inverse Hessian
local function find_direction(state, gradient, direction)
   local moves, changes, inverses, weights = state.old_dirs, state.old_stps, state.ro, {}
   direction:mul(gradient, -1)
   for i = #moves, 1, -1 do
      weights[i] = moves[i]:dot(direction) * inverses[i]
      direction:add(-weights[i], changes[i])
   end
   direction:mul(state.Hdiag)
   for i = 1, #moves do direction:add(weights[i] - changes[i]:dot(direction) * inverses[i], moves[i]) end
end

---Minimises by L-BFGS, and carries on from `state`. It stops at `maxIter` (20) iterations or `maxEval` evaluations
---(1.25 times that), when the gradient's 1-norm is within `tolFun` (1e-5), or when the step or the value changes by
---less than `tolX` (1e-9). Other settings: the length `nCorrection` (100) of its memory, `learningRate` (1), a
---`lineSearch` such as `optim.lswolfe`, `lineSearchOptions` and `verbose`.
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return number[] values at the start, and after each step that was evaluated
---@return integer evaluations
function optim.lbfgs(objective, x, config, state)
   config, state = step.begin(x, config, state)
   local iterations, rate = tonumber(config.maxIter) or 20, config.learningRate or 1
   local budget = tonumber(config.maxEval) or iterations * 1.25
   local flat, still = config.tolFun or 1e-5, config.tolX or 1e-9
   local capacity, sizes = check.integer(config.nCorrection or 100, 'nCorrection', 1), { x:nElement() }

   local function evaluate(point)
      local value, gradient = objective(point)
      return value, check.shaped(gradient, 'the gradient', x, sizes)
   end
   local value, gradient = evaluate(x)
   local values, evaluations = { value }, 1
   local work, direction = step.kept(state, 'tmp1', gradient), step.kept(state, 'd', gradient)
   local function norm(vector) return work:abs(vector):sum() end
   state.nIter, state.ro = state.nIter or 0, state.ro or torch.DoubleTensor(capacity):zero()

   ---@return string? reason to stop
   local function iterate(is_last)
      state.nIter = state.nIter + 1
      if state.nIter == 1 then start_memory(state, gradient, capacity) else remember(state, gradient) end
      find_direction(state, gradient, direction)
      step.kept(state, 'g_old', gradient):copy(gradient)
      state.f_old = value
      local slope = gradient:dot(direction)
      if slope > -still then return 'no progress can be made along the direction' end

      local length, used = state.nIter == 1 and math.min(1, 1 / norm(gradient)) * rate or rate, 0
      if type(config.lineSearch) == 'function' then
         value, gradient, x, length, used =
            config.lineSearch(evaluate, x, length, direction, value, gradient, slope, config.lineSearchOptions)
         values[#values + 1] = value
      else
         x:add(length, check.shaped(direction, 'the direction', x))
         -- The next call may be on another batch, and starts by evaluating it.
         if not is_last then
            used, value, gradient = 1, evaluate(x)
            values[#values + 1] = value
         end
      end
      state.t, evaluations = length, evaluations + used
      return is_last and 'reached max number of iterations'
         or evaluations >= budget and 'max nb of function evals'
         or norm(gradient) <= flat and 'optimality condition below tolFun'
         or norm(direction) * math.abs(length) <= still and 'step size below tolX'
         or math.abs(value - state.f_old) < still and 'function value changing less than tolX'
         or nil
   end

   local reason = norm(gradient) <= flat and 'optimality condition below tolFun' or nil
   for iteration = 1, iterations do
      if reason then break end
      reason = iterate(iteration == iterations)
   end
   if config.verbose and reason then print('<optim.lbfgs> ', reason) end
   state.funcEval = (state.funcEval or 0) + evaluations
   return x, values, evaluations
end
