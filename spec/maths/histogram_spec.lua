local support = require 'spec.support'
local slices = require 'spec.support.slices'
local equal, fails = support.assert_equal, support.assert_error

describe('histograms', function()
   support.each_class('real', function(class)
      it('count the elements of ' .. class.name, function()
         local rng = support.rng(1)
         for _, case in ipairs { { 1, 1, 4 }, { 33, 7, 16 }, { 2, 1025, 32 }, { 1, 9000, 8192 } } do
            local rows, length, bins = unpack(case)
            local whole_numbers = support.random(rng, support.class 'Int', { rows, length }, 0, 120)
            local x = support.scramble(rng, whole_numbers:type(class.name))
            local function count(slice)
               local counts = {}
               for bin = 1, bins do counts[bin] = 0 end
               for _, z in ipairs(slice) do
                  local bin = math.min(bins, math.floor((z[1] - 10) / 64 * bins) + 1)
                  if z[1] >= 10 and z[1] <= 74 then counts[bin] = counts[bin] + 1 end
               end
               return counts
            end
            equal(count(slices.of(x)[1]), x:histc(bins, 10, 74))
            equal(slices.map(slices.of(x, 2), count), x:bhistc(bins, 10, 74))
         end
      end)
   end)

   support.each_class('Int Float Double', function(class)
      it('give each whole number of ' .. class.name .. ' its own bin', function()
         for _, bins in ipairs { 49, 107, 151, 1000, 70001 } do
            for _, low in ipairs { 0, -23, 1e6 } do
               local counts = class.Tensor():range(low, low + bins - 1):histc(bins, low, low + bins)
               equal({ 1, 1 }, { counts:min(), counts:max() }, bins .. ' from ' .. low)
            end
         end
      end)
   end)

   support.each_class('Float Double', function(class)
      it('start a bin of ' .. class.name .. ' exactly at its edge', function()
         for _, low in ipairs { 0, -1 } do
            local edges = torch.range(100 * low, 99):div(100):type(class.name)
            equal({ 1 }, { edges:histc(edges:size(1), low, 1):max() })
         end
         equal({ 1, 1 }, class.Tensor { 1 - (class.type == 'Float' and 2 ^ -24 or 2 ^ -53), 1 }:histc(2, 0, 2))
      end)
   end)

   support.each_class('Float', function(class)
      local T = class.Tensor

      it('find their own range in ' .. class.name, function()
         equal({ 2, 0, 1, 1 }, T { 1, 1.5, 3, 5 }:histc(4))
         equal({ 0, 2, 0, 0, 2, 0 }, { T { 7, 7 }:histc(3):totable(), T { 1e20, 1e20 }:histc(3):totable() })
         equal({ 1, 1, 0, 2 }, T { { 0, 2 }, { 3, 4 } }:bhistc(2))
         assert.equal(100, T { 1 }:histc():size(1))
      end)

      it('share long tensors of ' .. class.name .. ' out', function()
         local x = T(300000):copy(torch.range(1, 300000):remainder(3))
         assert.equal(x, torch.histc(x, x, 3))
         equal({ 1e5, 1e5, 1e5 }, x)
      end)

      it('skip NaN and refuse bad ranges of ' .. class.name, function()
         local x = T { 1, 0 / 0, 2 }
         equal({ 1, 1, 0, 0 }, { x:histc(2, 0, 3):totable(), T():histc(2, 0, 3):totable() })
         fails('not finite', x.histc, x)
         fails('backwards', x.histc, x, 2, 3, 0)
         fails('at least 1', x.histc, x, 0, 0, 3)
         fails('2d tensor', x.bhistc, x)
      end)
   end)
end)
