-- Optimisers that need no gradient. They breed their candidates in doubles on the host, whatever the class of `x`.
local check = require 'nn.check'
local step = require 'optim.step'

local Double = torch.DoubleTensor

---@param vector Tensor
---@param x Tensor
---@return Tensor copy with the class and shape of `x`
local function like(vector, x) return x.new():resizeAs(x):copy(vector:view(x:size())) end

---Differential evolution (Storn and Price, 1997), of the kind best/1/bin, with a fixed seed. `x` gives only the shape.
---Settings: the number `maxFEs` of evaluations, `scaleFactor`, `crossoverRate`, `popsize` (10 for each element), and
---the bounds `minRegion` (-30) and `maxRegion` (30) of the first generation.
---@param objective fun(x: Tensor): number
---@param x Tensor
---@param config table
---@return Tensor best
---@return Tensor values of every evaluation
function optim.de(objective, x, config)
   config = step.begin(x, config)
   local n, generator = x:nElement(), torch.Generator()
   local size = check.integer(config.popsize or (10 * n), 'popsize', 3)
   local budget = check.integer(tonumber(config.maxFEs), 'maxFEs', size)
   local scale = check.number(config.scaleFactor, 'scaleFactor')
   local rate = check.number(config.crossoverRate, 'crossoverRate')
   torch.manualSeed(generator, 1)

   local values, best = {}, nil
   local function judge(genes)
      genes.value = objective(like(Double(genes), x))
      values[#values + 1] = genes.value
      if not best or genes.value < best.value or best.value ~= best.value then best = genes end
      return genes
   end
   local function other_than(first, second)
      local pick
      repeat pick = torch.random(generator, 1, size) until pick ~= first and pick ~= second
      return pick
   end

   -- To give Torch7's runs, the first base is the worst member, and the forced crossover goes by a member's number.
   local members = Double(size, n):uniform(generator, config.minRegion or -30, config.maxRegion or 30):totable()
   local base = members[1]
   for _, member in ipairs(members) do
      if judge(member).value > base.value then base = member end
   end
   while #values < budget do
      local trials = {}
      for i = 1, math.min(size, budget - #values) do
         local first = other_than(i)
         local plus, minus, forced = members[first], members[other_than(i, first)], torch.random(generator, 1, n)
         trials[i] = {}
         for j = 1, n do
            local crosses = torch.uniform(generator, 0, 1) < rate or i == forced
            trials[i][j] = crosses and base[j] + scale * (plus[j] - minus[j]) or members[i][j]
         end
         judge(trials[i])
      end
      for i, trial in ipairs(trials) do
         if trial.value <= members[i].value then members[i] = trial end
         if members[i] == trial and trial.value < base.value then base = trial end
      end
   end
   return like(Double(best), x), x.new(values)
end

---The constants of Hansen's tutorial (arXiv:1604.00772), as his `barecmaes2` chooses them.
---@param n integer
---@param lambda integer
---@return table
local function strategy(n, lambda)
   local weights = Double():range(1, math.floor(lambda / 2)):log():neg():add(math.log(lambda / 2 + 0.5))
   local mass = 1 / weights:div(weights:sum()):dot(weights)
   local c_sigma, c_1 = (mass + 2) / (n + mass + 5), 2 / ((n + 1.3) ^ 2 + mass)
   return {
      weights = weights, mass = mass, c_sigma = c_sigma, c_1 = c_1, c_c = (4 + mass / n) / (n + 4 + 2 * mass / n),
      c_mu = math.min(1 - c_1, 2 * (mass - 2 + 1 / mass) / ((n + 2) ^ 2 + mass)),
      damping = 2 * mass / lambda + 0.3 + c_sigma,
   }
end

---Moves the distribution towards the best candidates.
---@param model table the distribution, and its two paths
---@param constants table
---@param parents Tensor one in each row, the best first
---@param generation integer
local function adapt(model, constants, parents, generation)
   local n, c_sigma, c_c, weights = parents:size(2), constants.c_sigma, constants.c_c, constants.weights
   local steps = (parents - model.mean:view(1, n):expandAs(parents)):div(model.sigma)
   local shift = steps:t() * weights
   model.mean:add(model.sigma, shift)

   local whitened = model.axes * (model.axes:t() * shift):cdiv(model.scales)
   model.sigma_path:mul(1 - c_sigma):add(math.sqrt(c_sigma * (2 - c_sigma) * constants.mass), whitened)
   local stretch = model.sigma_path:dot(model.sigma_path) / n
   local is_steady = stretch / (1 - (1 - c_sigma) ^ (2 * generation)) < 2 + 4 / (n + 1)
   model.path:mul(1 - c_c):add(is_steady and math.sqrt(c_c * (2 - c_c) * constants.mass) or 0, shift)

   local kept = 1 - constants.c_mu - constants.c_1 * (is_steady and 1 or 1 - c_c * (2 - c_c))
   model.covariance:mul(kept):addr(constants.c_1, model.path, model.path)
      :addmm(constants.c_mu, steps:t(), torch.cmul(steps, weights:view(-1, 1):expandAs(steps)))
   model.sigma = model.sigma * math.exp(math.min(0.6, c_sigma / constants.damping * (stretch - 1) / 2))
end

---Minimises by CMA-ES (Hansen and Ostermeier, 2001), and leaves `x` as it is. Settings: the first deviation `sigma`,
---`popsize` (4 + 3 ln n), `maxEval` (1000 n^2), a value `ftarget` to stop at, `min_iterations` (1), and `verb_disp` to
---print every so many generations.
---@param objective fun(x: Tensor): number
---@param x Tensor the first mean
---@param config table
---@param state? table read in the place of `config`
---@return Tensor best
---@return number[] values at `x`, the least of each generation, and the least of all
---@return integer evaluations
function optim.cmaes(objective, x, config, state)
   config = select(2, step.begin(x, config, state))
   local n, period = x:nElement(), config.verb_disp or 0
   local lambda = check.integer(config.popsize or math.floor(4 + 3 * math.log(n)), 'popsize', 2)
   local constants = strategy(n, lambda)
   local model = {
      mean = Double(x:size()):copy(x):view(n), sigma = check.number(config.sigma, 'sigma'),
      covariance = Double():eye(n), axes = Double():eye(n), scales = Double(n):fill(1),
      path = Double(n):zero(), sigma_path = Double(n):zero(),
   }
   local values, generation, decomposed, best, least = { (objective(x)) }, 0, 0, nil, nil
   repeat
      -- The covariance changes slowly enough for its axes to lag.
      if (generation - decomposed) * (constants.c_1 + constants.c_mu) * n * 10 > 1 then
         model.scales, model.axes = torch.symeig(model.covariance, 'V')
         model.scales:cmax(0):sqrt()
         decomposed = generation
      end
      local candidates, scores = Double(lambda, n), Double(lambda)
      for i = 1, lambda do
         candidates[i]:add(model.mean, model.sigma, model.axes * Double(n):normal():cmul(model.scales))
         scores[i] = objective(like(candidates[i], x))
      end
      local sorted, order = scores:sort()
      if not best or sorted[1] < least then best, least = like(candidates[order[1]], x), sorted[1] end
      generation, values[#values + 1] = generation + 1, sorted[1]
      adapt(model, constants, candidates:index(1, order:narrow(1, 1, constants.weights:size(1))), generation)

      local widest, narrowest = model.scales:max(), model.scales:min()
      if period > 0 and generation % period == 0 then
         print(('%d evaluations: value %g, spread %.1e'):format(generation * lambda, sorted[1], model.sigma * widest))
      end
      local is_done = generation * lambda >= (tonumber(config.maxEval) or (1e3 * n ^ 2))
         or sorted[1] <= (config.ftarget or -math.huge) or sorted[lambda] - sorted[1] < 1e-12
         or widest > 1e7 * narrowest or model.sigma * widest < 1e-11
   until is_done and generation >= (config.min_iterations or 1)
   values[#values + 1] = least
   return best, values, generation * lambda
end
