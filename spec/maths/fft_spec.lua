local support = require 'spec.support'
local assert_close, assert_equal, assert_error = support.assert_close, support.assert_equal, support.assert_error

-- The transform by its definition, on the interleaved parts of a row-major array.
local function dft(parts, sizes, dims, sign, divisor)
   for _, dim in ipairs(dims) do
      local n, inner, result = sizes[dim], 1, {}
      for later = dim + 1, #sizes do inner = inner * sizes[later] end
      for at = 0, #parts / 2 - 1 do
         local k, re, im = math.floor(at / inner) % n, 0, 0
         for j = 0, n - 1 do
            local from, angle = at + (j - k) * inner, sign * 2 * math.pi * (j * k % n) / n
            local a, b, c, s = parts[2 * from + 1], parts[2 * from + 2], math.cos(angle), math.sin(angle)
            re, im = re + a * c - b * s, im + a * s + b * c
         end
         result[2 * at + 1], result[2 * at + 2] = re, im
      end
      parts = result
   end
   for i = 1, #parts do parts[i] = parts[i] / divisor end
   return parts
end

local function expected(x, dims, sign, power)
   local sizes, points = x:size():totable(), 1
   for _, dim in ipairs(dims) do points = points * sizes[dim] end
   local parts = dft(support.flat(x:zdouble()), sizes, dims, sign, points ^ power)
   return torch.ZDoubleTensor(x:size()):copy(torch.DoubleTensor(parts):view(-1, 2))
end

local function dims_from(first, x)
   local dims = {}
   for dim = first, x:dim() do dims[#dims + 1] = dim end
   return dims
end

local SHAPES = { { 1 }, { 8 }, { 97 }, { 6, 1, 7 }, { 13, 10 }, { 3, 4, 5 }, { 2, 3, 2, 5 }, { 2, 3, 2, 2, 3, 1, 2 } }

support.each_class('complex', function(class)
   local real = support.class(class.stem:sub(2))
   local tolerance = 20 * class.tolerance

   describe(class.name .. ' FFT', function()
      it('gives the values of NumPy', function()
         local z = class.Tensor { 1, 2i, -3 }
         assert_close({ -2 + 2i, 4.232050807568877 - 3.598076211353316i, 0.7679491924311228 + 1.598076211353316i },
            z:fftn(), tolerance)
         assert_close({ 5 + 0i, -1 + 1i, -1 + 0i }, real.Tensor { 1, 2, 3, 4 }:rfftn { norm = 'ortho' }, tolerance)
      end)

      for name, form in pairs {
         fft = { 1, -1, 0.5 }, ifft = { 1, 1, 0.5 }, ifftU = { 1, 1, 0 },
         fftBatched = { 2, -1, 0.5 }, ifftBatched = { 2, 1, 0.5 }, ifftBatchedU = { 2, 1, 0 },
      } do
         it(name .. ' follows the definition in place and not, and heeds strides', function()
            local rng = support.rng(#name)
            for _, sizes in ipairs(SHAPES) do
               local z = support.random(rng, class, sizes, -1, 1)
               local want, before = expected(z, dims_from(form[1], z), form[2], form[3]), z:clone()
               assert_close(want, class.Tensor()[name](class.Tensor(), z), tolerance)
               assert_equal(before, z)
               if #sizes <= 3 then
                  local strided = support.scramble(rng, z)
                  assert_close(want, torch[name](strided), tolerance)
                  assert.equal(strided, strided[name](strided))
                  assert_close(want, strided, tolerance)
               end
               assert_close(want, z[name](z), tolerance)
            end
         end)
      end

      it('covers chosen dimensions with a chosen scaling', function()
         local z = support.random(support.rng(1), class, { 4, 3, 5, 2 }, -1, 1)
         for _, dims in ipairs { {}, { 1 }, { 2 }, { 3, 1 }, { 2, 4 }, { 4, 1, 3, 2 } } do
            for norm, power in pairs { backward = 0, ortho = 0.5, forward = 1 } do
               assert_close(expected(z, dims, -1, power), z:fftn { dims = dims, norm = norm }, tolerance)
               assert_close(expected(z, dims, 1, 1 - power), torch.ifftn(z, { dims = dims, norm = norm }), tolerance)
            end
         end
         assert_close(expected(z, { 3 }, -1, 0), z:clone():fftn(z, { dims = 3 }), tolerance)
      end)

      it('takes real and expanded tensors', function()
         local r = support.random(support.rng(2), real, { 1, 6 }, -1, 1):expand(3, 6)
         assert_close(expected(r, { 1, 2 }, -1, 0.5), class.Tensor():fft(r), tolerance)
         assert.equal(class.name, r:fftn():type())
         assert_close(expected(r, { 1, 2 }, -1, 0), r:fftn(), tolerance)
      end)

      it('writes a result that overlaps the operand as separate memory would', function()
         local z = support.random(support.rng(3), class, { 12 }, -1, 1)
         local want = expected(z:narrow(1, 1, 9), { 1 }, -1, 0.5)
         assert_close(want, z:narrow(1, 3, 9):fft(z:narrow(1, 1, 9)), tolerance)
      end)

      it('keeps half the frequencies of a real tensor, and comes back from them', function()
         local rng = support.rng(4)
         for _, case in ipairs {
            { { 1 }, { 1 } }, { { 2 }, { 1 } }, { { 31 }, { 1 } }, { { 5, 7 }, { 2 } }, { { 5, 8 }, { 1, 2 } },
            { { 7, 4 }, { 2, 1 } }, { { 3, 1 }, { 1, 2 } }, { { 3, 2, 3, 6 }, { 1, 2, 3, 4 } },
         } do
            local x, dims = support.random(rng, real, case[1], -1, 1), case[2]
            -- One element in, a real tensor is not aligned as complex numbers are.
            x = real.Tensor(x:nElement() + 1):narrow(1, 2, x:nElement()):viewAs(x):copy(x)
            local last = dims[#dims]
            local want = expected(x, dims, -1, 0):narrow(last, 1, math.floor(x:size(last) / 2) + 1)
            local half = x:rfftn { dims = dims }
            assert_close(want, half, tolerance)
            assert_close(want, class.Tensor():rfftn(x:clone(), { dims = dims }), tolerance)
            local back = half:irfftn { dims = dims, length = x:size(last) }
            assert.equal(real.name, back:type())
            assert_close(x, back, tolerance)
            assert_close(want, half, tolerance, 'the operand')
         end
      end)

      it('ignores the imaginary parts that a real signal cannot have, as NumPy', function()
         assert_close({ 2, -1.5, 0, 0.5 }, class.Tensor { 1 + 5i, 2 + 2i, 3 - 7i }:irfftn(), tolerance)
      end)

      it('stays right when more plans are used than are kept', function()
         for n = 2, 80 do
            local want = class.Tensor(n % 40 + 2):zero()
            want[1] = want:size(1)
            assert_close(want, want:clone():fill(1):fftn(), tolerance)
         end
      end)

      it('leaves an empty tensor empty', function()
         assert.equal(0, class.Tensor():fft():nElement())
         assert.equal(0, class.Tensor(3):fftshift(class.Tensor()):nElement())
      end)

      it('refuses bad options', function()
         local z = class.Tensor(2, 3):zero()
         assert_error('dimension 3 out of range', z.fftn, z, { dims = { 3 } })
         assert_error('dimension 1 is listed twice', z.fftn, z, { dims = { 1, 1 } })
         assert_error("unknown option 'axes'", z.fftn, z, { axes = 1 })
         assert_error("unknown option 'length'", z.fftn, z, { length = 4 })
         assert_error('options have names', z.fftn, z, { 1, 2 })
         assert_error("norm must be 'backward'", z.fftn, z, { norm = 'none' })
         assert_error('3 frequencies do not come from a length of 6', z.irfftn, z, { length = 6 })
         assert_error('a real tensor expected', z.rfftn, z:clone(), z)
         assert_error('at least one dimension', torch.rfftn, real.Tensor())
         assert_error('a list of dimensions expected', z.fftshift, z, { dims = 1 })
      end)
   end)
end)

support.each_class('Int Float ZFloat', function(class)
   describe(class.name .. ' shifts', function()
      it('centre odd and even sizes as NumPy does', function()
         local x = class.Tensor { { 0, 1, 2, 3 }, { 4, 5, 6, 7 }, { 8, 9, 10, 11 } }
         assert_equal(class.Tensor { { 10, 11, 8, 9 }, { 2, 3, 0, 1 }, { 6, 7, 4, 5 } }, torch.fftshift(x))
         assert_equal(class.Tensor { { 6, 7, 4, 5 }, { 10, 11, 8, 9 }, { 2, 3, 0, 1 } }, x.new():ifftshift(x))
         assert_equal(class.Tensor { { 8, 9, 10, 11 }, { 0, 1, 2, 3 }, { 4, 5, 6, 7 } }, x:fftshift { 1 })
         assert_equal(class.Tensor { 3, 4, 0, 1, 2 }, class.Tensor { 0, 1, 2, 3, 4 }:fftshift())
      end)

      it('write nothing when a storage has shrunk', function()
         local x, result = class.Tensor { 1, 2, 3, 4 }, class.Tensor(4):zero()
         x:storage():resize(3)
         assert_error('has it shrunk', result.fftshift, result, x)
         assert_equal(class.Tensor(4):zero(), result)
      end)

      it('cover every dimension, and undo each other', function()
         local x = support.random(support.rng(5), class, { 2, 3, 1, 2, 3, 2 })
         local shifted = torch.fftshift(x)
         assert_equal(x[{ 1, 1, 1, 1, 1, 1 }], shifted[{ 2, 2, 1, 2, 2, 2 }])
         assert_equal(x, shifted:ifftshift())
      end)
   end)
end)
