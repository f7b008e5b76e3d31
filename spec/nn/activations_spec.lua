local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T, exp, log, abs = torch.DoubleTensor, math.exp, math.log, math.abs

local function sigmoid(x) return 1 / (1 + exp(-x)) end
local function clamp(x, low, high) return math.min(math.max(x, low), high) end
local function mapped(x, f) return x:clone():apply(f) end

-- Away from every corner of the functions below.
local MIXED = T { { -7, -1.3, -0.4, -0.1 }, { 0.1, 0.4, 1.3, 7 } }
local POSITIVE = T { { 0.2, 0.7, 1.1 }, { 1.9, 3, 4.5 } }

local ROWS = {
   { 'ReLU', {}, function(x) return math.max(x, 0) end, in_place = 1 },
   { 'Threshold', { 0.3, -2 }, function(x) return x > 0.3 and x or -2 end, in_place = 3 },
   { 'ReLU6', {}, function(x) return clamp(x, 0, 6) end, in_place = 1 },
   { 'LeakyReLU', { 0.2 }, function(x) return x > 0 and x or 0.2 * x end, in_place = 2 },
   { 'ELU', { 0.7 }, function(x) return x > 0 and x or 0.7 * (exp(x) - 1) end, in_place = 2 },
   { 'HardTanh', { -0.3, 2 }, function(x) return clamp(x, -0.3, 2) end, in_place = 3 },
   { 'Clamp', { -2, 0.3 }, function(x) return clamp(x, -2, 0.3) end },
   { 'HardShrink', { 0.3 }, function(x) return abs(x) > 0.3 and x or 0 end },
   { 'SoftShrink', {}, function(x) return x > 0.5 and x - 0.5 or x < -0.5 and x + 0.5 or 0 end },
   { 'TanhShrink', {}, function(x) return x - math.tanh(x) end },
   { 'SoftPlus', { 3 }, function(x) return log(1 + exp(3 * x)) / 3 end },
   { 'SoftSign', {}, function(x) return x / (1 + abs(x)) end },
   { 'Tanh', {}, math.tanh },
   { 'Sigmoid', {}, sigmoid },
   { 'LogSigmoid', {}, function(x) return log(sigmoid(x)) end },
   { 'Abs', {}, abs },
   { 'Exp', {}, exp },
   { 'Square', {}, function(x) return x * x end },
   { 'Power', { 3 }, function(x) return x ^ 3 end },
   { 'AddConstant', { 1.5 }, function(x) return x + 1.5 end, in_place = 2 },
   { 'MulConstant', { -2.5 }, function(x) return x * -2.5 end, in_place = 2 },
   { 'Log', {}, log, input = POSITIVE },
   { 'Sqrt', { 0.25 }, function(x) return math.sqrt(x + 0.25) end, input = POSITIVE },
   { 'Power', { -0.5 }, function(x) return x ^ -0.5 end, input = POSITIVE },
}

describe('activations', function()
   for _, row in ipairs(ROWS) do
      local name, arguments, input = row[1], row[2], row.input or MIXED
      it(('%s(%s)'):format(name, table.concat(arguments, ', ')), function()
         layers.check(nn[name](unpack(arguments)), input, mapped(input, row[3]))
      end)
      if row.in_place then
         it(name .. ' in place gives the same, in the tensors that it is given', function()
            local flagged = { unpack(arguments) }
            flagged[row.in_place] = true
            for _, class in ipairs(support.classes 'float') do
               local plain = nn[name](unpack(arguments)):type(class.name)
               local layer = nn[name](unpack(flagged)):type(class.name)
               local x, gradient = layers.cast(input, class), layers.cast(input * 2, class)
               local output, gradInput = layers.pass(plain, x, gradient)
               assert.is_true(layer:forward(x):isSetTo(x))
               support.assert_equal(output, x)
               assert.is_true(layer:backward(x, gradient):isSetTo(gradient))
               support.assert_equal(gradInput, gradient)
            end
         end)
      end
   end

   it('leave an expanded gradient alone, though they work in place', function()
      for _, layer in ipairs { nn.LeakyReLU(0.5, true), nn.MulConstant(0.5, true) } do
         local x, one = T { -1, -2, -3 }, T { 1 }
         layer:forward(x)
         support.assert_equal({ 0.5, 0.5, 0.5 }, layer:backward(x, one:expand(3)))
         support.assert_equal({ 1 }, one)
      end
   end)

   it('with a constant restore their input after working in place', function()
      local net, x = nn.Sequential():add(nn.AddConstant(5, true)):add(nn.MulConstant(2, true)), T { 1, 3 }
      support.assert_equal({ 12, 16 }, net:forward(x))
      net:backward(x, T { 1, 1 })
      support.assert_equal({ 1, 3 }, x)
   end)

   it('stay finite and accurate far from 0', function()
      for _, class in ipairs(support.classes 'Float') do
         local x, ones = class.Tensor { -200, -30, 200 }, class.Tensor { 1, 1, 1 }
         local function both(layer) return torch.cat { layers.pass(layer:type(class.name), x, ones) }:double() end
         support.assert_close({ 0, 1, 200 * exp(30), 0, 1, exp(30) }, both(nn.SoftPlus()) * exp(30), 1e-5)
         support.assert_close({ -200, -30, 0, 1, 1, 0 }, both(nn.LogSigmoid()), 1e-6)
      end
   end)

   it('pass NaN on', function()
      for _, row in ipairs(ROWS) do
         local output = nn[row[1]](unpack(row[2])):forward(T { 0 / 0 })[1]
         assert.is_true(output ~= output, row[1])
      end
   end)

   it('write to the storage that their fields have, and take a gradient of another shape', function()
      local layer, storage = nn.Tanh(), torch.DoubleStorage(1)
      layer.gradInput = T(storage, 1, 0)
      layer:forward(MIXED)
      assert.same({ 2, 4 }, layer:backward(MIXED, T(8):fill(1)):size():totable())
      support.assert_close(mapped(MIXED, function(x) return 1 - math.tanh(x) ^ 2 end):totable(), storage, 1e-12)
   end)

   it('that read their output need no input, and say so if there has been no forward', function()
      for _, name in ipairs { 'Tanh', 'Sigmoid', 'SoftMax', 'LogSoftMax' } do
         local layer = nn[name]()
         support.assert_error('call forward first', layer.backward, layer, MIXED, MIXED)
         local expected = select(2, layers.pass(layer, MIXED, MIXED)):clone()
         support.assert_equal(expected, layer:backward(MIXED:clone():fill(0 / 0), MIXED))
      end
   end)

   it('run without the fields that old checkpoints lack', function()
      local layer = nn.HardTanh()
      layer.min_val, layer.max_val, layer.inplace, layer.gradInput = nil, nil, nil, nil
      support.assert_equal({ -1, 0.5, 1 }, layer:forward(T { -3, 0.5, 3 }))
      assert.is_nil(layer:backward(T { 1 }, T { 1 }))
   end)

   it('refuse bad settings and inputs', function()
      support.assert_error('not exceed threshold', nn.Threshold, 0, 1, true)
      support.assert_error('inplace must be true or false', nn.ReLU, 1)
      support.assert_error('larger than min_value', nn.HardTanh, 1, 1)
      support.assert_error('must be a number', nn.Power)
      local relu = nn.ReLU()
      support.assert_error('torch.FloatTensor', relu.forward, relu, torch.FloatTensor(2))
   end)
end)

describe('nn.AddConstant', function()
   it('adds a vector to each row', function()
      layers.check(nn.AddConstant(T { 1, 2 }), T { { 10, 20 }, { 30, 40 } }, { { 11, 22 }, { 31, 42 } })
      layers.assert_refuses('must have 3 elements', nn.AddConstant(T { 1, 2 }), T(2, 3))
   end)
end)

describe('nn.PReLU', function()
   it('shares one slope', function()
      layers.check(nn.PReLU(), MIXED, mapped(MIXED, function(x) return x > 0 and x or x / 4 end))
   end)

   it('has a slope for each plane', function()
      local layer = layers.with(nn.PReLU(2), { weight = { 0.5, -2 } })
      layers.check(layer, T { -1, -3 }, { -0.5, 6 })
      local input = T { { { -1, 2 }, { -3, 4 } }, { { 5, -6 }, { 7, -8 } } }
      layers.check(layer, input, { { { -0.5, 2 }, { 6, 4 } }, { { 5, -3 }, { 7, 16 } } })
      layers.check(layer, T { { { -1, 2 } }, { { -3, -4 } } }, { { { -0.5, 2 } }, { { 6, 8 } } })
      layers.assert_refuses('Expected 2 but got 3', layer, T(2, 3))
   end)
end)

describe('nn.RReLU', function()
   it('has the middle slope in evaluation', function()
      local layer = nn.RReLU(0.1, 0.5)
      layer:evaluate()
      layers.check(layer, MIXED, mapped(MIXED, function(x) return x > 0 and x or 0.3 * x end))
   end)

   it('draws a slope for each negative element in training', function()
      layers.assert_gradients(nn.RReLU(), MIXED)
      torch.manualSeed(1)
      local first, second = torch.uniform(0.1, 0.5), torch.uniform(0.1, 0.5)
      layers.assert_output(nn.RReLU(0.1, 0.5), T { 3, -1, 4, -2 }, { 3, -first, 4, -2 * second })
      for _, class in ipairs(support.classes 'float') do
         local x = class.Tensor(2, 2000):fill(-1)
         x[1]:fill(2)
         local output, gradInput = layers.pass(nn.RReLU(0.25, 0.5):type(class.name), x, x)
         support.assert_equal(output, gradInput)
         support.assert_equal(x[1], output[1])
         support.assert_close({ -0.5, -0.375, -0.25 }, { output[2]:min(), output[2]:mean(), output[2]:max() }, 0.01)
      end
   end)
end)

describe('nn.CReLU', function()
   it('joins the planes of both signs', function()
      -- Its errors call it as it prints, which is without the package's name.
      local options, layer = { takes_any_gradient = true }, nn.CReLU(2)
      layers.check(layer, T { { 1, -2 } }, { { 1, 0 }, { 0, 2 } }, options)
      layers.check(nn.CReLU(1, true), T { { 1, -2 }, { -3, 4 } }, { { 1, 0, 0, 2 }, { 0, 4, 3, 0 } }, options)
      support.assert_error('gradOutput must have 4 elements', layer.backward, layer, T(1, 2), T(5))
   end)
end)

describe('nn.GatedLinearUnit', function()
   it('gates one half by the other', function()
      local input = T { { 1, 2 }, { -3, 0.5 } }
      layers.check(nn.GatedLinearUnit(), input, { { sigmoid(2) }, { -3 * sigmoid(0.5) } })
      layers.check(nn.GatedLinearUnit(1), input, { { sigmoid(-3), 2 * sigmoid(0.5) } })
      layers.assert_refuses('must be even', nn.GatedLinearUnit(), T(2, 3))
   end)
end)

describe('softmax layers', function()
   local function softmax(x, dim)
      local powers = mapped(x, exp)
      return powers:cdiv(powers:sum(dim):expandAs(x))
   end

   for rank, dim in ipairs { 1, 2, 1, 2 } do
      it(('work along dimension %d of %d'):format(dim, rank), function()
         local x = layers.random({ unpack({ 2, 3, 2, 3 }, 5 - rank) }, -2, 2)
         layers.check(rank > 2 and nn.SpatialSoftMax() or nn.SoftMax(), x, softmax(x, dim))
         layers.check(rank > 2 and nn.SpatialLogSoftMax() or nn.LogSoftMax(), x, softmax(x, dim):log())
         layers.check(nn.SoftMin(), x, softmax(-x, dim))
      end)
   end

   it('agree on every class at awkward sizes', function()
      local shapes = { { 1 }, { 70, 1 }, { 33, 40 }, { 3, 1001 }, { 1, 20008 }, { 2, 300, 1, 3 }, { 3, 17, 19 } }
      for _, sizes in ipairs(shapes) do
         layers.assert_classes(nn.SoftMax(), layers.random(sizes, -3, 3))
         layers.assert_classes(nn.LogSoftMax(), layers.random(sizes, -3, 3))
      end
   end)

   it('refuse five dimensions', function()
      layers.assert_refuses('4D tensor expected', nn.SoftMax(), T(1, 1, 1, 1, 2))
   end)
end)
