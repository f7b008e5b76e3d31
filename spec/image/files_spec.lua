local child = require 'spec.support.child'
local files = require 'spec.support.files'
local support = require 'spec.support'
local image = require 'image'
local rcutorch = require 'rcutorch'

local assert_close, assert_equal, assert_error = support.assert_close, support.assert_equal, support.assert_error

local function fixture(name) return files.fixture('pictures/' .. name) end
local function bytes_of(name) return files.read(fixture(name)) end
local function packed(bytes) return torch.ByteTensor(torch.ByteStorage():string(bytes)) end
local function decoded(bytes) return image.decompress(packed(bytes), nil, 'byte') end

local pixels = rcutorch.loadnpz(fixture 'pixels.npz')

describe('picture files', function()
   local at = files.scratch(before_each, after_each)

   for name, expected in pairs(pixels) do
      it('give the pixels that other readers give: ' .. name, function()
         local white = name:find '^deep' and 65535 or 255
         assert_equal(torch.div(expected, (white + 1) / 256), image.load(fixture(name), nil, 'byte'))
         assert_close(expected:double() / white, image.load(fixture(name)), 1e-15)
         assert_close(expected:double() / white, image.load(fixture(name), nil, 'float'), 1e-7)
         assert_equal(expected:size(), image.getSize(fixture(name)))
      end)
   end

   it('are read by content', function()
      assert_equal(pixels['rgb.png'], image.loadJPG(files.write(at 'a.JPEG', bytes_of 'rgb.png'), 3, 'byte'))
      assert_equal(pixels['420.jpg'], image.load(files.write(at 'no suffix é', bytes_of '420.jpg'), 3, 'byte'))
   end)

   it('give the depth and the class that are asked for', function()
      local grey, rgba = pixels['grey_alpha.png']:narrow(1, 1, 1), pixels['rgba.png']:double() / 255
      assert_equal(grey, image.load(fixture 'grey_alpha.png', 1, 'byte'))
      assert_equal(grey:repeatTensor(3, 1, 1), image.load(fixture 'grey_alpha.png', 3, 'byte'))
      assert_close(rgba:narrow(1, 1, 3), image.load(fixture 'rgba.png', 3), 1e-15)
      assert_close(rgba[1] * 0.299 + rgba[2] * 0.587 + rgba[3] * 0.114, image.load(fixture 'rgba.png', 1), 1e-15)
      finally(function() torch.setdefaulttensortype 'torch.DoubleTensor' end)
      torch.setdefaulttensortype 'torch.CudaTensor'
      assert.equal('torch.CudaTensor', image.load(fixture 'rgba.png', 1):type())
      assert.equal(4, image.load(fixture 'rgba.png', 4):size(1))
      assert_error("'byte', 'float' or 'double'", image.load, fixture 'rgba.png', 3, 'int')
   end)

   it('may have the harmless flaws that cameras and editors leave', function()
      for _, name in ipairs { '420.jpg', 'progressive.jpg', 'restarts.jpg' } do
         local file = bytes_of(name)
         local comment = '\255\254\255\255' .. ('c'):rep(65533)
         for flaw, bytes in pairs {
            trailer = file .. 'more' .. file,
            ['stray bytes in the header'] = file:gsub('\255\219', '\0\0\0\0\0%0', 1),
            ['stray bytes before the end'] = file:sub(1, -3) .. '\0\0\0\0\0\0\0\0\0\0\0\0\255\217',
            ['no end marker'] = name ~= 'progressive.jpg' and file:sub(1, -3) or nil,
            ['long header'] = file:sub(1, 2) .. comment .. comment .. file:sub(3),
         } do
            local path = files.write(at(name .. ' ' .. flaw), bytes)
            assert_equal(pixels[name], image.load(path, 3, 'byte'), flaw)
            assert.same({ 3, 19, 21 }, { image.getJPGsize(path) })
         end
      end
      assert_equal(pixels['rgb.png'], decoded(bytes_of 'rgb.png' .. 'trailer'))
   end)

   it('of Netpbm may be text, and have comments and any white', function()
      assert_equal({ 0, 51, 255 }, decoded 'P2\r\n# by hand\r\n3 1 # wide\r\n15\r\n0 3\t15')
      assert_equal({ 0.001, 0.5, 1 }, image.decompress(packed 'P3 1 1 1000 1 500 1000\n'))
      assert_equal({ 10, 35 }, decoded 'P5\r\n2 1\r\n255\r\n\n#')
      assert_equal({ 10, 35 }, decoded 'P5\r2 1\r255\r\n#')
      assert_equal({ 10, 35 }, decoded 'P5\n2 1\n255\n\n#\n')
   end)

   it('are refused with their name and the cause', function()
      local jpeg, png = bytes_of '444.jpg', bytes_of 'rgb.png'
      local function jpeg_of(side) return (jpeg:gsub('\8%z\19%z\21', '\8' .. side .. side)) end
      for _, case in ipairs {
         { 'this is empty', '' }, { 'this is HTML', '<!DOCTYPE html>' }, { 'this is a GIF', 'GIF89a' },
         { 'this is a WebP', 'RIFF1234WEBPVP8 ' }, { 'unsupported magic number P4', 'P4 1 1 x' },
         { 'cut short', jpeg:sub(1, 60) }, { 'cut short', jpeg:sub(1, -60) }, { 'cut short', png:sub(1, -60) },
         { 'cut short', bytes_of 'progressive.jpg':sub(1, -60) }, { 'cut short', 'P6 2 1 255 abcde' },
         { 'PNG is damaged', png:sub(1, 99) .. 'xx' .. png:sub(102) }, { 'no pixels', 'P5 0 1 255 ' },
         { '"-1 255" is no size', 'P5 1 -1 255' }, { 'the sample 16 is above', 'P2 1 1 15 16' },
         { 'the sample 120 is above', 'P5 1 1 15 x' }, { 'from 1 to 65535', 'P5 1 1 0 x' },
         { 'limit of 268435456 pixels', jpeg_of '\255\0' }, { 'cannot hold 16384 x 16384', jpeg_of '\64\0' },
         { 'limit of 268435456 pixels', 'P5 99999999999 99999999999 255 ' },
      } do
         files.assert_refused(case[1], image.load, files.write(at 'bad.jpg', case[2]))
      end
      files.assert_refused('No such file', image.load, at 'absent.png')
      files.assert_refused('Is a directory', image.load, at '')
      files.assert_refused('unable to determine image type', image.getSize, '/dev/zero')
   end)

   it('that are cut anywhere are refused, unless every pixel is there', function()
      for _, name in ipairs { '420.jpg', 'restarts.jpg', 'progressive.jpg', 'arithmetic.jpg', 'palette.png' } do
         local file = bytes_of(name)
         for length = 1, #file do
            local ok, result = pcall(decoded, file:sub(1, length))
            assert.is_true(not ok or result:equal(pixels[name]), name .. ' cut at ' .. length)
         end
      end
   end)

   it('that need more memory than there is raise an error', function()
      local path = files.write(at 'large.jpg', bytes_of 'progressive.jpg':gsub('\8%z\19%z\21', '\8\64\0\64\0')
         .. ('\0'):rep(2 ^ 18))
      local script = ("print(pcall(require('image').load, %q))"):format(path)
      assert.matches('^false.*large.jpg: out of memory', files.run(at 'load.lua', script, 'ulimit -v 1000000;'))
   end)

   it('that are damaged at random load, or raise an error that is no panic', function()
      local rng, names = support.rng(3), {}
      for name in pairs(pixels) do names[#names + 1] = name end
      table.sort(names)
      for round = 1, 3000 do
         local file = packed(bytes_of(rng(names)))
         local length = file:size(1)
         for _ = 1, rng(4) do file[rng(math.min(length, rng { 200, length }))] = rng { 0, 1, 17, 255, rng(0, 255) } end
         local ok, result = pcall(image.decompress, file:narrow(1, 1, rng { length, length, rng(length) }), 3, 'byte')
         assert.is_true(ok and result:size(1) == 3 or not result:find 'internal error', round .. (ok and '' or result))
      end
   end)

   it('keep every level through a save, in any class', function()
      local levels = torch.range(0, 255):view(1, 16, 16)
      for name, channels in pairs { ['a.png'] = 1, ['b.png'] = 2, ['c.Png'] = 4, ['a.pgm'] = 1, ['a.PPM'] = 3 } do
         local bytes = levels:repeatTensor(channels, 1, 1):byte():transpose(2, 3)
         for _, x in ipairs { bytes, bytes:float() * (1 / 255), bytes:double() * (1 / 255), bytes:cuda() / 255 } do
            image.save(at(name), x)
            assert_equal(bytes, image.load(at(name), nil, 'byte'), name)
         end
      end
      image.save(at 'a.pgm', torch.FloatTensor { { -1, 0.999, 7, 0 / 0 } })
      assert.equal('P5\n4 1\n255\n\0\254\255\0', files.read(at 'a.pgm'))
   end)

   it('of JPEG are closer and longer at a higher quality', function()
      local x = image.scale(image.lena(), 96)
      local function loss(bytes) return (image.decompressJPG(bytes) - x):abs():mean() end
      local rough, fine = image.compressJPG(x, 20), image.compressJPG(x, 95)
      assert.is_true(rough:size(1) < fine:size(1) and loss(fine) < 0.02 and loss(rough) > 0.03)
      image.save(at 'a.jpeg', x)
      assert.equal(image.compressJPG(x, 75):storage():string(), files.read(at 'a.jpeg'))
      assert.same({ 1, 257, 271 }, image.decompress(image.compressJPG(image.fabio())):size():totable())
   end)

   it('stay as they were if a save is refused', function()
      local path = files.write(at 'a.jpg', 'old')
      files.assert_refused('1 or 3 channels, not 4', image.save, path, torch.zeros(4, 2, 2))
      files.assert_refused('not [1 x 3 x 2 x 2]', image.save, path, torch.zeros(1, 3, 2, 2))
      files.assert_refused('at most 65535 pixels a side', image.save, path, torch.zeros(1, 65536))
      files.assert_refused('of 3 channels, not 1', image.savePPM, path, torch.zeros(2, 2))
      files.assert_refused('unknown image type', image.save, at 'a.gif', torch.zeros(2, 2))
      assert.equal('old', files.read(path))
   end)

   it('are loaded by workers', function()
      assert.same({ tostring(pixels['420.jpg']:double():sum()) }, child.run(([[
         local pool = require('threads').Threads(2, function() require 'image' end)
         pool:addjob(function() return image.load(%q, 3, 'byte') end, function(x) say(x:double():sum()) end)
         pool:terminate()
      ]]):format(fixture '420.jpg')))
   end)
end)
