local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local fixture, refused = files.fixture, files.assert_refused
local path = files.scratch(before_each, after_each)

local function npy(header, data)
   return files.write(path 'a.npy', '\147NUMPY\1\0' .. string.char(#header, 0) .. header .. data)
end

local function described(description, shape, data)
   return npy(("{'descr': '%s', 'fortran_order': False, 'shape': %s}"):format(description, shape), data)
end

for _, device in ipairs { 'host', 'cuda' } do
   describe('loading to the ' .. device, function()
      local options, cuda = { device = device }, device == 'cuda'

      it("gives each of NumPy's types its class, in either byte order and either order of elements", function()
         for _, archive in ipairs { 'types.npz', 'types_big_endian_fortran.npz' } do
            local arrays = rcutorch.loadnpz(fixture(archive), options)
            for name in pairs(files.samples) do files.assert_sample(name, arrays[name], cuda) end
         end
         files.assert_sample('float32', rcutorch.loadnpy(fixture 'float32.npy', options), cuda)
      end)

      it('reads what the safetensors package wrote', function()
         local tensors, metadata = rcutorch.loadsafetensors(fixture 'types.safetensors', options)
         for name in pairs(files.samples) do
            if name ~= 'complex128' then files.assert_sample(name, tensors[name], cuda) end
         end
         assert.equal(cuda and 'torch.CudaBFloat16Tensor' or 'torch.BFloat16Tensor', tensors.bfloat16:type())
         support.assert_equal(files.samples.float32[2], tensors.bfloat16)
         assert.same({ 1.5 }, tensors.scalar:totable())
         assert.equal(0, tensors.empty:dim())
         assert.same({ format = 'pt' }, metadata)
      end)

      it('puts every chunk of a long array in its place', function()
         -- 251 is prime, so no chunk starts where the pattern does.
         local period, repeats = {}, 36001
         for i = 1, 251 do period[i] = string.char(i) end
         local data = table.concat(period):rep(repeats)
         local bytes = rcutorch.loadnpy(described('|u1', '(' .. #data .. ',)', data), options)
         rcutorch.savenpy(path 'back.npy', bytes)
         assert.is_true(files.read(path 'back.npy'):sub(129) == data)

         local count = 2 ^ 21 + 77
         local widened = rcutorch.loadnpy(described('>u2', '(' .. count .. ',)', data), options)
         for _, i in ipairs { 1, 2 ^ 20, 2 ^ 20 + 1, 2 ^ 21, 2 ^ 21 + 1, count } do
            assert.equal(256 * data:byte(2 * i - 1) + data:byte(2 * i), widened[i])
         end
      end)
   end)
end

describe('saving', function()
   it('writes the bytes that NumPy and the safetensors package write', function()
      local values = torch.FloatTensor(files.samples.float32[2])
      rcutorch.savenpy(path 'a', values)
      assert.equal(files.read(fixture 'float32.npy'), files.read(path 'a'))
      rcutorch.savesafetensors(path 'a', { int8 = values:char(), float32 = values, float64 = values:double() })
      assert.equal(files.read(fixture 'three.safetensors'), files.read(path 'a'))
   end)

   support.each_class('all', function(class)
      it('keeps any view of a ' .. class.name, function()
         local rng = support.rng(1)
         local x = support.scramble(rng, support.random(rng, class, { 2, 3, 4 }))
         local views = { strided = x, ['größe/0.npy'] = x:clone()[2], expanded = x:narrow(1, 2, 1):expand(3, 3, 4) }
         views.empty = class.Tensor()
         local function check(loaded, class_name)
            for name, view in pairs(views) do
               assert.equal(class_name, loaded[name]:type())
               support.assert_equal(view, loaded[name], name)
            end
         end
         local singles = {}
         for name, view in pairs(views) do
            rcutorch.savenpy(path 'a', view)
            singles[name] = rcutorch.loadnpy(path 'a')
         end
         local in_numpy = class.type == 'BFloat16' and 'torch.FloatTensor' or class.host.name
         check(singles, in_numpy)
         rcutorch.savenpz(path 'a', views, { compress = class.cuda })
         check(rcutorch.loadnpz(path 'a'), in_numpy)
         if class.type == 'ZDouble' then return refused('has no type', rcutorch.savesafetensors, path 'a', views) end
         rcutorch.savesafetensors(path 'a', views, { note = '"\n' })
         local loaded, metadata = rcutorch.loadsafetensors(path 'a')
         check(loaded, class.host.name)
         assert.same({ note = '"\n' }, metadata)
      end)
   end)

   it('compresses only when asked', function()
      local zeros = { x = torch.zeros(1000) }
      rcutorch.savenpz(path 'plain', zeros)
      rcutorch.savenpz(path 'small', zeros, { compress = true })
      assert.is_true(#files.read(path 'plain') > 8000 and #files.read(path 'small') < 400)
   end)

   it('refuses tables that are not tensors by name, and unknown options', function()
      local x = torch.ones(1)
      support.assert_error('a key is not a name', rcutorch.savenpz, path 'a', { x })
      support.assert_error("'epoch': tensor expected, got number", rcutorch.savesafetensors, path 'a', { epoch = 3 })
      support.assert_error("'epoch': string expected", rcutorch.savesafetensors, path 'a', {}, { epoch = 3 })
      support.assert_error('reserved', rcutorch.savesafetensors, path 'a', { __metadata__ = x })
      support.assert_error("'w' or 'a'", rcutorch.savenpy, path 'a', x, 'r')
      support.assert_error("not 'gpu'", rcutorch.loadnpy, fixture 'float32.npy', { device = 'gpu' })
      support.assert_error("unknown option 'devise'", rcutorch.loadnpy, fixture 'float32.npy', { devise = 'cuda' })
      assert.equal('', files.shell('ls -A ' .. path ''))
   end)

   it('is offered as npy4th too', function()
      local npy4th = require 'npy4th'
      npy4th.savenpy(path 'a', torch.IntTensor { 1, 2 })
      assert.same({ 1, 2 }, npy4th.loadnpy(path 'a'):totable())
      files.assert_sample('int8', npy4th.loadnpz(fixture 'types.npz').int8)
   end)
end)

describe('appending', function()
   it('starts a missing file, and then adds rows', function()
      local rows = {}
      for i = 1, 11 do
         rows[i] = { i, -i }
         rcutorch.savenpy(path 'a', torch.CudaTensor { rows[i] }, 'a')
      end
      rcutorch.savenpy(path 'a', torch.FloatTensor(), 'a')
      rcutorch.savenpy(path 'whole', torch.FloatTensor(rows))
      assert.equal(files.read(path 'whole'), files.read(path 'a'))
   end)

   it('moves the data when the header has no room', function()
      local file = described('|u1', '(9,)', 'abcdefghi')
      rcutorch.savenpy(file, torch.ByteTensor { 106 }, 'a')
      assert.equal('abcdefghij', rcutorch.loadnpy(file):storage():string())
   end)

   it('refuses another type, shape or order, and changes nothing', function()
      local before = files.read(fixture 'float32.npy')
      local file = files.write(path 'b.npy', before)
      refused('another type', rcutorch.savenpy, file, torch.ones(1, 3), 'a')
      refused('[2 x 3] and [3]', rcutorch.savenpy, file, torch.ones(3):float(), 'a')
      assert.equal(before, files.read(file))
      local row = torch.ByteTensor { { 1, 2 } }
      refused('Fortran', rcutorch.savenpy, npy("{'descr':'u1','fortran_order':True,'shape':(2,2)}", 'abcd'), row, 'a')
      refused('another type', rcutorch.savenpy, described('|b1', '(1, 2)', '\0\1'), row, 'a')
      refused('more after', rcutorch.savenpy, described('|u1', '(1, 2)', 'abc'), row, 'a')
   end)

   it('loses no row to other processes, from the first row on', function()
      files.write(path 'script', [[
         local rcutorch = require 'rcutorch'
         for _ = 1, 300 do
            rcutorch.savenpy(arg[1], torch.IntTensor(1, 50):fill(tonumber(arg[2])), 'a')
            rcutorch.loadnpy(arg[1])
         end]])
      local line = 'for n in 1 10 100; do %s %s %s $n & done; wait'
      assert.equal('', files.shell(line:format(shell.quote(shell.rcutorch), path 'script', path 'a')))
      local rows = rcutorch.loadnpy(path 'a')
      assert.same({ 900, 300 * 50 * 111 }, { rows:size(1), rows:sum() })
   end)

   it('goes on after an append that was killed', function()
      local script = ("rcutorch.savenpy(%q, torch.zeros(5000, 3), 'a')"):format(path 'a')
      for round = 1, 2 do
         files.run(path 'script', script, 'ulimit -c 0; ulimit -f 8;')
         if round == 2 then assert.is_true(#files.read(path 'a') > 4000 and rcutorch.loadnpy(path 'a'):size(1) == 1) end
         rcutorch.savenpy(path 'a', torch.ones(1, 3), 'a')
      end
      rcutorch.savenpy(path 'whole', torch.ones(2, 3))
      assert.equal(files.read(path 'whole'), files.read(path 'a'))
   end)
end)

describe('loadnpy', function()
   it('reads headers as other writers spell them', function()
      for _, header in ipairs {
         "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }   \n",
         '{"shape":(1,2,),"fortran_order":False,"descr":"=i2"}',
      } do
         assert.same({ { 1, -2 } }, rcutorch.loadnpy(npy(header, '\1\0\254\255')):totable())
      end
      local header = "{'descr': '|i1', 'fortran_order': False, 'shape': ()}"
      files.write(path 'v3', '\147NUMPY\3\0' .. string.char(#header, 0, 0, 0) .. header .. '\7')
      assert.same({ 7 }, rcutorch.loadnpy(path 'v3'):totable())
   end)

   it('reads from a pipe', function()
      local script = "io.write(rcutorch.loadnpy('/dev/stdin')[2][3])"
      assert.equal('3', files.run(path 'script.lua', script, 'cat ' .. fixture 'float32.npy' .. ' |'))
   end)

   it('says what is wrong with a file', function()
      local load = rcutorch.loadnpy
      refused('No such file', load, path 'missing')
      refused('with rcutorch.loadnpz', load, fixture 'types.npz')
      refused("'<U2' is not supported", load, described('<U2', '(1,)', 'a\0\0\0b\0\0\0'))
      refused('structured', load, npy("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (0,)}", ''))
      refused('needs 8000000000000 bytes, but 1 are left', load, described('<f8', '(1000000, 1000000)', 'x'))
      refused('overflows', load, described('<f8', '(4294967296, 4294967296)', ''))
      refused('a size expected', load, described('<f8', '(-1,)', ''))
      refused('at most 25 dimensions', load, described('|u1', '(' .. ('1,'):rep(26) .. ')', 'x'))
      refused('9223372036854775808', load, described('>u8', '(1,)', '\128\0\0\0\0\0\0\0'))
   end)
end)

describe('strings in an npz', function()
   local STRINGS = {
      name = 'größe 😀', empty = '', bytes = 'a\0\255', labels = { 'cat', '', 'zebra' }, none = {},
      grid = { { 'a', 'bb', 'c' }, { 'd', 'e', 'é' } },
   }

   it('load as NumPy wrote them, and members of other types are skipped by name', function()
      local script = [[
         local values, skipped = rcutorch.loadnpz(%q)
         torch.save(%q, { values, skipped })]]
      local output = files.run(path 'script', script:format(fixture 'mixed.npz', path 'result'))
      local values, skipped = unpack(torch.load(path 'result'))
      for name, expected in pairs(STRINGS) do assert.same(expected, values[name], name) end
      assert.same(STRINGS.grid, values.grid_big_endian_fortran)
      assert.same({ 1, 2 }, values.numbers:totable())
      assert.same({ 'date', 'huge', 'notes.txt', 'object', 'record' }, skipped)
      for _, name in ipairs(skipped) do assert.matches(("mixed.npz: skipped '%s': "):format(name), output, 1, true) end
      assert.equal(1, select('#', rcutorch.loadnpz(fixture 'types.npz')))
   end)

   it('are saved as NumPy saves them, and so are numbers', function()
      local values = { rate = 0.1, steps = 2LL ^ 60 + 1 }
      for name, value in pairs(STRINGS) do values[name] = value end
      local expected = files.read(fixture 'mixed.npz')
      for name, value in pairs(values) do
         rcutorch.savenpz(path 'a', { [name] = value })
         assert.is_truthy(expected:find(files.read(path 'a'):match '(\147NUMPY.*)PK\1\2' .. 'PK', 1, true), name)
      end
   end)

   it('are refused where NumPy would change them', function()
      local cyclic = {}
      cyclic[1] = cyclic
      for cause, value in pairs {
         ['zero byte'] = 'a\0', ['differ in length'] = { { 'a' }, { 'b', 'c' } }, ['or depth'] = { 'a', { 'b' } },
         ['no other keys'] = { 'a', b = 'c' }, ['got number'] = { 1 }, ['got boolean'] = true, nested = cyclic,
      } do
         support.assert_error(cause, rcutorch.savenpz, path 'a', { x = value })
      end
   end)
end)

describe('archives', function()
   it('have their checksums compared', function()
      rcutorch.savenpz(path 'a', { x = torch.ByteTensor(torch.ByteStorage():string 'payload') })
      files.write(path 'a', (files.read(path 'a'):gsub('payload', 'paYload')))
      refused('x.npy: Invalid checksum', rcutorch.loadnpz, path 'a')
   end)

   it('of safetensors must have known types, and nothing else in them', function()
      local function written(dtype, data)
         local header = ('{"x":{"dtype":"%s","shape":[2],"data_offsets":[0,2]}}'):format(dtype)
         return files.write(path 'a', string.char(#header, 0, 0, 0, 0, 0, 0, 0) .. header .. data)
      end
      assert.same({ 97, 98 }, rcutorch.loadsafetensors(written('U8', 'ab')).x:totable())
      refused('x has the type F8_E4M3', rcutorch.loadsafetensors, written('F8_E4M3', 'ab'))
      refused('header is damaged', rcutorch.loadsafetensors, written('F32', 'ab'))
      refused('cut short', rcutorch.loadsafetensors, written('U8', 'a'))
      refused('goes on after', rcutorch.loadsafetensors, written('U8', 'abc'))
      refused('not a safetensors file', rcutorch.loadsafetensors, files.write(path 'a', 'some plain text'))
   end)
end)
