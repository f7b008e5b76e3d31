local model = require 'spec.support.model'
local support = require 'spec.support'

local assert_equal, assert_close, assert_error = support.assert_equal, support.assert_close, support.assert_error

local function wrapped(class, number)
   if class.bits ~= 8 and class.bits ~= 16 then return number end
   local shift = class.unsigned and 0 or 2 ^ (class.bits - 1)
   return (number + shift) % 2 ^ class.bits - shift
end

local function product(a, b)
   if not a[2] then return { a[1] * b[1] } end
   return { a[1] * b[1] - a[2] * b[2], a[1] * b[2] + a[2] * b[1] }
end

local function sequence(class, count, term)
   local list = {}
   for i = 1, count do list[i] = { term(i - 1), class.complex and 0 or nil } end
   return list
end

describe('construction', function()
   for seed, class in ipairs(support.classes 'all') do
      local T, rng = class.Tensor, support.rng(seed)
      local function number(value) return { value, class.complex and 0 or nil } end

      describe('of a ' .. class.name, function()
         it('counts through a range', function()
            local count = class.type == 'BFloat16' and 254 or 1025
            assert_equal(sequence(class, count, function(i) return wrapped(class, 3 + i) end), T():range(3, count + 2))
            assert_equal(sequence(class, 4, function(i) return 20 - 3 * i end), T(9):narrow(1, 2, 4):range(20, 10, -3))
            assert_equal(number(5), torch.range(T(), 5, 5, -1))
         end)

         if class.inexact then
            it('spaces numbers evenly', function()
               local falling = sequence(class, 33, function(i) return 1 - i / 8 end)
               local powers = sequence(class, 100, function(i) return 10 ^ (i / 33) end)
               assert_close(falling, T():linspace(1, -3, 33), class.tolerance)
               assert_close(powers, T():logspace(0, 3), class.tolerance)
            end)
         end

         it('keeps diagonals and triangles', function()
            local rows, columns = rng { 1, 5, 33 }, rng { 1, 7, 40 }
            local x = model.random(rng, class, { rows, columns })
            local list = model.of(x)
            for _, k in ipairs { 0, 2, -1, -rows, 2 ^ 62 } do
               local lower, upper, identity, diagonal = model.new(list.sizes), model.new(list.sizes), {}, {}
               model.each(list, function(at, place)
                  local above = at[2] - at[1]
                  lower[place] = above <= k and list[place] or number(0)
                  upper[place] = above >= k and list[place] or number(0)
                  identity[place] = number(above == 0 and 1 or 0)
                  if above == k then diagonal[#diagonal + 1] = list[place] end
               end)
               model.assert_same(lower, x:tril(k), 'tril')
               local copy = x:clone()
               model.assert_same(upper, copy:triu(copy, k), 'triu')
               assert_equal(diagonal, x:diag(k), 'diag')
               assert_equal(identity, T():eye(rows, columns), 'eye')
            end
            assert_equal(T { { 0, 0, 0 }, { 4, 0, 0 }, { 0, 5, 0 } }, torch.diag(T { 4, 5 }, -1))
         end)

         it('takes cross products along any dimension', function()
            local sizes = model.random_sizes(rng)
            local dim = rng(#sizes)
            sizes[dim] = 3
            local x, y = model.random(rng, class, sizes), model.random(rng, class, sizes)
            local left, right, expected = model.of(x), model.of(y), model.new(sizes)
            model.each(expected, function(at, place)
               local next = model.place(left, at, dim, at[dim] % 3 + 1)
               local last = model.place(left, at, dim, (at[dim] + 1) % 3 + 1)
               local a, b = product(left[next], right[last]), product(left[last], right[next])
               expected[place] = { wrapped(class, a[1] - b[1]), a[2] and a[2] - b[2] }
            end)
            model.assert_same(expected, torch.cross(x, y, dim))
            model.assert_same(expected, x:cross(x, y, dim))
         end)

         it('matches rows by squared distance', function()
            local height, width = rng { 1, 9 }, rng { 3, 130, 520 }
            local x, y = model.random(rng, class, { height, 2, 2 }), model.random(rng, class, { width, 4 })
            local left, right, depth = support.flat(x), support.flat(y), class.complex and 8 or 4
            local expected = model.new { height, width }
            model.each(expected, function(at, place)
               local sum = 0
               for k = 1, depth do sum = sum + (left[(at[1] - 1) * depth + k] - right[(at[2] - 1) * depth + k]) ^ 2 end
               expected[place] = number(wrapped(class, 2 * sum))
            end)
            model.assert_same(expected, torch.match(x, y, 2))
         end)
      end)
   end

   support.each_class('Float', function(class)
      local T = class.Tensor

      it('fills a ' .. class.name .. ' of the right count through its own shape and strides', function()
         local x = T(2, 3):zero()
         x:narrow(2, 2, 2):range(1, 4)
         assert_equal(T { { 0, 1, 2 }, { 0, 3, 4 } }, x)
         assert_equal(T { { 0, 2, 4 }, { 6, 8, 10 } }, x:linspace(0, 10, 6))
         x:narrow(2, 1, 2):eye(2)
         assert_equal(T { { 1, 0, 4 }, { 0, 1, 10 } }, x)
      end)

      it('refuses what makes no ' .. class.name, function()
         local x = T { 1, 2 }
         assert_error('step must be a non-null number', x.range, x, 1, 2, 0)
         assert_error('incoherent with step sign', x.range, x, 2, 1)
         assert_error('finite numbers', x.range, x, 1, 0 / 0)
         assert_error('overflows', x.range, x, 0, 1, 1e-300)
         assert_error('invalid number of points', x.linspace, x, 0, 1, 1)
         assert_error('invalid number of points', x.logspace, x, 0, 1, -3)
         assert_error('0 rows', x.eye, x, 0)
         assert_error('overflows', x.diag, x, 2 ^ 53)
         assert_error('matrix or a vector expected', torch.diag, T(1, 1, 1))
         assert_error('expected a matrix', torch.tril, x)
         assert_error('no dimension of size 3', torch.cross, x, x)
         assert_error('dimension 1 does not have size 3', torch.cross, x, x, 1)
         assert_error('inconsistent tensor sizes', torch.cross, T(3), x)
         assert_error('same inner vector dim', torch.match, T(2, 3), x)
         assert_error('empty', torch.match, T(), x)
         assert_equal({ 1, 2 }, x)
      end)
   end)

   it('keeps Longs exact past 2^53', function()
      for _, class in ipairs(support.classes 'Long') do
         local x = class.Tensor():range(2 ^ 60, 2 ^ 60 + 1024, 341)
         assert_equal({ 0, 341, 682, 1023 }, x:add(-2 ^ 60))
      end
   end)

   it('spaces complex numbers', function()
      for _, class in ipairs(support.classes 'ZDouble') do
         assert_equal({ 0, 0, 0, 1, 0, 2 }, class.Tensor():linspace(0, 2i, 3))
         local angle = math.log(10)
         assert_close({ 1, 0, math.cos(angle), math.sin(angle) }, class.Tensor():logspace(0, 1i, 2), 1e-12)
      end
   end)
end)

describe('a range with a decimal step', function()
   support.each_class('Float Double', function(class)
      local function count(...) return class.Tensor():range(...):size(1) end

      it('reaches its end, and no further, in ' .. class.name, function()
         for n = 1, 900, 7 do
            assert.equal(n, count(0.01, n * 0.01, 0.01))
            assert.same({ n + 1, n + 1 }, { count(0, n / 10, 0.1), count(n / 10, 0, -0.1) })
            assert.same({ n + 1, n }, { count(1000, 1000 + n / 1000, 0.001), count(0, n / 10 - 1e-9, 0.1) })
         end
         assert.same({ 4, 1 }, { count(0, 0.3, 0.1), count(1e15, 1e15 + 99999, 1e5) })
      end)
   end)
end)
