local child = require 'spec.support.child'
local layers = require 'spec.support.layers'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

require 'cudnn'

local T, log = torch.DoubleTensor, math.log

describe("cudnn's convolutions", function()
   -- TF32 is coarser than the tolerance of floats.
   before_each(function() rcutorch.setTF32(false) end)
   after_each(function() rcutorch.setTF32() end)

   it('keep groups of planes apart', function()
      local layer = layers.with(cudnn.SpatialConvolution(4, 2, 1, 1, 1, 1, 0, 0, 2),
         { weight = { 1, 2, 3, 4 }, bias = { 0, 100 } })
      layers.check(layer, T { 1, 10, 2, 20 }:view(4, 1, 1), { { { 21 } }, { { 186 } } })
      support.assert_error('cannot be split into 2 groups', cudnn.SpatialConvolution, 4, 3, 1, 1, 1, 1, 0, 0, 2)
   end)

   it('pad frames', function()
      local layer = layers.with(cudnn.TemporalConvolution(2, 1, 2, 2, 1), { weight = { 1, 2, 3, 4 }, bias = { 100 } })
      layers.check(layer, T { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 111 }, { 150 } })
   end)

   for name, case in pairs {
      SpatialConvolution = { { 2, 3, 3, 2, 2, 1, 1, 0 }, { 2, 2, 3, 4 } },
      SpatialDilatedConvolution = { { 2, 3, 3, 2, 2, 1, 1, 0, 2, 3 }, { 2, 2, 5, 6 } },
      VolumetricDilatedConvolution = { { 2, 1, 2, 1, 3, 1, 2, 1, 1, 0, 0, 2, 1, 2 }, { 2, 3, 6, 3 } },
      SpatialFullConvolution = { { 2, 3, 3, 2, 2, 1, 1, 0, 1, 0 }, { 2, 3, 2 } },
      VolumetricConvolution = { { 2, 1, 2, 1, 3, 1, 2, 1, 1, 0, 0 }, { 2, 2, 3, 3 } },
      VolumetricFullConvolution = { { 1, 2, 2, 1, 3, 2, 1, 1, 0, 0, 1 }, { 2, 1, 2, 2, 2 } },
   } do
      it('draw and compute what nn.' .. name .. ' does', function()
         local x = layers.random(case[2])
         torch.manualSeed(3)
         local expected = nn[name](unpack(case[1])):forward(x)
         torch.manualSeed(3)
         layers.check(cudnn[name](unpack(case[1])), x, expected)
      end)
   end

   it('repeat their bits once they have a mode', function()
      cudnn.benchmark = true
      finally(function() cudnn.benchmark = false end)
      local layer, x =
         cudnn.SpatialConvolution(3, 4, 5, 5):fastest():setMode(1, 1, 1):cuda(), torch.randn(16, 3, 24, 24):cuda()
      local function run()
         cudnn.reset()
         layer:zeroGradParameters()
         return torch.cat(layer:backward(x, layer:forward(x)):view(-1), layer.gradWeight:view(-1))
      end
      assert.is_true(run():equal(run()))
      assert.is_nil(layer:resetMode().bwmode)
   end)
end)

it('TF32 is not for a convolution that is too small to gain by it', function()
   local x = torch.CudaTensor(2, 32, 16, 16):fill(1 + 2 ^ -20)
   local layer = cudnn.SpatialConvolution(32, 32, 1, 1):noBias():cuda()
   layer.weight:copy(torch.eye(32))
   assert.is_true(layer:forward(x):equal(x))
   assert.is_true(layer:backward(x, x):equal(x))
end)

it('TF32 is for cudnn on a card, unless it is set for everything', function()
   local source = [[
      require 'cudnn'
      local x = torch.CudaTensor(32, 128, 32, 32):fill(1 + 2 ^ -20)
      for _, package in ipairs { nn, cudnn } do
         local layer = package.SpatialConvolution(128, 128, 1, 1):noBias():cuda()
         layer.weight:copy(torch.eye(128))
         say(layer:forward(x):equal(x) and 'exact' or 'rounded')
      end
      say(rcutorch.getTF32())
   ]]
   local rough = support.gpu and cutorch.getDeviceProperties(1).major >= 8 and 'rounded' or 'exact'
   for value, expected in pairs {
      [''] = 'exact ' .. rough .. ' false', ['0'] = 'exact exact false', ['1'] = rough .. ' ' .. rough .. ' true',
   } do
      assert.equal(expected, table.concat(child.run(source, 'RCUTORCH_TF32=' .. value), ' '))
   end
end)

describe("cudnn's", function()
   for _, inplace in ipairs { false, true } do
      it('activations work ' .. (inplace and 'in place' or 'apart'), function()
         local x = T { -1, 0.5, 3 }
         for layer, expected in pairs {
            [cudnn.ReLU(inplace)] = { 0, 0.5, 3 },
            [cudnn.ClippedReLU(2, inplace)] = { 0, 0.5, 2 },
            [cudnn.Tanh(inplace)] = { math.tanh(-1), math.tanh(0.5), math.tanh(3) },
            [cudnn.Sigmoid(inplace)] = { 1 / (1 + math.exp(1)), 1 / (1 + math.exp(-0.5)), 1 / (1 + math.exp(-3)) },
         } do
            layers.check(layer, x, expected)
            local given = x:clone()
            layer:forward(given)
            support.assert_close(inplace and expected or x, given, 1e-12)
         end
      end)
   end

   for _, case in ipairs {
      { '', { 1, 2, 1, 2 }, { 0.1, 0.2, 0.3, 0.4 } },
      { '', { 2, 2 }, { 1 / 3, 2 / 3, 3 / 7, 4 / 7 } },
      { 'Spatial', { 2, 1, 2 }, { 1 / 4, 1 / 3, 3 / 4, 2 / 3 } },
      { 'Volumetric', { 2, 2, 1, 1 }, { 1 / 4, 1 / 3, 3 / 4, 2 / 3 } },
      { 'Volumetric', { 2, 2, 1, 1, 1 }, { 1 / 3, 2 / 3, 3 / 7, 4 / 7 } },
   } do
      it(case[1] .. 'SoftMax and its logarithm take ' .. table.concat(case[2], 'x'), function()
         local x, expected = T { 1, 2, 3, 4 }:log():view(unpack(case[2])), T(case[3]):view(unpack(case[2]))
         layers.check(cudnn[case[1] .. 'SoftMax'](), x, expected)
         layers.check(cudnn[case[1] .. 'LogSoftMax'](), x, expected:log())
      end)
   end

   for rank, name in pairs { [2] = 'Batch', [4] = 'SpatialBatch', [5] = 'VolumetricBatch' } do
      it(name .. 'Normalization keeps floats among halves, until it is flattened with them', function()
         local sizes = { unpack({ 3, 1, 1, 1, 1 }, 1, rank) }
         local layer = layers.with(cudnn[name .. 'Normalization'](1, 1 / 3), { weight = { 3 }, bias = { 1 } })
         local x = T { 0, 1, 2 }:view(unpack(sizes))
         layers.check(layer, x, T { -2, 1, 4 }:viewAs(x))
         layer.running_mean:fill(1 + 2 ^ -20)
         local net = nn.Sequential():add(layer):add(nn.PReLU()):cudaHalf()
         assert.equal(1 + 2 ^ -20, layer.running_mean[1])
         net:getParameters():mul(2)
         support.assert_close({ -2, 2, 8 }, net:forward(x:cudaHalf()), 1e-2)
      end)
   end

   it('SpatialCrossMapLRN divides by the neighbouring planes', function()
      layers.check(cudnn.SpatialCrossMapLRN(nil, 5, 1, 2), T { 1, 2 }:view(2, 1, 1), { { { 1 / 7 } }, { { 2 / 7 } } })
   end)

   it('criteria take the mean over all positions', function()
      local x, target = T { 1, 2, 3, 4 }:log(), torch.LongTensor { 2, 1 }
      local loss, weighted = -(log(3 / 4) + log(1 / 3)) / 2, -(3 * log(3 / 4) + log(1 / 3)) / 4
      layers.check(cudnn.SpatialCrossEntropyCriterion(), x:view(1, 2, 1, 2), loss, { target = target:view(1, 1, 2) })
      local criterion, volume = cudnn.VolumetricCrossEntropyCriterion(T { 1, 3 }), x:view(1, 2, 2, 1, 1)
      layers.check(criterion, volume, weighted, { target = target:view(1, 2, 1, 1) })
      layers.assert_refuses('size mismatch', criterion, volume, target:view(1, 1, 2, 1))
   end)
end)

describe('cudnn.convert', function()
   local function names(net)
      local list = {}
      for i, layer in ipairs(net.modules) do list[i] = torch.type(layer) end
      return table.concat(list, ' ')
   end

   it('changes classes both ways, and nothing that a network computes', function()
      local net = nn.Sequential():add(nn.SpatialConvolutionMM(2, 3, 2, 2)):add(nn.SpatialBatchNormalization(3, nil, nil,
         false))
         :add(nn.ReLU()):add(nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1)):add(nn.SpatialMaxPooling(2,
            2)):add(nn.SoftMax())
      local x = layers.random { 2, 2, 5, 5 }
      local expected, weight = net:forward(x):clone(), net:get(1).weight
      cudnn.convert(net, cudnn, function(layer) return torch.type(layer) == 'nn.SpatialMaxPooling' end)
      assert.equal('cudnn.SpatialConvolution cudnn.SpatialBatchNormalization cudnn.ReLU cudnn.SpatialAveragePooling '
         .. 'nn.SpatialMaxPooling cudnn.SoftMax', names(net))
      support.assert_close(expected, net:forward(x), 1e-12)
      assert.is_nil(names(cudnn.convert(net, nn)):find 'cudnn')
      support.assert_close(expected, net:forward(x), 1e-12)
      assert.is_true(rawequal(weight, net:get(1).weight))
   end)

   it('leaves a pooling that an unpooling reads', function()
      local pooling = nn.SpatialMaxPooling(2, 2)
      local net = nn.Sequential():add(pooling):add(nn.ReLU()):add(nn.SpatialMaxUnpooling(pooling))
      assert.equal('nn.SpatialMaxPooling cudnn.ReLU nn.SpatialMaxUnpooling', names(cudnn.convert(net, cudnn)))
      support.assert_equal({ 0, 0, 3, 0 }, net:forward(T { { { 1, 2 }, { 3, 0 } } }))
   end)

   it("gives nn's classes the fields that cudnn's do without", function()
      local net = nn.Sequential():add(cudnn.ReLU()):add(cudnn.SpatialAveragePooling(2, 2, 2, 2, 1, 1))
      assert.equal('nn.ReLU nn.SpatialAveragePooling', names(cudnn.convert(net, nn)))
      support.assert_equal({ 0, 1, 2, 3 }, net:forward(T { { { -4, 4 }, { 8, 12 } } }))
      support.assert_error('nn or cudnn expected', cudnn.convert, net, 'nn')
   end)
end)

support.each_class('Float', function(class)
   describe('cudnn.functional on ' .. class.name, function()
      local F, handle, new = cudnn.functional, cudnn.getHandle(), class.Tensor

      it('convolves, with the bias apart', function()
         local x, weight, y, gradient = new { { { 1, 2, 3 } } }, new { { { { 1, 2 } } } }, new(1, 1, 2), new(1, 1, 3)
         F.Convolution2D_updateOutput(handle, x, weight, y, 1, 2, 0, 1)
         F.bias2D_updateOutput(handle, new { 1 }, y)
         support.assert_equal({ 3, 9 }, y)
         F.Convolution2D_updateGradInput(handle, x, weight, y, y, gradient, 1, 2, 0, 1)
         support.assert_equal({ 6, 9, 18 }, gradient)
         F.Convolution2D_accGradParameters(handle, x, weight, y, 1, 2, 0, 1, 2, 100)
         support.assert_equal({ 136, 260 }, weight)
         local gradBias = new { 5 }
         F.bias2D_accGradParameters(handle, y, gradBias, 2)
         support.assert_equal({ 29 }, gradBias)
      end)

      it('pools and activates', function()
         local x, y, gradient = new { { { 1, -2, 3, 6 } } }, new(), new()
         F.MaxPooling2D_updateOutput(handle, x, y, 1, 2, 1, 2)
         F.Pooling_updateGradInput(handle, 'CUDNN_POOLING_MAX', x, y, y, gradient, 1, 2, 1, 2)
         support.assert_equal({ 1, 0, 0, 6 }, gradient)
         F.AveragePooling2D_updateOutput(handle, x, y, 1, 2, 1, 2, 0, 1)
         support.assert_equal({ 0.5, 0.5, 3 }, y)
         F.Pooling_updateOutput(handle, 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING', x, y, 1, 2, 1, 2, 0, 1)
         support.assert_equal({ 1, 0.5, 6 }, y)
         F.ReLU_updateOutput(handle, x, y)
         F.ReLU_updateGradInput(handle, x, y, x * 2, gradient)
         support.assert_equal({ 2, 0, 6, 12 }, gradient)
         support.assert_error('no mode of pooling', F.Pooling_updateOutput, handle, 'MAX', x, y, 1, 2)
      end)
   end)
end)
