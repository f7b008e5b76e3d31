local ffi = require 'ffi'
local support = require 'spec.support'
local ztorch = require 'ztorch'
local assert_close, assert_equal, assert_error = support.assert_close, support.assert_equal, support.assert_error

describe('complex scalars', function()
   it('have arithmetic, mixed with numbers', function()
      local a, b = 1 + 2i, 3 + 4i
      assert_equal({ 4, 6, -2, -2, -5, 10, -1, -2 }, { a + b, a - b, a * b, -a })
      assert_close({ 0.44, 0.08, 0.2, -0.4 }, { (1 + 2i) / (3 + 4i), 1 / (1 + 2i) }, 1e-15)
      assert_equal({ -1, 0 }, 1i ^ 2)
      assert_close({ 1, -1 }, (7e300 + 1e300i) / (3e300 + 4e300i), 1e-15)
      assert.equal('z = 1+2i', 'z = ' .. 1 + 2i)
      assert_error('complex number expected, got table', function() return 1i + {} end)
   end)

   it('compare by value with anything', function()
      assert.is_true(1 + 2i == ffi.new('complex float', 1, 2) and 3 + 0i == 3 and 3 == 3 + 0i)
      assert.is_false(1i == nil or 1i == 0 or 1i == 'i' or 1i == 1LL or 1i == torch.ZFloatTensor { 1i })
   end)

   it('are made and recognised by ztorch', function()
      assert_equal({ 2, 0, 0, 3 }, { ztorch.re(2), ztorch.im(3) })
      assert.is_true(ztorch.isComplex(2i) and ztorch.isComplex(ztorch.fcomplex.type(1, 2)))
      assert.is_false(ztorch.isComplex(2) or ztorch.isComplex(2LL) or ztorch.isComplex(nil))
      assert_error('number expected, got nil', ztorch.im)
      assert_error('invalid arguments', torch.conj, 2)
   end)

   it('have functions in both precisions', function()
      for name, ctype in pairs { complex = 'complex double', fcomplex = 'complex float' } do
         local functions = require('ztorch.' .. name)
         assert.equal(functions, ztorch[name])
         assert_equal({ 5, math.pi }, { functions.abs(3 + 4i), functions.arg(-1) })
         assert_close({ 3 - 4i, 2i, 1i, -8i }, {
            functions.conj(3 + 4i), functions.sqrt(-4), functions.exp(math.pi / 2 * 1i), functions.pow(2i, 3),
         }, 1e-7)
         assert.is_true(ffi.istype(ctype, functions.log(2) * 2))
      end
   end)
end)

describe('zcutorch', function()
   it("has cutorch's functions and pinned complex tensors", function()
      local zcutorch = require 'zcutorch'
      assert.equal(cutorch.synchronize, zcutorch.synchronize)
      local pinned = zcutorch.createZCudaHostTensor(2, 1):fill(1 + 2i)
      assert.equal('torch.ZFloatTensor', pinned:type())
      local copy = torch.ZCudaTensor(2, 1):copyAsync(pinned)
      assert_equal({ 1 + 2i, 1 + 2i }, copy)
   end)
end)

support.each_class('complex', function(class)
   local real = support.class(class.stem:sub(2))
   local Z, R, tolerance = class.Tensor, real.Tensor, class.tolerance
   local function sample() return Z { 3 + 4i, -2i } end
   local PARTS = {
      re = { 3, 0 }, im = { 4, -2 }, abs = { 5, 2 }, arg = { math.atan2(4, 3), -math.pi / 2 }, norm = { 25, 4 },
   }

   describe(class.name .. ' parts', function()
      for name, values in pairs(PARTS) do
         it(name .. ' goes into a real or a complex result', function()
            assert_close(Z(values), Z()[name](Z(), sample()), tolerance)
            assert_close(values, R()[name .. 'Z'](R(), sample()), tolerance)
            local z = sample()
            if name == 'norm' then
               if not class.cuda then
                  assert_close(math.sqrt(29), z:norm(), tolerance)
                  return assert_equal(sample(), z)
               end
               assert.equal(z, z:norm())
               return assert_equal(Z(values), z)
            end
            local new = z[name](z)
            assert.equal(real.name, new:type())
            assert_close(values, new, tolerance)
            assert_close(values, R()[name](R(), z), tolerance)
            assert_equal(sample(), z)
         end)
      end

      it('are taken in place by zabs, zarg and znorm', function()
         for _, name in ipairs { 'abs', 'arg', 'norm' } do
            local z = sample()
            z['z' .. name](z)
            assert_close(Z(PARTS[name]), z, tolerance)
         end
      end)

      it('of an expanded tensor do not overlap', function()
         local parts = sample():view(1, 2):expand(2, 2):re()
         parts[1][1] = 9
         assert_equal({ 9, 0, 3, 0 }, parts)
      end)

      it('are set one at a time', function()
         assert_equal({ 7, 4, 8, -2 }, sample():copyRe(torch.IntTensor { 7, 8 }))
         assert_equal({ 3, 7, 0, 8 }, sample():copyIm(R { 7, 8 }))
         assert_equal({ 7, 4, 7, -2 }, sample():fillRe(7))
         assert_equal({ 3, 7, 0, 7 }, sample():fillIm(7))
         assert_equal({ 7, 4, 8, -2 }, sample():cre(R { 7, 8 }))
         assert_equal({ 3, 7, 0, 8 }, Z():cim(sample(), R { 7, 8 }))
         local grid = Z(2, 2):zero()
         grid:select(2, 2):fillIm(1)
         assert_equal({ 0i, 1i, 0i, 1i }, grid)
         assert_error('sizes do not match', grid.copyRe, grid, R { 1, 2 })
         assert_error('cannot convert', grid.copyRe, grid, grid)
      end)

      it('are joined by polar', function()
         local quarter = math.pi / 2
         assert_close({ 2i, -3 + 0i }, Z():polar(R { 2, 3 }, R { quarter, math.pi }), tolerance)
         assert_close({ 2i, 3i }, Z():polar(R { 2, 3 }, quarter), tolerance)
         assert_close({ 2 + 0i, 2i }, Z():polar(2, R { 0, quarter }), tolerance)
         assert_close({ 2i, 2i }, Z(2):polar(2, quarter), tolerance)
         assert.equal(class.name, torch.polar(1, R { 0 }):type())
         assert_error('invalid arguments', Z().polar, Z(), sample(), 1)
      end)
   end)

   describe(class.name, function()
      it('has operators, with scalars and real tensors on either side', function()
         local z = sample()
         assert_equal({ 6 + 8i, -4i, 0i, 0i }, { support.flat(z + z), support.flat(z - z) })
         assert_equal({ 4 + 4i, 2 - 2i }, R { 1, 2 } + z)
         assert_equal({ -3 - 3i, 3i }, 1i - z)
         assert_equal({ -4 + 3i, 2 + 0i }, 1i * z)
         assert_equal({ 2 - 1.5i, -1 + 0i }, z / 2i)
         assert_equal({ -3 - 4i, 2i }, -z)
         assert_equal({ 6 + 8i, -6i }, z:cmul(R { 2, 3 }))
      end)

      it('conjugates the second vector of dot and ger, and nothing in mv and mm', function()
         local a, b = Z { 1 + 2i }, Z { 3 + 4i }
         assert_equal({ 11 + 2i, 11 + 2i }, { a:dot(b), a * b })
         assert_equal(11 + 2i, torch.ger(a, b))
         assert_equal(-5 + 10i, torch.geru(a, b))
         assert_equal(-5 + 10i, a:view(1, 1) * b)
         assert_equal(-5 + 10i, a:view(1, 1) * b:view(1, 1))
      end)

      it('keeps the imaginary part in sums', function()
         assert_equal({ 3 + 2i, 1.5 + 1i, 8 - 6i }, { sample():sum(), sample():mean(), sample():prod() })
         assert_equal({ 3 + 4i, 3 + 2i }, sample():cumsum(1))
      end)

      it('has p-norms', function()
         local z = sample()
         assert_close({ 7, 7, 29 ^ 0.5, 5 }, { z:normall(1), z:norm(1), z:normall(), z:norm(math.huge) }, tolerance)
         assert_close(29 ^ 0.5, torch.norm(z), tolerance)
         local rows = Z():normDim(Z { { 3 + 4i, 1 }, { 2i, 0 } }, 1, 1)
         assert_close(Z { { 6 }, { 2 } }, rows, tolerance)
      end)

      it('orders by modulus', function()
         local z = Z { 3 + 4i, -6, 1i }
         assert_equal({ -6 + 0i, 1i }, { z:max(), z:min() })
         assert_equal({ 1i, 3 + 4i, -6 + 0i }, (z:sort()))
         assert_equal({ 1, 1, 0 }, z:gt(-2))
         assert_close(4, support.flat(Z { 1 + 1i, -1 - 1i }:var())[1], tolerance)
      end)

      it('makes a new tensor in pow, and works in place in the other functions', function()
         local z = sample()
         assert_equal({ -7 + 24i, -4 + 0i }, z:pow(2))
         assert_equal(sample(), z)
         assert_equal({ -7 + 24i, -4 + 0i }, Z():pow(z, 2))
         z:conj()
         assert_equal({ 3 - 4i, 2i }, z)
      end)

      it('leaves the receiver of narrow and its kin alone', function()
         local z = sample()
         assert_equal({ -2i, -2i, -2i }, { z:narrow(1, 2, 1)[1], z:newNarrow(1, 2, 1)[1], z:newSelect(1, 2) })
         z:newClone():zero()
         assert_equal(sample(), z)
      end)

      it('reads a table as data in its constructor, and as sizes in new and resize', function()
         assert_equal({ 2, 0, 3, 0 }, Z { 2, 3 })
         assert.same({ 2, 3 }, Z().new { 2, 3 }:size():totable())
         assert.same({ 4, 1 }, Z():resize { 4, 1 }:size():totable())
         assert.same({ { 3, 4 }, { 0, -2 } }, sample():totable())
      end)

      it('converts from real tensors and pairs, and never to real ones', function()
         assert_equal({ 1, 0, 2, 0 }, Z(2):copy(R { 1, 2 }))
         assert_equal({ 1, 2 }, Z(1):copy(R { { 1, 2 } }))
         assert.equal('torch.ZCudaTensor', sample():zfloat():cuda():type())
         assert_error('re(), im() or abs()', sample().float, sample())
      end)

      it('has element reads and writes, masks and index ops', function()
         local z = sample()
         z[2] = 5 - 1i
         assert_equal(5 - 1i, z[2])
         assert_equal({ 5 - 1i, 3 + 4i }, z:index(1, class.Long { 2, 1 }))
         assert_equal({ 3 + 5i, 5 - 1i }, z:indexAdd(1, class.Long { 1 }, Z { 1i }))
         assert_equal({ 5 - 1i }, z[class.Byte { 0, 1 }])
         assert_equal({ 2i, 5 - 1i, 1 + 0i }, torch.cat(z:maskedFill(class.Byte { 1, 0 }, 2i), R { 1 }))
         assert_equal({ 1 + 0i, 2i }, torch.cat { R { 1 }, Z { 2i } })
      end)

      it('saves all of its data', function()
         local loaded = torch.deserialize(torch.serialize(sample()))
         assert.equal(class.name, loaded:type())
         assert_equal({ 3 + 4i, -2i }, loaded)
      end)
   end)
end)
