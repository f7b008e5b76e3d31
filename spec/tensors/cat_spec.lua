local model = require 'spec.support.model'
local support = require 'spec.support'

local assert_equal, assert_error = support.assert_equal, support.assert_error

local function check(rng, class, sizes, dim, lengths, is_packed)
   local pieces, total = {}, 0
   for number, length in ipairs(lengths) do
      pieces[number], total = model.random(rng, class, model.with_size(sizes, dim, length), is_packed), total + length
   end
   local joined, start = model.new(model.with_size(sizes, dim, total)), 0
   for number, piece in ipairs(pieces) do
      local list = model.of(piece)
      model.each(list, function(at, place) joined[model.place(joined, at, dim, start + at[dim])] = list[place] end)
      start = start + lengths[number]
   end
   model.assert_same(joined, torch.cat(pieces, dim), 'cat along ' .. dim)
   model.assert_same(joined, model.random(rng, class, joined.sizes, is_packed):cat(pieces, dim), 'cat into a result')
end

local function lengths_of(rng, count, choices)
   local lengths = {}
   for i = 1, count do lengths[i] = rng(choices) end
   return lengths
end

describe('cat', function()
   for seed, class in ipairs(support.classes 'all') do
      it('joins a list of ' .. class.name .. ' with any strides', function()
         local rng = support.rng(seed)
         for round = 1, 3 do
            local sizes = model.random_sizes(rng)
            check(rng, class, sizes, rng(#sizes), lengths_of(rng, rng(4), { 1, 2, 4, 16, 33 }), round > 1)
         end
      end)
   end

   support.each_class('Float', function(class)
      local T = class.Tensor

      describe('of ' .. class.name, function()
         it('takes a thousand inputs', function()
            local rng = support.rng(1)
            check(rng, class, { 1, 4 }, 1, lengths_of(rng, 1000, { 1, 2 }), true)
            check(rng, class, { 3, 1 }, 2, lengths_of(rng, 1000, { 1, 3 }), true)
            check(rng, class, { 2, 1, 2 }, 2, lengths_of(rng, 400, { 1, 3 }))
         end)

         it('takes tall and long inputs', function()
            check(support.rng(2), class, { 70001, 1 }, 2, { 1, 2, 1 }, true)
            check(support.rng(3), class, { 2, 1 }, 2, { 70001, 1025, 62000 }, true)
         end)

         it('counts a missing dimension as 1, and defaults to the last', function()
            local x, y = T { 1, 2 }, T { 3, 4 }
            assert_equal(T { 1, 2, 3, 4 }, x:cat(y))
            assert_equal(T { { 1, 3 }, { 2, 4 } }, torch.cat(x, y, 2))
            assert_equal(T { { { 1, 3 } }, { { 2, 4 } } }, torch.cat({ x, y }, 3))
            assert_equal(T { { 1, 5, 6 }, { 2, 7, 8 } }, torch.cat { x, T { { 5, 7 }, { 6, 8 } }:t() })
         end)

         it('leaves empty inputs out', function()
            assert_equal(T { 1, 2 }, torch.cat({ T(), T { 1, 2 }, T() }, 1))
            assert.equal(0, T { 1 }:cat(T(), T(), 2):dim())
         end)

         it('reads an input that is also the result as it was', function()
            local x = T { { 1, 2 }, { 3, 4 } }
            assert_equal(T { { 1, 2, 1, 2 }, { 3, 4, 3, 4 } }, x:cat(x, x, 2))
         end)

         it('names what is wrong, and leaves the result alone', function()
            local result = T { 7 }
            assert_error('inconsistent tensor sizes: [2 x 2] and [3 x 2]', torch.cat, result, T(2, 2), T(3, 2), 2)
            for _, dim in ipairs { 0, -2, 26, 2 ^ 53 } do
               assert_error('invalid dimension', torch.cat, result, T(1), T(1), dim)
            end
            assert_error('invalid number of inputs', torch.cat, result, {})
            assert_error('a list of ' .. class.name, torch.cat, { result, torch.IntTensor(1) })
            local huge = T(1):expand(2 ^ 57)
            assert_error('overflows', torch.cat, result, huge, huge)
            assert_equal({ 7 }, result)
         end)
      end)
   end)

   it('takes real inputs beside complex ones', function()
      assert_equal({ 1, 0, 2, 0 }, torch.cat(torch.CudaTensor { 1 }, torch.ZCudaTensor { 2 }))
   end)

   it('goes past 2^31 elements #large', function()
      local count, Bytes = 2 ^ 30 + 5, torch.CudaByteTensor
      local x = Bytes(2, count):zero()
      x[2][count] = 9
      local joined = torch.cat(x, Bytes { { 4 }, { 5 } }, 2)
      assert_equal({ 0, 4, 9, 5 }, joined:narrow(2, count, 2))
   end)
end)
