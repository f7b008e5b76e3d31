-- The optimisers that take one step a call, against their formulas on Lua numbers.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'
require 'optim'

local START, STEPS = { 0.5, -1, 2, 0.25, -0.75, 1.5 }, 6
local RATES, DECAYS = { 1, 2, 0.5, 0, 1, 3 }, { 0.1, 0, 0.3, 0.2, 0, 1 }

local function slope(x) return x ^ 3 - 1 end

local function sign(x) return x > 0 and 1 or x < 0 and -1 or 0 end

-- Each rule gives an element's next value, from its state `s`, the step `t` from 1 and its position `i`.
local CASES = {
   { 'sgd', {}, 'evalCounter', function(x) return x - 1e-3 * slope(x) end },
   { 'sgd', { learningRate = 0.1, momentum = 0.8, weightDecay = 0.2, learningRateDecay = 0.5 }, 'dfdx evalCounter',
      function(x, s, t)
         local g = slope(x) + 0.2 * x
         s.v = s.v and 0.8 * s.v + 0.2 * g or g
         return x - 0.1 / (1 + 0.5 * (t - 1)) * s.v
      end },
   { 'sgd', { learningRate = 0.02, momentum = 0.5, dampening = 0, nesterov = true,
      learningRates = torch.Tensor(RATES), weightDecays = torch.Tensor(DECAYS) },
      'decayParameters deltaParameters dfdx evalCounter', function(x, s, _, i)
         local g = slope(x) + DECAYS[i] * x
         s.v = 0.5 * (s.v or 0) + g
         return x - 0.02 * RATES[i] * (g + 0.5 * s.v)
      end },
   { 'nag', { learningRate = 0.02, weightDecay = 0.1, learningRates = torch.Tensor(RATES) },
      'deltaParameters dfdx evalCounter', function(x, s, _, i)
         local ahead = x + 0.9 * (s.v or 0)
         s.v = 0.9 * (s.v or 0) - 0.02 * RATES[i] * (slope(ahead) + 0.1 * ahead)
         return x + s.v
      end },
   { 'asgd', { eta0 = 0.1, lambda = 0.5, t0 = 1 }, 'ax eta_t mu_t t tmp', function(x, _, t)
      local rate = 0.1 / (1 + 0.05 * (t - 1)) ^ 0.75
      return x - rate * (0.5 * x + slope(x))
   end },
   { 'adagrad', { learningRate = 0.1, weightDecay = 0.1 }, 'evalCounter paramStd paramVariance', function(x, s)
      local g = slope(x) + 0.1 * x
      s.sum = (s.sum or 0) + g * g
      return x - 0.1 * g / (s.sum ^ 0.5 + 1e-10)
   end },
   { 'adadelta', { eps = 1e-2 }, 'accDelta delta evalCounter paramStd paramVariance', function(x, s)
      s.g = 0.9 * (s.g or 0) + 0.1 * slope(x) ^ 2
      local move = ((s.d or 0) + 1e-2) ^ 0.5 / (s.g + 1e-2) ^ 0.5 * slope(x)
      s.d = 0.9 * (s.d or 0) + 0.1 * move ^ 2
      return x - move
   end },
   { 'rmsprop', { initialMean = 1 }, 'm tmp', function(x, s)
      s.m = 0.99 * (s.m or 1) + 0.01 * slope(x) ^ 2
      return x - 0.01 * slope(x) / (s.m ^ 0.5 + 1e-8)
   end },
   { 'adam', { learningRate = 0.1, learningRateDecay = 0.1, epsilon = 0 }, 'denom m t v', function(x, s, t)
      s.m, s.v = 0.9 * (s.m or 0) + 0.1 * slope(x), 0.999 * (s.v or 0) + 0.001 * slope(x) ^ 2
      return x - 0.1 / (1 + 0.1 * (t - 1)) * s.m / (1 - 0.9 ^ t) / (s.v / (1 - 0.999 ^ t)) ^ 0.5
   end },
   { 'adamax', { learningRate = 0.1, beta2 = 0.7 }, 'm max t u', function(x, s, t)
      s.m, s.u = 0.9 * (s.m or 0) + 0.1 * slope(x), math.max(0.7 * (s.u or 0), math.abs(slope(x)))
      return x - 0.1 * s.m / (1 - 0.9 ^ t) / s.u
   end },
   { 'rprop', { stepsize = 0.3, stepsizemax = 0.4, stepsizemin = 0.17 },
      'delta dminmax nsign psign sign stepsize zsign', function(x, s)
         local turn = sign(slope(x) * (s.g or 0))
         s.size = math.max(0.17, math.min(0.4, (s.size or 0.3) * ({ 0.5, 1, 1.2 })[turn + 2]))
         s.g = turn < 0 and 0 or slope(x)
         return x - sign(s.g) * s.size
      end },
}

-- Its gradient is flat, whatever the shape of x.
local function objective(x) return 'value', torch.cmul(x, x):cmul(x):add(-1):view(-1) end

local function copy(config)
   local result = {}
   for key, value in pairs(config) do result[key] = value end
   return result
end

for number, case in ipairs(CASES) do
   local name, config, fields, rule = unpack(case)
   describe(('optim.%s (%d)'):format(name, number), function()
      local expected = {}
      for i, x in ipairs(START) do
         local state = {}
         for t = 1, STEPS do x = rule(x, state, t, i) end
         expected[i] = x
      end

      it("follows its formula, with Torch7's state, which can be saved or be the config", function()
         for _, class in ipairs(support.classes 'Float Double') do
            local x, state, both = class.Tensor(START):view(6, 1), {}, copy(config)
            local twin, names = x:clone(), {}
            for _ = 1, STEPS do
               local result, values = optim[name](objective, x, copy(config), state)
               assert.is_true(rawequal(x, result) and #values == 1 and values[1] == 'value')
               state = torch.deserialize(torch.serialize(state))
               optim[name](objective, twin, both)
            end
            support.assert_close(expected, x, class.tolerance, class.name)
            support.assert_equal(x, twin)
            for field in pairs(state) do names[#names + 1] = field end
            table.sort(names)
            assert.equal(fields, table.concat(names, ' '))
         end
      end)

      it('refuses a gradient or a state of another size, and changes nothing', function()
         local x, state = torch.Tensor(START), copy(config)
         support.assert_error('the gradient must have 6', optim[name], function() return 0, torch.ones(1) end, x, state)
         support.assert_equal(START, x)
         optim[name](objective, x, state)
         if fields == 'evalCounter' then return end
         local other = torch.ones(2, 6)
         support.assert_error('must have 12 elements', optim[name], objective, other, state)
         assert.equal(12, other:sum())
      end)

      if not config.learningRates then
         it('is one kernel on Cuda tensors', function()
            local x, gradient, state = torch.CudaTensor(64):fill(1), torch.CudaTensor(64):fill(2), copy(config)
            local function step()
               optim[name](function() return 0, gradient end, x, state)
               cutorch.synchronize()
            end
            rcutorch.setFusion(true, 1)
            finally(function() rcutorch.setFusion(true) end)
            for _ = 1, 5 do step() end
            local rows = rcutorch.profile(step, { quiet = true })
            assert.same({ 1, 1 }, { #rows, rows[1].calls })
         end)
      end
   end)
end

describe('optim', function()
   it('averages the points after t0', function()
      local x, state, points, average = torch.Tensor { 2 }, { eta0 = 0.1, t0 = 1 }, {}, nil
      for t = 1, 5 do
         average = select(3, optim.asgd(objective, x, state))
         points[t] = x[1]
      end
      support.assert_close({ (points[3] + points[4] + points[5]) / 3 }, average, 1e-12)
   end)

   it('refuses momentum that cannot be', function()
      support.assert_error('zero dampening', optim.sgd, objective, torch.ones(1), { momentum = 0.9, nesterov = true })
      support.assert_error('must be positive', optim.nag, objective, torch.ones(1), { momentum = 0 })
   end)
end)
