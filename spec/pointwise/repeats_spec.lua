local support = require 'spec.support'

-- Views of a vector of 12 that repeat elements, with the positions that they cover.
local VIEWS = {
   expanded = { function(x) return x:sub(2, 4):view(3, 1):expand(3, 2) end, { 2, 3, 4 } },
   unfolded = { function(x) return x:sub(2, 8):unfold(1, 3, 2) end, { 2, 3, 4, 5, 6, 7, 8 } },
   ['unfolded twice'] = {
      function(x) return x:view(3, 4):sub(1, 3, 1, 3):unfold(1, 2, 1):unfold(2, 2, 1) end,
      { 1, 2, 3, 5, 6, 7, 9, 10, 11 },
   },
   tangled = { function(x) return x.new(x:storage(), 1, 2, 2, 2, 3, 2, 5) end, { 1, 3, 4, 6, 8, 9, 11 } },
}

local function squared(n) return n * n end
local OPS = {
   add = { function(x) x:add(1) end, function(n) return n + 1 end },
   neg = { function(x) x:neg() end, function(n) return -n end },
   pow = { function(x) x:pow(x, 2) end, squared },
   ['cmul by itself'] = { function(x) x:cmul(x) end, squared },
   lt = { function(x) x:lt(x, 3) end, function(n) return n < 3 and 1 or 0 end },
   fill = { function(x) x:fill(-5) end, function() return -5 end },
   apply = { function(x) x:apply(squared) end, squared },
   ['map with itself'] = { function(x) x:map(x, function(a, b) return a * b end) end, squared },
}

support.each_class('Int Half Float', function(class)
   local T = class.Tensor

   describe('a view of a ' .. class.name .. ' that repeats its elements', function()
      for shape, view in pairs(VIEWS) do
         it('changes each of them once if it is ' .. shape, function()
            for name, op in pairs(OPS) do
               local x, expected = T():range(1, 12), torch.range(1, 12):totable()
               for _, position in ipairs(view[2]) do expected[position] = op[2](position) end
               op[1](view[1](x))
               support.assert_equal(expected, x, name)
            end
         end)
      end

      it('is visited at every position by apply, which keeps what any visit stores', function()
         local x, seen = T { { 1 }, { 2 } }, {}
         x:expand(2, 2):apply(function(n)
            seen[#seen + 1] = n
            return #seen == 1 and 7 or nil
         end)
         support.assert_equal({ 1, 1, 2, 2, 7, 2 }, { seen, x:totable() })
      end)

      it('accumulates another tensor in map', function()
         support.assert_equal({ 6, 6, 6 }, T { 0 }:expand(3):map(T { 1, 2, 3 }, function(sum, n) return sum + n end))
      end)
   end)
end)

support.each_class('Float', function(class)
   describe('an expanded ' .. class.name, function()
      it('is scaled once by renorm', function()
         local x = class.Tensor { { 4 } }
         x:expand(2, 4):renorm(2, 1, 4)
         support.assert_close({ 2 }, x, 1e-6)
      end)

      it('is squared once by znorm', function()
         support.assert_equal({ 25, 0, 25, 0 }, support.class('Z' .. class.stem).Tensor { 3 + 4i }:expand(2):znorm())
      end)

      it('takes a random fill', function()
         local x = class.Tensor(500, 1):zero()
         x:expand(500, 8):bernoulli(0.25)
         support.assert_frequencies({ [0] = 0.75, [1] = 0.25 }, x)
      end)
   end)
end)
