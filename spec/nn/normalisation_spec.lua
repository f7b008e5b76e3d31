local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

-- The mean and the sum of the squared distances from it.
local function moments(x)
   local values, mean, spread = support.flat(x), 0, 0
   for _, value in ipairs(values) do mean = mean + value / #values end
   for _, value in ipairs(values) do spread = spread + (value - mean) ^ 2 end
   return mean, spread, #values
end

local function normalised(layer, x)
   local result = x:clone()
   for feature = 1, x:size(2) do
      local mean, spread, count = moments(x:select(2, feature))
      local variance = spread / count
      if not layer.train or count == 1 then mean, variance = layer.running_mean[feature], layer.running_var[feature] end
      local weight, bias = layer.weight and layer.weight[feature] or 1, layer.bias and layer.bias[feature] or 0
      result:select(2, feature):csub(mean):div(math.sqrt(variance + layer.eps)):mul(weight):add(bias)
   end
   return result
end

local NAMES = { [2] = 'BatchNormalization', [4] = 'SpatialBatchNormalization', [5] = 'VolumetricBatchNormalization' }

local function batch_norm(sizes, is_training, affine)
   local layer, rng = nn[NAMES[#sizes]](sizes[2], 1e-3, 0.25, affine), support.rng(3)
   for _, name in ipairs { 'weight', 'bias', 'running_mean', 'running_var' } do
      if layer[name] then layer[name]:copy(layers.random({ sizes[2] }, 0.5, 1.5, rng)) end
   end
   layer.train = is_training
   return layer
end

describe('batch normalisation', function()
   for _, sizes in ipairs { { 4, 3 }, { 1, 3 }, { 2, 3, 2, 2 }, { 1, 2, 3, 1 }, { 2, 2, 1, 2, 2 } } do
      it('of ' .. table.concat(sizes, 'x'), function()
         for _, mode in ipairs { { true, true }, { false, true }, { true, false }, { false, false } } do
            local layer, x = batch_norm(sizes, unpack(mode)), layers.random(sizes, -2, 3)
            layers.check(layer, x, normalised(layer, x))
         end
      end)
   end

   local RESULTS = { 'output', 'gradInput', 'gradWeight', 'gradBias', 'running_mean', 'running_var' }

   -- Between them: every width of pack, channels that share a block, and channels in several parts.
   local SHAPES = { { 5, 37 }, { 2100, 9 }, { 3, 5, 7, 7 }, { 6, 4, 3, 2 }, { 2, 3, 14, 14 }, { 1, 2, 131, 131 } }
   if support.gpu then
      for _, sizes in ipairs { { 3, 2, 160, 160 }, { 2, 270, 8, 8 }, { 90, 200, 14, 14 } } do
         table.insert(SHAPES, sizes)
      end
   end

   for _, sizes in ipairs(SHAPES) do
      it('agrees on every class at ' .. table.concat(sizes, 'x') .. ', in one pass or two', function()
         torch.manualSeed(1)
         local x = T(unpack(sizes)):uniform(-2, 3):half():double()
         local gradient = T(unpack(sizes)):uniform(-1, 1):half():double()
         for _, is_training in ipairs { true, false } do
            local model = batch_norm(sizes, is_training):half()
            local function run(class, is_split)
               local layer, input, gradOutput = model:clone():type(class), x:type(class), gradient:type(class)
               layer:forward(input)
               if is_split then layer:updateGradInput(input, gradOutput) end
               layer[is_split and 'accGradParameters' or 'backward'](layer, input, gradOutput, 0.5)
               return layer:double()
            end
            local expected = run 'torch.DoubleTensor'
            for number, class in ipairs(support.classes 'float') do
               local actual = run(class.name, number % 2 == (is_training and 1 or 0))
               for _, name in ipairs(RESULTS) do
                  local worst = (actual[name] - expected[name]):abs():max() / torch.abs(expected[name]):max()
                  assert.is_true(worst <= 5 * class.tolerance, ('%s of %s: %g'):format(name, class.name, worst))
               end
            end
         end
      end)
   end

   it('moves the running statistics toward the unbiased ones, in training only', function()
      local layer = nn.BatchNormalization(1, 0, 0.25)
      layer:forward(T { { 1 }, { 3 }, { 8 } })
      local expected = { 1, 0.75 + 13 / 4, 4, math.sqrt(3 / 26) }
      local function state()
         return torch.cat { layer.running_mean, layer.running_var, layer.save_mean, layer.save_std }
      end
      support.assert_close(expected, state(), 1e-12)
      layer:forward(T { { 50 } })
      layer:evaluate()
      layer:forward(T { { 50 }, { 60 } })
      support.assert_close(expected, state(), 1e-12)
   end)

   it('keeps a small variance beside a large mean', function()
      for _, class in ipairs(support.classes 'Float') do
         local x = class.Tensor { 9999, 10001 }:repeatTensor(3, 2, 40, 50)
         local output = nn.SpatialBatchNormalization(2, 0, 0.1, false):type(class.name):forward(x)
         assert.is_true((output - (x - 10000)):abs():max() < 2e-3)
      end
   end)

   it('takes halves with parameters in floats', function()
      local layer, x = batch_norm({ 3, 2, 2, 2 }, true):cuda(), layers.random { 3, 2, 2, 2 }:cudaHalf()
      local expected = { layers.pass(layer:clone(), x:cuda(), x:cuda()) }
      layer.output, layer.gradInput = x.new(), x.new()
      layers.assert_close(expected, { layers.pass(layer, x, x) }, 2e-3, 'mixed')
   end)

   it('takes one sample in evaluation, and leaves its shape alone', function()
      local layer, x = batch_norm({ 1, 2, 2, 2 }, false), layers.random { 2, 2, 2 }
      support.assert_close(normalised(layer, x:view(1, 2, 2, 2)), layer:forward(x), 1e-12)
      assert.equal(3, x:dim())
      support.assert_equal({ 0, 0 }, layer.save_std)
      layer:training()
      layers.assert_refuses('only mini-batch supported', layer, x)
   end)

   it('updates statistics and gradients that are strided', function()
      local plain, x = batch_norm({ 4, 3 }, true), layers.random { 4, 3 }
      local strided = plain:clone()
      for _, name in ipairs { 'running_var', 'gradBias', 'weight' } do
         strided[name] = T(3, 2):select(2, 2):copy(plain[name])
      end
      layers.pass(plain, x, x)
      layers.pass(strided, x, x)
      for _, name in ipairs { 'running_var', 'gradBias', 'gradInput' } do
         support.assert_equal(plain[name], strided[name])
      end
   end)

   it('loads checkpoints that hold the inverse deviation', function()
      local layer = nn.BatchNormalization(1, 0.5)
      layer.running_var, layer.running_std = nil, T { 0.5 }
      local loaded = layer:clone()
      support.assert_equal({ 3.5 }, loaded.running_var)
      assert.is_nil(loaded.running_std)
   end)

   it('refuses other features, and changes nothing', function()
      local layer = nn.SpatialBatchNormalization(3)
      layers.assert_refuses('got 2-feature tensor, expected 3', layer, T(2, 2, 2, 2))
      support.assert_error('updateOutput() first', layer.backward, layer, T(2, 3, 2, 2), T(2, 3, 2, 2))
      layer.bias = T(2)
      support.assert_error('bias is [2]', layer.forward, layer, T(2, 3, 2, 2):fill(5))
      support.assert_equal({ 0, 0, 0 }, layer.running_mean)
   end)
end)

describe('nn.SpatialCrossMapLRN', function()
   local function expected_for(x, size, alpha, beta, k)
      local result, dim = x:clone(), x:dim() - 2
      for plane = 1, x:size(dim) do
         local first = math.max(1, plane - math.floor((size - 1) / 2))
         local last = math.min(x:size(dim), plane + math.floor(size / 2))
         local sums = torch.pow(x:narrow(dim, first, last - first + 1), 2):sum(dim)
         result:narrow(dim, plane, 1):cdiv(sums:mul(alpha / size):add(k):pow(beta))
      end
      return result
   end

   it('divides by the squares in odd, even and oversized windows', function()
      for _, case in ipairs { { 3, { 4, 1, 2 } }, { 4, { 2, 11, 1, 2 } }, { 1, { 2, 1, 1 } }, { 15, { 3, 2, 1 } } } do
         local x = layers.random(case[2], -2, 2)
         layers.check(nn.SpatialCrossMapLRN(case[1], 0.8, 0.6, 2), x, expected_for(x, case[1], 0.8, 0.6, 2))
      end
   end)

   it('works on planes of many positions', function()
      local layer, x = nn.SpatialCrossMapLRN(5, 0.5), layers.random({ 2, 19, 9, 15 }, -2, 2)
      layers.assert_output(layer, x, expected_for(x, 5, 0.5, 0.75, 1))
      layers.assert_classes(layer, x)
   end)

   it('refuses a matrix, and an empty window', function()
      layers.assert_refuses('3D or 4D', nn.SpatialCrossMapLRN(3), T(2, 2))
      support.assert_error('at least 1', nn.SpatialCrossMapLRN, 0)
   end)
end)

describe('nn.Normalize', function()
   local NORMS = { { 7, 3 }, { 5, 5 ^ 0.5 }, { 91 ^ (1 / 3), 9 ^ (1 / 3) }, [math.huge] = { 4, 2 } }
   for p, norms in pairs(NORMS) do
      it('gives a ' .. p .. '-norm of 1', function()
         local x = T { { 3, -4 }, { -2, 1 } }
         layers.check(nn.Normalize(p), x, torch.cdiv(x, T(norms):view(2, 1):expandAs(x)))
         layers.check(nn.Normalize(p), x[1], x[1] / norms[1])
      end)
   end

   it('is finite at 0, and for halves whose squares are not', function()
      local output, gradInput = layers.pass(nn.Normalize(0.5), T { 0, 4 }, T { 1, 1 })
      support.assert_close({ 0, 1, 0.25, 0 }, torch.cat(output, gradInput), 1e-9)
      support.assert_equal({ 0, 0 }, nn.Normalize(2):forward(T { 0, 0 }))
      support.assert_close({ 0.6, 0.8 }, nn.Normalize(2):cudaHalf():forward(torch.CudaHalfTensor { 3000, 4000 }), 1e-3)
   end)
end)

describe('nn.LayerNormalization', function()
   local function made(width, affine)
      local layer = nn.LayerNormalization(width, 0, 0.01, affine)
      for _, parameter in ipairs(layer:parameters() or {}) do parameter:copy(layers.random({ width }, -2, 2)) end
      return layer
   end

   local function one_by_one(layer)
      local sequence = nn.Sequential()
      for _, step in ipairs(layer:clone().modules) do sequence:add(step) end
      return sequence
   end

   local function after(method, layer, x, gradient)
      layer:zeroGradParameters()
      local output = layer:forward(x):clone()
      if method ~= 'backward' then layer:updateGradInput(x, gradient) end
      layer[method](layer, x, gradient, 0.5)
      local seen = { output:totable(), layer.gradInput:totable() }
      for _, list in ipairs { layer:parameters() } do
         for _, tensor in ipairs(list) do table.insert(seen, tensor:totable()) end
      end
      return seen
   end

   it('does what its layers would do, in every backward pass', function()
      for _, method in ipairs { 'backward', 'accGradParameters', 'accUpdateGradParameters' } do
         for _, sizes in ipairs { { 5 }, { 3, 5 }, { 2, 2100 } } do
            for _, affine in ipairs { true, false } do
               local layer, x = made(sizes[#sizes], affine), layers.random(sizes, 3, 5)
               local gradient, sequence = torch.sin(x * 100), one_by_one(layer)
               support.assert_close(after(method, sequence, x, gradient), after(method, layer, x, gradient), 1e-11)
            end
         end
      end
   end)

   it('agrees across classes, at any width', function()
      layers.assert_gradients(made(4), layers.random { 3, 4 })
      for _, sizes in ipairs { { 37, 3 }, { 9, 64 }, { 5, 1001 }, { 2, 9000 } } do
         layers.assert_classes(made(sizes[2]), layers.random(sizes))
      end
   end)

   it('follows layers that a script has changed', function()
      local x = layers.random { 3, 4 }
      for _, change in ipairs {
         function(layer) layer:add(nn.Tanh()) end,
         function(layer) layer:get(3).p = 1 end,
         function(layer) layer:get(4).constant_scalar = 7 end,
         function(layer) layer.modules[6] = nn.Mul() end,
         function(layer) layer:get(5).accGradParameters = function() end end,
         function(layer) layer:get(1).modules[1] = nn.MulConstant(2) end,
         function(layer) layer:get(1):get(2):get(1).sizeAverage = false end,
      } do
         local layer = made(4)
         change(layer)
         support.assert_close(after('backward', one_by_one(layer), x, x), after('backward', layer, x, x), 1e-12)
      end
   end)
end)
