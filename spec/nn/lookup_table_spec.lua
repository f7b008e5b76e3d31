local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T, Long = torch.DoubleTensor, torch.LongTensor

local function lookup(...)
   return layers.with(nn.LookupTable(3, 2, ...), { weight = { { 1, 2 }, { 3, 4 }, { 5, 12 } } })
end

describe('nn.LookupTable', function()
   it('gives the rows that a vector or a matrix names', function()
      layers.check(lookup(), Long { 3, 1, 3 }, { { 5, 12 }, { 1, 2 }, { 5, 12 } })
      layers.check(lookup(), T { { 2 }, { 1 } }, { { { 3, 4 } }, { { 1, 2 } } }, { constant_input = true })
   end)

   it('starts from normal weights', function()
      torch.manualSeed(4)
      local expected = T(3, 2):normal()
      torch.manualSeed(4)
      support.assert_equal(expected, nn.LookupTable(3, 2).weight)
   end)

   it('takes indices of any class, on either side', function()
      local layer = lookup():cuda()
      for _, class in ipairs(support.classes 'real') do
         layer:zeroGradParameters()
         local output, gradInput = layers.pass(layer, class.Tensor { 2, 2 }, torch.CudaTensor { { 1, 2 }, { 3, 4 } })
         support.assert_equal({ 3, 4, 3, 4 }, output)
         support.assert_equal(class.Tensor { 0, 0 }, gradInput)
         support.assert_equal({ 0, 0, 4, 6, 0, 0 }, layer.gradWeight)
      end
   end)

   it('spares the padding, and can divide by frequency', function()
      for _, class in ipairs(support.classes 'float') do
         local layer = lookup():setPadding(2):scaleGradByFreq():type(class.name)
         layer:backward(class.Long { 3, 2, 3, 1 }, class.Tensor { { 1, 2 }, { 9, 9 }, { 3, 6 }, { 5, 7 } }, 2)
         support.assert_equal({ 10, 14, 0, 0, 4, 8 }, layer.gradWeight)
      end
   end)

   it('adds up long runs and wide rows as indexAdd does', function()
      local rng = support.rng(1)
      for _, case in ipairs { { 7, 300, 41 }, { 50, 3, 5000 }, { 2, 2100, 3 } } do
         local rows, width, count = unpack(case)
         local indices = support.random(rng, support.class 'Long', { count }, 1, rows)
         local gradient = layers.random({ count, width }, 0, 1, rng):half():double()
         local expected = T(rows, width):zero()
         expected:indexAdd(1, indices, gradient)
         for _, class in ipairs(support.classes 'float') do
            local layer = nn.LookupTable(rows, width):type(class.name)
            layer:backward(layers.cast(indices, class, rng), layers.cast(gradient, class, rng))
            support.assert_close(expected, layer.gradWeight, class.tolerance, class.name)
         end
      end
   end)

   it('scales down the long rows that it uses', function()
      for _, class in ipairs(support.classes 'float') do
         local layer = lookup():setMaxNorm(2.6):type(class.name)
         support.assert_close({ 1, 2.4, 1, 2, 1, 2.4 }, layer:forward(class.Long { 3, 1, 3 }), class.tolerance + 1e-7)
         support.assert_close({ 3, 4 }, layer.weight[2], 0)
         layer:setNormType(1):setMaxNorm(3.5):renorm(class.Long { 2 })
         support.assert_close({ 1.5, 2 }, layer.weight[2], class.tolerance + 1e-7)
      end
   end)

   it('can train with no gradWeight', function()
      local layer = lookup():accUpdateOnly()
      layer:backwardUpdate(Long { 1, 1 }, T(2, 2):fill(1), 0.25)
      support.assert_equal({ 0.5, 1.5, 3, 4, 5, 12 }, layer.weight)
      assert.is_nil(layer.gradWeight)
   end)

   it('refuses an index out of range, and changes nothing', function()
      for _, bad in ipairs { 0, 4, -1, 0 / 0 } do
         layers.assert_refuses('is not between 1 and 3', lookup(), T { 1, bad, 2 })
         layers.assert_refuses('is not between 1 and 3', lookup(0, 1), T { 3, bad })
         for _, class in ipairs(support.classes 'Float') do
            local layer = lookup():type(class.name)
            support.assert_error('is not between 1 and 3', function()
               layer:backward(class.Tensor { 1, bad, 2 }, class.Tensor(3, 2):fill(1))
               cutorch.synchronize()
            end)
            assert.equal(0, layer.gradWeight:norm())
         end
      end
      layers.assert_refuses('vector or matrix', lookup(), Long(1, 1, 1):fill(1))
   end)
end)
