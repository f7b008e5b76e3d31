local rcutorch = require 'rcutorch'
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

-- It lies as a byte for each element, which no script may notice.
support.each_class('float', function(class)
   if not class.cuda then return end
   describe("Dropout's noise in a " .. class.name, function()
      local layer, x, noise

      local function draw(...)
         x = support.random(support.rng(1), class, { ... })
         cutorch.manualSeed(5)
         noise = class.Tensor(...):bernoulli(0.25):mul(4)
         cutorch.manualSeed(5)
         return layer:forward(x)
      end

      before_each(function() layer = nn.Dropout(0.75):type(class.name) end)

      it('is what bernoulli draws, as batches grow and shrink', function()
         for _, sizes in ipairs { { 6, 20 }, { 6, 20 }, { 6, 20 }, { 7, 333 }, { 1 }, { 3, 5, 8 } } do
            support.assert_equal(draw(unpack(sizes)), torch.cmul(x, noise))
            support.assert_equal(torch.cmul(x, noise), layer:backward(x, x))
         end
         support.assert_equal(noise, layer.noise)
         support.assert_equal(torch.cmul(x, noise), layer:backward(x, x))
      end)

      it('looks the same to every reader', function()
         for name, read in pairs {
            element = function(from) return from[4][7] end,
            column = function(from) return from:select(2, 9) * 1 end,
            sum = function(from) return from:sum(2) end,
            product = function(from) return from * from:t() end,
            host = function(from) return from:double() end,
            storage = function(from) return from:storage():totable() end,
            saved = function(from) return torch.deserialize(torch.serialize(from)) end,
            grown = function(from) return from:resize(200):narrow(1, 1, 120):clone() end,
            fused = rcutorch.fuse(function(from) return from * 2 + 1 end),
            exposed = function(from) return from:data() and from:clone() end,
         } do
            layer = nn.Dropout(0.75):type(class.name)
            draw(6, 20)
            support.assert_equal(read(noise), read(layer.noise), name)
         end
      end)

      it('may be changed, in part or whole, before the gradient', function()
         for name, change in pairs {
            element = function(of) of[2][3] = 7 end,
            row = function(of) of[5]:fill(3) end,
            scaled = function(of) of:mul(2) end,
            copied = function(of) of:copy(x) end,
            uploaded = function(of) of:copy(x:float()) end,
            drawn = function(of) of:narrow(1, 1, 2):bernoulli(1) end,
         } do
            draw(6, 20)
            change(layer.noise)
            change(noise)
            support.assert_equal(torch.cmul(x, noise), layer:backward(x, x), name)
         end
      end)

      it('may share its storage with the gradients or with other tensors', function()
         draw(6, 20)
         support.assert_equal(torch.cmul(noise, noise), layer:backward(x, layer.noise))
         layer.gradInput = layer.noise
         draw(6, 20)
         support.assert_equal(torch.cmul(x, noise), layer:backward(x, x))
         for _, first in ipairs { 1, 4 } do
            local whole = class.Tensor(9, 20):fill(9)
            layer.noise = whole:narrow(1, first, 6)
            draw(6, 20)
            local expected = class.Tensor(9, 20):fill(9)
            expected:narrow(1, first, 6):copy(noise)
            support.assert_equal(expected, whole)
         end
      end)

      it('turns an infinite input that it drops into NaN, as a product does', function()
         draw(40)
         local output = layer:forward(x:fill(math.huge))
         support.assert_equal(torch.cmul(x, layer.noise), output)
         assert.is_true(output:isnan():any())
      end)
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
