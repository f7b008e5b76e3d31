local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor
local INPUT = T { { 1, -2, 3 }, { 4, 5, -6 } }

local function evaluating(layer)
   layer:evaluate()
   return layer
end

describe('nn.Dropout', function()
   it('drops with its chance, scales the rest, and masks the gradient alike', function()
      for _, class in ipairs(support.classes 'float') do
         for _, case in ipairs { { false, false, 4 }, { true, false, 1 }, { false, true, 4 } } do
            local x, gradient = class.Tensor(4000):fill(1), class.Tensor(4000):fill(1)
            local output, gradInput = layers.pass(nn.Dropout(0.75, case[1], case[2]):type(class.name), x, gradient)
            support.assert_frequencies({ [0] = 0.75, [case[3]] = 0.25 }, output)
            support.assert_equal(output, gradInput)
            assert.same({ case[2], case[2] }, { output:isSetTo(x), gradInput:isSetTo(gradient) })
         end
      end
   end)

   it('scales by the very number that dividing gives', function()
      for _, class in ipairs(support.classes 'Float Double') do
         local scale = nn.Dropout(0.15):type(class.name):forward(class.Tensor(100):fill(1)):max()
         assert.equal(class.Tensor { 1 }:div(1 - 0.15)[1], scale)
      end
   end)

   it('draws what the generator gives, in order', function()
      torch.manualSeed(1)
      local expected = INPUT:clone():apply(function(x) return x * torch.bernoulli(0.6) / 0.6 end)
      layers.assert_output(nn.Dropout(0.4), INPUT, expected)
      layers.assert_gradients(nn.Dropout(0.4), INPUT)
      layers.assert_saves(nn.Dropout(0.4), INPUT)
   end)

   it('draws nothing in evaluation, unless it is told to', function()
      layers.check(evaluating(nn.Dropout(0.4)), INPUT, INPUT)
      layers.check(evaluating(nn.Dropout(0.4, true)), INPUT, INPUT * 0.6)
      layers.check(nn.Dropout(0), INPUT, INPUT)
      local stochastic = evaluating(nn.Dropout(0.5, false, false, true))
      support.assert_frequencies({ [0] = 0.5, [2] = 0.5 }, stochastic:forward(T(1000):fill(1)))
      layers.assert_gradients(stochastic, INPUT)
   end)

   it('refuses a chance that is none, and a gradient of another size', function()
      support.assert_error('illegal percentage', nn.Dropout, 1)
      support.assert_error('illegal percentage', nn.Dropout().setp, nn.Dropout(), -0.1)
      layers.assert_refuses('size mismatch', nn.Dropout(), INPUT, T(3))
   end)
end)

for name, sizes in pairs { SpatialDropout = { 3, 200, 2, 2 }, VolumetricDropout = { 3, 200, 2, 1, 2 } } do
   describe('nn.' .. name, function()
      it('drops whole planes of a batch or of one sample', function()
         for _, class in ipairs(support.classes 'float') do
            local batch = class.Tensor(unpack(sizes)):fill(1)
            for _, x in ipairs { batch, batch[1] } do
               local output, gradInput = layers.pass(nn[name](0.25):type(class.name), x, x)
               support.assert_frequencies({ [0] = 0.25, [4] = 0.75 }, output:view(-1, 4):sum(2))
               support.assert_equal(output, gradInput)
            end
         end
      end)

      it('scales down in evaluation', function()
         local x = layers.random { 2, 2, 1, 2 }
         layers.check(evaluating(nn[name](0.25)), x, x * 0.75)
         layers.assert_gradients(nn[name](), x)
         layers.assert_refuses('dimensions', nn[name](), INPUT)
      end)
   end)
end

describe('nn.WhiteNoise', function()
   it('adds normal noise in training, and its mean in evaluation', function()
      torch.manualSeed(1)
      layers.assert_output(nn.WhiteNoise(2, 3), INPUT, INPUT + T(2, 3):normal(2, 3))
      layers.assert_gradients(nn.WhiteNoise(), INPUT)
      layers.check(evaluating(nn.WhiteNoise(2, 3)), INPUT, INPUT + 2)
      for _, class in ipairs(support.classes 'float') do
         local output = nn.WhiteNoise(1, 0.5):type(class.name):forward(class.Tensor(5000):fill(1))
         support.assert_close({ 2, 0.5 }, { output:mean(), output:std() }, 0.04)
      end
   end)
end)

describe('nn.L1Penalty', function()
   it('passes its input on, and adds the gradient of its penalty', function()
      local layer = nn.L1Penalty(3, true)
      local output, gradInput = layers.pass(layer, INPUT, T(2, 3):fill(1))
      support.assert_equal(INPUT, output)
      support.assert_equal({ 10.5, { 1.5, 0.5, 1.5, 1.5, 1.5, 0.5 } }, { layer.loss, gradInput:totable() })
      support.assert_equal({ 2, -2, 0 }, nn.L1Penalty(2, false, false):backward(T { 3, -4, 0 }))
      layers.assert_classes(layer, INPUT)
      layers.assert_refuses('size mismatch', layer, INPUT, T(3))
      layer:clearState()
      assert.equal(6, INPUT:nElement())
   end)
end)
