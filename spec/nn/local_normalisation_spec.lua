local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

-- Over the neighbourhood of each element in all planes: the weighted sum of `f`, and the share of the weight inside.
local function by_neighbourhood(x, kernel, f, finish)
   local result, total = x:clone(), kernel:sum() * x:size(1)
   for row = 1, x:size(2) do
      for column = 1, x:size(3) do
         local sum, inside = 0, 0
         for i = 1, kernel:size(1) do
            for j = 1, kernel:size(2) do
               local r, c = row + i - (kernel:size(1) + 1) / 2, column + j - (kernel:size(2) + 1) / 2
               for plane = 1, r >= 1 and r <= x:size(2) and c >= 1 and c <= x:size(3) and x:size(1) or 0 do
                  sum, inside = sum + kernel[i][j] * f(x[plane][r][c]) / total, inside + kernel[i][j] / total
               end
            end
         end
         result[{ {}, row, column }]:apply(function(value) return finish(value, sum, inside) end)
      end
   end
   return result
end

local function subtracted(x, kernel)
   return by_neighbourhood(x, kernel, tonumber, function(value, sum, inside) return value - sum / inside end)
end

local function divided(x, kernel)
   local function square(value) return value ^ 2 end
   return by_neighbourhood(x, kernel, square, function(value, sum, inside) return value * inside / math.sqrt(sum) end)
end

local DEFINITIONS = {
   SpatialSubtractiveNormalization = subtracted,
   SpatialDivisiveNormalization = divided,
   SpatialContrastiveNormalization = function(x, kernel) return divided(subtracted(x, kernel), kernel) end,
}

for name, definition in pairs(DEFINITIONS) do
   describe('nn.' .. name, function()
      local x = layers.random { 2, 2, 3, 4 }

      it('weighs a picture by a matrix, which it leaves alone', function()
         local kernel = T { { 1, 2, 4 } }
         layers.check(nn[name](2, kernel), x[1], definition(x[1], kernel))
         support.assert_equal({ 1, 2, 4 }, kernel)
      end)

      it('weighs a batch by a vector along each axis', function()
         local kernel, expected = T { 1, 3, 2 }, x:clone()
         for i = 1, 2 do expected[i] = definition(x[i], torch.ger(kernel, kernel)) end
         layers.check(nn[name](2, kernel), x, expected)
      end)

      it('refuses an even kernel, and other planes', function()
         support.assert_error('odd sizes', nn[name], 1, T(3, 2):fill(1))
         local layer = nn[name](3)
         support.assert_error('must have 3 planes', layer.forward, layer, x)
      end)
   end)
end

it('nn.SpatialDivisiveNormalization replaces small divisors', function()
   layers.assert_output(nn.SpatialDivisiveNormalization(1, T { { 1 } }, 2, 10), T { { { 1, -4 } } },
      { { { 0.1, -1 } } })
end)
