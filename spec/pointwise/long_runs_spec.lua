-- Host ops that take another way through long runs than through single elements, against plain Lua.
local ffi = require 'ffi'
local support = require 'spec.support'

local assert_equal, assert_close = support.assert_equal, support.assert_close

local function mapped(list, change)
   local changed = {}
   for i, value in ipairs(list) do changed[i] = change(value, i) end
   return changed
end

local function rounded(x) return tonumber(ffi.new('float', x)) end

describe('a long run on the host', function()
   for _, stem in ipairs { 'Byte', 'Char', 'Short', 'Int' } do
      it('of ' .. stem .. 's is divided exactly, up to the ends of the type', function()
         local class, rng = support.class(stem), support.rng(1)
         local least = class.unsigned and 0 or -2 ^ (class.bits - 1)
         local greatest = least + 2 ^ class.bits - 1
         local function wrapped(value) return (value - least) % 2 ^ class.bits + least end
         for _, divisor in ipairs(mapped({ 1, -1, 3, -7, 49, 107, greatest, greatest - 1, least + 1 }, wrapped)) do
            local values = { least, least + 1, greatest, 0 }
            for i = 5, 100 do
               local near = rng(least, greatest)
               values[i] = wrapped(near - math.fmod(near, divisor) + rng(-1, 1))
            end
            local x, y = class.Tensor(values), class.Tensor(#values):fill(divisor)
            local quotients = mapped(values, function(n) return wrapped((n - math.fmod(n, divisor)) / divisor) end)
            assert_equal(quotients, torch.div(x, divisor))
            assert_equal(quotients, torch.cdiv(x, y))
            assert_equal(mapped(values, function(n) return math.fmod(n, divisor) end), torch.cfmod(x, y))
            assert_equal(mapped(values, function(n) return n % divisor end), torch.remainder(x, divisor))
         end
      end)
   end

   it('of floats is truncated to 64 bits and then wrapped', function()
      for _, name in ipairs { 'FloatTensor', 'DoubleTensor' } do
         local x = torch[name](3000):fill(-300.9)
         x[2500], x[2501], x[2502] = 2 ^ 31, -2 ^ 33 - 2 ^ 12, 0 / 0
         local function ends(y) return { y[1], y[2499], y[2500], y[2501], y[2502], y[3000] } end
         assert.same({ -300, -300, 2 ^ 31, -2 ^ 33 - 2 ^ 12, 0, -300 }, ends(x:long()))
         assert.same({ -300, -300, -2 ^ 31, -2 ^ 12, 0, -300 }, ends(x:int()))
         assert.same({ 212, 212, 0, 0, 0, 212 }, ends(x:byte()))
      end
   end)

   it('of pixels is truncated, and wrapped where one is out of range', function()
      for odd, wrapped in pairs { [255.9] = 255, [256] = 0, [300.5] = 44, [-0.9] = 0, [-1] = 255, [2 ^ 40] = 0 } do
         local values, expected = {}, {}
         for i = 1, 300 do values[i], expected[i] = i % 256 + 0.75, i % 256 end
         values[100], expected[100] = odd, wrapped
         assert.same(expected, torch.FloatTensor(values):byte():totable())
      end
   end)

   it('becomes a table of plain numbers, whatever bits its NaNs have', function()
      local x = torch.range(1, 600):view(3, 200)
      ffi.cast('int64_t*', x:data())[399] = -0x58000 * 2 ^ 32
      local rows = x:totable()
      assert.same({ 3, 200, 1, 399, 600 }, { #rows, #rows[2], rows[1][1], rows[2][199], rows[3][200] })
      assert.same({ 'number', false }, { type(rows[2][200]), rows[2][200] == rows[2][200] })
   end)

   it('of angles gives each the same bits, whatever its neighbours are', function()
      local x = support.random(support.rng(2), support.class 'Float', { 100 }, -1000, 1000)
      for _, name in ipairs { 'sin', 'cos', 'tan' } do
         local with_huge = torch.cat(x, torch.FloatTensor { 1e20 })
         local values = torch[name](with_huge)
         assert_close(mapped(with_huge:totable(), math[name]), values, 1e-7)
         assert_equal(values:narrow(1, 1, 100), torch[name](x))
      end
   end)

   it('has a norm of any power', function()
      for _, stem in ipairs { 'Float', 'Double' } do
         local x = support.random(support.rng(3), support.class(stem), { 1500 }, -2, 2)
         x[7] = 0
         for _, power in ipairs { 0.5, 2.5, 3, 7, 15, 16 } do
            local sum = 0
            for _, value in ipairs(x:totable()) do sum = sum + math.abs(value) ^ power end
            assert_close(sum ^ (1 / power), x:norm(power), 1e-13)
         end
         assert.equal(0, x:norm(-1.5))
      end
   end)

   it('is searched to its end by equal, any and all', function()
      local function views(x) return { x, x:t(), x:narrow(2, 1, 699) } end
      local zeros, ones = torch.ByteTensor(900, 700):zero(), torch.ByteTensor(900, 700):fill(1)
      for _, at in ipairs { { 1, 1 }, { 94, 437 }, { 900, 699 } } do
         local few, most = zeros:clone(), ones:clone()
         few[at], most[at] = 1, 0
         for i = 1, 3 do
            local none, all, one, all_but_one = views(zeros)[i], views(ones)[i], views(few)[i], views(most)[i]
            assert.same({ false, true, true, false }, { none:any(), one:any(), all:all(), all_but_one:all() })
            assert.same({ false, true }, { one:equal(none), one:equal(one:clone()) })
         end
      end
   end)

   it('of random floats has the numbers that single draws give, and leaves the same state', function()
      for _, draw in ipairs { { 'normal', 0.5, 2 }, { 'exponential', 3 }, { 'bernoulli', 0.3 } } do
         local name, wanted, got = draw[1], {}, {}
         torch.manualSeed(4)
         for i = 1, 5004 do wanted[i] = rounded(torch[name](unpack(draw, 2))) end
         local state = torch.getRNGState()
         torch.manualSeed(4)
         for i, count in ipairs { 1, 2000, 3003 } do
            got[i] = torch.FloatTensor(count)
            got[i][name](got[i], unpack(draw, 2))
         end
         assert_equal(wanted, torch.cat(got))
         assert.is_true(state:equal(torch.getRNGState()))
      end
   end)

   it('gives an element of any rank as a stable sort would', function()
      local rng = support.rng(5)
      for _, x in ipairs {
         support.random(rng, support.class 'Float', { 9000 }), support.random(rng, support.class 'Long', { 9000 }),
         torch.range(9000, 1, -1), torch.Tensor(9000):fill(2),
      } do
         local values, indices = x:sort()
         for _, rank in ipairs { 300, 4500, 8999, 9000 } do
            local value, index = x:kthvalue(rank)
            assert.same({ values[rank], indices[rank] }, { value[1], index[1] })
         end
      end
   end)
end)
