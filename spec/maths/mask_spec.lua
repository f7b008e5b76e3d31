local model = require 'spec.support.model'
local support = require 'spec.support'

local Byte, assert_equal, assert_error = torch.ByteTensor, support.assert_equal, support.assert_error

local function check(rng, class, sizes, density)
   local x = model.random(rng, class, sizes)
   local list, flags, chosen, subscripts = model.of(x), {}, {}, {}
   model.each(list, function(at, place)
      flags[place] = rng() < density and 1 or 0
      if flags[place] == 1 then chosen[#chosen + 1] = list[place] end
      if list[place][1] ~= 0 or (list[place][2] or 0) ~= 0 then subscripts[#subscripts + 1] = { unpack(at) } end
   end)
   local mask = support.scramble(rng, (rng(3) == 1 and Byte or class.Byte)(flags))
   assert_equal(chosen, x:maskedSelect(mask), 'maskedSelect')
   assert_equal(subscripts, x:nonzero(), 'nonzero')
   assert.equal(torch.type(class.Long()), torch.type(x:nonzero()))

   local source = model.random(rng, class, { 2, math.floor(#chosen / 2) + 2 })
   local values, used = model.of(source), 0
   for place, flag in ipairs(flags) do
      if flag == 1 then used, list[place] = used + 1, values[used + 1] end
   end
   assert(rawequal(x, x:maskedCopy(mask, source)))
   model.assert_same(list, x, 'maskedCopy')

   for place, flag in ipairs(flags) do
      if flag == 1 then list[place] = { 12, class.complex and 0 or nil } end
   end
   assert(rawequal(x, x:maskedFill(mask, 12)))
   model.assert_same(list, x, 'maskedFill')
end

describe('masks', function()
   for seed, class in ipairs(support.classes 'all') do
      it('choose the right elements of a ' .. class.name .. ' with any strides', function()
         local rng = support.rng(seed)
         for _, density in ipairs { 0.5, 1 } do check(rng, class, model.random_sizes(rng), density) end
      end)
   end

   support.each_class('Float', function(class)
      local T = class.Tensor

      describe('of a ' .. class.name, function()
         it('work at awkward sizes', function()
            local rng = support.rng(1)
            for _, count in ipairs { 1, 33, 1025, 8192, 8193 } do check(rng, class, { count }, rng { 0.01, 0.9 }) end
            check(rng, class, { 70000, 2 }, 0.3)
         end)

         it('give an empty tensor when nothing is chosen', function()
            local x, none = T { 1, 2 }, class.Byte { 0, 0 }
            assert.equal(0, T { 5 }:maskedSelect(x, none):dim())
            assert.equal(0, T():maskedSelect(class.Byte()):dim())
            assert.equal(0, T { 0, -1 / math.huge }:nonzero():dim())
            assert.equal(0, T():nonzero():dim())
            assert_equal({ 1, 2 }, x:maskedCopy(none, T()))
            assert.equal(0, T():maskedFill(class.Byte(), 1):dim())
         end)

         it('count NaN as not zero', function() assert_equal({ { 2 }, { 3 } }, T { 0, 0 / 0, 1e-30 }:nonzero()) end)

         it('serve as keys', function()
            local x = T { 1, 5, 2, 6 }
            assert_equal({ 5, 6 }, x[x:gt(4)])
            x[x:gt(4)] = 0
            x[x:gt(0)] = T { 8, 9 }
            assert_equal({ 8, 0, 9, 0 }, x)
         end)

         it('refuse a bad mask or a short source before they write', function()
            local x = T { 1, 2, 3 }
            assert_error('[3] and [2]', x.maskedFill, x, class.Byte { 1, 1 }, 0)
            assert_error('0 and 1 values only, not 2', x.maskedFill, x, Byte { 1, 2, 0 }, 0)
            assert_error('0 and 1 values only', x.maskedSelect, x, Byte { 1, 255, 0 })
            assert_error('number of ones in mask: 1 and 2', x.maskedCopy, x, class.Byte { 1, 0, 1 }, T { 9 })
            assert_equal({ 1, 2, 3 }, x)
         end)

         it('read an operand that is also the result as it was', function()
            local x, y, mask = T { 1, 2, 3, 4 }, T { 1, 2, 3, 4 }, class.Byte { 0, 1, 1, 1 }
            assert_equal({ 1, 1, 2, 3 }, x:maskedCopy(mask, x))
            assert_equal({ 2, 3, 4 }, y:maskedSelect(y, mask))
            assert_equal({ 0, 7, 0, 9 }, mask:maskedCopy(mask, class.Byte { 7, 0, 9 }))
         end)

         it('write an expanded tensor in sequence, and read an expanded source', function()
            local mask = class.Byte { { 1, 1 }, { 1, 0 }, { 0, 0 } }
            assert_equal({ 7, 6 }, T { { 0, 0 } }:expand(3, 2):maskedCopy(mask, T { 5, 6, 7 })[1])
            assert_equal({ 4, 4 }, T { { 0, 0 } }:expand(3, 2):maskedFill(mask, 4)[1])
            assert_equal({ 3, 3, 3, 0, 0, 0 }, T(6):zero():maskedCopy(mask, T { 3 }:expand(2 ^ 40)))
         end)
      end)
   end)

   it('of any Cuda type choose wherever they are not 0', function()
      local x = torch.CudaIntTensor(40):range(1, 40)
      assert_equal({ 1, 3 }, x:narrow(1, 1, 3):maskedSelect(torch.CudaTensor { 0.5, 0, 256 }))
      assert_equal({ 9, 2, 9 }, x:narrow(1, 1, 3):clone():maskedFill(torch.CudaTensor { 0.5, 0, 256 }, 9))
      local mask = torch.CudaByteTensor(40):zero()
      mask[2], mask[7], mask[39] = 128, 2, 255
      assert_equal({ 2, 7, 39 }, x:maskedSelect(mask))
   end)

   it('reach past 2^31 elements #large', function()
      local count = 2 ^ 31 + 9
      local x = torch.CudaByteTensor(count):zero()
      x[3], x[count] = 5, 6
      assert_equal({ 3, count }, x:nonzero())
      assert_equal({ 5, 6 }, x:maskedSelect(x))
   end)
end)
