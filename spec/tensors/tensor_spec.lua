-- Making tensors, resizing them, asking them questions, and letting them go.
local ffi = require 'ffi'
local support = require 'spec.support'

local assert_error, reals, geometry = support.assert_error, support.reals, support.geometry
local L = torch.LongStorage

support.each_class('all', function(class)
   local T, S = class.Tensor, class.Storage

   describe(class.name, function()
      it('is made from sizes', function()
         assert.equal('2x3x4 by 12,4,1 at 1', geometry(T(2, 3, 4)))
         assert.equal('2x3 by 1,2 at 1', geometry(T(L { 2, 3 }, L { 1, 2 })))
         assert.equal('2x3 by 6,2 at 1', geometry(T(L { 2, 3 }, L { -1, 2 })))
         assert.equal(1, T(L { 4 }, L { 0 }):storage():size())
         -- A LongTensor takes a LongStorage for its data.
         assert.equal(class.stem == 'Long' and '2 by 1 at 1' or '2x3 by 3,1 at 1', geometry(T(L { 2, 3 })))
      end)

      it('is made empty', function()
         for _, x in ipairs { T(), T(0), T {}, T(3, 0), T.new(), torch.factory(class.name)() } do
            assert.same({ 0, 0, 0, {} }, { x:dim(), x:nElement(), #x:size(), x:totable() })
            assert.equal(class.name, x:type())
         end
         assert.is_nil(T():storage())
      end)

      it('is made from nested tables', function()
         local x = T { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } }
         assert.equal('2x2x2 by 4,2,1 at 1', geometry(x))
         assert.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, reals(x))
      end)

      it('views a storage or another tensor, when made or set', function()
         for _, make in ipairs { T, function(...) return T(7):set(...) end } do
            local s = S { 1, 2, 3, 4, 5, 6 }
            assert.same({ 1, 2, 3, 4, 5, 6 }, reals(make(s)))
            assert.same({ 2, 3, 4, 5 }, reals(make(s, 2, L { 2, 2 })))
            assert.same({ 1, 4, 2, 5 }, reals(make(s, 1, L { 2, 2 }, L { 1, 3 })))
            assert.same({ 2, 4, 3, 5 }, reals(make(s, 2, 2, 1, 2, 2)))
            local x = make(s, 3, 2)
            assert.is_true(make(x):isSetTo(x))
            make(x):fill(0)
            assert.same({ 1, 2, 0, 0, 5, 6 }, reals(s))
            make(s, 5, 4)
            assert.equal(8, #s)
            assert.equal(0, make():dim())
         end
      end)

      it('is resized over the same storage, which only grows', function()
         local x = T { 1, 2, 3, 4, 5, 6 }
         local storage = x:storage()
         assert.is_true(rawequal(x, x:resize(2, 2)))
         assert.same({ { 1, 2, 3, 4 }, 6 }, { reals(x), #storage })
         assert.equal('3x4 by 4,1 at 1', geometry(x:resize(L { 3, 4 })))
         assert.same({ { 1, 2, 3, 4 }, 12 }, { reals(x[1]), #storage })
         assert.equal('4x3 by 1,4 at 1', geometry(x:t():resize(4, 3)))
         assert.equal('2 by 1 at 5', geometry(x[2]:resizeAs(torch.ByteTensor(2))))
         assert.equal(0, x:resize(0):dim())
      end)

      it('is cloned, and made contiguous only if it is not', function()
         local x = T { { 1, 2, 3 }, { 4, 5, 6 } }
         for _, copy in ipairs { x:t():clone(), x:t():contiguous() } do
            assert.equal('3x2 by 2,1 at 1', geometry(copy))
            assert.same({ 1, 4, 2, 5, 3, 6 }, reals(copy))
         end
         x:clone():zero()
         assert.same({ 1, 2, 3, 4, 5, 6 }, reals(x))
         assert.is_true(rawequal(x, x:contiguous()))
      end)

      it('is reshaped and repeated into new memory', function()
         local x = T { { 1, 2, 3 }, { 4, 5, 6 } }
         assert.same({ 1, 4, 2, 5, 3, 6 }, reals(x:t():reshape(6)))
         assert.equal('3x2 by 2,1 at 1', geometry(torch.reshape(T(), x, 3, -1):zero()))
         assert.same({ 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6 }, reals(x:repeatTensor(1, 2)))
         local tiled = torch.repeatTensor(T(), x:select(2, 1), L { 2, 2 })
         assert.same({ '2x4 by 4,1 at 1', { 1, 4, 1, 4, 1, 4, 1, 4 } }, { geometry(tiled), reals(tiled) })
      end)

      it('gives a typed pointer to its first element', function()
         local x = T { { 1, 2, 3 }, { 4, 5, 6 } }
         assert.equal(3, x[2]:data() - x:data())
         assert.equal(3 * x:elementSize(), tonumber(torch.data(x[2], true) - torch.data(x:storage(), true)))
         assert.is_nil(T():data())
         assert.equal(torch.pointer(x), tonumber(ffi.cast('intptr_t', x:cdata())))
         if class.real and not class.cuda and not class.half then
            x:data()[4] = 9
            assert.same({ 9, 6 }, { x[2][2], tonumber(x:data()[5]) })
         end
      end)

      it('is emptied by a free that undoes no retain, and leaves its views whole', function()
         local x = T { 1, 2, 3 }
         local view = x:narrow(1, 2, 2)
         x:retain()
         x:free()
         assert.same({ 1, 2, 3 }, reals(x))
         for _ = 1, 3 do x:free() end
         assert.same({ 0, { 2, 3 } }, { x:nElement(), reals(view) })
         assert.same({ 5 }, reals(x:resize(1):fill(5)))
      end)

      it('has one metatable, which lists its methods and takes more', function()
         local metatable = torch.getmetatable(class.name)
         assert.is_true(rawequal(metatable, getmetatable(T())))
         assert.is_function(rawget(metatable, 'narrow'))
         function T.doubled_count(self) return 2 * self:nElement() end
         assert.equal(6, T(3):doubled_count())
         rawset(metatable, 'doubled_count', nil)
         assert.is_nil(T().doubled_count)
      end)
   end)
end)

describe('a tensor', function()
   local T = torch.FloatTensor

   it('names the class of any value through `type`, and has bit methods that say when they cannot work', function()
      assert.equal('torch.IntTensor', torch.DoubleTensor.type(torch.IntTensor()))
      assert.is_nil(torch.DoubleTensor.type(3))
      support.assert_error('does not implement', torch.DoubleTensor.bitand, torch.DoubleTensor(1), 1)
   end)

   it('answers questions about its shape', function()
      local x = T(4, 5, 6):narrow(2, 2, 3)
      assert.same({ 3, 3, 72, 72, 7 }, { x:dim(), x:nDimension(), x:nElement(), torch.numel(x), x:storageOffset() })
      assert.same({ 3, 30, { 4, 3, 6 } }, { x:size(2), x:stride(1), (#x):totable() })
      assert.same({ false, true, true }, { x:isContiguous(), x[1]:isContiguous(), T(3, 1):t():isContiguous() })
      assert.same({ true, false }, { x:isSize(L { 4, 3, 6 }), x:isSize(L { 4, 3 }) })
      assert.same({ true, false }, { x:isSameSizeAs(torch.IntTensor(4, 3, 6)), x:isSameSizeAs(T(72)) })
      assert.same({ false, false, false }, { x:isSetTo(x:clone()), x[1]:isSetTo(x[2]), T():isSetTo(T()) })
      assert.same({ 0, 1 }, { x:getDevice(), torch.CudaTensor(1):getDevice() })
      assert_error('dimension 4 out of range of 3D tensor', x.size, x, 4)
   end)

   it('has a storage whose pointer is the same for every view', function()
      local x = T(2, 2)
      assert.equal(torch.pointer(x:storage()), torch.pointer(x:t()[1]:storage()))
      assert.not_equal(torch.pointer(x:storage()), torch.pointer(x:clone():storage()))
      assert.not_equal(torch.pointer(x), torch.pointer(T(x)))
      assert.is_true(x:storage() == x[1]:storage())
   end)

   it('is refused sizes and tables that make no tensor', function()
      assert_error('negative', T, 2, -1)
      assert_error('overflows', T, 2 ^ 32, 2 ^ 32)
      assert_error('overflows', T, L { 3 }, L { 2 ^ 62 })
      assert_error('out of memory', T, 2 ^ 25, 2 ^ 25)
      assert_error('at most 25 dimensions', T, L(26):fill(1))
      assert_error('stride and size are inconsistent', T, L { 2, 2 }, L { 1 })
      assert_error('invalid tensor sizes', T, { { 1, 2 }, { 3 } })
      assert_error('invalid tensor definition', T, { { 1 }, 2 })
      assert_error('not a number', T, { 1, {} })
      assert_error('cannot view a torch.DoubleTensor', T, torch.DoubleTensor(1))
      local cycle = {}
      cycle[1] = cycle
      assert_error('at most 25 dimensions', T, cycle)
   end)

   it('is left as it was by a resize that fails', function()
      local x = T { 1, 2 }
      assert_error('out of memory', x.resize, x, 2 ^ 53)
      assert.same({ 1, 2 }, x:totable())
   end)

   it('ignores further results of the call that gives its last argument', function()
      local function with_indices() return T { 1, 2 }, torch.LongTensor { 2, 1 } end
      assert.same({ 1, 2 }, T():resizeAs(with_indices()):copy(with_indices()):totable())
      assert.same({ 1, 2 }, T():set(with_indices()):totable())
      assert.equal('torch.FloatTensor', torch.IntTensor(1):typeAs(with_indices()):type())
      assert.is_true(T(with_indices()):isSameSizeAs(with_indices()))
   end)

   it('takes its class from the default where none is named', function()
      finally(function() torch.setdefaulttensortype 'torch.DoubleTensor' end)
      assert.equal('torch.DoubleTensor', torch.Tensor():type())
      torch.setdefaulttensortype 'torch.CudaTensor'
      assert_error('not a tensor class', torch.setdefaulttensortype, 'torch.Timer')
      assert.equal('torch.CudaTensor', torch.getdefaulttensortype())
      for _, x in ipairs { torch.Tensor(), torch.ones(1), T():real() } do assert.equal('torch.CudaTensor', x:type()) end
      assert.equal('torch.CudaStorage', torch.type(torch.Storage()))
   end)

   it('raises errors at the line of the call', function()
      local line = debug.getinfo(1, 'l').currentline + 1
      assert_error(('tensor_spec.lua:%d: '):format(line), function() return T(2)[3] + 1 end)
   end)

   it('that has been collected is refused to a finalizer that still holds it', function()
      local x = T(1)
      getmetatable(x).__gc(x)
      assert.has_error(function() return x:fill(1) end)
   end)
end)
