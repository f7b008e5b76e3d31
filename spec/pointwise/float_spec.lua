local support = require 'spec.support'
local ffi = require 'ffi'

ffi.cdef 'double erf(double); double log1p(double); double asinh(double); double acosh(double); double atanh(double);'
local libm = ffi.load 'libm.so.6'

local function trunc(x) return x < 0 and math.ceil(x) or math.floor(x) end

-- name = { reference, lowest input, highest input }
local UNARY = {
   neg = { function(x) return -x end }, abs = { math.abs }, cinv = { function(x) return 1 / x end, 0.5 },
   sign = { function(x) return x > 0 and 1 or x < 0 and -1 or 0 end },
   sqrt = { math.sqrt, 0 }, rsqrt = { function(x) return x ^ -0.5 end, 0.1 }, exp = { math.exp },
   log = { math.log, 0.1 }, log10 = { math.log10, 0.1 }, log1p = { libm.log1p, -0.5 }, erf = { libm.erf },
   sigmoid = { function(x) return 1 / (1 + math.exp(-x)) end },
   gelu = { function(x) return x * (1 + libm.erf(x / math.sqrt(2))) / 2 end },
   geluTanh = { function(x) return x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3))) / 2 end },
   sin = { math.sin }, cos = { math.cos }, tan = { math.tan, -1.4, 1.4 },
   asin = { math.asin, -1, 1 }, acos = { math.acos, -1, 1 }, atan = { math.atan },
   sinh = { math.sinh }, cosh = { math.cosh }, tanh = { math.tanh },
   asinh = { libm.asinh }, acosh = { libm.acosh, 1 }, atanh = { libm.atanh, -0.9, 0.9 },
   floor = { math.floor }, ceil = { math.ceil }, trunc = { trunc }, frac = { function(x) return x - trunc(x) end },
   round = { function(x) return trunc(x + (x < 0 and -0.5 or 0.5)) end },
}

-- { with a number, with a tensor, reference }
local BINARY = {
   { 'add', 'add', function(x, y) return x + y end }, { 'csub', 'csub', function(x, y) return x - y end },
   { 'mul', 'cmul', function(x, y) return x * y end }, { 'div', 'cdiv', function(x, y) return x / y end },
   { 'pow', 'cpow', function(x, y) return x ^ y end }, { 'fmod', 'cfmod', math.fmod },
   { 'cmax', 'cmax', math.max }, { 'cmin', 'cmin', math.min }, { false, 'atan2', math.atan2 },
   { 'lshift', 'clshift', function(x, y) return x * 2 ^ y end },
   { 'rshift', 'crshift', function(x, y) return x / 2 ^ y end },
}

local function map(f, ...)
   local lists, results = {}, {}
   for i, x in ipairs { ... } do lists[i] = support.flat(x) end
   for i = 1, #lists[1] do results[i] = f(lists[1][i], lists[2] and lists[2][i], lists[3] and lists[3][i]) end
   return results
end

support.each_class('float', function(class)
   describe('pointwise maths on ' .. class.name, function()
      local rng, T = support.rng(1), class.Tensor
      local function check(expected, actual, label) support.assert_close(expected, actual, class.tolerance, label) end

      it('has every function of one argument, in each call form', function()
         for name, case in pairs(UNARY) do
            local x = support.random(rng, class, { 3, 11 }, case[2] or -4, case[3] or 4)
            local expected, result = map(function(value) return case[1](value) end, x), T()
            check(expected, torch[name](x), name)
            assert.equal(result, torch[name](result, x))
            assert.same({ 3, 11 }, result:size():totable())
            check(expected, result, name)
            check(expected, T()[name](T(), x), name)
         end
      end)

      it('has every function of two arguments', function()
         local x, y = support.random(rng, class, { 37 }, 0.5, 3), support.random(rng, class, { 37 }, 0.5, 3)
         for _, case in ipairs(BINARY) do
            local by_number, by_tensor, f = unpack(case)
            if by_number then check(map(function(a) return f(a, 1.25) end, x), torch[by_number](x, 1.25), by_number) end
            check(map(function(a, b) return f(a, b) end, x, y), torch[by_tensor](x, y), by_tensor)
         end
         check(map(function(a) return 3 ^ a end, x), torch.pow(3, x))
         check(map(function(a, b) return a + 0.25 * (b - a) end, x, y), torch.lerp(x, y, 0.25))
      end)

      if class.type == 'Float' then
         it('rounds tan correctly near a pole', function()
            local x = support.random(rng, class, { 2000 }, 1.46, 1.68)
            support.assert_equal(torch.FloatTensor(map(function(a) return math.tan(a) end, x)), torch.tan(x))
         end)
      end

      it('takes the short way for simple powers', function()
         for _, exponent in ipairs { 1, 2, 3, 0.5, -0.5, -1, -2 } do
            check({ 4 ^ exponent, 0.25 ^ exponent }, T { 4, 0.25 }:pow(exponent), exponent)
         end
      end)

      it('reads each overload of add, addcmul and addcdiv', function()
         local x, y, z = T { 1, 2 }, T { 4, 6 }, T { 2, -3 }
         check({ 9, 14 }, x:clone():add(2, y))
         check({ 9, 14 }, T():add(x, 2, y))
         check({ -7, -10 }, torch.csub(x, 2, y))
         check({ 9, -16 }, x:clone():addcmul(y, z))
         check({ 5, -7 }, x:clone():addcmul(0.5, y, z))
         check({ 9, -16 }, T():addcmul(x, y, z))
         check({ 3, 0 }, torch.addcdiv(x, y, z))
         check({ 7, -4 }, torch.addcdiv(T(), x, 3, y, z))
         support.assert_error('sizes do not match', x.addcmul, x, y, T(3))
         support.assert_error('sizes do not match', x.addcdiv, x, 2, T(3), y)
      end)

      it('gives remainders the sign of the divisor, and fmod that of the dividend', function()
         check({ 1.5, 0.5 }, torch.remainder(T { 5.5, -5.5 }, 2))
         check({ -0.5, 0.5 }, torch.cremainder(T { 5.5, -5.5 }, T { -2, 2 }))
         check({ 1.5, -1.5 }, torch.mod(T { 5.5, -5.5 }, -2))
      end)

      it('lets NaN through cmax, cmin and clamp, and compares it as unequal', function()
         local x, y = T { 0 / 0, 1, 5 }, T { 2, 0 / 0, 3 }
         check({ 0 / 0, 0 / 0, 5 }, torch.cmax(x, y))
         check({ 0 / 0, 0 / 0, 3 }, torch.cmin(x, y))
         check({ 0 / 0, 2, 4 }, torch.clamp(x, 2, 4))
         check({ 0, 1, 1 }, x:eq(x))
      end)

      it('compares with a number as it would be stored', function()
         check({ 1, 0 }, T { 0.1, 0.2 }:eq(0.1))
      end)
   end)
end)

describe('pointwise functions of plain numbers', function()
   it('give numbers', function()
      assert.equal(math.exp(0.5), torch.exp(0.5))
      assert.equal(8, torch.pow(2, 3))
      assert.equal(3, torch.lerp(2, 6, 0.25))
   end)
end)
