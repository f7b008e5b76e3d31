local files = require 'spec.support.files'
local hdf5 = require 'hdf5'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

local function chunks(...) return hdf5.DataSetOptions():setChunked(...) end

local function plain(value)
   if torch.isTensor(value) then return value:double():totable() end
   local copy = {}
   for key, item in pairs(value) do copy[key] = plain(item) end
   return copy
end

local function contents(name, group)
   local file = hdf5.open(path(name), 'r')
   local all = file:read(group):all()
   file:close()
   return plain(all)
end

local function in_child(script, setup)
   return files.run(path 'script', ("local file = require('hdf5').open(%q) %s"):format(path 'x.h5', script), setup)
end

describe('writing', function()
   local file
   before_each(function() file = hdf5.open(path 'x.h5', 'w') end)
   after_each(function() file:close() end)

   it('keeps every real class, with any strides and on any device', function()
      for _, class in ipairs(support.classes 'Byte Char Short Int Long Half Float Double') do
         local low = class.name:find 'Byte' and 0 or -5
         local x = torch.range(low, low + 11):view(3, 4):type(class.name):t()
         file:write(class.name, x)
         file:write('deflated/' .. class.name, x, chunks(3, 2):setDeflate())
         for _, name in ipairs { class.name, 'deflated/' .. class.name } do
            local back = file:read(name):all()
            assert.equal((class.name:gsub('CudaTensor', 'FloatTensor'):gsub('Cuda', '')), torch.type(back))
            assert.same(plain(x), plain(back))
         end
      end
   end)

   it('makes groups of paths and tables', function()
      file:write('/', { a = { b = torch.Tensor { 1 }, none = {} }, [7] = torch.Tensor(), ['a/c'] = torch.Tensor { 2 } })
      file:read('a'):createChild('d'):write({ 'e', 'f' }, torch.Tensor { 3 })
      file:getOrCreateChild('a'):write('g', torch.Tensor { 4 })
      file:close()
      local a = { b = { 1 }, none = {}, c = { 2 }, d = { e = { f = { 3 } } }, g = { 4 } }
      assert.same({ a = a, ['7'] = {} }, contents 'x.h5')
   end)

   it('compresses, and leaves the options as they were', function()
      local options = chunks(100, 100):setDeflate(9)
      file:write('small', torch.ones(2, 2), options)
      file:write('large', torch.ones(300, 300), options)
      assert.equal('[DataSetOptions: chunking=100x100]', tostring(options))
      assert.is_true(#files.read(path 'x.h5') < 20000)
      assert.is_true(tonumber(files.shell('du -k ' .. path 'x.h5'):match '%d+') < 40)
      assert.equal(90000, file:read('large'):all():sum())
   end)

   it('gives back blocks that are large enough for several threads', function()
      local x = torch.range(1, 1001 * 700):view(1001, 700)
      file:write('/', { plain = x })
      file:write('chunked', x, chunks(13, 300))
      for _, set in pairs(file._rootGroup._children) do
         assert.is_true(x:equal(set:all()))
         assert.is_true(x[{ { 9, 998 }, { 2, 699 } }]:equal(set:partial({ 9, 998 }, { 2, 699 })))
      end
   end)

   it('appends, also after opening again and in another class', function()
      local rows = torch.range(1, 60):view(20, 3)
      file:write('g', { x = rows[{ { 1, 5 } }] }, chunks(4, 2):setDeflate())
      local set = file:read 'g/x'
      for row = 6, 10 do file:append('g/x', rows[{ { row } }]) end
      assert.same({ 10, 3 }, set:dataspaceSize())
      file:close()
      file = hdf5.open(path 'x.h5', 'r+')
      file:append('g', { x = rows[{ { 11, 20 } }]:int() })
      assert.same(rows:totable(), contents('x.h5', 'g/x'))
   end)

   it('changes nothing when it refuses', function()
      local one, ring = torch.ones(1, 2), {}
      ring.ring = ring
      file:write('/', { fixed = one })
      file:write('rows', one, chunks(1, 2))
      local before = files.read(path 'x.h5')
      for cause, call in pairs {
         ['/fixed: the name is taken'] = { 'write', '/', { a = one, fixed = one, z = one } },
         ['/fixed: it is not a group'] = { 'write', 'fixed/x', one },
         ['/new/b: only tensors and tables can be written, not a string'] = { 'write', 'new', { a = one, b = 'b' } },
         ['a zero byte'] = { 'write', 'a\0b', one },
         ['complex tensors'] = { 'write', 'new/z', torch.ZFloatTensor(1) },
         ['the table holds itself'] = { 'write', 'new', ring },
         ['chunks have 1 dimensions, but the data has 2'] = { 'write', 'new/x', one, chunks(1) },
         ['setDeflate needs setChunked'] = { 'write', 'new', one, hdf5.DataSetOptions():setDeflate() },
         ['/fixed: it cannot grow'] = { 'append', '/', { rows = one, fixed = one } },
         ['size [1 x 3] cannot be appended to [1 x 2]'] = { 'append', 'rows', torch.ones(1, 3) },
         ['/new: no such child'] = { 'append', 'new/x', one },
         ['/rows: the name is taken'] = { 'createChild', 'rows' },
      } do
         support.assert_error(cause, file[call[1]], file, unpack(call, 2))
      end
      assert.is_true(before == files.read(path 'x.h5'))
   end)

   it('does not append by a damaged filter', function()
      file:write('x', torch.ones(1), chunks(1):setDeflate(7))
      file:close()
      local damaged, count = files.read(path 'x.h5'):gsub('deflate%z\7', 'deflate\0\77')
      assert.equal(1, count)
      file = hdf5.open(files.write(path 'damaged.h5', damaged))
      support.assert_error('/x: it has the filter 1 with the settings [77]', file.append, file, 'x', torch.ones(1))
   end)

   it('keeps other programs out until the file is closed', function()
      assert.matches('x.h5: another program has it open for writing', in_child '')
      file:close()
      assert.equal('', in_child '')
      support.assert_error('the file is closed', file.write, file, 'x', torch.ones(1))
   end)

   it('is seen by other threads, which get the file as an argument', function()
      file:write('x', torch.Tensor { 1, 2 })
      local pool, sum = require('threads').Threads(1, function() require 'hdf5' end), nil
      pool:addjob(function(own)
         own:write('y', torch.Tensor { 3 })
         return own:read('x'):all():sum()
      end, function(result) sum = result end, file)
      pool:terminate()
      assert.equal(3, sum)
      assert.same({ x = { 1, 2 }, y = { 3 } }, plain(file:all()))
   end)
end)

describe('the modes', function()
   local function add(mode, name)
      local file = hdf5.open(path 'x.h5', mode)
      local ok, problem = pcall(file.write, file, name, torch.ones(1))
      file:close()
      if not ok then error(problem) end
   end

   it('create, keep, replace and protect', function()
      for _, mode in ipairs { 'r', 'r+' } do files.assert_refused('No such file', hdf5.open, path 'x.h5', mode) end
      add('w-', 'a')
      add('r+', 'b')
      add(nil, 'c')
      files.assert_refused('File exists', hdf5.open, path 'x.h5', 'w-')
      files.assert_refused("Unknown mode 'rw'", hdf5.open, path 'x.h5', 'rw')
      support.assert_error('open for reading only', add, 'r', 'd')
      assert.same({ a = { 1 }, b = { 1 }, c = { 1 } }, contents 'x.h5')
      add('w', 'e')
      assert.same({ e = { 1 } }, contents 'x.h5')
   end)
end)

describe('a file that is never closed', function()
   local KILL = "require('ffi').cdef 'int raise(int);' require('ffi').C.raise(9)"
   for _, ending in ipairs { '', "error 'stop'", 'os.exit(0)', KILL } do
      it('has what was written before: ' .. ending, function()
         in_child([[file:write('g/x', torch.ones(1), hdf5.DataSetOptions():setChunked(4):setDeflate())
            file:append('g/x', torch.zeros(2)) ]] .. ending)
         assert.same({ g = { x = { 1, 0, 0 } } }, contents 'x.h5')
      end)
   end

   it('has all of many writes', function()
      in_child "for i = 1, 2000 do file:write('n' .. i, torch.Tensor { i }) end os.exit(0)"
      local all = contents 'x.h5'
      for i = 1, 2000 do assert.equal(i, all['n' .. i][1]) end
   end)
end)

for _, style in ipairs { 'classic', 'modern' } do
   describe("h5py's " .. style .. ' file', function()
      local block = torch.range(1, 210):view(5, 6, 7)
      before_each(function() files.write(path 'x.h5', files.read(files.fixture('hdf5/' .. style .. '.h5'))) end)

      it('takes new data sets and rows', function()
         local expected, file = contents('x.h5', 'layouts'), hdf5.open(path 'x.h5')
         file:append('layouts', { growing = block, spreading = block })
         file:write('layouts/new', block)
         support.assert_error('cannot grow beyond 5 rows', file.append, file, 'soft', block)
         file:close()
         expected.new, expected.growing = block:totable(), block:repeatTensor(2, 1, 1):totable()
         expected.spreading = expected.growing
         assert.same(expected, contents('x.h5', 'layouts'))
      end)

      it('is as it was after a write that there is no room for', function()
         local before = files.read(path 'x.h5')
         local output = in_child([[print(pcall(file.write, file, 'large', torch.ones(1e6)))
            print(pcall(file.append, file, 'layouts/growing', torch.rand(1e5, 6, 7)))]], 'ulimit -f 1000;')
         assert.matches('x.h5: /large: no room for .*x.h5: /layouts/growing: no room for', output)
         assert.is_true(before == files.read(path 'x.h5'))
      end)
   end)
end
