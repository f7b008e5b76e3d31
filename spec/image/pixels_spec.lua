local support = require 'spec.support'
local image = require 'image'

local assert_close, assert_equal, assert_error = support.assert_close, support.assert_equal, support.assert_error
local F = torch.FloatTensor

describe('image', function()
   local recorded = torch.load 'spec/fixtures/pictures/torch7.t7'
   for name, call in pairs(dofile 'spec/fixtures/pictures/calls.lua') do
      it("gives Torch7's pixels, whatever the strides: " .. name, function()
         local result = call(function(x) return support.scramble(support.rng(#name), x) end)
         assert.equal(recorded[name]:type(), result:type())
         assert_close(recorded[name], result, name:find '^byte' and 0 or 2e-5)
      end)
   end

   it('reads the forms of a size', function()
      for size, expected in pairs {
         [30] = { 10, 30 }, ['30'] = { 10, 30 }, ['7x5'] = { 5, 7 }, ['^10'] = { 10, 30 }, ['*2'] = { 40, 120 },
         ['*0.5'] = { 10, 30 }, ['*2/3'] = { 13, 40 }, [1] = { 1, 1 },
      } do
         assert.same(expected, image.scale(F(20, 60):zero(), size):size():totable(), size)
      end
      assert.same({ 100, 113 }, image.scale(F(100, 113):zero(), '^100'):size():totable())
   end)

   it('keeps a flat picture flat at any size, down to one pixel', function()
      local rng = support.rng(1)
      for _ = 1, 200 do
         local x, width, height = torch.ByteTensor(2, rng(20), rng(20)):fill(77), rng(20), rng(20)
         local scaled = image.scale(x, width, height, rng { 'simple', 'bilinear', 'bicubic' })
         assert_equal(torch.ByteTensor(2, height, width):fill(77), scaled)
      end
   end)

   it('keeps the values of other classes, such as maps of labels', function()
      for _, class in ipairs(support.classes 'Short Int Long Half') do
         local labels = class.Tensor { { 1, 1000 } }
         if class.cuda then
            assert_error('convert this ' .. class.name, image.scale, labels, 4, 1)
         else
            assert_equal(class.Tensor { { 1, 1, 1000, 1000 } }, image.scale(labels, 4, 1, 'simple'))
         end
         assert_equal({ 1000, 1 }, image.hflip(labels))
         assert_equal({ 0, 1 }, image.translate(labels, 1, 0))
         assert_equal({ 1000 }, image.crop(labels, 'tr', 1, 1))
      end
   end)

   it('writes into a strided result, or into the source itself', function()
      local rng = support.rng(2)
      local x = support.random(rng, support.class 'Float', { 3, 5, 6 }, 0, 1)
      for name, rest in pairs {
         hflip = {}, vflip = {}, flip = { 1 }, rotate = { 1 }, translate = { 2, 1 }, rgb2hsv = {}, rgb2yuv = {},
         warp = { F(2, 5, 6):fill(0.5) }, convolve = { F(3, 3):fill(1), 'same' }, crop = { 0, 0, 6, 5 },
      } do
         local expected, own, strided = image[name](x, unpack(rest)), x:clone(), support.scramble(rng, x):zero()
         assert.is_true(rawequal(own, image[name](own, own, unpack(rest))), name)
         image[name](strided, x, unpack(rest))
         assert_equal(expected, own, name)
         assert_equal(expected, strided, name)
      end
   end)

   it('takes the sizes from a result', function()
      local x = F { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }
      assert_equal({ 3.5, 5.5 }, image.scale(F(1, 2), x))
      assert_equal({ 6, 7 }, image.crop(F(1, 2), x, 1, 1))
      assert_equal({ 5.5 }, image.crop(F(1, 1), x, 2, 0, 4, 2))
      assert_equal({ 7, 7 }, image.polar(F(2, 1), x))
   end)

   it('centres a Laplacian that is not square', function()
      local kernel = image.laplacian { width = 5, height = 3, sigma = 0.2 }
      assert_close({ -math.exp(-2), math.exp(-0.5) / 2, 1, math.exp(-0.5) / 2, -math.exp(-2) }, kernel[2], 1e-12)
   end)

   it('blurs bytes in a pyramid without making them black', function()
      assert.equal(200, image.gaussianpyramid(torch.ByteTensor(8, 8):fill(200), { 1, 0.5 })[2][2][2])
   end)

   it('pads where a field is not a number, or far away', function()
      local field = F { { { 0 / 0, 1e30, -math.huge } }, { { 0, 0, 0 } } }
      for _, mode in ipairs { 'simple', 'bilinear', 'bicubic', 'lanczos' } do
         assert_equal({ 9, 9, 9 }, image.warp(F { { 1 }, { 2 } }, field, mode, false, 'pad', 9))
         assert_close({ 1, 2, 1 }, image.warp(F { { 1 }, { 2 } }, field, mode, false), 1e-6)
      end
   end)

   it('maps a range to that from 0 to 1', function()
      local x = F { -1, 0, 3 }
      assert_equal({ 0, 0.25, 1 }, image.minmax { tensor = x })
      assert_equal({ 0, 0, 1 }, image.minmax { tensor = x, min = 0, max = 2, saturate = true })
      assert_equal({ 0, 0 }, image.minmax { tensor = F { 4, 4 } })
      assert_equal({ -1, 0, 3 }, x)
      image.minmax { tensor = x, symm = true, inplace = true }
      assert_close({ 1 / 3, 0.5, 1 }, x, 1e-6)
   end)

   it('draws text in cells, and leaves out what is beyond the edge', function()
      local function rows(x)
         local lines = {}
         for y, row in ipairs(x[1]:totable()) do lines[y] = table.concat(row) end
         return lines
      end
      local blank, options = torch.ByteTensor(3, 8, 9):zero(), { color = { 1, 0, 0 }, bg = { 2, 0, 0 }, wrap = false }
      assert.same({ '222222222', '122222122', '122222122', '122222111', '122222122', '122222122', '111122122',
         '222222222' }, rows(image.drawText(blank, 'LH', 0, 0, options)))
      options.size = 2
      assert.same({ '122222222', '111111122', '111111122', '222222222', '222222222', '000000000', '000000000',
         '000000000' }, rows(image.drawText(blank, 'L', -1, -11, options)))
      local page = F(3, 16, 10):zero()
      assert_equal(image.drawText(page, 'a\nb', 0, 0), image.drawText(page, 'ab', 0, 0))
      assert_equal(image.drawText(page, '?', 0, 0), image.drawText(page, 'é', 0, 0))
      assert.equal(0, page:sum())
   end)

   it('names what is wrong with a call', function()
      local x = F(3, 4, 4):zero()
      for cause, call in pairs {
         ['a picture is a tensor, not nil'] = { 'scale' },
         ['2 or 3 dimensions, not 4'] = { 'hflip', F(1, 1, 1, 1) },
         ['could not find valid dest size'] = { 'scale', x, 'big' },
         ['number of pixels'] = { 'scale', x, 0 / 0, 3 },
         ['out of memory'] = { 'scale', x, 2 ^ 40, 2 },
         ["simple | bilinear | bicubic, not 'best'"] = { 'scale', x, 2, 2, 'best' },
         ['depths do not match'] = { 'scale', F(1, 2, 2), x },
         ['outside bounds'] = { 'crop', x, 1, 1, 5, 3 },
         ['would be 0 x 2'] = { 'crop', x, 1, 1, 1, 3 },
         ['Bad flip dimension'] = { 'flip', x, 4 },
         ['must be finite'] = { 'rotate', x, math.huge },
         ['2 x height x width'] = { 'warp', x, x },
         ['3 x height x width, not [1 x 4 x 4]'] = { 'rgb2hsv', x:narrow(1, 1, 1) },
         ['not supported for torch.ByteTensor'] = { 'rgb2yuv', x:byte() },
         ['levels count from 1'] = { 'y2jet', x[1] },
         ['must be odd'] = { 'erode', x[1], F(2, 3) },
         ['three numbers'] = { 'drawRect', x, 1, 1, 2, 2, { color = { 1 } } },
         ['picture 2 differs'] = { 'toDisplayTensor', { x, x[1] } },
      } do
         assert_error(cause, image[call[1]], unpack(call, 2))
      end
   end)
end)
