local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

describe('nn.Linear', function()
   local function linear()
      return layers.with(nn.Linear(3, 2), { weight = { { 1, 2, 3 }, { 0, -1, 1 } }, bias = { 5, 7 } })
   end

   it('maps a vector, and each row of a matrix', function()
      layers.check(linear(), T { 1, 0, 2 }, { 12, 9 })
      layers.check(linear(), T { { 1, 0, 2 }, { 0, 1, 0 } }, { { 12, 9 }, { 7, 6 } })
      layers.check(linear():noBias(), T { { 1, 0, 2 } }, { { 7, 2 } })
   end)

   it('agrees across classes at awkward sizes', function()
      layers.assert_classes(nn.Linear(33, 17), layers.random { 19, 33 })
      layers.assert_classes(nn.Linear(1, 1), layers.random { 5, 1 })
   end)

   it('refuses other sizes', function()
      layers.assert_refuses('size mismatch', linear(), T(2, 4):zero())
      layers.assert_refuses('vector or matrix', linear(), T(1, 2, 3):zero())
      layers.assert_refuses('gradOutput is [1 x 2]', linear(), T(2, 3):zero(), T { { 1, 1 } })
   end)

   it('takes a gradOutput of another shape, and does without the fields that are nil', function()
      local layer, x = linear(), T { { 1, 0, 2 }, { 0, 1, 0 } }
      layer.gradInput, layer.gradWeight = nil, nil
      assert.is_nil(layer:backward(x, T { 1, 2, 3, 4 }))
      support.assert_equal({ 4, 6 }, layer.gradBias)
   end)

   support.each_class('complex', function(class)
      it('has the gradients of a real loss on ' .. class.name, function()
         local layer = nn.Linear(1, 1):type(class.name)
         layer.weight:fill(1 + 2i)
         layer.bias:fill(1i)
         local x = class.Tensor(1, 1):fill(3 - 1i)
         support.assert_equal({ 5, 6 }, layer:forward(x))
         support.assert_equal({ 2, 1 }, layer:backward(x, class.Tensor(1, 1):fill(1i)))
         support.assert_equal({ -1, 3, 0, 1 }, { support.flat(layer.gradWeight), support.flat(layer.gradBias) })
      end)
   end)
end)
