local support = require 'spec.support'
local slices = require 'spec.support.slices'
local close, equal, fails = support.assert_close, support.assert_equal, support.assert_error
local map, INF = slices.map, math.huge

local function reals(slice) return map(slice, function(z) return z[1] end) end

local function log_softmax(slice)
   local sum = 0
   for _, z in ipairs(slice) do sum = sum + math.exp(z[1]) end
   return map(slice, function(z) return z[1] - math.log(sum) end)
end

support.each_class('float', function(class)
   local T = class.Tensor

   describe('normalisations of ' .. class.name, function()
      it('give softmax along any dimension', function()
         local shapes = { { 1 }, { 33, 5 }, { 2, 1025 }, { 3, 4, 256 } }
         slices.each_case(support.rng(1), class, shapes, nil, function(x, dim, label)
            local logs = map(slices.of(x, dim), log_softmax)
            close(logs, map(slices.of(x:logSoftmax(dim), dim), reals), class.tolerance, label)
            close(map(logs, map, math.exp), map(slices.of(x:softmax(dim), dim), reals), class.tolerance, label)
         end)
      end)

      it('take long lines, in place', function()
         local x = support.random(support.rng(2), class, { 40001 })
         x:narrow(1, 1, 35000):fill(-INF)
         local expected = log_softmax(slices.of(x)[1])
         close(map(expected, math.exp), x:softmax(), class.tolerance)
         close(map(expected, math.exp), torch.cat(T { -INF }, x):softmax():sub(2, -1), class.tolerance)
         assert.equal(x, x:logSoftmax(x))
         close(expected, x, class.tolerance)
      end)

      it('keep softmax finite for large and masked elements', function()
         equal({ 0.5, 0, 0.5, 0, 1, 0 }, T { { 6e4, -INF, 6e4 }, { -6e4, 0, -2000 } }:softmax())
         equal({ 0, -2000 }, T { 1000, -1000 }:logSoftmax())
         equal({ 0 / 0, 0 / 0 }, T { 1, 0 / 0 }:softmax())
      end)

      it('give layerNorm', function()
         local rng = support.rng(3)
         for _, sizes in ipairs { { 3, 1 }, { 2, 3, 33 }, { 4, 768 }, { 2, 1025 }, { 1, 17000 } } do
            local x, length = support.random(rng, class, sizes, 90, 110), sizes[#sizes]
            local weight = support.random(rng, class, { length + 1 }, -1, 1):narrow(1, 2, length)
            local bias = support.scramble(rng, support.random(rng, class, { length }, -1, 1))
            local plain, affine, weights, biases = {}, {}, weight:totable(), bias:totable()
            for _, slice in ipairs(slices.of(x, #sizes)) do
               local mean, variance = slices.mean(slice)[1], slices.variance(slice, true)
               for i, z in ipairs(slice) do
                  plain[#plain + 1] = (z[1] - mean) / math.sqrt(variance + 1e-5)
                  affine[#affine + 1] = (z[1] - mean) / math.sqrt(variance + 0.5) * weights[i] + biases[i]
               end
            end
            close(plain, x:layerNorm(), class.tolerance)
            close(affine, x:layerNorm(weight, bias, 0.5), class.tolerance)
            close(affine, torch.layerNorm(x, x, weight, bias, 0.5), class.tolerance)
         end
      end)

      it('refuse bad arguments', function()
         local x = T(2, 3):zero()
         fails('dimension 3 out of range', x.softmax, x, 3)
         fails('empty', x.softmax, T())
         fails('[2 x 3] and [2]', x.layerNorm, x, T(3), T(2))
         fails('epsilon', x.layerNorm, x, -1)
      end)
   end)
end)
