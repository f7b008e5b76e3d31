-- Copies between classes.
local support = require 'spec.support'

local reals = support.reals

support.each_class('all', function(source)
   describe('a ' .. source.name, function()
      local x = source.Tensor { { 0, 1, 2 }, { 100, 126, 127 } }

      it('is copied into every class', function()
         -- Dropping an imaginary part has to be asked for.
         support.each_class(source.complex and 'complex' or 'all', function(target)
            local converted = x:type(target.name)
            assert.same({ target.name, { 2, 3 } }, { converted:type(), converted:size():totable() })
            assert.same({ 0, 1, 2, 100, 126, 127 }, reals(converted), target.name)
            assert.equal(target.name, x:typeAs(target.Tensor()):type())
            assert.equal(0, source.Tensor():type(target.name):dim())
         end)
         assert.is_true(rawequal(x, x:type(source.name)))
      end)

      it('is copied across strides and devices', function()
         support.each_class(source.complex and 'ZDouble' or 'Int', function(target)
            local wide = target.Tensor(6, 2):fill(9)
            wide:select(2, 2):copy(x:t())
            assert.same({ 9, 0, 9, 100, 9, 1, 9, 126, 9, 2, 9, 127 }, reals(wide), target.name)
         end)
      end)
   end)
end)

describe('a conversion', function()
   it('has a method named after each class', function()
      local x = torch.Tensor { 1 }
      for method, stem in pairs {
         byte = 'Byte', char = 'Char', short = 'Short', int = 'Int', long = 'Long', half = 'Half', float = 'Float',
         double = 'Double', cuda = 'Cuda', cudaByte = 'CudaByte', cudaChar = 'CudaChar', cudaShort = 'CudaShort',
         cudaInt = 'CudaInt', cudaLong = 'CudaLong', cudaHalf = 'CudaHalf', cudaDouble = 'CudaDouble',
         zfloat = 'ZFloat', zdouble = 'ZDouble', zcuda = 'ZCuda',
      } do
         assert.equal('torch.' .. stem .. 'Tensor', x[method](x):type())
      end
   end)

   for _, side in ipairs { '', 'Cuda' } do
      local function convert(values, ...)
         local x = torch[side .. 'DoubleTensor'](values)
         for _, stem in ipairs { ... } do x = x:type('torch.' .. side .. stem .. 'Tensor') end
         return x:totable()
      end

      it('to ' .. side .. 'Half rounds to the nearest, and ties to even', function()
         -- From 2048 on halves are 2 apart; the least is 2^-24 and the greatest 65504.
         assert.same({ 2048, 2052, 2050, -2048 }, convert({ 2049, 2051, 2049 + 2 ^ -30, -2049 }, 'Half'))
         assert.same({ 0, 2 ^ -24, 2 ^ -23 }, convert({ 2 ^ -25, 1.5 * 2 ^ -25, 1.5 * 2 ^ -24 }, 'Half'))
         support.assert_equal({ 65504, math.huge, 0 / 0 }, convert({ 65519, 65520, 0 / 0 }, 'Half'))
      end)

      it('to ' .. side .. ' integers truncates, then wraps', function()
         assert.same({ 244, 255, 3, 0 }, convert({ 500, -1, 3.9, -0.9 }, 'Byte'))
         assert.same({ -56, -3 }, convert({ 200, -3.9 }, 'Char'))
         assert.same({ 5, -2 ^ 31 }, convert({ 2 ^ 32 + 5, 2 ^ 31 }, 'Int'))
         assert.same({ -32768, 1 }, convert({ 32768, 65537 }, 'Long', 'Short'))
      end)
   end

   it('keeps Longs past 2^53 exact', function()
      local x = torch.LongTensor { 9007199254740993LL }:cudaLong():long()
      assert.is_true(x:data()[0] == 9007199254740993LL)
   end)
end)
