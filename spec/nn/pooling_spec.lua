local layers = require 'spec.support.layers'
local support = require 'spec.support'
local windows = require 'spec.support.windows'

local sliding = windows.sliding

-- Values that differ even as halves, so that every class finds the same maxima.
local function distinct(sizes, seed)
   local rng, x, values = support.rng(seed or 1), torch.DoubleTensor(unpack(sizes)), {}
   for i = 1, x:nElement() do table.insert(values, rng(i), (i - x:nElement() / 2) / 256) end
   return x:copy(torch.DoubleTensor(values))
end

local function range(...)
   local x = torch.DoubleTensor(...)
   return x:copy(torch.range(1, x:nElement()))
end

local function check_max(layer, sizes, axes)
   local x = distinct(sizes)
   layers.check(layer, x, windows.apply(x, axes, 'max'))
end

local function check_sum(layer, sizes, axes)
   local x = layers.random(sizes)
   layers.check(layer, x, windows.apply(x, axes, 'sum'))
end

local function adaptive(count, averages)
   return windows.each(function() return count end, function(i, length)
      local window = {}
      for position = 1, length do
         if position * count > (i - 1) * length and (position - 1) * count < i * length then
            table.insert(window, position)
         end
      end
      window.divisor = averages and #window or nil
      return window
   end)
end

local EACH = sliding(1, 1, 0)

describe('max pooling', function()
   it('slides over frames, planes and volumes', function()
      check_max(nn.TemporalMaxPooling(3, 2), { 2, 8, 3 }, { sliding(3, 2, 0), EACH })
      check_max(nn.TemporalMaxPooling(4), { 4, 3 }, { sliding(4, 4, 0), EACH })
      check_max(nn.SpatialMaxPooling(2, 2), { 2, 2, 5, 4 }, { sliding(2, 2, 0), sliding(2, 2, 0) })
      check_max(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1), { 2, 6, 7 }, { sliding(3, 2, 1), sliding(3, 2, 1) })
      check_max(nn.SpatialMaxPooling(5, 4), { 2, 3, 4, 5 }, { sliding(4, 4, 0), sliding(5, 5, 0) })
      check_max(nn.VolumetricMaxPooling(2, 3, 4, 1, 2, 3, 1, 0, 2), { 2, 3, 5, 6 },
         { sliding(2, 1, 1), sliding(4, 3, 2), sliding(3, 2, 0) })
   end)

   it('spreads its taps', function()
      check_max(nn.SpatialDilatedMaxPooling(3, 2, 1, 2, 1, 1, 2, 3):ceil(), { 2, 7, 6 },
         { sliding(2, 2, 1, { dilation = 3, ceil = true }), sliding(3, 1, 1, { dilation = 2, ceil = true }) })
      check_max(nn.VolumetricDilatedMaxPooling(2, 3, 2, 1, 2, 1, 1, 1, 0, 2, 2, 3), { 1, 2, 4, 5, 6 },
         { sliding(2, 1, 1, { dilation = 2 }), sliding(2, 1, 0, { dilation = 3 }), sliding(3, 2, 1, { dilation = 2 }) })
   end)

   it('adapts to any size', function()
      check_max(nn.SpatialAdaptiveMaxPooling(3, 7), { 2, 5, 8 }, { adaptive(7), adaptive(3) })
      check_max(nn.SpatialAdaptiveMaxPooling(1, 1), { 2, 2, 3, 4 }, { adaptive(1), adaptive(1) })
   end)

   it('starts no window past the input when it rounds up', function()
      layers.assert_output(nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1):ceil(), range(1, 5, 5),
         { { { 1, 3, 5 }, { 11, 13, 15 }, { 21, 23, 25 } } })
      layers.assert_output(nn.SpatialMaxPooling(1, 1, 2, 2):ceil(), range(1, 2, 4), { { { 1, 3 } } })
   end)

   support.each_class('float', function(class)
      local function run(layer, values)
         layer:type(class.name):forward(class.Tensor(values))
         return layer
      end

      it('takes the first of equals, and any NaN, in ' .. class.name, function()
         local nan, low = 0 / 0, -math.huge
         local layer = run(nn.SpatialMaxPooling(2, 2), { { { 0, 5, 9, nan, low, low }, { 5, 5, nan, 1, low, low } } })
         support.assert_equal({ 5, nan, low }, layer.output)
         support.assert_equal({ 2, 4, 5 }, layer.indices)
         support.assert_equal({ 2, 1 }, run(layer, { { { 0, 5 }, { 5, 5 } }, { { low, low }, { low, low } } }).indices)
      end)

      it("numbers taps as Torch7's checkpoints do in " .. class.name, function()
         support.assert_equal({ 1, 0 }, run(nn.TemporalMaxPooling(2), { { 1 }, { 2 }, { 4 }, { 3 } }).indices)
         local layer = run(nn.VolumetricMaxPooling(2, 4, 3), range(1, 2, 3, 4):totable())
         support.assert_equal({ 1 + 2 * 256 + 3 * 65536 }, layer.indices)
      end)

      it('keeps inside its tensors whatever the indices hold in ' .. class.name, function()
         local kinds = { nn.SpatialMaxPooling(2, 2), nn.VolumetricMaxPooling(1, 2, 2), nn.TemporalMaxPooling(2) }
         for _, layer in ipairs(kinds) do
            local x = layers.cast(layer.kT and range(1, 1, 4, 4) or range(1, 4, 4), class)
            local gradOutput = layer:type(class.name):forward(x):clone():fill(1)
            for _, index in ipairs { -1, 99, 2 ^ 31 - 1, 2 ^ 40 + 77, -2 ^ 62 + 2 ^ 20 } do
               layer.indices:fill(index)
               assert.equal(0, layer:backward(x, gradOutput):abs():sum())
            end
         end
      end)

      it('finds its indices again once they are lost in ' .. class.name, function()
         local layer, x = nn.SpatialMaxPooling(2, 2), range(1, 2, 4)
         layer:forward(x)
         x = layers.cast(x, class)
         support.assert_equal({ 0, 0, 0, 0, 0, 7, 0, 8 }, layer:type(class.name):backward(x, class.Tensor { 7, 8 }))
      end)
   end)

   it('does not read the input or the output on the way back', function()
      local layer, x = nn.SpatialMaxPooling(2, 2), range(1, 2, 2)
      layer:forward(x):zero()
      support.assert_equal({ 0, 0, 0, 3 }, layer:backward(x:zero(), torch.Tensor { 3 }))
   end)

   it('may share its storage with the input', function()
      local layer, x = nn.SpatialMaxPooling(2, 1, 1, 1, 1, 0), torch.Tensor { { { 4, 3, 2, 1, 0 } } }
      layer.output = torch.Tensor(x:storage())
      support.assert_equal({ 4, 4, 3, 2, 1, 0 }, layer:forward(x))
      assert.equal(torch.pointer(x:storage()), torch.pointer(layer.output:storage()))
   end)

   it('pools and unpools windows of more than 256 taps', function()
      local pooling, x = nn.VolumetricMaxPooling(300, 1, 1), range(1, 600, 1, 1)
      local unpooled = nn.VolumetricMaxUnpooling(pooling):forward(pooling:forward(x))
      support.assert_equal({ 300, 600 }, unpooled:view(600):nonzero())
   end)

   it('keeps the k largest frames in their order', function()
      local x = torch.Tensor { { 1, 8 }, { 5, 2 }, { 3, 6 }, { 7, 4 } }
      layers.check(nn.TemporalDynamicKMaxPooling(2), x, { { 5, 8 }, { 7, 6 } })
      layers.check(nn.TemporalDynamicKMaxPooling(1, 0.6), x:view(1, 4, 2), { { { 5, 8 }, { 3, 6 }, { 7, 4 } } })
      layers.assert_refuses('too small for k = 5', nn.TemporalDynamicKMaxPooling(5), x)
   end)
end)

describe('fractional max pooling', function()
   local function shifted(size, count, sample)
      return windows.each(function() return count end, function(i, length)
         local pace, window = (length - size) / (count - 1), {}
         local start = i == count and length - size or math.floor((i - 1 + sample) * pace) - math.floor(sample * pace)
         for tap = 1, size do window[tap] = start + tap end
         return window
      end)
   end

   it("shifts each plane's windows by its samples", function()
      local layer, x = nn.SpatialFractionalMaxPooling(2, 3, 5, 3):fixPoolingRegions(), distinct { 2, 8, 9 }
      layer.randomSamples = torch.Tensor { { { 0.25, 0.875 }, { 0.75, 0.125 } } }
      layers.assert_output(layer, x, torch.cat(
         windows.apply(x[{ { 1 } }], { shifted(3, 3, 0.875), shifted(2, 5, 0.25) }, 'max'),
         windows.apply(x[{ { 2 } }], { shifted(3, 3, 0.125), shifted(2, 5, 0.75) }, 'max'), 1))
      layers.assert_gradients(layer, x)
      layers.assert_classes(layer, x)
   end)

   it('takes ratios, and volumes with time last', function()
      local layer = nn.VolumetricFractionalMaxPooling(2, 3, 2, 0.6, 0.5, 0.4):fixPoolingRegions()
      layer.randomSamples = torch.Tensor { { { 0.5, 0.25, 0.75 } } }
      local x = distinct { 1, 1, 4, 6, 7 }
      local axes = { shifted(2, 1, 0.75), shifted(3, 3, 0.25), shifted(2, 4, 0.5) }
      layers.assert_output(layer, x, windows.apply(x, axes, 'max'))
      layers.assert_gradients(layer, x)
      layers.assert_classes(layer, x)
   end)

   it('sends each gradient to the element that its index names, whatever the samples', function()
      local rng = support.rng(6)
      for _, class in ipairs(support.classes 'Float Double') do
         for _, case in ipairs { { 2, 70, 50 }, { 3, 41, 39 }, { 2, 65, 22 }, { 4, 200, 9 }, { 2, 33, 17 } } do
            local size, side, kept = unpack(case)
            local layer = nn.SpatialFractionalMaxPooling(size, size, kept, kept):fixPoolingRegions():type(class.name)
            local x = support.random(rng, class, { 6, side, side })
            layer.randomSamples = class.Tensor { { { 0, 0 }, { 1, 1 }, { 0.5, 1 - 2 ^ -24 }, { 2 ^ -24, 1 / 3 },
               { rng(), rng() }, { rng(), rng() } } }
            local output, expected = layer:forward(x), torch.zeros(6, side * side)
            for plane, places in ipairs(layer.indices:long():view(6, -1):split(1)) do
               expected[plane]:indexAdd(1, places[1], torch.ones(kept * kept))
            end
            assert.is_true(layer:backward(x, output:clone():fill(1)):double():view(6, -1):equal(expected))
         end
      end
   end)

   it('draws new windows until they are fixed', function()
      local layer, x = nn.SpatialFractionalMaxPooling(2, 2, 0.6, 0.6), distinct { 8, 9, 9 }
      assert.is_false(layer:forward(x):clone():equal(layer:forward(x)))
      assert.is_true(layer.output:clone():equal(layer:fixPoolingRegions():forward(x)))
   end)

   it('keeps inside the input whatever the samples are', function()
      support.each_class('Float', function(class)
         local layer = nn.SpatialFractionalMaxPooling(2, 2, 3, 3):fixPoolingRegions()
         layer:type(class.name).randomSamples = class.Tensor { { { 0 / 0, 1e30 }, { -7, math.huge } } }
         layer:forward(layers.cast(range(2, 6, 6), class))
         assert.is_true(layer.indices:min() >= 8 and layer.indices:max() <= 36)
      end)
   end)
end)

describe('average pooling', function()
   it('counts the padding or leaves it out', function()
      local padded, taps = { ceil = true, divisor = 'padded' }, { ceil = true, divisor = 'taps' }
      check_sum(nn.SpatialAveragePooling(3, 4, 2, 3, 1, 2):ceil(), { 2, 2, 6, 6 },
         { sliding(4, 3, 2, padded), sliding(3, 2, 1, padded) })
      check_sum(nn.SpatialAveragePooling(3, 2, 2, 1, 1, 1):ceil():setCountExcludePad(), { 2, 4, 6 },
         { sliding(2, 1, 1, taps), sliding(3, 2, 1, taps) })
   end)

   it('takes whole planes, volumes and any size', function()
      local mean = { divisor = 'taps' }
      check_sum(nn.SpatialAveragePooling(7, 7), { 2, 7, 7 }, { sliding(7, 1, 0, mean), sliding(7, 1, 0, mean) })
      check_sum(nn.VolumetricAveragePooling(2, 3, 2, 1, 2, 2), { 2, 3, 4, 5 },
         { sliding(2, 1, 0, mean), sliding(2, 2, 0, mean), sliding(3, 2, 0, mean) })
      check_sum(nn.SpatialAdaptiveAveragePooling(7, 3), { 2, 1, 8, 5 }, { adaptive(3, true), adaptive(7, true) })
   end)

   it('sums in a checkpoint without `divide`', function()
      local layer = nn.SpatialAveragePooling(2, 2, 2, 2)
      layer.divide, layer.ceil_mode, layer.count_include_pad, layer.padW, layer.padH = nil, nil, nil, nil, nil
      layers.check(layer, range(1, 2, 4), { { { 14, 22 } } })
      assert.equal('nn.SpatialAveragePooling(2x2, 2,2)', tostring(layer))
   end)

   it('sums halves as floats', function()
      support.each_class('Half', function(class)
         local x = class.Tensor(1, 8, 16):fill(60000)
         support.assert_equal({ 60000, 60000 }, nn.SpatialAveragePooling(8, 8, 8, 8):type(class.name):forward(x))
      end)
   end)
end)

describe('pooling', function()
   it('agrees with its definition for random windows', function()
      local rng = support.rng(3)
      for _ = 1, 40 do
         local is_max, ceil, numbers, axes, sizes = rng(2) == 1, rng(2) == 1, {}, {}, { rng(3), rng(2) }
         for i = 1, 2 do
            local size, dilation = rng(5), is_max and rng { 1, 1, 2, 3 } or 1
            local stride, padding, divisor = rng(4), rng(0, math.floor(size / 2)), not is_max and 'padded'
            numbers[3 - i], numbers[5 - i], numbers[7 - i], numbers[9 - i] = size, stride, padding, dilation
            axes[i] = sliding(size, stride, padding, { ceil = ceil, dilation = dilation, divisor = divisor })
            sizes[2 + i] = (size - 1) * dilation + rng(5)
         end
         local layer = (is_max and nn.SpatialDilatedMaxPooling or nn.SpatialAveragePooling)(unpack(numbers))
         local x = distinct(sizes)
         layers.assert_output(ceil and layer:ceil() or layer, x, windows.apply(x, axes, is_max and 'max' or 'sum'))
         if support.gpu then layers.assert_classes(layer, x, { classes = 'Float' }) end
      end
   end)

   it('gives the same over many planes as over each', function()
      local planes, side = support.gpu and 259 or 7, 72
      for _, layer in ipairs {
         nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1), nn.SpatialAveragePooling(2, 2), nn.SpatialMaxPooling(2, 1),
      } do
         local x = torch.FloatTensor(planes, side * (support.gpu and 2 or 1), side):uniform()
         local whole, gradOutput = layer:clone():cuda(), layer:float():forward(x):clone():uniform()
         whole:forward(x:cuda())
         whole:backward(x:cuda(), gradOutput:cuda())
         for _, plane in ipairs { 1, 4, planes - 1, planes } do
            local one = { { plane } }
            assert.is_true((layer:forward(x[one]) - whole.output[one]:float()):abs():max() < 1e-6)
            assert.is_true((layer:backward(x[one], gradOutput[one]) - whole.gradInput[one]:float()):abs():max() < 1e-6)
         end
      end
   end)

   it('refuses what it cannot pool', function()
      local function changed(layer, name, value)
         layer[name] = value
         return layer
      end
      local x = range(1, 3, 2)
      layers.assert_refuses('input size 2 is too small', nn.SpatialAveragePooling(3, 2), x)
      layers.assert_refuses('3D or 4D (batch mode) input expected, but got [3 x 2]', nn.SpatialMaxPooling(2, 2), x[1])
      layers.assert_refuses('half of kernel size', nn.SpatialMaxPooling(2, 2, 1, 1, 2, 0), x)
      layers.assert_refuses('stride should be greater than zero', changed(nn.SpatialMaxPooling(2, 2), 'dW', 0), x)
      layers.assert_refuses('too large', changed(nn.SpatialMaxPooling(2, 2), 'kH', 2 ^ 50), x)
      layers.assert_refuses('too small for 3 windows', nn.SpatialFractionalMaxPooling(2, 2, 1, 3), x)
      support.assert_error('dH must be a whole number of at least 1', nn.SpatialMaxPooling, 2, 2, 1, 0)
      support.assert_error('between 0 and 1', nn.SpatialFractionalMaxPooling, 2, 2, 0.5, 3)
      assert.has_error(function() nn.SpatialMaxPooling(2, 2):forward(x:float()) end)
   end)

   it('prints its windows', function()
      assert.equal('nn.SpatialMaxPooling(3x2, 2,1, 1,0)', tostring(nn.SpatialMaxPooling(3, 2, 2, 1, 1)))
      assert.equal('nn.VolumetricDilatedMaxPooling(2x3x4, 2,3,4, 1,1,1)',
         tostring(nn.VolumetricDilatedMaxPooling(2, 3, 4)))
   end)
end)

describe('unpooling', function()
   local function check(pooling, unpooling, x)
      local pooled = pooling:forward(x):clone()
      local winners = pooling:backward(x, pooled:clone():fill(1))
      local layer = unpooling(pooling)
      layers.assert_output(layer, pooled, torch.cmul(x, winners))
      layers.assert_gradients(layer, pooled)
      layers.assert_classes(layer, pooled, { classes = 'Float Double' })
      layers.assert_refuses('size mismatch', layer, pooled, pooled)
      layers.assert_refuses('has not just given', layer, x)
      return layer, pooled
   end

   it('puts maxima back in planes and in volumes', function()
      check(nn.SpatialMaxPooling(3, 2, 3, 2, 1, 0):ceil(), nn.SpatialMaxUnpooling, distinct { 2, 2, 5, 6 })
      check(nn.VolumetricMaxPooling(2, 3, 2, 2, 3, 2, 1, 1, 0), nn.VolumetricMaxUnpooling, distinct { 2, 3, 4, 5 })
   end)

   it('refuses indices outside the plane, and overlapping windows', function()
      local layer, pooled = check(nn.SpatialMaxPooling(2, 2), nn.SpatialMaxUnpooling, range(1, 2, 4))
      layer.pooling.indices:fill(9)
      layers.assert_refuses('out of range', layer, pooled)
      support.assert_error('must equal its stride', nn.SpatialMaxUnpooling, nn.SpatialMaxPooling(3, 3, 2, 2))
   end)
end)

describe('subsampling', function()
   local PARAMETERS = { weight = { 0.5, -1 }, bias = { 1, 2 } }

   it('weights the sums of windows', function()
      layers.check(layers.with(nn.TemporalSubSampling(2, 2), PARAMETERS), range(3, 2), { { 3, -4 }, { 5, -8 } })
      layers.check(layers.with(nn.SpatialSubSampling(2, 2, 1, 1, 2), PARAMETERS),
         range(1, 2, 1, 3), { { { { 2.5, 3.5 } }, { { -7, -9 } } } })
      layers.assert_refuses('must have size 2 in dimension 1', nn.SpatialSubSampling(2, 2, 2), range(3, 2, 2))
   end)

   it('draws the weight and then the bias', function()
      torch.manualSeed(4)
      local expected = torch.Tensor(4):uniform(-0.5, 0.5)
      torch.manualSeed(4)
      support.assert_equal(expected, (nn.SpatialSubSampling(2, 2, 2):getParameters()))
   end)
end)

describe('pooling by norms', function()
   it('takes windows of planes', function()
      layers.check(nn.SpatialLPPooling(1, 2, 2, 1), torch.Tensor { { { 3, 4, 5, 12 } } }, { { { 5, 13 } } })
      layers.check(nn.SpatialLPPooling(1, 3, 3, 1), torch.Tensor { { { 3, 4, 5 } } }, { { { 6 } } })
   end)

   it('takes windows of features', function()
      layers.check(nn.FeatureLPPooling(2, 2, 2, false), torch.Tensor { 3, 4, 5, 12 }, { 5, 13 })
      layers.check(nn.FeatureLPPooling(3, 1, 3, true), torch.Tensor { { { 3, 1 }, { 4, 6 }, { 5, 8 } } },
         { { { 6, 9 } } })
      support.assert_equal({ 0, 0 }, nn.FeatureLPPooling(2, 1, 2):backward(torch.zeros(2), torch.ones(1)))
   end)
end)

describe("cudnn's pooling", function()
   require 'cudnn'

   it("is nn's, with windows side by side by default", function()
      local padded = { divisor = 'padded' }
      check_max(cudnn.SpatialMaxPooling(3, 2, 2, 1, 1, 0):ceil(), { 2, 3, 6 },
         { sliding(2, 1, 0), sliding(3, 2, 1, { ceil = true }) })
      check_max(cudnn.VolumetricMaxPooling(2, 3, 1), { 2, 4, 2, 3 }, { sliding(2, 2, 0), EACH, sliding(3, 3, 0) })
      check_sum(cudnn.SpatialAveragePooling(2, 3), { 1, 2, 6, 4 },
         { sliding(3, 3, 0, padded), sliding(2, 2, 0, padded) })
      check_sum(cudnn.VolumetricAveragePooling(2, 1, 1, 2, 1, 1, 1), { 1, 3, 2, 2 },
         { sliding(2, 2, 1, padded), EACH, EACH })
   end)

   it('keeps no indices in evaluation, and still has a gradient', function()
      local layer = cudnn.SpatialMaxPooling(2, 2)
      layer:forward(-range(1, 2, 4))
      layer:evaluate()
      layer:forward(range(1, 2, 4))
      assert.is_nil(layer.indices)
      support.assert_equal({ 0, 0, 0, 0, 0, 7, 0, 8 }, layer:backward(range(1, 2, 4), torch.Tensor { 7, 8 }))
   end)

   it('converts both ways', function()
      local x = distinct { 2, 5, 5, 5 }
      for _, layer in ipairs {
         nn.SpatialMaxPooling(3, 2, 2, 2, 1, 1), nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):setCountExcludePad(),
         nn.VolumetricMaxPooling(2, 2, 2):ceil(), nn.VolumetricAveragePooling(2, 3, 2),
      } do
         local expected = layer:clone():forward(x)
         layer = cudnn.convert(layer, cudnn)
         assert.matches('^cudnn', torch.type(layer))
         layers.assert_output(layer, x, expected)
         layers.assert_output(cudnn.convert(layer, nn), x, expected)
      end
   end)
end)
