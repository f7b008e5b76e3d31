local support = require 'spec.support'
local bit = require 'bit'

local function trunc(x) return x < 0 and math.ceil(x) or math.floor(x) end

-- { with a number, with a tensor, reference }
local BINARY = {
   { 'add', 'add', function(x, y) return x + y end }, { 'csub', 'csub', function(x, y) return x - y end },
   { 'mul', 'cmul', function(x, y) return x * y end }, { 'div', 'cdiv', function(x, y) return trunc(x / y) end },
   { 'pow', 'cpow', function(x, y) return x ^ y end }, { 'fmod', 'cfmod', math.fmod },
   { 'remainder', 'cremainder', function(x, y) return x % y end },
   { 'cmax', 'cmax', math.max }, { 'lshift', 'clshift', function(x, y) return x * 2 ^ y end },
   { 'bitand', 'cbitand', bit.band }, { 'bitor', 'cbitor', bit.bor }, { 'bitxor', 'cbitxor', bit.bxor },
}

local COMPARISONS = {
   lt = { 1, 0, 0 }, le = { 1, 1, 0 }, gt = { 0, 0, 1 }, ge = { 0, 1, 1 }, eq = { 0, 1, 0 }, ne = { 1, 0, 1 },
}

support.each_class('integer', function(class)
   describe('pointwise maths on ' .. class.name, function()
      local rng, T = support.rng(2), class.Tensor
      local function wrap(value)
         if class.bits == 64 then return value end
         local least = class.unsigned and 0 or -2 ^ (class.bits - 1)
         return (value - least) % 2 ^ class.bits + least
      end

      it('wraps the exact result', function()
         local x = support.random(rng, class, { 70 }, class.unsigned and 0 or -120, 120)
         local y = support.random(rng, class, { 70 }, 1, 6)
         local xs, ys = support.flat(x), support.flat(y)
         for _, case in ipairs(BINARY) do
            local by_number, by_tensor = {}, {}
            for i = 1, #xs do by_number[i], by_tensor[i] = wrap(case[3](xs[i], 5)), wrap(case[3](xs[i], ys[i])) end
            support.assert_equal(by_number, torch[case[1]](x, 5), case[1])
            support.assert_equal(by_tensor, torch[case[2]](x, y), case[2])
         end
      end)

      it('truncates and wraps numbers', function()
         support.assert_equal({ wrap(500), wrap(500) }, T(2):fill(500.9))
         support.assert_equal({ wrap(-1), wrap(300) }, T(2):copy(torch.DoubleTensor { -1.5, 300.7 }))
      end)

      it('refuses a number that divides as zero, and changes nothing', function()
         local x = T { 6, 7 }
         for _, name in ipairs { 'div', 'fmod', 'remainder' } do
            support.assert_error('division by zero', x[name], x, 0.5)
         end
         support.assert_equal({ 6, 7 }, x)
      end)

      it('survives the quotient that overflows, and long shifts', function()
         local least = class.unsigned and 0 or -2 ^ (class.bits - 1)
         support.assert_equal({ least }, torch.div(T { least }, -1))
         support.assert_equal({ 0 }, torch.fmod(T { least }, -1))
         support.assert_equal({ 0, 3 }, torch.crshift(T { 100, 100 }, T { 100, 5 }))
      end)

      if class.bits == 64 then
         it('stays exact past 2^53', function()
            support.assert_equal({ 1 }, T { 2 ^ 53 }:add(1):csub(T { 2 ^ 53 }))
            support.assert_equal({ 1 }, T(1):fill(9007199254740993LL):gt(2 ^ 53))
         end)
      end
   end)
end)

support.each_class('Int Float', function(class)
   describe('comparisons on ' .. class.name, function()
      it('give masks, or write into the class of their operands', function()
         local x = class.Tensor { 1, 2, 3 }
         for name, expected in pairs(COMPARISONS) do
            local mask = x[name](x, 2)
            assert.equal(torch.type(class.Byte()), mask:type())
            support.assert_equal(expected, mask, name)
            support.assert_equal(expected, torch[name](x.new(), x, x.new { 2, 2, 2 }), name)
         end
      end)
   end)
end)

describe('integers beside a number that their type does not hold', function()
   local TESTS = {
      lt = function(a, b) return a < b end, le = function(a, b) return a <= b end,
      gt = function(a, b) return a > b end, ge = function(a, b) return a >= b end,
      eq = function(a, b) return a == b end, ne = function(a, b) return a ~= b end,
   }

   support.each_class('integer', function(class)
      local span = 2 ^ math.min(class.bits, 53)
      local least = class.unsigned and 0 or -span / 2
      local greatest = least + span - 1
      local values = { least, class.unsigned and 2 or -1, 0, 1, greatest }

      it('are compared with it as it is, in ' .. class.name, function()
         for _, number in ipairs {
            1, 0.5, -0.5, 1.5, -1.5, least, least - 0.5, least - 1, greatest, greatest + 0.5, greatest + 1, span + 1,
            2 ^ 63, -2 ^ 64, 1e300, math.huge, -math.huge, 0 / 0,
         } do
            for name, test in pairs(TESTS) do
               local expected = {}
               for i, value in ipairs(values) do expected[i] = test(value, number) and 1 or 0 end
               support.assert_equal(expected, torch[name](class.Tensor(values), number), name .. ' ' .. number)
            end
         end
      end)

      it('are not limited by a bound beyond their range, in ' .. class.name, function()
         local x = class.Tensor(values)
         support.assert_equal(values, torch.clamp(x, least - 1, greatest + 1))
         support.assert_equal(values, torch.cmin(x, math.huge):cmax(-math.huge))
      end)
   end)

   support.each_class('Long', function(class)
      it('keep all 64 bits in ' .. class.name, function()
         local x = class.Tensor(2):fill(9223372036854775807LL)
         x[2] = 9223372036854775806LL
         support.assert_equal({ 1, 0, 1, 1 }, torch.cat(x:eq(9223372036854775807LL), x:lt(2 ^ 63)))
      end)
   end)
end)
