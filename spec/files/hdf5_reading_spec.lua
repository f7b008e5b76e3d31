-- Files that h5py wrote: see spec/fixtures/make_hdf5.py.
local files = require 'spec.support.files'
local hdf5 = require 'hdf5'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

local function open(stem) return hdf5.open(files.fixture('hdf5/' .. stem .. '.h5'), 'r') end

local function assert_tensor(stem, values, tensor)
   assert.equal('torch.' .. stem .. 'Tensor', torch.type(tensor))
   assert.same(values, tensor:double():totable())
end

describe('types', function()
   local file = open 'types'

   it('are classed by width, in either byte order', function()
      local stems = { i1 = 'Byte', u1 = 'Byte', i2 = 'Short', u2 = 'Short', i4 = 'Int', u4 = 'Int', i8 = 'Long',
         u8 = 'Long', f2 = 'Half', f4 = 'Float', f8 = 'Double' }
      for name, stem in pairs(stems) do
         for _, order in ipairs { 'little/', 'big/' } do
            local set = file:read(order .. name)
            assert_tensor(stem, { { 0, 1, 2 }, { 3, 4, 5 } }, set:all())
            assert_tensor(stem, { { 4, 5 } }, set:partial(2, { 2, 3 }))
            assert_tensor(stem, {}, set:getTensorFactory()())
         end
      end
      assert_tensor('Byte', { { 0, 1, 0 }, { 1, 0, 1 } }, file:read('bool'):all())
   end)

   it('get another class rather than other values', function()
      assert_tensor('Char', { { -2, -1, 0 }, { 1, 2, 3 } }, file:read('negative'):all())
      assert_tensor('Int', { 1, 65535 }, file:read('high/u2'):all())
      assert_tensor('Long', { 2 ^ 32 - 1 }, file:read('high/u4'):partial(2))
      support.assert_error('/high/u8: the uint64 value 18446744073709551615', file.all, file:read 'high')
   end)

   it('include scalars, empty sets and those never written', function()
      assert_tensor('Double', { 2.5 }, file:read('scalar'):all())
      assert_tensor('Float', {}, file:read('nothing'):all())
      assert_tensor('Float', {}, file:read('null'):all())
      assert.same({ 0, 3 }, file:read('nothing'):dataspaceSize())
      assert_tensor('Int', { { 7, 7, 7 }, { 7, 7, 7 } }, file:read('unwritten'):all())
   end)
end)

local block = torch.range(1, 210):view(5, 6, 7)

for _, style in ipairs { 'classic', 'modern' } do
   describe('a ' .. style .. ' file', function()
      local file = open(style)

      it('gives any block of any layout', function()
         local rng, count = support.rng(5), 0
         for name, set in pairs(file:read('layouts')._children) do
            count = count + 1
            assert.same({ 5, 6, 7 }, set:dataspaceSize(), name)
            assert_tensor('Short', block:totable(), set:all())
            for _ = 1, 30 do
               local ranges = {}
               for dim = 1, 3 do
                  local first = rng(block:size(dim))
                  ranges[dim] = { first, rng(first, block:size(dim)) }
               end
               assert_tensor('Short', block[ranges]:totable(), set:partial(unpack(ranges)))
            end
         end
         assert.equal(7, count)
      end)

      it('follows links, and names what it skips', function()
         local output = files.run(path 'script', ([[
            local all, skipped = require('hdf5').open(%q, 'r'):all()
            print(all.soft:sum(), all.external[1], next(all['vide é']), table.concat(skipped, ' '))
         ]]):format(file:filename()))
         assert.matches('/text: skipped: it holds strings', output, 1, true)
         assert.matches('22155\t2.5\tnil\t/dangling /kind /records /text$', output)
      end)

      it('refuses what is not there, or not numbers', function()
         local set = file:read '/layouts//lzf'
         for cause, ranges in pairs {
            ['Expected 3 but 1'] = { 1 }, ['6 to 6 is no range of dimension 1'] = { 6, 1, 1 },
            ['3 to 2 is no range of dimension 2'] = { 1, { 3, 2 }, 1 }, ['{first, last}'] = { 1, 1, { 1 } },
            ['/layouts/lzf: '] = { 0, 1, 1 },
         } do
            support.assert_error(cause, set.partial, set, unpack(ranges))
         end
         support.assert_error(style .. '.h5: /layouts/x: no such child', file.read, file, 'layouts/x/y')
         support.assert_error('/layouts/lzf: it is not a group', file.read, file, 'layouts/lzf/y')
         support.assert_error('/dangling: it is a link to /nowhere', file.read, file, 'dangling')
         support.assert_error('/text: it holds strings', set.all, file:read 'text')
      end)
   end)
end

describe('a hostile file', function()
   local file = open 'hostile'

   it('cannot lead in circles, or through a vast tree', function()
      support.assert_error('hostile.h5: /ring: its groups form a cycle', file.all, file:read 'ring')
      support.assert_error('its links form a cycle', file.read, file, 'loop')
      support.assert_error('its links form a cycle', file.read, file, 'self')
      support.assert_error('more than 10000 members', file.all, file:read 'levels/40')
      assert.same({ left = {}, right = {} }, file:read('levels/1'):all())
   end)

   it('cannot claim more than the limit, or the bytes of other files', function()
      local peak, all = files.peak_megabytes(), hdf5.HDF5DataSet.all
      support.assert_error("a read of size [1048576 x 1048576] is above this file's limit", all, file:read 'vast')
      support.assert_error("a chunk of size [2147483648] is above this file's limit", all, file:read 'vast_chunk')
      support.assert_error("a read of 268435456 chunks is above this file's limit", all, file:read 'crumbs')
      support.assert_error('/bomb: the file is damaged', all, file:read 'bomb')
      assert.is_true(files.peak_megabytes() - peak < 256)
      assert_tensor('Float', { { 3, 3 } }, file:read('vast'):partial(2 ^ 20, { 16, 17 }))
      support.assert_error('/raw: its elements lie in other files', all, file:read 'raw')
      support.assert_error('/virtual: its elements lie in other files', all, file:read 'virtual')
   end)

   it('is not waited for, nor mistaken for HDF5', function()
      files.shell('mkfifo ' .. path 'pipe')
      files.assert_refused('not a regular file', hdf5.open, path 'pipe', 'r')
      files.assert_refused('not an HDF5 file', hdf5.open, files.write(path 'text', ('words '):rep(500)), 'a')
      assert.equal(3000, #files.read(path 'text'))
   end)
end)

for _, style in ipairs { 'classic', 'modern' } do
   describe('a damaged ' .. style .. ' file', function()
      local whole = files.read(files.fixture('hdf5/' .. style .. '.h5'))

      local function layouts(bytes)
         os.remove(path 'x.h5')
         local file, sets = nil, {}
         local ok, problem = pcall(function()
            file = hdf5.open(files.write(path 'x.h5', bytes), 'r')
            for name in ('contiguous chunked single deflated lzf growing spreading'):gmatch '%S+' do
               sets[name] = file:read('layouts/' .. name):all()
            end
         end)
         if file then file:close() end
         assert(ok or problem:find(path 'x.h5', 1, true) and not problem:find 'panic', problem)
         return ok and sets
      end

      it('is refused when cut short', function()
         assert.truthy(layouts(whole))
         for length = #whole - 1, 0, -97 do assert.is_false(layouts(whole:sub(1, length)), length) end
      end)

      it('is refused, or has the right values where they have a checksum', function()
         local rng, refusals = support.rng(#whole), 0
         for _ = 1, 300 do
            local sets = layouts(files.mutated(rng, whole))
            if not sets then refusals = refusals + 1 end
            -- The headers of a classic file have none.
            if sets and style == 'modern' then assert_tensor('Short', block:totable(), sets.deflated) end
         end
         assert.is_true(refusals > 60)
      end)
   end)
end
