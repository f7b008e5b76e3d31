local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

local function count(...) return T(...):copy(torch.range(1, T(...):nElement())) end

local X = count(2, 3)
local IGNORES_GRADIENT = { takes_any_gradient = true }

describe('shape layers', function()
   for number, case in ipairs {
      { nn.View(3, 2), X, count(3, 2) },
      { nn.View(2), X, count(3, 2) },
      { nn.View(-1):setNumInputDims(2), count(1, 2, 3), count(1, 6) },
      { nn.View(torch.LongStorage { -1, 2 }), count(6), count(3, 2) },
      { nn.Reshape(3, 2), X, count(3, 2) },
      { nn.Reshape(3, 1), X, count(2, 3, 1) },
      { nn.Reshape(6), count(1, 2, 3), count(1, 6) },
      { nn.Reshape(6, false), count(1, 2, 3), count(6) },
      { nn.Collapse(2), count(2, 2, 2), count(2, 4) },
      { nn.Collapse(2), X, count(6) },
      { nn.Contiguous(), X, X },
      { nn.Squeeze(), count(1, 2, 1, 3), X },
      { nn.Squeeze(), count(1, 1), count(1) },
      { nn.Squeeze(nil, 2), count(1, 1, 3), count(1, 3) },
      { nn.Squeeze(1, 3), count(2, 1, 3, 1), count(2, 3, 1) },
      { nn.Unsqueeze(3), X, count(2, 3, 1) },
      { nn.Unsqueeze(1, 1), X, count(2, 1, 3) },
      { nn.Replicate(2), count(2), { { 1, 2 }, { 1, 2 } } },
      { nn.Replicate(2, 2, 1), count(1, 2), { { { 1, 1 }, { 2, 2 } } } },
      { nn.Transpose { 1, 2 }, X, { { 1, 4 }, { 2, 5 }, { 3, 6 } } },
      { nn.Transpose({ 1, 2 }, { 2, 3 }), count(2, 1, 3), { { { 1, 4 }, { 2, 5 }, { 3, 6 } } } },
      { nn.Transpose({ 1, 2 }):setNumInputDims(2), count(1, 2, 2), { { { 1, 3 }, { 2, 4 } } } },
      { nn.Narrow(2, 2, 2), X, { { 2, 3 }, { 5, 6 } } },
      { nn.Narrow(-1, 1, -2), X, { { 1, 2 }, { 4, 5 } } },
      { nn.Narrow(2, -1, 2), X, { { 1 }, { 4 } } },
      { nn.Select(-1, -2), X, { 2, 5 } },
      { nn.Select(1, 2), count(3), { 2 } },
      { nn.Padding(1, 1, 1, 9), count(2, 2), { { 1, 2, 9 }, { 3, 4, 9 } } },
      { nn.Padding(1, -2), count(2), { 0, 0, 1, 2 } },
      { nn.Padding(1, -1, 1, 9, 2), count(3), { 1, 9, 2, 3 } },
      { nn.Padding(1, 1, 1, 9, 2), count(3), { 1, 2, 9, 3 } },
      { nn.Index(2), { X, torch.LongTensor { 3, 1, 3 } }, { { 3, 1, 3 }, { 6, 4, 6 } } },
      { nn.MaskedSelect(), { X, torch.ByteTensor { { 0, 1, 0 }, { 1, 0, 1 } } }, { 2, 4, 6 } },
      { nn.Identity(), { X, { X } }, { X, { X } } },
      { nn.Copy(), X, X },
      { nn.Copy(nil, nil, true), X, X },
      { nn.Convert('bf', 'fb'), X, X:t() },
      { nn.Convert('hw', 'wh'), X, X:t() },
      { nn.Convert('chb', 'bf'), count(2, 1, 2), { { 1, 3 }, { 2, 4 } } },
      { nn.Convert('bt', 'b'), X, { 1, 4 } },
      { nn.Convert('b', 'bt'), count(2), count(2, 1) },
      { nn.Constant(T { 7, 8 }, 1), X, { { 7, 8 }, { 7, 8 } }, IGNORES_GRADIENT },
      { nn.Constant(7), X, { 7 }, IGNORES_GRADIENT },
      { nn.OneHot(3), torch.LongTensor { { 3 }, { 1 } }, { { { 0, 0, 1 } }, { { 1, 0, 0 } } }, IGNORES_GRADIENT },
      { nn.Sum(2), X, { 6, 15 } },
      { nn.Sum(1), count(3), { 6 } },
      { nn.Sum(-2, nil, true, false), X, { { 2.5, 3.5, 4.5 } } },
      { nn.Mean(1, 1), X, { 2, 5 } },
      { nn.Max(1, 1), T { { 1, 5, 2 }, { 7, 0, 3 } }, { 5, 7 } },
      { nn.Min(1), T { { 1, 5, 2 }, { 7, 0, 3 } }, { 1, 0, 2 } },
      { nn.Min(), T { 4, 3, 5 }, { 3 } },
   } do
      it(('%s computes case %d'):format(torch.type(case[1]), number), function() layers.check(unpack(case, 1, 4)) end)
   end

   it('change only the gradient', function()
      for layer, expected in pairs { [nn.ZeroGrad()] = { 0, 0 }, [nn.GradientReversal(2)] = { -6, -8 } } do
         layers.assert_output(layer, T { 1, 2 }, { 1, 2 })
         layers.assert_classes(layer, X)
         support.assert_equal(expected, layer:backward(T { 1, 2 }, T { 3, 4 }))
      end
   end)

   it('print sizes', function()
      local printed = stub(_G, 'print')
      local output = nn.PrintSize('here'):forward { X }
      printed:revert()
      assert.stub(printed).was.called_with('here:input', '{torch.DoubleTensor [2 x 3]}')
      assert.equal(X, output[1])
   end)

   it('convert between classes', function()
      local copy = nn.Copy('torch.DoubleTensor', 'torch.CudaTensor', false, true):float()
      assert.equal('torch.CudaTensor', copy:forward(X):type())
      support.assert_equal(X, copy:backward(X, copy.output))
      assert.equal('torch.DoubleTensor', copy.gradInput:type())
      assert.equal('torch.FloatTensor', nn.Convert():float():forward(X:byte()):type())
      support.assert_equal({ 0, 1 }, nn.OneHot(2):cuda():forward(2))
   end)

   it('never write into an earlier input', function()
      for _, layer in ipairs { nn.Contiguous(), nn.View(3, 2), nn.Reshape(3, 2) } do
         local first = count(3, 2)
         layer:forward(first)
         support.assert_equal(X:t(), layer:forward(X:t()))
         support.assert_equal(count(3, 2), first)
      end
   end)

   it('average in a Mean that is older than its parent', function()
      local old = torch.setmetatable({ dimension = 2, output = T(), gradInput = T() }, 'nn.Mean')
      layers.check(old, X, { 2, 5 })
   end)

   it('refuse what does not fit', function()
      for _, case in ipairs {
         { '(2x3) and desired view (4) do not match', nn.View(4) }, { '[2 x 3]', nn.Reshape(4) },
         { 'dimension 3 exceeds', nn.Sum(3) }, { 'exceeds', nn.Max(3) }, { 'out of range', nn.Select(1, 3) },
         { 'out of range', nn.Narrow(2, 3, 2) }, { 'out of range', nn.Unsqueeze(4) }, { 'out of range', nn.OneHot(5) },
         { 'out of range', nn.Transpose { 1, 3 } }, { 'past the end', nn.Padding(1, 1, nil, 0, 4) },
         { 'must have 3 to 4 dimensions', nn.Convert('bchw', 'bf') }, { 'must be a table', nn.Index(1) },
      } do
         layers.assert_refuses(case[1], case[2], X)
      end
      support.assert_error('only one dimension can be at -1', nn.View, -1, -1)
   end)
end)
