local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

local function counting(...)
   local x = T(...)
   return x:copy(torch.range(1, x:nElement()))
end

-- Its weights count up from 1, and its biases are 100, 200 and so on.
local function numbered(layer)
   layer.weight:copy(counting(layer.weight:nElement()))
   if layer.bias then layer.bias:copy(counting(layer.bias:nElement()) * 100) end
   return layer
end

-- A layer as an old file holds it, with these fields and no others.
local function loaded(name, fields)
   fields.output, fields.gradInput = T(), T()
   return torch.deserialize(torch.serialize(torch.setmetatable(fields, name)))
end

describe('a convolution', function()
   for _, name in ipairs { 'SpatialConvolution', 'SpatialConvolutionMM' } do
      it('of class nn.' .. name .. ' slides over a picture or a batch', function()
         local Layer = nn[name]
         layers.check(numbered(Layer(1, 2, 2, 1)), counting(1, 2, 3),
            { { { 105, 108 }, { 114, 117 } }, { { 211, 218 }, { 232, 239 } } })
         layers.check(numbered(Layer(2, 1, 1, 2, 2, 1, 1, 0):noBias()), counting(1, 2, 2, 2), { { { { 0, 60 } } } })
         layers.check(numbered(Layer(1, 1, 3, 1, 2, 1, 1, 0)), counting(2, 1, 1, 3),
            { { { { 108, 108 } } }, { { { 123, 117 } } } })
      end)
   end

   it('of class nn.SpatialDilatedConvolution spreads its taps', function()
      layers.check(numbered(nn.SpatialDilatedConvolution(1, 1, 2, 2, 1, 1, 0, 0, 2, 1)), counting(1, 2, 4),
         { { { 150, 160 } } })
   end)

   it('of class nn.SpatialFullConvolution stamps its kernel', function()
      layers.check(numbered(nn.SpatialFullConvolution(1, 1, 3, 1, 2, 1)), counting(1, 1, 2),
         { { { 101, 102, 105, 104, 106 } } })
      local layer = numbered(nn.SpatialFullConvolution(2, 1, 3, 1, 2, 1, 1, 0, 1, 0):noBias())
      layers.check(layer, counting(1, 2, 1, 2), { { { { 17, 39, 24, 30 } } } })
   end)

   it('that is transposed takes the size of a second input', function()
      local layer, x = numbered(nn.SpatialFullConvolution(1, 1, 3, 1, 2, 1):noBias()), counting(1, 1, 2)
      layers.check(layer, { x, T(1, 6):zero() }, { { { 1, 2, 5, 4, 6, 0 } } })
      layer:backward({ x, T(1, 6) }, T(6):fill(1))
      support.assert_equal(T { { { 6, 6 } } }, layer:backward(x, T(5):fill(1)))
      layer = numbered(nn.VolumetricFullConvolution(1, 1, 1, 1, 1, 2, 1, 1):noBias())
      layers.check(layer, { counting(1, 2, 1, 1), T(4, 1, 1):zero() },
         { { { { 1 } }, { { 0 } }, { { 2 } }, { { 0 } } } })
   end)

   it('over volumes takes its sizes as time, width and height', function()
      layers.check(numbered(nn.VolumetricConvolution(1, 1, 2, 2, 1)), counting(1, 2, 2, 2),
         { { { { 144 }, { 164 } } } })
      local dilated = nn.VolumetricDilatedConvolution(1, 1, 2, 1, 1, 1, 1, 1, 0, 0, 0, 2, 1, 1)
      layers.check(numbered(dilated), counting(1, 1, 3, 1, 2), { { { { { 111, 114 } } } } })
      local full = nn.VolumetricFullConvolution(1, 1, 1, 2, 1, 1, 2, 2, 0, 0, 0, 0, 0, 1)
      layers.check(numbered(full), counting(1, 1, 1, 2), { { { { 101, 102, 102, 104 }, { 100, 100, 100, 100 } } } })
   end)

   it('over time takes frames of features', function()
      layers.check(numbered(nn.TemporalConvolution(2, 2, 2)), counting(3, 2), { { 130, 270 }, { 150, 322 } })
      layers.check(numbered(nn.TemporalConvolution(2, 1, 1, 2)), counting(2, 3, 2),
         { { { 105 }, { 117 } }, { { 123 }, { 135 } } })
      layers.check(numbered(nn.TemporalRowConvolution(2, 2)), counting(3, 2), { { 107, 222 }, { 113, 236 } })
      layers.check(numbered(nn.TemporalRowConvolution(2, 2, 2, true):noBias()), counting(1, 2, 4),
         { { { 5, 11 }, { 39, 53 } } })
   end)

   it('of class nn.SpatialDepthWiseConvolution keeps the outputs of each plane together', function()
      local layer = numbered(nn.SpatialDepthWiseConvolution(2, 2, 1, 1))
      layers.check(layer, counting(2, 1, 2), { { { 101, 102 } }, { { 303, 306 } }, { { 206, 208 } }, { { 412, 416 } } })
      layers.assert_classes(nn.SpatialDepthWiseConvolution(3, 2, 3, 2, 2, 1, 1, 0):noBias(),
         layers.random { 2, 3, 4, 7 })
   end)

   it('with a table of connections joins only those planes', function()
      local connections, x = T { { 2, 1 }, { 1, 2 }, { 2, 2 } }, counting(3, 1, 2)
      layers.check(numbered(nn.SpatialConvolutionMap(connections, 2, 1)), x, { { { 111 } }, { { 250 } } })
      local full = numbered(nn.SpatialFullConvolutionMap(connections, 1, 1, 2, 1))
      layers.check(full, x:view(1, 3, 1, 2), { { { { 103, 100, 104 } }, { { 211, 200, 216 } } } })
      full = numbered(nn.SpatialConvolutionMap(T { { 1, 1 } }, 1, 1))
      full:decayParameters(0.25)
      support.assert_equal({ 0.75, 75 }, { full.weight:sum(), full.bias:sum() })
   end)

   it('of class nn.SpatialConvolutionLocal has filters at each position', function()
      layers.check(numbered(nn.SpatialConvolutionLocal(1, 2, 3, 1, 2, 1)), counting(1, 1, 3),
         { { { 105, 228 } }, { { 311, 438 } } })
      local layer, x = nn.SpatialConvolutionLocal(2, 3, 5, 4, 3, 2, 2, 1, 1, 0), layers.random { 2, 2, 4, 5 }
      local plain = nn.SpatialConvolution(2, 3, 3, 2, 2, 1, 1, 0)
      layer.weight:copy(plain.weight:view(1, -1):expand(9, 36))
      layer.bias:copy(plain.bias:view(3, 1):expand(3, 9))
      layers.check(layer, x, plain:forward(x))
      layers.assert_refuses('each sample must be 2 x 4 x 5', layer, T(2, 5, 4):zero())
   end)

   it('refuses what does not fit', function()
      local layer, x = nn.SpatialConvolution(3, 2, 3, 3), T(3, 3, 3):zero()
      layers.assert_refuses('must have 3 planes, but [1 x 3 x 3] has 1', layer, T(1, 3, 3):zero())
      layers.assert_refuses('too small', layer, T(3, 2, 3):zero())
      layers.assert_refuses('3D or 4D input expected', layer, T(3, 9):zero())
      layers.assert_refuses('must be at least 1', nn.SpatialConvolution(3, 2, 3, 3, 0, 1), x)
      layers.assert_refuses('padding of -1', nn.SpatialConvolution(3, 2, 1, 1, 1, 1, -1), x)
      layers.assert_refuses('too small', nn.SpatialFullConvolution(3, 2, 1, 1, 1, 1, 2, 2), x)
      layers.assert_refuses('must have 4 planes', nn.TemporalConvolution(4, 2, 1), T(4, 3):zero())
      layers.assert_refuses('must have 2 planes', nn.SpatialConvolutionMap(nn.tables.full(2, 2), 1, 1),
         T(1, 3, 3):zero())
      layer.gradBias = T(3):zero()
      layers.assert_refuses('gradBias is [3]', layer, x, T { 1, 1 })
      layer.kW = 2
      layers.assert_refuses('the weight is [2 x 3 x 3 x 3]', layer, x)
      support.assert_error('torch.FloatTensor', layer.forward, layer, x:float())
      support.assert_error('kH must be a number', nn.SpatialConvolution, 1, 1, 3)
      support.assert_error('adjW must be smaller than dW', nn.SpatialFullConvolution, 1, 1, 3, 3, 2, 2, 0, 0, 2, 0)
   end)

   it('does without the fields that are nil', function()
      for _, layer in ipairs {
         nn.SpatialConvolution(1, 1, 2, 2), nn.SpatialDepthWiseConvolution(1, 1, 2, 2),
         nn.SpatialConvolutionMap(nn.tables.oneToOne(1), 2, 2), nn.SpatialConvolutionLocal(1, 1, 2, 2, 2, 2),
      } do
         local other = layer:clone()
         layer.gradInput, layer.gradWeight, other.gradBias = nil, nil, nil
         assert.is_nil(layer:backward(counting(1, 2, 2), T { 3 }))
         other:backward(counting(1, 2, 2), T { 3 })
         support.assert_equal({ 3, 3, 6, 9, 12 }, { layer.gradBias:sum(), support.flat(other.gradWeight) })
      end
   end)

   support.each_class('Float', function(class)
      it('of ' .. class.name .. ' may write over what it is given', function()
         local layer = numbered(nn.SpatialConvolution(1, 1, 2, 1, 1, 1, 1, 0)):type(class.name)
         local x = counting(1, 1, 3):type(class.name)
         layer.output = class.Tensor(x:storage())
         support.assert_equal({ 102, 105, 108, 103 }, layer:forward(x))
         local gradient = counting(1, 1, 4):type(class.name)
         layer.gradInput = class.Tensor(gradient:storage())
         support.assert_equal({ 4, 7, 10 }, layer:updateGradInput(x, gradient))
      end)
   end)

   it('runs from old checkpoints', function()
      local function fields()
         return { nInputPlane = 1, nOutputPlane = 1, kW = 2, kH = 2, dW = 2, dH = 2, weight = counting(1, 4),
            finput = T(99) }
      end
      local layer = loaded('nn.SpatialConvolution', fields())
      support.assert_equal({ 30 }, layer:forward(counting(1, 2, 2)))
      assert.equal(0, layer.finput:nElement())
      layer = fields()
      layer.padding = 1
      layer = loaded('nn.SpatialConvolutionMM', layer)
      support.assert_equal({ 4, 6, 6, 4 }, layer:forward(counting(1, 2, 2)))
      assert.equal('nn.SpatialConvolutionMM(1 -> 1, 2x2, 2,2, 1,1) without bias', tostring(layer))
      layer = loaded('nn.VolumetricFullConvolution', {
         nInputPlane = 2, nOutputPlane = 2, kT = 1, kW = 1, kH = 1, dT = 1, dW = 1, dH = 1, pT = 0, pW = 1, pH = 0,
         weight = counting(2, 2, 1, 1, 1),
      })
      support.assert_equal({ 12, 26 }, layer:forward(counting(2, 1, 1, 3)))
   end)
end)

describe('nn.tables', function()
   it('lists connections by output', function()
      support.assert_equal(T { { 1, 1 }, { 2, 1 }, { 1, 2 }, { 2, 2 } }, nn.tables.full(2, 2))
      support.assert_equal(T { { 1, 1 }, { 2, 2 } }, nn.tables.oneToOne(2))
      local random = nn.tables.random(4, 2, 2)
      support.assert_equal({ 1, 1, 2, 2 }, random:select(2, 2))
      support.assert_equal({ 1, 2, 3, 4 }, (random:select(2, 1):sort()))
      support.assert_error('at least 3', nn.tables.random, 2, 2, 3)
   end)
end)
