-- The optimisers that run until they stop, on problems whose answers are known.
local support = require 'spec.support'
require 'optim'

-- Least at all ones. It reuses its gradient's tensor, as networks do.
local function rosenbrock(class)
   local gradient = class.Tensor(2)
   return function(x)
      local a, b = unpack(support.flat(x))
      gradient:copy(torch.DoubleTensor { -400 * a * (b - a * a) - 2 * (1 - a), 200 * (b - a * a) })
      return 100 * (b - a * a) ^ 2 + (1 - a) ^ 2, gradient
   end
end
local DOUBLE = support.class 'Double'

support.each_class('Double', function(class)
   describe('on ' .. class.name, function()
      it('conjugate gradients only go down', function()
         local x, values, evaluations = optim.cg(rosenbrock(class), class.Tensor(2, 1):zero(), { maxEval = 80 })
         support.assert_close({ 1, 1 }, x, 1e-6)
         for i = 2, #values do assert.is_true(values[i] <= values[i - 1]) end
         assert.is_true(evaluations <= 80)
      end)

      it('L-BFGS converges with a line search and a short memory, or with fixed steps', function()
         for _, config in ipairs {
            { lineSearch = optim.lswolfe, maxIter = 100, nCorrection = 3 }, { learningRate = 0.5, maxIter = 200 },
         } do
            local x, values, evaluations = optim.lbfgs(rosenbrock(class), class.Tensor(2, 1):zero(), config)
            support.assert_close({ 1, 1 }, x, 1e-3)
            assert.same({ 1, evaluations }, { values[1], config.funcEval })
            assert.is_true(#config.old_dirs <= (config.nCorrection or 100))
         end
      end)

      it('ISTA and FISTA find a lasso, from where they are started', function()
         local scales, targets = class.Tensor { 1, 2, 3 }, class.Tensor { 3, 0.1, -2 }
         local function smooth(x)
            local gap = torch.cmul(x, scales):csub(targets)
            return gap:dot(gap) / 2, gap:cmul(scales)
         end
         local function shrink(x, L) x:csub(torch.clamp(x, -1 / L, 1 / L)) end
         local function solve(x, config)
            return select(2, optim.FistaLS(smooth, function(y) return y:norm(1) end, shrink, x, config))
         end
         for _, is_fast in ipairs { false, true } do
            local x = class.Tensor(3):zero()
            solve(x, { doFistaUpdate = is_fast, maxiter = 150, errthres = 1e-12 })
            support.assert_close({ 2, 0, -5 / 9 }, x, 1e-3)
            assert.equal(2, #solve(x, { doFistaUpdate = is_fast, L = 10 }))
         end
      end)

      it('evolution finds the least point, and reports the best that it has seen', function()
         torch.manualSeed(1)
         local start = class.Tensor(1, 2):zero()
         local best, values, evaluations = optim.cmaes(rosenbrock(class), start, { sigma = 0.5, ftarget = 1e-9 })
         support.assert_close(class.Tensor { { 1, 1 } }, best, 1e-3)
         assert.same({ 1, math.min(unpack(values)), 6 * (#values - 2) }, { values[1], values[#values], evaluations })

         local config = { scaleFactor = 0.7, crossoverRate = 0.9, maxFEs = 1010, minRegion = -2, maxRegion = 2 }
         best, values = optim.de(rosenbrock(class), start, config)
         support.assert_close(class.Tensor { { 1, 1 } }, best, 1e-2)
         assert.same({ 1010, values:min() }, { values:size(1), (rosenbrock(class)(best)) })
         support.assert_error('sigma must be a number', optim.cmaes, rosenbrock(class), start, {})
         support.assert_error('maxFEs must be', optim.de, rosenbrock(class), start, {})
      end)
   end)
end)

describe('L-BFGS', function()
   it('carries on from a saved state, and refuses that of another model', function()
      local config = { maxIter = 9, nCorrection = 4, learningRate = 0.1 }
      local whole = optim.lbfgs(rosenbrock(DOUBLE), torch.zeros(2), config)
      local x, state = torch.zeros(2), { maxIter = 1, nCorrection = 4, learningRate = 0.1 }
      for _ = 1, 9 do
         optim.lbfgs(rosenbrock(DOUBLE), x, state)
         state = torch.deserialize(torch.serialize(state))
      end
      support.assert_close(whole, x, 1e-14)
      support.assert_error('must have 3 elements', optim.lbfgs, function(y) return 0, y end, torch.ones(3), state)
   end)

   it("takes BFGS's second step", function()
      -- For x1^2 / 2 + x2^2 from (1, 1), s = -(1, 2) / 3 and y = -(1, 4) / 3, and H starts as 9/17 times the identity.
      local s, y, identity = torch.Tensor { -1, -2 } / 3, torch.Tensor { -1, -4 } / 3, torch.eye(2)
      local V = identity - torch.ger(y, s)
      local H = V:t() * V * (9 / 17) + torch.ger(s, s)
      local function bowl(x) return x[1] ^ 2 / 2 + x[2] ^ 2, torch.Tensor { x[1], 2 * x[2] } end
      local expected = s + 1 - H * select(2, bowl(s + 1))
      support.assert_close(expected, optim.lbfgs(bowl, torch.ones(2), { maxIter = 2 }), 1e-12)
   end)
end)

describe('the line search', function()
   it('meets the Wolfe conditions from a first step of any size', function()
      local function objective(x)
         local square = x[1] ^ 2
         return -x[1] / (square + 2), torch.Tensor { (square - 2) / (square + 2) ^ 2 }
      end
      for _, first in ipairs { 1e-3, 0.1, 10, 1e3 } do
         local value, gradient, x, length = optim.lswolfe(objective, torch.zeros(1), first, torch.ones(1), 0,
            torch.Tensor { -0.5 }, -0.5, { c1 = 1e-3, c2 = 0.1 })
         assert.same({ length, value, gradient[1] }, { x[1], objective(x), select(2, objective(x))[1] })
         assert.is_true(value <= -0.5e-3 * length and math.abs(gradient[1]) <= 0.05, first)
      end
   end)

   it('interpolates', function()
      -- x^3 - 3x, and x^4 - 4x.
      local cubic = torch.Tensor { { 2, 2, 9 }, { 0, 0, -3 } }
      support.assert_close(1, optim.polyinterp(cubic), 1e-12)
      support.assert_close({ 1.5, -1.125 }, { optim.polyinterp(cubic, 1.5, 4) }, 1e-12)
      local quartic = torch.Tensor { { -1, 5, -8 }, { 0, 0, -4 }, { 2, 8, 28 } }
      support.assert_close({ 1, -3 }, { optim.polyinterp(quartic) }, 1e-9)
      assert.equal(0.5, optim.polyinterp(torch.Tensor { { 0, 0, 1 }, { 1, 2 / 3, 1 } }))
   end)
end)

describe('checkgrad', function()
   it('tells a right gradient from a wrong one', function()
      local x = torch.Tensor { { 0.5, -1 } }
      local gap, gradient, estimate = optim.checkgrad(rosenbrock(DOUBLE), x)
      assert.is_true(gap < 1e-8)
      support.assert_equal({ 249, -250 }, gradient)
      support.assert_close(gradient, estimate, 1e-6)
      support.assert_close(1 / 3, optim.checkgrad(function(y) return y:dot(y), y end, x), 1e-6)
      support.assert_equal({ 0.5, -1 }, x)
   end)
end)
