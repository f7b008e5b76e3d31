local support = require 'spec.support'

local function product(list)
   local result = 1
   for i = 1, #list do result = result * list[i] end
   return result
end

-- The definition: every element of the input meets every element of its kernels, and adds to one result or to none.
local function by_definition(name, x, kernel, extent)
   local rank, flipped, complex = tonumber(name:sub(-1)), name:find 'conv', x:type():find 'Z'
   local function volume(tensor)
      local sizes = tensor:size():totable()
      return { rank == 3 and sizes[#sizes - 2] or 1, sizes[#sizes - 1], sizes[#sizes] }
   end
   local xs, ks, rs = volume(x), volume(kernel), {}
   for axis = 1, 3 do rs[axis] = xs[axis] + (extent == 'F' and 1 or -1) * (ks[axis] - 1) end
   local planes = kernel:dim() > rank and kernel:size(1) or 1
   local channels = kernel:dim() == rank + 2 and kernel:size(2) or 1
   local inputs, weights, sums = support.flat(x), support.flat(kernel), {}
   for i = 1, planes * product(rs) * (complex and 2 or 1) do sums[i] = 0 end

   -- Where an element and a tap meet along one axis, counting from 0. NaN if that is outside the result.
   local function meet(axis, i, tap)
      local r = i % xs[axis] + (flipped and tap % ks[axis] or ks[axis] - 1 - tap % ks[axis])
      if extent == 'V' then r = r - (ks[axis] - 1) end
      return r >= 0 and r < rs[axis] and r or 0 / 0
   end
   local function target(plane, i, tap)
      local row, tap_row = math.floor(i / xs[3]), math.floor(tap / ks[3])
      local z = meet(1, math.floor(row / xs[2]), math.floor(tap_row / ks[2]))
      return ((plane * rs[1] + z) * rs[2] + meet(2, row, tap_row)) * rs[3] + meet(3, i, tap)
   end
   local function add(at, a, b)
      if complex then
         local ar, ai, br, bi = inputs[2 * a + 1], inputs[2 * a + 2], weights[2 * b + 1], weights[2 * b + 2]
         sums[2 * at + 1] = sums[2 * at + 1] + ar * br - ai * bi
         sums[2 * at + 2] = sums[2 * at + 2] + ar * bi + ai * br
      else
         sums[at + 1] = sums[at + 1] + inputs[a + 1] * weights[b + 1]
      end
   end
   local input_count, taps = product(xs), product(ks)
   for pair = 0, planes * channels - 1 do
      local source = kernel:dim() == rank + 2 and pair % channels or pair
      for n = 0, input_count * taps - 1 do
         local i, tap = n % input_count, math.floor(n / input_count)
         local at = target(math.floor(pair / channels), i, tap)
         if at == at then add(at, source * input_count + i, pair * taps + tap) end
      end
   end
   if rank == 2 then table.remove(rs, 1) end
   if kernel:dim() > rank then table.insert(rs, 1, planes) end
   sums = torch.DoubleTensor(sums)
   return x.new(unpack(rs)):copy(complex and sums:view(-1, 2) or sums)
end

local function check(rng, class, name, x_sizes, kernel_sizes, extent)
   local function operand(sizes, limit)
      return support.scramble(rng, support.random(rng, class, sizes, class.unsigned and 0 or -limit, limit))
   end
   local x, kernel = operand(x_sizes, class.integer and 100 or 1), operand(kernel_sizes, class.integer and 100 or 1)
   local label = ('%s %s of %s'):format(name, extent, table.concat(x_sizes, 'x'))
   support.assert_close(by_definition(name, x, kernel, extent), x[name](x, kernel, extent), 4 * class.tolerance, label)
end

describe('convolution', function()
   support.each_class('all', function(class)
      it('follows its definition in every form on ' .. class.stem, function()
         local rng = support.rng(#class.name)
         for _, name in ipairs { 'conv2', 'xcorr2', 'conv3', 'xcorr3' } do
            for _, planes in ipairs { { {}, {} }, { { 2 }, { 2 } }, { { 2 }, { 3, 2 } } } do
               local x_sizes, kernel_sizes = { unpack(planes[1]) }, { unpack(planes[2]) }
               for axis = tonumber(name:sub(-1)), 1, -1 do
                  table.insert(kernel_sizes, rng(3))
                  table.insert(x_sizes, kernel_sizes[#kernel_sizes] + rng(axis == 1 and { 0, 9, 43 } or { 0, 1, 2 }))
               end
               check(rng, class, name, x_sizes, kernel_sizes, rng { 'V', 'F' })
            end
         end
      end)
   end)

   support.each_class('Short Float ZDouble', function(class)
      it('takes kernels as large as the input, or larger, on ' .. class.stem, function()
         local rng = support.rng(2)
         check(rng, class, 'xcorr2', { 2, 9, 35 }, { 2, 2, 8, 33 }, 'V')
         check(rng, class, 'conv3', { 6, 7, 7 }, { 7, 6, 7 }, 'F')
         check(rng, class, 'conv2', { 2, 3 }, { 5, 40 }, 'F')
      end)
   end)

   support.each_class('Float', function(class)
      it('takes large images on ' .. class.stem, function()
         check(support.rng(3), class, 'conv2', { 18, 4900 }, { 10, 2 }, 'F')
         check(support.rng(4), class, 'xcorr2', { 2, 1025, 67 }, { 2, 3, 1 }, 'V')
      end)

      it('takes many planes on ' .. class.stem, function()
         local rng = support.rng(5)
         local x = support.random(rng, class, { 16, 84, 90 }, -1, 1)
         local kernel = support.random(rng, class, { 20, 16, 5, 7 }, -1, 1)
         for _, name in ipairs { 'conv2', 'xcorr2' } do
            local corner = torch[name](x, kernel)[{ {}, { 79, 80 }, { 2, 4 } }]
            support.assert_close(by_definition(name, x[{ {}, { 79, 84 }, { 2, 10 } }], kernel, 'V'), corner, 1e-4)
         end
      end)

      it('gives an infinite weight only to the results that it reaches on ' .. class.stem, function()
         local result = torch.conv2(class.Tensor(7, 17000):fill(1), class.Tensor { { 1 }, { math.huge } }, 'F')
         support.assert_equal({ 1, math.huge }, result:sub(1, 2, 9, 9))
      end)

      it('writes into a result, which may be strided or an operand, on ' .. class.stem, function()
         local x, kernel = class.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }, class.Tensor { { 1, -1 } }
         local frame = class.Tensor(2, 3):zero()
         torch.xcorr2(frame:narrow(2, 2, 2), x, kernel)
         assert.same({ { 0, -1, -1 }, { 0, -1, -1 } }, frame:totable())
         assert.is_true(rawequal(x, x:conv2(x, kernel, 'F')))
         assert.same({ { 1, 1, 1, -3 }, { 4, 1, 1, -6 } }, x:totable())
      end)

      it('refuses operands that do not go together on ' .. class.stem, function()
         local T = class.Tensor
         support.assert_error('smaller than the kernel: [2 x 5] and [3 x 3]', torch.conv2, T(2, 5), T(3, 3))
         support.assert_error('different numbers of input planes', torch.xcorr2, T(2, 5, 5), T(2, 3, 1, 1))
         support.assert_error('do not go together', torch.conv3, T(5, 5, 5), T(1, 1, 1, 1))
         support.assert_error('too few dimensions', torch.conv2, T(), T(1, 1))
         support.assert_error("'V' or 'F', not 'S'", torch.conv2, T(2, 2), T(1, 1), 'S')
      end)
   end)
end)
