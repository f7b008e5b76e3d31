local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T, L, with = torch.DoubleTensor, torch.LongTensor, layers.with
local PARAMETERS_ONLY = { constant_input = true }

describe('nn.SparseLinear', function()
   local function sparse()
      return with(nn.SparseLinear(3, 2, true), { weight = { 1, 2, 3, 4, 5, 6 }, bias = { 1, 0 } })
   end
   local first, second = T { { 3, 2 }, { 1, 1 } }, T { { 2, -1 }, { 2, 2 } }

   it('takes a sample, a table of them and a tensor of them', function()
      layers.check(sparse(), first, { 8, 16 }, PARAMETERS_ONLY)
      layers.check(sparse(), { first, second:sub(1, 1) }, { { 8, 16 }, { -1, -5 } }, PARAMETERS_ONLY)
      layers.check(sparse(), torch.cat(first, second, 1):view(2, 2, 2), { { 8, 16 }, { 3, 5 } }, PARAMETERS_ONLY)
      support.assert_equal({ 1, 5, 2, 7, 3, 9 }, sparse():backward(first, T { 1, 1 })[1])
   end)

   it('updates and zeroes the same after one pass as after several', function()
      for passes = 1, 2 do
         local layer = sparse()
         layer:zeroGradParameters()
         for pass = 1, passes do layer:backward(pass == 1 and second or first, T { 1, 0 }) end
         layer:updateParameters(1)
         support.assert_equal(passes == 1 and { 1, 1, 3 } or { 0, 1, 1 }, layer.weight[1])
         layer:zeroGradParameters()
         assert.equal(0, layer.gradWeight:norm())
      end
   end)

   it('refuses an index out of range', function()
      layers.assert_refuses('index 4 is not between 1 and 3', sparse(), T { { 4, 1 } })
      layers.assert_refuses('an index and a value', sparse(), T { { 1, 1, 1 } })
   end)
end)

describe('nn.IndexLinear', function()
   local function keyed()
      return with(nn.IndexLinear(3, 2, true), { weight = { 1, 4, 2, 5, 3, 6 }, bias = { 1, 0 } })
   end

   support.each_class('float', function(class)
      it('takes each form of input, and learns, on ' .. class.name, function()
         for _, input in ipairs {
            { { L { 3, 1 }, L { 3 } }, { T { 2, 1 }, T { -1 } } }, { L { 3, 1, 3 }, T { 2, 1, -1 }, L { 2, 1 } },
         } do
            local layer, x = keyed():type(class.name), layers.cast(input, class)
            support.assert_equal(T { { 8, 16 }, { -2, -6 } }, layer:forward(x))
            local gradOutput = class.Tensor { { 1, 0 }, { 1, 1 } }
            support.assert_equal({ 5, 7, 9 }, layer:backward(x, gradOutput)[2][2])
            layer:updateParameters(1)
            layer:accUpdateGradParameters(x, gradOutput, 1)
            support.assert_equal({ -1, 4, 2, 5, 1, 8, -3, -2 }, { layer.weight:totable(), layer.bias:totable() })
         end
      end)
   end)

   it('divides by the largest value of each key in training, and clamps afterwards', function()
      local layer = nn.IndexLinear(2, 1, false, 0, nil, nil, true)
      layer.weight:select(2, 5):fill(3)
      layer:training()
      support.assert_equal({ -1.5 }, layer:forward { L { 2, 2 }, T { -4, 2 } })
      layer:evaluate()
      support.assert_equal({ 3.75 }, layer:forward { L { 2, 2 }, T { 1, 80 } })
      layer:backwardUpdate({ L { 2 }, T { 2 } }, T { 1 }, 1)
      support.assert_equal({ 4, 0.25, 1, -3, 2.5 }, layer.weight[2])
   end)

   it('refuses keys and sizes that do not fit', function()
      for text, input in pairs {
         ['index 0 is not'] = { L { 0 }, T { 1 } }, ['size mismatch'] = { L { 1 }, T { 1, 2 } },
         ['add up to more'] = { L { 1 }, T { 1 }, L { 2 ^ 40 } },
      } do
         support.assert_error(text, nn.Module.forward, keyed(), input)
      end
   end)
end)

describe('nn.PartialLinear', function()
   it('computes the chosen outputs', function()
      local layer = with(nn.PartialLinear(2, 3), { bias = { 1, 2, 3 } })
      layer:parameters()[1]:copy(torch.range(1, 6))
      layers.check(layer, T { { 1, 1 } }, { { 4, 9, 14 } })
      layer:setPartition(T { 3, 1 })
      layers.check(layer, T { { 1, 1 }, { 0, 1 } }, { { 14, 4 }, { 9, 3 } })
      support.assert_error('index 4 is not between 1 and 3', layer.setPartition, layer, T { 4 })
   end)
end)
