-- Arguments that Torch7's constructors let pass, and that programs therefore give.
local layers = require 'spec.support.layers'
local support = require 'spec.support'

describe('a constructor', function()
   it('drops the fraction of a size', function()
      assert.same({ 3, 2 }, nn.Linear(2.5, 3.9).gradWeight:size():totable())
      assert.same({ 2, 3 }, nn.LookupTable(2.5, 3.9).gradWeight:size():totable())
      assert.equal(2, nn.BatchNormalization(2.5).weight:nElement())
      local x = torch.DoubleTensor { { { 1, 2, 3 }, { 4, 5, 6 } } }
      layers.assert_output(nn.SpatialMaxPooling(2, 2, 1, 1, 0.5, 0.5), x, { { { 5, 6 } } })
      layers.assert_output(nn.SpatialReplicationPadding(1.5, 0, 0, -1.5), x, { { { 1, 1, 2, 3 } } })
      layers.assert_output(nn.Narrow(3, 2.5, 1.5), x, { { { 2 }, { 5 } } })
      layers.assert_output(nn.Reshape(6.5), x, { { 1, 2, 3, 4, 5, 6 } })
      layers.assert_output(nn.Replicate(2.5), torch.DoubleTensor { 1 }, { { 1 }, { 1 } })
      layers.assert_output(nn.Padding(1, -1.5), torch.DoubleTensor { 1 }, { 0, 1 })
      assert.same(require('image').gaussian(3):totable(), require('image').gaussian(3.5):totable())
      support.assert_error('inputSize must be a whole number of at least 1', nn.Linear, 0.5, 1)
   end)

   it('takes false for no weights', function()
      for _, name in ipairs { 'ClassNLLCriterion', 'CrossEntropyCriterion', 'BCECriterion' } do
         local x, target = torch.Tensor { { 0.5 }, { 0.25 } }, torch.ones(2)
         assert.equal((nn[name]():forward(x, target)), (nn[name](false):forward(x, target)))
      end
   end)

   it('makes a container that only holds layers, given no dimension', function()
      for _, name in ipairs { 'Parallel', 'Concat' } do
         local holder = nn[name]():add(nn.Linear(2, 3)):add(nn.Linear(2, 1))
         assert.equal(12, holder:getParameters():nElement())
         layers.assert_refuses('made without a dimension', holder, torch.ones(2, 2))
      end
   end)
end)
