-- What the seeded calls of numpy_spec.lua do not reach: edges, sharing, and what is refused.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local assert_equal, assert_close, fails = support.assert_equal, support.assert_close, support.assert_error
local INF, NAN = math.huge, 0 / 0

local function sizes(x) return x:size():totable() end

support.each_class('Double', function(class)
   local T, L, B = class.Tensor, class.Long, class.Byte
   local function matrix() return T { { 1, 5, 3 }, { 4, 2, 6 } } end

   describe('dimensions of ' .. class.name, function()
      it('count back from -1 wherever they count from 1', function()
         local x, indices = T():range(1, 24):view(2, 3, 4), L { 2, 1 }
         local calls = {
            function(d) return x:size(d), x:stride(d) end,
            function(d) return x:narrow(d, 2, 1), x:select(d, 2), x:transpose(1, d), x:unfold(d, 2, 1) end,
            function(d) return x:narrow(2, 1, 1):squeeze(d), x:permute(d, 1, 3), x:split(2, d)[2], x:chunk(3, d)[2] end,
            function(d) return x:prod(d), x:norm(1, d), x:cumsum(d), x:softmax(d) end,
            function(d) return torch.renorm(x, 2, d, 1), x:max(d) end,
            function(d) return x:sort(d, true), x:topk(2, d), x:kthvalue(2, d), x:median(d), x:mode(d) end,
            function(d) return x:index(d, indices), x:clone():indexFill(d, indices, 0), torch.cat(x, x, d) end,
            function(d) return x:gather(d, L(2, 1, 4):fill(3)), x:fftn { dims = d }, torch.fftshift(x, { d }) end,
            function(d) return torch.sum(T(7), x, d), T(7):mean(x, d) end,
         }
         for _, call in ipairs(calls) do
            local wanted = { call(2) }
            for number, result in ipairs { call(-2) } do assert_equal(wanted[number], result) end
         end
      end)

      it("keep Torch7's meaning in cross", function()
         local x, y = T():eye(3), T { { 0, 1, 0 }, { 0, 0, 1 }, { 1, 0, 0 } }
         assert_equal(torch.cross(x, y, 1), torch.cross(x, y, -1))
      end)

      it('say how they count when one is out of range', function()
         local x = matrix()
         for _, dim in ipairs { 0, 3, -3 } do
            local message = ('dimension %d out of range of 2D tensor: dimensions count from 1 to 2'):format(dim)
            for _, name in ipairs { 'size', 'sum', 'argmax', 'flip', 'cumsum', 'flatten' } do
               fails(message, x[name], x, dim)
            end
            fails('count from 1 to 2', x.index, x, dim, L { 1 })
         end
         fails('from 1 to 3', x.unsqueeze, x, 4)
         fails('from 1 to 3', torch.stack, { x }, -4)
         fails('an empty tensor has no dimensions', x.sum, T(), -1)
         fails('dimension 2 is listed twice', x.sum, x, { 2, -1 })
         fails('a list of dimensions expected', x.sum, x, { dim = 1 })
      end)
   end)

   describe('keys of ' .. class.name, function()
      it('mix a tensor with numbers and ranges', function()
         local x = T():range(1, 24):view(2, 3, 4)
         assert_equal(T { { 22, 23 }, { 14, 15 } }, x[{ 2, torch.LongTensor { 3, 1 }, { 2, 3 } }])
         assert_equal(T { 24 }, x[{ B { { 0 }, { 1 } }, -1, -1 }])
         x[{ {}, torch.ByteTensor { 1, 0, 1 }, 1 }] = torch.IntTensor { -1, -2 }
         assert_equal({ { -1, 5, -2 }, { -1, 17, -2 } }, x:select(3, 1))
      end)

      it('read a source that they overwrite as it was', function()
         local x = T { 1, 2, 3 }
         x[{ L { 3, 1, 2 } }] = x
         assert_equal({ 2, 3, 1 }, x)
      end)

      it('refuse what names no slices', function()
         local x = matrix()
         local function get(key) return x[key] end
         fails('must be a vector as long, not [3]', get, { B { 1, 0, 1 } })
         fails('must be a vector as long, not [2 x 3]', get, { x:gt(2) })
         fails('convert indices with :long()', get, { T { 1 } })
         fails('for indices, write x[{key}]', get, torch.LongTensor { 1 })
         fails('x[{key}] chooses slices', get, B { 1, 0 })
         fails('only one dimension', get, { L { 1 }, L { 1 } })
         fails('not between 1 and 2', get, { torch.LongTensor { 0 } })
         fails('not between 1 and 2', function() return torch.ones(2)[{ L { 2 ^ 40 } }] end)
         fails('index 4 out of range', x.index, x, 2, { 1, 4 })
         fails('[1 x 3] cannot be set to [2]', function() x[{ L { 1 } }] = T { 1, 2 } end)
         assert_equal(matrix(), x)
      end)
   end)

   describe("NumPy's functions of " .. class.name, function()
      it('share memory only in views', function()
         local x, axis = matrix(), T { 1, 2 }
         for _, copy in ipairs { x:flip {}, x:roll(0), x:pad(0), x:diff(0), x:t():flatten(), x[{ L { 1 } }] } do
            copy:zero()
         end
         torch.meshgrid(axis, axis):zero()
         assert_equal({ matrix():totable(), { 1, 2 } }, { x:totable(), axis:totable() })
         x:flatten()[2], x:unsqueeze(1)[{ 1, 2, 1 }] = 0, 0
         assert_equal({ 1, 0, 3, 0, 2, 6 }, x)
         assert_equal({ 3, 0, 1, 6, 2, 0 }, torch.flip(x, x, 2))
      end)

      it('search one row for millions of values', function()
         for _, length in ipairs { 1, 700, 5001 } do
            local sorted, values = T():range(1, length), T(2 ^ 20 + 3):uniform(-3, 2 * length + 6):floor():div(2)
            assert.is_true(sorted:searchsorted(values):typeAs(values):equal(torch.ceil(values):clamp(1, length + 1)))
            local after = torch.floor(values):add(1):clamp(1, length + 1)
            assert.is_true(sorted:searchsorted(values, 'right'):typeAs(values):equal(after))
         end
      end)

      it('take empty tensors', function()
         local none = T()
         for _, result in ipairs {
            none:flip(), none:roll(1), none:diff(), none:flatten(), none:isnan(), none:unique(),
            torch.where(B(), none, 1), T { 1 }:searchsorted(none), L():bincount(), T { 1 }:quantile {}, T { 1 }:diff(),
            T { 1 }:index(1, L()),
            torch.stack { none, none }, (torch.meshgrid(T { 1 }, none)),
         } do
            assert.equal(0, result:dim())
         end
         assert.same({ -INF, true, 1 }, { none:logsumexp(), none:allclose(0), none:searchsorted(5) })
         assert_equal({ 0, 0 }, L():bincount(2))
      end)

      it('broadcast equal counts', function()
         local column, row = T { { 1 }, { 2 } }, T { { 1, 2 } }
         assert_equal({ 1, 0, 0, 1 }, column:isclose(row))
         assert_equal({ 1, 2, 2, 2 }, torch.where(row:eq(1), column, row))
         fails('[2 x 3] and [3 x 2]', torch.allclose, matrix(), matrix():t())
      end)

      it('compare with numbers and with other classes', function()
         assert.is_true(T { 0.1, 0.1 }:allclose(0.1, 0, 0))
         assert.same({ true, false }, { T { 0.1 }:allclose(torch.FloatTensor { 0.1 }), L { 1 }:allclose(1.5) })
         assert.same({ true, false, true }, { torch.isnan(NAN), torch.isfinite(INF), torch.isinf(-INF) })
         local chosen = torch.where(B { 1, 0 }, 0.5, -1)
         assert.equal(class.cuda and 'torch.CudaTensor' or 'torch.DoubleTensor', chosen:type())
         assert_equal({ 0.5, -1 }, chosen)
      end)

      it('keep to the limit at infinities', function()
         local rows = T { { -INF, -INF }, { INF, INF }, { 1000, 1000 } }
         assert_close({ -INF, INF, 1000 + math.log(2) }, rows:logsumexp(2), 1e-15)
         assert_equal({ 1, INF, INF }, T { 1, INF }:quantile(T { 0, 0.5, 1 }))
      end)

      it('give determinants whose partial products are out of range', function()
         assert_close(-6, T { 1e200, 2e200, -1e-200, 3e-200 }:diag():det(), 1e-14)
         assert_equal({ 0, NAN, -1 }, T { { 1, 2, 2, 4 }, { 0, NAN, 1, 1 }, { 0, 1, 1, 0 } }:view(3, 2, 2):det())
      end)

      it('give the determinants of large matrices', function()
         for _, side in ipairs { 33, 70, 250 } do
            -- The determinant of I + u v' is 1 + v' u, and rolling the rows by one is side - 1 swaps.
            local rng = support.rng(side)
            local u, v = support.random(rng, class, { side }), support.random(rng, class, { side })
            local a = torch.addr(T():eye(side), u, v)
            assert_close((1 + u:dot(v)) * (-1) ^ (side - 1), a:roll(1, 1):det(), 1e-9)
            a[side] = 0
            assert.equal(0, a:det())
         end
      end)

      it('cut off small singular values in pinv', function()
         assert_close(T { { 0.04, 0.08 }, { 0.08, 0.16 } }, T { { 1, 2 }, { 2, 4 } }:pinv(), 1e-14)
         assert_close(T { { 1, 0 }, { 0, 1000 } }, T { 1, 0.001 }:diag():pinv(), 1e-14)
         assert_close(T { { 1, 0 }, { 0, 0 } }, T { 1, 0.001 }:diag():pinv(0.01), 1e-14)
         assert_equal(T(3, 2):zero(), T(2, 3):zero():pinv())
      end)

      it('name what is wrong', function()
         local x = matrix()
         fails('bins count from 1, but there is a 0', torch.bincount, L { 1, 0 })
         fails('[2] and [1]', torch.bincount, L { 1, 2 }, T { 1 })
         fails('50 is out of range', x.quantile, x, 50)
         fails('a sorted vector expected', x.searchsorted, x, 1)
         fails('left | right', x.searchsorted, x[1], 1, 'up')
         fails("'index', 'inverse' or 'counts'", x.unique, x, { return_counts = true })
         fails('one shape: [2 x 3] and [3]', torch.stack, { x, x[1] })
         fails('comes after', x.flatten, x, 2, 1)
         fails('3 shifts for 2 dimensions', x.roll, x, { 1, 2, 3 }, { 1, 2 })
         fails('{before, after}', x.pad, x, { 1, 1, 2, 2 })
         fails('negative', x.pad, x, -1)
         fails('reflect', x.pad, x, 1, 'replicate')
         fails('as many pairs', x.pad, x, { { 1 }, { 1 }, { 1 } })
         fails("'xy' or 'ij'", torch.meshgrid, x[1], { indexing = 'yx' })
         fails('cannot be 0', x.fftfreq, T(), 4, 0)
         fails('[2 x 3] has rows of 3, and [2 x 3] has columns of 2', torch.matmul, x, x)
         fails('do not broadcast: [2 x 1 x 1] and [3 x 1 x 1]', torch.matmul, T(2, 1, 1), T(3, 1, 1))
         fails('should be square', x.det, x)
         fails('not finite', x.pinv, T { { NAN } })
         fails('cpow', function() return x ^ x end)
      end)
   end)
end)

support.each_class('BFloat16', function(class)
   it("NumPy's functions give a " .. class.name .. ' what they give floats', function()
      local values = torch.FloatTensor { { 3, -1, NAN }, { 2, 3, 0.5 } }
      local function results(x)
         local square = x[{ {}, { 1, 2 } }]
         return {
            torch.where(x:isnan(), 7, x), x:pad(1, 2), x:flip(), x:diff(), x:unique(), x:argmax(2), x:quantile(0.75, 2),
            x[2]:sort():searchsorted(x), x:logsumexp(1), x:isclose(3), square:det(), square:pinv(), 2 / x, x ^ 2,
         }
      end
      local wanted = results(values)
      for number, result in ipairs(results(values:type(class.name))) do
         assert_close(wanted[number], result, class.tolerance, 'result ' .. number)
      end
   end)
end)

describe('complex numbers', function()
   it('have a real spread, unless a complex result is given', function()
      local z = torch.ZFloatTensor { { 1 + 1i, -1 - 1i } }
      assert.same({ 4, 2 }, { z:var(), z:std() })
      assert.same({ 1, 1 }, sizes(z:std(2)))
      assert_equal({ 4, 0 }, torch.ZFloatTensor():var(z, 2))
   end)

   it('are saved in t7, each with its precision', function()
      local single = require('ztorch.fcomplex').tocomplex(0.1 - 2i)
      for _, format in ipairs { 'binary', 'ascii' } do
         local loaded = torch.deserialize(torch.serialize({ 0.1 + 3i, single, single, 'end' }, format), format)
         assert_equal({ 0.1, 3, single.re, -2, single.re, -2 }, { unpack(loaded, 1, 3) })
         assert.is_true(require('ffi').istype(single, loaded[3]))
         assert.equal('end', loaded[4])
      end
   end)

   it('are saved in npz', function()
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      rcutorch.savenpz(path, { phase = 1 - 2i })
      assert_equal({ 1, -2 }, rcutorch.loadnpz(path).phase)
   end)
end)
