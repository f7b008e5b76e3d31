-- Views, indexing and explicit broadcasting. Element k of each storage holds k.
local support = require 'spec.support'

local assert_error, reals, geometry = support.assert_error, support.reals, support.geometry
local L = torch.LongStorage

local function counting(class, ...)
   local x, numbers = class.Tensor(...), {}
   for k = 1, x:nElement() do numbers[k] = k end
   return x:copy(torch.DoubleTensor(numbers))
end

support.each_class('Byte Half Double ZFloat', function(class)
   local function number(value) return class.complex and value.re or value end

   describe('a view of a ' .. class.name, function()
      local x = counting(class, 2, 3, 4)
      local function is_view(expected, view)
         assert.equal(expected, geometry(view))
         assert.equal(torch.pointer(x:storage()), torch.pointer(view:storage()))
      end

      it('takes part of a dimension', function()
         is_view('2x4 by 12,1 at 9', x:select(2, 3))
         is_view('2x3x2 by 12,4,1 at 2', x:narrow(3, 2, 2))
         is_view('1x2x4 by 12,4,1 at 17', x:sub(-1, -1, 2, 3))
         assert.equal(7, number(x[1][2]:select(1, 3)))
         assert_error('out of range', x.narrow, x, 3, 2, 4)
         assert_error('out of range', x.select, x, 4, 1)
         support.assert_equal(x[1][1][2], x[1][1]:select(2, 2))
         assert_error('end index must be greater', x.sub, x, 2, 1)
      end)

      it('reorders dimensions', function()
         is_view('4x3x2 by 1,4,12 at 1', x:transpose(1, 3))
         is_view('3x4x2 by 4,1,12 at 1', x:permute(2, 3, 1))
         is_view('4x3 by 1,4 at 13', x[2]:t())
         assert_error('must have 2 dimensions', x.t, x)
         assert_error('Invalid permutation', x.permute, x, 1, 1, 2)
      end)

      it('unfolds into windows', function()
         is_view('2x3x2x2 by 12,4,2,1 at 1', x:unfold(3, 2, 2))
         assert.same({ 1, 2, 3, 2, 3, 4 }, reals(x[1][1]:unfold(1, 3, 1)))
         assert_error('invalid step', x.unfold, x, 1, 1, 0)
      end)

      it('squeezes, down to a number', function()
         local thin = x:sub(1, 1, 1, 3, 2, 2)
         is_view('3 by 4 at 2', thin:squeeze())
         is_view('1x3 by 12,4 at 2', thin:squeeze(3))
         is_view('1x3x1 by 12,4,1 at 2', torch.squeeze(thin, 2))
         assert.equal(6, number(thin:narrow(2, 2, 1):squeeze()))
      end)

      it('takes other sizes, of which one may be inferred', function()
         is_view('6x4 by 4,1 at 1', x:view(-1, 4))
         is_view('2x6 by 6,1 at 13', torch.view(class.Tensor(), x[2], L { 2, 6 }))
         is_view('24 by 1 at 1', x:viewAs(torch.IntTensor(24)))
         assert_error('only one dimension can be inferred', x.view, x, -1, -1)
         assert_error("size '[2 x 3]' is invalid for input with 7 elements", x.view, class.Tensor(7), 2, 3)
         assert_error('contiguous', x.view, x:transpose(1, 2), 24)
      end)

      it('expands dimensions of size 1, and adds leading ones', function()
         is_view('2x5x4 by 12,0,1 at 5', x:narrow(2, 2, 1):expand(2, 5, 4))
         is_view('7x3x4 by 0,4,1 at 13', x[2]:expandAs(torch.IntTensor(7, 3, 4)))
         assert_error('[2 x 3 x 4] and [2 x 5 x 4] differ in dimension 2', x.expand, x, 2, 5, 4)
      end)

      it('splits into pieces', function()
         local pieces = x:split(3, 3)
         assert.equal(2, #pieces)
         is_view('2x3x3 by 12,4,1 at 1', pieces[1])
         is_view('2x3x1 by 12,4,1 at 4', pieces[2])
         assert.is_true(rawequal(pieces, torch.chunk(pieces, x, 1)))
         assert.same({ 1, 2, 3 }, { #pieces, #x:chunk(5), #x:chunk(3, 2) })
         assert_error('must be positive', x.split, x, 0)
      end)

      it('comes from indexing', function()
         is_view('3x4 by 4,1 at 13', x[-1])
         is_view('2x4 by 4,1 at 17', x[{ 2, { 2, 3 }, {} }])
         is_view('2x1 by 12,4 at 8', x[{ {}, { 2 }, -1 }])
         is_view('2x2x4 by 12,4,1 at 5', x[{ {}, { -2, -1 } }])
         for _, element in ipairs { x[2][1][3], x[{ 2, 1, 3 }], x[L { -1, 1, 3 }] } do
            assert.equal(15, number(element))
         end
         for _, key in ipairs { 0, 3, -3, { 1, 4 }, { { 1, 3 } }, L { 1, 1, 5 } } do
            assert_error('out of range', function() return x[key] end)
         end
         assert_error('too many indices', function() return x[{ 1, 1, 1, 1 }] end)
         assert_error('invalid size', function() return x[L { 1, 1 }] end)
      end)
   end)

   describe('assigning to an index of a ' .. class.name, function()
      it('sets an element, fills a part, or copies into one', function()
         local x = counting(class, 3, 3)
         x[1][-1], x[{ 2, 1 }], x[L { 3, 2 }] = 30, 40, 80
         assert.same({ 1, 2, 30, 40, 5, 6, 7, 80, 9 }, reals(x))
         x[1] = 0
         x[{ { 2, 3 }, 3 }] = torch.IntTensor { { 60, 90 } }
         assert.same({ 0, 0, 0, 40, 5, 60, 7, 80, 90 }, reals(x))
         assert_error('[3] and [2]', function() x[2] = class.Tensor(2) end)
         assert_error('number expected', function() x[2] = { 1, 2, 3 } end)
      end)

      it('fills an expanded part at the cost of its own elements', function()
         local x = counting(class, 2, 1, 2)
         x:expand(2, 2 ^ 50, 2)[2] = 9
         assert.same({ 1, 2, 9, 9 }, reals(x))
      end)

      it('goes through a mask, as reading does', function()
         local x, mask = counting(class, 2, 2), class.Byte { { 1, 0 }, { 0, 1 } }
         assert.same({ 1, 4 }, reals(x[mask]))
         x[mask] = 9
         assert.same({ 9, 2, 3, 9 }, reals(x))
         x[mask] = class.Tensor { 7, 8 }
         assert.same({ 7, 2, 3, 8 }, reals(x))
      end)
   end)
end)

describe('explicit broadcasting', function()
   it('expands tensors of any classes both ways, without copying', function()
      local column, row = torch.CudaTensor { { 10 }, { 20 } }, torch.CudaTensor { 1, 2, 3 }
      local a, b, c = torch.broadcast(column, row, torch.ByteTensor(1))
      assert.same({ '2x3 by 1,0 at 1', '2x3 by 0,1 at 1' }, { geometry(a), geometry(b) })
      assert.equal('2x3 by 0,0 at 1', geometry(c))
      assert.same({ { 11, 12, 13 }, { 21, 22, 23 } }, (a + b):totable())
   end)

   it('finds the common shape of tensors, storages and tables', function()
      assert.same({ 5, 2, 3 }, torch.broadcastShapes(torch.Tensor(2, 1), L { 3 }, { 5, 1, 1 }):totable())
   end)

   it('names both sizes and the dimension of a mismatch', function()
      assert_error('[2 x 3] and [4]', torch.broadcast, torch.Tensor(2, 3), torch.Tensor(4))
      assert_error('dimension 2', torch.broadcastShapes, { 2, 3 }, { 4 })
      assert_error('empty', torch.broadcast, torch.Tensor(2), torch.Tensor())
   end)

   it('is not done by copy', function()
      assert_error('[2 x 3] and [3]', torch.Tensor.copy, torch.Tensor(2, 3), torch.Tensor(3))
   end)
end)

describe('a range of three numbers', function()
   it('is refused, since there is no step', function()
      local x = torch.Tensor(10, 10):zero()
      assert_error('no step', function() return x[{ { 1, 10, 2 } }] end)
      assert_error('no step', function() x[{ 1, { nil, nil, 2 } }] = 1 end)
      assert.equal(0, x:sum())
   end)
end)
