local child = require 'spec.support.child'
local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

describe('nn.Jacobian', function()
   local function linear() return layers.with(nn.Linear(2, 2), { weight = { 1, 2, 3, 4 } }) end

   it('finds the Jacobian both ways', function()
      support.assert_close(T { { 1, 3 }, { 2, 4 } }, nn.Jacobian.forward(linear(), T { 5, 6 }), 1e-8)
      support.assert_equal(T { { 1, 3 }, { 2, 4 } }, nn.Jacobian.backward(linear(), T { 5, 6 }))
   end)

   it('passes a right layer, and fails a wrong one', function()
      for _, factor in ipairs { 1, 2 } do
         local layer, x, jacobian = linear(), T(3, 2), nn.Jacobian
         function layer:updateGradInput(...) return nn.Linear.updateGradInput(self, ...):mul(factor) end
         function layer:accGradParameters(input, gradOutput, scale)
            nn.Linear.accGradParameters(self, input, gradOutput, (scale or 1) ^ factor * factor)
         end
         for _, difference in ipairs {
            jacobian.testJacobian(layer, x), jacobian.testJacobianParameters(layer, x, layer.weight, layer.gradWeight),
            jacobian.testJacobianUpdateParameters(layer, x, layer.bias),
            jacobian.testAllUpdate(layer, x, 'weight', 'gradWeight')['accUpdateGradParameters [shared]'],
         } do
            assert.equal(factor == 1, difference < 1e-6)
         end
      end
   end)

   it('compares a layer with its checkpoint', function()
      assert.same({ 0, 0 }, { nn.Jacobian.testIO(linear(), T { 1, 2 }) })
      local forgetful = linear()
      function forgetful:clearState()
         self.bias:add(2)
         return self
      end
      assert.near(2, nn.Jacobian.testIO(forgetful, T { 1, 2 }), 1e-12)
   end)

   it('has a twin for sparse inputs', function()
      local layer, x = nn.SparseLinear(2, 3, true), T { { 1, 0 }, { 2, 0 } }
      assert.is_true(nn.SparseJacobian.testJacobian(layer, x) < 1e-6)
      support.assert_close(layer.weight:t(), nn.SparseJacobian.forward(layer, x), 1e-8)
   end)
end)

describe('nn.hessian', function()
   it('gives the diagonal of a network', function()
      -- y = (3 x1 + x2)^2 at x = (1, 2) has the slope 10, and the loss the curvature 2.
      assert.same({ '1800 200', '200 800 200' }, child.run [[
         require('nn').hessian.enable()
         local net, x = nn.Sequential():add(nn.Linear(2, 1)):add(nn.Square()), torch.Tensor { 1, 2 }
         net:initDiagHessianParameters()
         local parameters, _, diagonal = net:getParameters()
         parameters:copy(torch.Tensor { 3, 1, 0 })
         local top = nn.MSECriterion():updateDiagHessianInput(net:forward(x))
         say(unpack(net:updateDiagHessianInput(x, top):totable()))
         net:accDiagHessianParameters(x, top)
         say(unpack(diagonal:totable()))
      ]])
   end)
end)

describe('nn.StochasticGradient', function()
   it('steps after each example, at a rate that decays', function()
      local layer, losses = layers.with(nn.Mul(), { weight = { 0 } }), {}
      local trainer = nn.StochasticGradient(layer, nn.MSECriterion())
      trainer.learningRate, trainer.learningRateDecay, trainer.maxIteration = 0.25, 0.5, 2
      function trainer.hookIteration(_, pass, loss) losses[pass] = loss end
      local printed = stub(_G, 'print')
      trainer:train { { T { 1 }, T { 4 } }, size = function() return 1 end }
      printed:revert()
      assert.same({ 16, 4 }, losses)
      support.assert_equal({ 2.5 }, layer.weight)
      assert.stub(printed).was.called_with '# training error = 4'
   end)
end)
