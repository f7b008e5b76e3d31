-- Polak and Ribière's conjugate gradients, with the line search of Rasmussen's `minimize`.
local step = require 'optim.step'

---@param number number
---@return boolean
local function is_finite(number) return math.abs(number) < math.huge end

---A point on the line.
---@class optim.Probe
---@field value number
---@field slope number

---The offset from `here` of the least point of the cubic through two probes, in two forms that round differently.
---@param here optim.Probe
---@param behind optim.Probe
---@param back number the offset of `behind`
---@return number inward accurate between the two
---@return number outward accurate beyond `here`
local function cubic_offsets(here, behind, back)
   local a = 6 * (here.value - behind.value) / back + 3 * (here.slope + behind.slope)
   local b = 3 * (behind.value - here.value) - back * (behind.slope + 2 * here.slope)
   local root = math.sqrt(b * b - a * here.slope * back * back)
   return (root - b) / a, -here.slope * back * back / (b + root)
end

---@param here optim.Probe too far along
---@param behind optim.Probe
---@param back number
---@param is_higher boolean than the start, so that its slope says little
---@param margin number the share of the interval to keep from each end
---@return number offset
local function retreat(here, behind, back, is_higher, margin)
   local offset = cubic_offsets(here, behind, back)
   if is_higher then
      offset = back - 0.5 * behind.slope * back * back / (behind.slope * back + here.value - behind.value)
   end
   return math.max(math.min(is_finite(offset) and offset or back / 2, margin * back), (1 - margin) * back)
end

---@param offset number what the cubic proposes
---@param back number
---@param length number of the step so far
---@param limit? number a length that was too much
---@param margin number
---@param growth number the most that an unlimited step is multiplied by
---@return number offset
local function advance(offset, back, length, limit, margin, growth)
   if not (is_finite(offset) and offset >= 0 and offset + length <= (limit or length * growth)) then
      return limit and (limit - length) / 2 or length * (growth - 1)
   end
   if offset < -back * margin then return -back * margin end
   return limit and math.max(offset, (limit - length) * (1 - margin)) or offset
end

---Looks for a step that meets the strong Wolfe conditions.
---@param move fun(offset: number): optim.Probe
---@param start optim.Probe
---@param length number to try first
---@param tries number after that one
---@param config table
---@return optim.Probe? found
---@return number length
local function search(move, start, length, tries, config)
   local decrease, flatness, margin = config.rho or 0.01, config.sig or 0.5, config.int or 0.1
   local here, behind, back, limit = move(length), start, -length, nil
   while true do
      local is_low = here.value <= start.value + length * decrease * start.slope
      local is_too_far = not is_low or here.slope > -flatness * start.slope
      if not is_too_far and here.slope > flatness * start.slope then return here, length end
      -- As in Torch7, a budget that is not whole lets a search go on while it advances.
      if tries == 0 or tries < 0 and is_too_far then return nil, length end
      local offset
      if is_too_far then
         offset, limit = retreat(here, behind, back, here.value > start.value, margin), length
         back = back - offset
      else
         offset = advance(select(2, cubic_offsets(here, behind, back)), back, length, limit, margin, config.ext or 3)
         behind, back = here, -offset
      end
      here, length, tries = move(offset), length + offset, tries - 1
   end
end

---Minimises by conjugate gradients, until `maxEval` evaluations (1.25 * `maxIter`) or a line search that fails.
---Settings of the search: `maxIter` evaluations (20), the Wolfe constants `rho` (0.01) and `sig` (0.5), the margin
---`int` (0.1), and the most that a step grows within a search, `ext` (3), and between two, `ratio` (100).
---@param objective optim.Objective
---@param x Tensor
---@param config? table
---@param state? table
---@return Tensor x
---@return number[] values at the start, and after each search
---@return integer evaluations
function optim.cg(objective, x, config, state)
   config, state = step.begin(x, config, state)
   -- All of these are scratch, so any size will do.
   for _, name in ipairs { 'df0', 'df1', 'df2', 'df3', 's', 'x0' } do state[name] = state[name] or x.new() end
   local settled, newest, direction, origin = state.df1, state.df2, state.s, state.x0
   local tries = config.maxIter or 20
   local budget, evaluations = math.abs(config.maxEval or tries * 1.25), 1

   local function move(offset)
      local value, gradient = step.evaluate(objective, x:add(offset, direction))
      evaluations = evaluations + 1
      return { value = value, slope = newest:resizeAs(x):copy(gradient):dot(direction) }
   end
   local function steepest_slope() return -direction:mul(settled, -1):dot(direction) end

   local value, gradient = step.evaluate(objective, x)
   settled:resizeAs(x):copy(gradient)
   local values, start = { value }, { value = value, slope = steepest_slope() }
   local length = 1 / (1 - start.slope)
   while evaluations < budget do
      origin:resizeAs(x):copy(x)
      local found, taken = search(move, start, length, math.min(tries, budget - evaluations - 1), config)
      if not found then
         x:copy(origin)
         break
      end
      direction:mul((newest:dot(newest) - newest:dot(settled)) / settled:dot(settled)):csub(newest)
      local slope = settled:copy(newest):dot(direction)
      if slope > 0 then slope = steepest_slope() end
      length = taken * math.min(config.ratio or 100, start.slope / (slope - 1e-320))
      values[#values + 1], start = found.value, { value = found.value, slope = slope }
   end
   return x, values, evaluations
end
