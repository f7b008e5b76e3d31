local support = require 'spec.support'

local assert_error, reals = support.assert_error, support.reals

support.each_class('all', function(class)
   local T = class.Tensor
   local function number(value) return class.complex and value.re or value end

   describe('on a ' .. class.name, function()
      it('apply visits in row-major order, and keeps an element where it is given nil', function()
         local x, seen = T { { 1, 2, 3 }, { 4, 5, 6 } }, {}
         local view = x:t():narrow(1, 2, 2)
         local result = view:apply(function(value)
            table.insert(seen, number(value))
            return #seen ~= 2 and 10 * #seen or nil
         end)
         assert.is_true(rawequal(view, result))
         assert.same({ { 2, 5, 3, 6 }, { 1, 10, 30, 4, 5, 40 } }, { seen, reals(x) })
      end)

      it('map and map2 pair elements whatever the shapes', function()
         local x, y, z = T { { 1, 2, 3 }, { 4, 5, 6 } }, T { { 1, 2, 3 }, { 4, 5, 6 } }:t(), T { 2 }:expand(6)
         x:map(y, function(a, b) return 10 * number(a) + number(b) end)
         assert.same({ 11, 24, 32, 45, 53, 66 }, reals(x))
         x:map2(y, z, function(a, b, c) return (number(a) - number(b)) / number(c) end)
         assert.same({ 5, 10, 15, 20, 25, 30 }, reals(x))
      end)

      it('a callback may not resize the tensor or its storage', function()
         for _, disturb in ipairs {
            function(x) x:storage():resize(1) end,
            function(x) x:resize(100000) end,
            function(x) x:resize(2) end,
            function(x) x:free() end,
         } do
            local x = T(4):fill(1)
            assert_error('apply: the function resized', x.apply, x, function()
               disturb(x)
               collectgarbage()
               return 2
            end)
         end
      end)
   end)
end)

describe('apply', function()
   it('pairs views of any strides and length in row-major order', function()
      local rng, class = support.rng(1), support.class 'Int'
      for _, sizes in ipairs { { 3, 5 }, { 2, 3, 5 }, { 8, 4 }, { 1100, 2 }, { 3, 7, 211 }, { 2, 2500 } } do
         local x, y, z = support.scramble(rng, support.random(rng, class, sizes, -9, 9)), class.Tensor(), class.Tensor()
         y = support.scramble(rng, y:range(1, x:nElement()):view(-1, sizes[1]))
         local wanted, count = x * 10000 + z:range(1, x:nElement()):viewAs(x), 0
         x:map2(y, z, function(own, second, third)
            count = count + 1
            return second == count and third == count and own * 10000 + count
         end)
         support.assert_equal(wanted, x)
      end
   end)

   it('stores strings of digits and 64-bit integers, in short views and in long ones', function()
      for _, rows in ipairs { 2, 100 } do
         local x = torch.LongTensor(rows, 2):zero()
         x:select(2, 2):apply(function() return 9007199254740993LL end)
         x:select(2, 1):apply(function() return '12' end)
         assert.is_true(x:data()[2 * rows - 1] == 9007199254740993LL and x:data()[2 * rows - 2] == 12)
      end
   end)

   it('notices that a partner was resized', function()
      for _, length in ipairs { 1, 4, 100 } do
         local x, y = torch.Tensor(length), torch.Tensor(length)
         assert_error('map: the function resized', x.map, x, y, function() y:resize(2, length) end)
      end
   end)

   it('wraps integers as a copy does', function()
      local values = { 500, -1, 3.9 }
      local x = torch.ByteTensor { 1, 2, 3 }:apply(function(position) return values[position] end)
      assert.same({ 244, 255, 3 }, x:totable())
   end)

   it('keeps Longs past 2^53 exact where it is given nil', function()
      local x = torch.LongTensor(1):fill(9007199254740993LL):apply(function() end)
      assert.is_true(x:data()[0] == 9007199254740993LL)
   end)

   it('gives NaN for every bit pattern that is one, as uninitialised memory may hold', function()
      for name, patterns in pairs {
         Double = { -1, -0x58000, -0x70000, -0x80000, -0xfffff, 0x7fffffff },
         Float = { -1, -0xb0000, -0x400001, -0x7fffff, 0x7fffffff },
      } do
         for _, word in ipairs(patterns) do
            for stem, parts in pairs { [name] = 1, ['Z' .. name] = 2 } do
               local x, nans = torch[stem .. 'Tensor'](200), 0
               local words = require('ffi').cast('int32_t*', x:data())
               for at = 0, 200 * x:elementSize() / 4 - 1 do words[at] = word end
               x:map2(x, x, function(...)
                  for _, value in ipairs { ... } do
                     for _, part in ipairs(parts == 2 and { value.re, value.im } or { value }) do
                        if type(part) == 'number' and part ~= part then nans = nans + 1 end
                     end
                  end
               end)
               assert.same({ 600 * parts, word }, { nans, words[0] })
            end
         end
      end
      assert.same({ 1, 1 }, torch.FloatTensor { -math.huge, -3e38 }:apply(function(x) return x < 0 and 1 end):totable())
      assert.same({ 1, 1 }, torch.Tensor { -math.huge, -1.7e308 }:apply(function(x) return x < 0 and 1 end):totable())
   end)

   it('lets a callback use and resize other tensors, in a loop that is compiled', function()
      local other, count = torch.Tensor(), 0
      local x = torch.Tensor(500):apply(function()
         count = count + 1
         return other:resize(count):nElement()
      end)
      assert.same({ 1, 500 }, { x[1], x[500] })
   end)

   it('notices a resize late in a loop that is compiled', function()
      local x, count = torch.Tensor(5000), 0
      assert_error('resized', x.apply, x, function()
         count = count + 1
         if count == 4000 then x:storage():resize(1) end
         return 1
      end)
      assert.equal(4000, count)
   end)

   it('refuses wrong callbacks, results and partners, and passes errors on', function()
      local x = torch.Tensor(2):zero()
      assert_error('function expected', x.apply, x, x)
      assert_error('should return a number or nil', x.apply, x, function() return {} end)
      assert_error('size mismatch', x.map, x, torch.Tensor(3), print)
      assert_error('torch.DoubleTensor expected', x.map, x, x:float(), print)
      assert_error('from the callback', x.apply, x, function() error 'from the callback' end)
      assert.equal(0, torch.Tensor():apply(error):dim())
   end)
end)
