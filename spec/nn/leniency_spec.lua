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

describe('a script may', function()
   local T = torch.DoubleTensor

   it('set inplace on layers that cannot work so', function()
      for _, layer in ipairs { nn.Tanh(), nn.Sigmoid(), nn.SpatialDropout(), nn.CMulTable() } do
         local x = T(2, 1, 1):fill(2)
         layer.inplace = true
         layer:forward(torch.isTypeOf(layer, 'nn.CMulTable') and { x, x:clone() } or x)
         support.assert_equal({ 2, 2 }, x)
      end
   end)

   it('give sizeAverage as a number', function()
      local criterion = nn.MSECriterion(1)
      assert.equal(1, criterion:forward(T { 1, 1 }, T { 0, 0 }))
      criterion.sizeAverage = 0
      assert.equal(2, criterion:forward(T { 1, 1 }, T { 0, 0 }))
      assert.equal(-3, (nn.ClassNLLCriterion(nil, 0):forward(T { { 1 }, { 2 } }, T { 1, 1 })))
   end)

   it('replace the loss inside a cross entropy', function()
      local criterion, x = nn.CrossEntropyCriterion(), T { { 1, 2, 3 } }
      criterion.nll = nn.MultiMarginCriterion()
      criterion:forward(x, T { 1 })
      support.assert_close({ -2 / 3, 1 / 3, 1 / 3 }, criterion:backward(x, T { 1 }), 1e-12)
   end)

   it('change the padding of an old convolution', function()
      local layer, x = nn.SpatialConvolution(1, 1, 3, 3), torch.ones(1, 5, 5)
      layer.padding = 0
      assert.equal(3, layer:forward(x):size(2))
      layer.padH = 1
      assert.equal(5, layer:forward(x):size(2))
   end)

   it('convert a network between its passes', function()
      local net, x = nn.Sequential():add(nn.Identity()):add(nn.Square()), torch.FloatTensor { 3 }
      net:double():forward(x:double())
      support.assert_equal({ 6 }, net:float():backward(x, x.new { 1 }))
   end)

   it('add one learnt number to everything', function()
      layers.check(layers.with(nn.CAdd(1), { bias = { 10 } }), T { { 1, 2 }, { 3, 4 } }, { { 11, 12 }, { 13, 14 } })
   end)

   it('give no input to a backward that needs none', function()
      for layer, slope in pairs { [nn.Dropout(0)] = 1, [nn.AddConstant(5)] = 1, [nn.MulConstant(3)] = 3 } do
         layer:forward(torch.ones(2))
         support.assert_equal({ slope, slope }, layer:backward(nil, torch.ones(2)))
      end
   end)
end)
