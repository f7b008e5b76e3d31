local support = require 'spec.support'
local slices = require 'spec.support.slices'
local close, equal, fails = support.assert_close, support.assert_equal, support.assert_error
local map, NAN, INF = slices.map, 0 / 0, math.huge

local SHAPES = { { 1 }, { 33, 5 }, { 2, 1025 }, { 3, 1, 7, 9 } }

describe('reductions', function()
   support.each_class('all', function(class)
      local function kept(z) return class.complex and z or z[1] end

      it('add up and multiply ' .. class.name, function()
         local rng = support.rng(1)
         slices.each_case(rng, class, SHAPES, nil, function(x, dim, label)
            local sums = map(slices.of(x, dim), slices.sum)
            if slices.fit(sums, class) then
               close(map(sums, slices.stored, class), x:sum(dim), 10 * class.tolerance, label)
            else
               fails('does not fit', x.sum, x, dim)
            end
            close(kept(slices.sum(sums)), x:sum(), 10 * class.tolerance, label)
            close(kept(slices.mean(slices.of(x)[1])), x:mean(), class.tolerance + 1e-15, label)
         end)
         slices.each_case(rng, class, { { 33, 70 } }, slices.factors, function(x, dim, label)
            local function product(slice) return slices.running(slice, slices.times)[#slice] end
            equal(map(map(slices.of(x, dim), product), slices.stored, class), x:prod(dim), label)
            equal(kept(product(slices.of(x)[1])), x:prod(), label)
         end)
      end)

      it('find the first extremes of ' .. class.name, function()
         local function whole_numbers(rng, _, sizes)
            local x = class.Tensor(unpack(sizes))
            sizes = class.complex and { x:nElement(), 2 } or sizes
            return x:copy(support.random(rng, support.class(class.unsigned and 'Byte' or 'Int'), sizes))
         end
         local name = class.cuda == (class.type < 'I') and 'max' or 'min'
         local function key(z) return (name == 'max' and 1 or -1) * (class.complex and z[1] ^ 2 + z[2] ^ 2 or z[1]) end
         slices.each_case(support.rng(2), class, SHAPES, whole_numbers, function(x, dim, label)
            local values, indices = x[name](x, dim)
            assert.equal(torch.type(class.Long()), torch.type(indices))
            values, indices = slices.of(values)[1], support.flat(indices)
            local overall = -INF
            for i, slice in ipairs(slices.of(x, dim)) do
               local best = 1
               for at, z in ipairs(slice) do best = key(z) > key(slice[best]) and at or best end
               overall = math.max(overall, key(slice[best]))
               assert.same({ key(slice[best]), slice[indices[i]] }, { key(values[i]), values[i] }, label)
               assert(class.complex or indices[i] == best, label)
            end
            assert.equal(overall, key(support.flat(x[name](x))), label)
         end)
      end)

      it('pair the elements of two ' .. class.name, function()
         local rng = support.rng(3)
         local x, y = support.random(rng, class, { 6, 175 }), support.random(rng, class, { 1051 }):narrow(1, 2, 1050)
         local partners, total = slices.of(y)[1], { 0, 0 }
         for i, z in ipairs(slices.of(x)[1]) do
            total = slices.plus(total, slices.times(z, { partners[i][1], -partners[i][2] }))
         end
         close(kept(total), x:dot(y), 10 * class.tolerance)
         close(kept(total), x:view(-1) * y, 10 * class.tolerance)
         close(kept(total), torch.dot(support.scramble(rng, x), y), 10 * class.tolerance)
         local twin = support.scramble(rng, x)
         assert.same({ true, false }, { x:equal(twin), x:equal(x:view(-1)) })
         twin[{ 6, 175 }] = 10
         assert.is_false(x:equal(twin))
      end)
   end)

   support.each_class('inexact', function(class)
      local function real(value) return class.complex and { value, 0 } or value end

      it('measure the spread and size of ' .. class.name, function()
         local rng = support.rng(4)
         slices.each_case(rng, class, { { 1 }, { 33, 290 } }, nil, function(x, dim, label)
            local list, all = slices.of(x, dim), slices.of(x)[1]
            close(map(map(list, slices.mean), slices.stored, class), x:mean(dim), class.tolerance, label)
            close(map(list, slices.variance), x:var(dim), class.tolerance, label)
            local deviations = map(map(list, slices.variance, true), math.sqrt)
            close(deviations, x:std(dim, true), class.tolerance, label)
            close(slices.variance(all, true), x:var(true), class.tolerance, label)
            close(math.sqrt(slices.variance(all)), x:std(), class.tolerance, label)
         end)
         local x, y = support.random(rng, class, { 5, 300 }), support.random(rng, class, { 1500 })
         local partners, differences = slices.of(y)[1], {}
         for i, z in ipairs(slices.of(x)[1]) do
            differences[i] = slices.plus(z, slices.times(partners[i], { -1, 0 }))
         end
         for _, p in ipairs { 0, 1, 2, 3.5, INF } do
            close(map(map(slices.of(x, 2), slices.norm, p), real), x:norm(p, 2), class.tolerance, 'p = ' .. p)
            close(slices.norm(differences, p), x:dist(y, p), class.tolerance, 'p = ' .. p)
         end
      end)

      it('limit the norms of sub-tensors of ' .. class.name, function()
         local x = support.random(support.rng(5), class, { 4, 6, 5 })
         x:select(2, 3):mul(0.01)
         local result = torch.renorm(x, 2, 2, 10)
         for i = 1, 6 do
            local before = slices.of(x:select(2, i))[1]
            local factor = { i == 3 and 1 or 10 / (slices.norm(before, 2) + 1e-7), 0 }
            close(map(map(before, slices.times, factor), slices.stored, class), result:select(2, i), class.tolerance)
         end
         assert.equal(x, x:renorm(2, 2, 10))
         equal(result, x)
      end)
   end)

   support.each_class('Float', function(class)
      local T = class.Tensor

      it('cover every shape of ' .. class.name, function()
         local shapes = { { 70000, 3 }, { 8, 20000 }, { 20000, 8 }, { 300, 1025 }, { 516, 260 }, { 2, 300001 } }
         for _, sizes in ipairs(shapes) do
            -- Element (i, j) is i % 5 + j % 7.
            local rows, columns = unpack(sizes)
            local parts = { torch.range(1, rows):remainder(5), torch.range(1, columns):remainder(7) }
            local x = T(rows, columns):copy(parts[1]:view(-1, 1):expand(rows, columns))
            x:add(T(1, columns):copy(parts[2]))
            for dim, own in ipairs(parts) do
               local values, total = own:totable(), 0
               for _, value in ipairs(values) do total = total + value end
               local other = parts[3 - dim]
               assert.equal(0, (x:sum(dim):double():view(-1) - (other * #values + total)):abs():max())
               local maxima, indices = x:max(dim)
               local peak = math.min(#values, dim == 1 and 4 or 6)
               assert.equal(0, (maxima:double():view(-1) - other - peak):abs():max())
               assert.same({ peak, peak }, { indices:min(), indices:max() })
               local variances = x:var(dim)
               local variance = slices.variance(slices.of(own)[1])
               close({ variance, variance }, { variances:min(), variances:max() }, 1e-5)
            end
            assert.equal(x:sum(), x:narrow(2, 1, 1):sum() + x:narrow(2, 2, columns - 1):sum())
         end
      end)

      it('are accurate and repeatable on long slices of ' .. class.name, function()
         local x, tenth = T(2 ^ 20 + 3):fill(0.1), T { 0.1 }[1]
         close(tenth * x:size(1), x:sum(), 2e-7)
         close({ tenth * 2 ^ 17 }, x:narrow(1, 1, 2 ^ 20):view(-1, 8):sum(1):narrow(2, 8, 1), 2e-7)
         assert.equal(0, x:var())
         x:uniform()
         local sums, threads = { x:sum(), x:var() }, torch.getnumthreads()
         torch.setnumthreads(threads + 1)
         local again = { x:sum(), x:var() }
         torch.setnumthreads(threads)
         assert.same(sums, again)
      end)

      it('do not lose the variance or the norm of ' .. class.name .. ' to their size', function()
         close({ 1, 1 }, { T { 10001, 10002, 10003 }:var(), T { { 10001, 10002, 10003 } }:var(2)[{ 1, 1 }] }, 1e-6)
         close({ 5, 5 }, { T { 3e30, 4e30 }:norm() / 1e30, T { 3e-30, 4e-30 }:norm() * 1e30 }, 1e-6)
         close(1e6, T { 1e6, 1 }:norm(10), 1e-6)
         close({ 9 ^ (1 / 3), 0 }, { T { 1e-20, 0, 2e-20 }:norm(3) * 1e20, T { 0, 0 }:norm(3) }, 1e-6)
         equal({ 2, 5 }, { T { -5, 2 }:norm(-INF), T { -5, 2 }:norm(INF) })
      end)

      it('let the first NaN win in ' .. class.name, function()
         local x = T(40, 5000):fill(-INF)
         equal({ -INF, 1 }, { x:max(), select(2, x:max(2)):max() })
         x[{ 7, 4500 }], x[{ 7, 4999 }], x[{ 30, 4500 }], x[{ 7, 1 }] = NAN, NAN, NAN, INF
         for _, extreme in ipairs { torch.min, torch.max } do
            local across, columns = extreme(x, 2)
            local down, rows = extreme(x, 1)
            equal({ NAN, NAN, NAN }, { extreme(x), across[{ 7, 1 }], down[{ 1, 4500 }] })
            equal({ 4500, 7 }, { columns[{ 7, 1 }], rows[{ 1, 4500 }] })
         end
         assert.same({ false, true }, { x:equal(x), x[1]:equal(x[2]) })
      end)

      it('write into any result of ' .. class.name, function()
         local x, m = T { { 1, 5 }, { 4, 2 } }, T(2, 3):zero()
         local column, indices = m:select(2, 2), torch.LongTensor()
         assert.equal(column, torch.sum(column, x, 2))
         equal({ { 0, 6, 0 }, { 0, 6, 0 } }, m)
         assert.same({ x, indices }, { torch.max(x, indices, x, 1) })
         equal({ 4, 5, 2, 1 }, { x:totable(), indices:totable() })
         equal({ 12, 15 }, x:expand(3, 2):sum(1))
         assert.equal(3, T { { 1, 9, 9 }, { 9, 2, 9 } }:t():trace())
      end)

      it('treat empty tensors and bad arguments of ' .. class.name, function()
         assert.same({ 0, 1, 0, 0, true }, { T():sum(), T():prod(), T():norm(), T():dot(T()), T():equal(T()) })
         for _, name in ipairs { 'min', 'max', 'mean', 'var', 'all', 'any' } do fails('empty', torch[name], T()) end
         local x = T(2, 3):fill(1)
         fails('dimension 3 out of range', x.sum, x, 3)
         fails('dimension 3 out of range', x.renorm, x, 2, 3, 1)
         fails('[2 x 3] and [5]', x.dot, x, T(5))
         fails('NaN', x.norm, x, NAN)
         fails('non-positive', x.renorm, x, 0, 1, 1)
         fails('2 dimensions', x.renorm, x[1], 2, 1, 1)
         fails('matrix', x.trace, x[1])
         fails('too large', x.sum, T(1, 1):expand(2 ^ 25, 2 ^ 25))
      end)
   end)

   support.each_class('Byte', function(class)
      it('count in 64 bits for ' .. class.name, function()
         local x = class.Tensor(3000):fill(255)
         assert.same({ 765000, 3000 * 255 ^ 2, 255, true }, { x:sum(), x:dot(x), x:mean(1)[1], x:all() })
         x[2999] = 0
         assert.same({ false, true, false }, { x:all(), x:any(), x:zero():any() })
         local longs = class.Long { 2 ^ 53, 1 }
         assert.equal(1, longs:sum(1):csub(2 ^ 53)[1])
      end)

      it('reach past 2^31 elements of ' .. class.name .. ' #large', function()
         local count = 2 ^ 31 + 8
         local x = class.Tensor(count):fill(1)
         x[count - 1] = 9
         assert.same({ count + 8, count - 1 }, { x:sum(), select(2, x:max(1))[1] })
         assert.equal(2 ^ 28 + 1, select(2, x:view(-1, 8):max(1))[{ 1, 7 }])
         x:zero()
         x[1], x[count - 1] = 7, 9
         assert.same({ 7, 16 }, { x:cumsum(x, 1)[count - 2], x[count] })
      end)
   end)

   support.each_class('ZFloat', function(class)
      it('follow the conventions for ' .. class.name, function()
         local function complex(pairs) return class.Tensor(#pairs):copy(torch.FloatTensor(pairs)) end
         local z, real = complex { { 3, 4 }, { 0, -12 } }, class.cuda and torch.CudaTensor or torch.FloatTensor
         equal({ 11, 2 }, complex { { 1, 2 } }:dot(complex { { 3, 4 } }))
         equal({ 3, -8, 3, -20 }, { z:sum(), z:dot(real { 1, 2 }) })
         equal({ 17, 13, 13 }, { z:normall(1), z:normall(), z:norm(2) })
         equal({ 5, 0, 12, 0 }, class.Tensor():normDim(z:view(2, 1), 2, 1))
         equal({ 13 }, torch.norm(real(), z, 2, 1))
      end)
   end)

   it('round short host slices as Torch7 does', function()
      -- It adds floats up in a double along a stride of 1, and otherwise in a float.
      local x = torch.FloatTensor { { 2 ^ 24, 1, 1 }, { 1, 0, 0 }, { 1, 0, 0 } }
      assert.same({ 2 ^ 24 + 2, 2 ^ 24 }, { x:sum(2)[{ 1, 1 }], x:sum(1)[{ 1, 1 }] })
      assert.equal(0.1 + 0.2 + 0.3 + 0.4, torch.DoubleTensor { { 0.1, 0.3 }, { 0.2, 0.4 } }:t():sum())
   end)
end)
