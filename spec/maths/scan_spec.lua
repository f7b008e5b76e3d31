local support = require 'spec.support'
local slices = require 'spec.support.slices'
local close, equal, fails = support.assert_close, support.assert_equal, support.assert_error

describe('scans', function()
   support.each_class('all', function(class)
      local function checker(scan, join, tolerance)
         return function(x, dim, label)
            local function stored(slice) return slices.map(slice, slices.stored, class) end
            local exact = slices.map(slices.of(x, dim), slices.running, join)
            for _, sums in ipairs(scan == torch.cumsum and exact or {}) do
               if not slices.fit(sums, class) then return fails('does not fit', scan, x, dim) end
            end
            local expected = slices.map(exact, stored)
            close(expected, slices.map(slices.of(scan(x, dim), dim), stored), tolerance, label)
         end
      end

      it('add up and multiply ' .. class.name, function()
         local rng, shapes = support.rng(1), { { 1 }, { 33, 5 }, { 2, 1025 }, { 300, 2, 3 } }
         local tolerance = class.half and class.tolerance or 30 * class.tolerance
         slices.each_case(rng, class, shapes, nil, checker(torch.cumsum, slices.plus, tolerance))
         slices.each_case(rng, class, { { 35, 131 } }, slices.factors, checker(torch.cumprod, slices.times, 0))
      end)
   end)

   support.each_class('Float', function(class)
      local T = class.Tensor

      it('cover every shape of ' .. class.name, function()
         local rng = support.rng(2)
         for _, sizes in ipairs { { 70000, 3 }, { 2, 300001 }, { 9000, 8 }, { 2100, 67 }, { 516, 260 } } do
            -- The differences of a running sum of whole numbers are the numbers again.
            local x = T(sizes[1], sizes[2]):random(0, 9)
            for dim, length in ipairs(sizes) do
               local sums = (rng(2) == 1 and x or support.scramble(rng, x)):cumsum(dim)
               sums:narrow(dim, 2, length - 1):csub(sums:narrow(dim, 1, length - 1))
               assert(sums:equal(x), table.concat(sizes, 'x') .. ' along ' .. dim)
            end
         end
      end)

      it('are accurate and repeatable on long lines of ' .. class.name, function()
         local x = T(2 ^ 19):fill(0.1)
         close(x[1] * 2 ^ 19, x:cumsum()[2 ^ 19], 5e-7)
         x:uniform()
         assert.is_true(x:cumsum():equal(x:cumsum()))
      end)

      it('write into any result of ' .. class.name, function()
         local x = T { { 1, 2 }, { 3, 4 } }
         equal({ 1, 2, 4, 6 }, x:cumsum())
         assert.equal(x, x:cumsum(x, 2))
         equal({ 1, 3, 3, 7 }, x)
         equal({ 1, 3, 3, 21 }, torch.cumprod(x:t(), x, 1))
         equal({ 1, 0 / 0, 0 / 0 }, T { 1, 0 / 0, 2 }:cumsum())
         fails('dimension 3 out of range', x.cumsum, x, 3)
         fails('dimension 1 out of range', x.cumsum, T())
      end)
   end)
end)
