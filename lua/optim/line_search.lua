-- A line search for the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization.
local check = require 'nn.check'

---A position, and the value and slope there.
---@alias optim.Sample {[1]: number, [2]: number, [3]: number, gradient?: Tensor}

---Their equation 3.59.
---@param left optim.Sample
---@param right optim.Sample
---@return number position between the two
local function least_of_cubic(left, right)
   if left[1] > right[1] then left, right = right, left end
   local d1 = left[3] + right[3] - 3 * (left[2] - right[2]) / (left[1] - right[1])
   local d2 = math.sqrt(d1 * d1 - left[3] * right[3])
   local position = right[1] - (right[1] - left[1]) * ((right[3] + d2 - d1) / (right[3] - left[3] + 2 * d2))
   if position ~= position then return (left[1] + right[1]) / 2 end
   return math.min(math.max(position, left[1]), right[1])
end

---@param samples optim.Sample[]
---@return number[] coefficients of the polynomial with their values and slopes, from the constant up
local function fit(samples)
   local equations, sides = {}, {}
   for _, sample in ipairs(samples) do
      local values, slopes = { 1 }, { 0 }
      for power = 1, 2 * #samples - 1 do
         values[power + 1], slopes[power + 1] = sample[1] ^ power, power * values[power]
      end
      equations[#equations + 1], equations[#equations + 2] = values, slopes
      sides[#sides + 1], sides[#sides + 2] = { sample[2] }, { sample[3] }
   end
   return torch.gesv(torch.DoubleTensor(sides), torch.DoubleTensor(equations)):view(-1):totable()
end

---@param coefficients number[]
---@return number[] positions where the slope is 0: the real eigenvalues of the derivative's companion matrix
local function turning_points(coefficients)
   local degree, positions = #coefficients - 2, {}
   while degree > 0 and math.abs(coefficients[degree + 2]) <= 1e-12 do degree = degree - 1 end
   if degree == 0 then return positions end
   local companion = torch.DoubleTensor(degree, degree):zero()
   for row = 1, degree do
      companion[{ row, degree }] = -row * coefficients[row + 1] / ((degree + 1) * coefficients[degree + 2])
      if row > 1 then companion[{ row, row - 1 }] = 1 end
   end
   for _, root in ipairs((torch.eig(companion, 'N')):totable()) do
      if root[2] == 0 then positions[#positions + 1] = root[1] end
   end
   return positions
end

---@param samples optim.Sample[]
---@param low number
---@param high number
---@return number position
---@return number value
local function least_of_polynomial(samples, low, high)
   local best, least, candidates = (low + high) / 2, math.huge, { low, high }
   for _, sample in ipairs(samples) do
      local sum = sample[1] + sample[2] + sample[3]
      if sum - sum ~= 0 then return best, least end
      candidates[#candidates + 1] = sample[1]
   end
   local coefficients = fit(samples)
   for _, position in ipairs(turning_points(coefficients)) do candidates[#candidates + 1] = position end
   for _, position in ipairs(candidates) do
      local value = 0
      for i = #coefficients, 1, -1 do value = value * position + coefficients[i] end
      if position >= low and position <= high and value < least then best, least = position, value end
   end
   return best, least
end

---Where the polynomial with the given values and slopes is least.
---@param points Tensor a row for each point: its position, value and slope
---@param low? number by default, the first position
---@param high? number by default, the last
---@return number position
---@return number? value unless there are two points and no bounds
function optim.polyinterp(points, low, high)
   check.tensor(points, 'points', 2)
   check.that(points:size(2) == 3, 'points must have 3 columns, but is %s', points)
   local samples, positions = points:totable(), points:select(2, 1)
   if #samples == 2 and not low and not high then return least_of_cubic(samples[1], samples[2]) end
   return least_of_polynomial(samples, low or positions:min(), high or positions:max())
end

---Keeps trials from creeping along one end of the interval: only one in a row may come within a tenth of it.
---@param position number
---@param low number
---@param high number
---@param was_near boolean
---@return number position
---@return boolean is_near
local function keep_inside(position, low, high, was_near)
   if math.min(high - position, position - low) / (high - low) >= 0.1 then return position, false end
   if not was_near and position > low and position < high then return position, true end
   return high - position < position - low and high - 0.1 * (high - low) or low + 0.1 * (high - low), false
end

---Moves `x` along a direction to a point that meets the strong Wolfe conditions. Settings: their constants `c1` (1e-4)
---and `c2` (0.9), `tolX` (1e-9), `maxIter` (20) and `verbose`.
---@param objective optim.Objective
---@param x Tensor
---@param length number of the first step to try
---@param direction Tensor
---@param value number at `x`
---@param gradient Tensor at `x`
---@param slope number along the direction
---@param options? table
---@return number value
---@return Tensor gradient
---@return Tensor x
---@return number length
---@return integer evaluations
function optim.lswolfe(objective, x, length, direction, value, gradient, slope, options)
   options = options or {}
   local decrease, flatness, budget = options.c1 or 1e-4, options.c2 or 0.9, (options.maxIter or 20) + 1
   local origin, along, evaluations = x:clone(), check.shaped(direction, 'the direction', x), 0

   local function sample(position)
      local found, its_gradient = objective(x:add(origin, position, along))
      evaluations, its_gradient = evaluations + 1, check.count(its_gradient, 'the gradient', x):clone()
      return { position, found, its_gradient:dot(along), gradient = its_gradient }
   end
   local function is_low(point) return point[2] <= value + decrease * point[1] * slope end
   local function is_flat(point) return math.abs(point[3]) <= -flatness * slope end

   -- Steps grow until one will do, or until a point that will must lie between `best` and `other`.
   local best, other = { 0, value, slope, gradient = gradient:clone() }, nil
   local point = sample(length)
   while true do
      if not is_low(point) or evaluations > 2 and point[2] >= best[2] or not is_flat(point) and point[3] >= 0 then
         other = point
         break
      end
      local earlier = best
      best = point
      if is_flat(point) or evaluations >= budget then break end
      length = least_of_polynomial({ earlier, point }, length + 0.01 * (length - earlier[1]), 10 * length)
      point = sample(length)
   end

   local is_near = false
   if other and is_low(other) and other[2] < best[2] then best, other = other, best end
   while other and evaluations < budget do
      local low, high = math.min(best[1], other[1]), math.max(best[1], other[1])
      length, is_near = keep_inside(least_of_cubic(best, other), low, high, is_near)
      point = sample(length)
      if not is_low(point) or point[2] >= best[2] then
         other = point
      else
         best, other = point, point[3] * (other[1] - best[1]) >= 0 and best or other
         if is_flat(point) then break end
      end
      if math.abs((best[1] - other[1]) * point[3]) < (options.tolX or 1e-9) then break end
   end
   if options.verbose and evaluations >= budget then print('<optim.lswolfe> ', 'reached max number of iterations') end
   return best[2], best.gradient, x:add(origin, best[1], along), best[1], evaluations
end
