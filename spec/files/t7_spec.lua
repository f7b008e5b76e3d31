local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local fixture, refused = files.fixture, files.assert_refused
local path = files.scratch(before_each, after_each)

local function copy(object, mode) return torch.deserialize(torch.serialize(object, mode), mode) end

-- An ASCII t7 file with these lines.
local function ascii(...) return files.write(path 'lines.t7', table.concat({ ... }, '\n') .. '\n') end

local function instance(number, class) return ('4\n%d\n3\nV 1\n%d\n%s'):format(number, #class, class) end

local function same_storage(a, b) return torch.pointer(a:storage()) == torch.pointer(b:storage()) end

describe('files that Torch7 wrote', function()
   for _, name in ipairs { 'checkpoint.t7', 'checkpoint_ascii.t7', 'checkpoint_b32.t7' } do
      it('load with their values and sharing: ' .. name, function()
         local loaded = rcutorch.loadt7(fixture(name), name:match 'b32')
         for _, sample in ipairs { 'uint8', 'int8', 'int16', 'int32', 'int64', 'float16', 'float32', 'float64' } do
            files.assert_sample(sample, loaded.tensors[files.samples[sample][1]])
         end
         assert.same({ 0.1, -1e300, math.huge, 2 ^ -1074 }, loaded.numbers)
         assert.same({ 'two\nlines\0\255', 'key', 0 }, { loaded.text, loaded[true], loaded.empty:dim() })
         local layer = loaded.layer
         assert.same({ 'nn.Linear', false, { 2, 6, 10 } }, { layer.__typename, layer.train, layer.column:totable() })
         assert.is_true(rawequal(layer.owner, layer) and rawequal(layer.weight, loaded.weight))
         assert.is_true(same_storage(layer.column, layer.weight))
      end)
   end

   it('are written again byte for byte', function()
      for name, mode in pairs { ['list.t7'] = 'binary', ['list_ascii.t7'] = 'ascii' } do
         local list = torch.load(fixture(name), mode)
         assert.same({ 5, 6, 7, 8 }, list[2]:totable())
         torch.saveobj(path 'again', list, mode)
         assert.equal(files.read(fixture(name)), files.read(path 'again'))
         assert.equal(files.read(fixture(name)), torch.serializeToStorage(list, mode):string())
      end
   end)

   it("include ztorch's", function()
      local loaded = torch.loadobj(fixture 'ztorch.t7')
      for class, sample in pairs { ZFloat = 'complex64', ZDouble = 'complex128' } do
         files.assert_sample(sample, loaded[class])
         assert.is_true(loaded[class .. 'Transposed']:t():isSetTo(loaded[class]))
      end
   end)

   it('include those from before class versions', function()
      local tensor = ascii(4, 1, 15, 'torch.IntTensor', 1, 2, 1, 2, 4, 2, 16, 'torch.IntStorage', 3, '7 8 9')
      assert.same({ 8, 9 }, torch.load(tensor):totable())
   end)

   it('include Cuda tensors, whether or not there is a GPU', function()
      local file = ascii(instance(1, 'torch.CudaTensor'), 1, 2, 1, 1, instance(2, 'torch.CudaStorage'), 2, '1 2.5')
      for _, loaded in ipairs { torch.load(file), rcutorch.loadt7(file) } do
         assert.same({ 'torch.CudaTensor', { 1, 2.5 } }, { loaded:type(), loaded:totable() })
      end
   end)
end)

describe('a copy', function()
   support.each_class('all', function(class)
      it('of a ' .. class.name .. ' has its values, strides and sharing in every mode', function()
         local rng = support.rng(2)
         local x = support.scramble(rng, support.random(rng, class, { 3, 4 }))
         for _, mode in ipairs { 'binary', 'ascii', 'b32', 'b64' } do
            local y, row, storage, empty = unpack(copy({ x, x[2], x:storage(), class.Tensor() }, mode))
            assert.same({ class.name, class.name, 0 }, { y:type(), empty:type(), empty:dim() })
            support.assert_equal(x, y, mode)
            assert.same(x:stride():totable(), y:stride():totable())
            assert.is_true(row:isSetTo(y[2]) and torch.pointer(storage) == torch.pointer(y:storage()))
         end
      end)
   end)

   it('of a long Cuda tensor on disk has its ends in place', function()
      local count = 2 ^ 21 + 5
      local x = torch.FloatTensor(count):fill(1)
      x[1], x[count] = 2, 3
      torch.save(path 'long', { x:cuda(), 'after' })
      local y, after = unpack(torch.load(path 'long'))
      assert.same({ 2, 1, 3, 'after' }, { y[1], y[count - 1], y[count], after })
   end)

   it('of a generator goes on with the same numbers', function()
      local generator = torch.Generator()
      torch.save(path 'generator', generator)
      local expected = torch.random(generator)
      assert.equal(expected, torch.random(torch.load(path 'generator')))
      assert.equal(expected, torch.random(rcutorch.loadt7(path 'generator')))
   end)

   it('of functions keeps the upvalues that they share', function()
      local count, unset = 10, nil
      local function step(n) count = count + 1 return n > 1 and step(n - 1) or unset end
      local copied_step, get = unpack(copy { step, function() return count end })
      assert.is_nil(copied_step(3))
      assert.same({ 13, 10 }, { get(), count })
   end)

   it('has separate objects when references are off', function()
      local x = torch.ones(2)
      torch.save(path 'twice', { x, x }, 'binary', false)
      assert.is_false(same_storage(unpack(torch.load(path 'twice', 'binary', false))))
      local file = torch.MemoryFile():referenced(false)
      for value = 1, 2 do file:writeObject(x:fill(value)) end
      assert.same({ 1, 2 }, { file:seek(1):readObject()[1], file:readObject()[1] })
      assert.same({ nil, true }, { file:quiet():readObject(), file:hasError() })
   end)

   it('holds what a hook puts in place of each value, shared as the originals were', function()
      local x, file = torch.ones(2), torch.MemoryFile()
      file:writeObject({ x, x }, nil, function(value) return torch.isTensor(value) and value:int() or value end)
      local first, second = unpack(file:seek(1):readObject())
      assert.is_true(rawequal(first, second) and first:type() == 'torch.IntTensor')
   end)
end)

describe('instances', function()
   local module, calls = {}, 0
   local Plain, Custom = torch.class('t7spec.Plain', module), torch.class('t7spec.Custom', module)
   function Plain:double() return 2 * self.value end
   Custom.__version = 3
   function Custom:write(file) file:writeDouble(self.value) end
   function Custom:read(file, version) calls, self.value, self.version = calls + 1, file:readDouble(), version end
   torch.class('t7spec.Child', 't7spec.Custom', module)

   local function new(class, value)
      local object = module[class]()
      object.value = value
      return object
   end

   it('come back with their class, through their own methods if they have or inherit them', function()
      local plain, custom, child = unpack(copy { new('Plain', 4), new('Custom', 5), new('Child', 6) })
      assert.same({ 8, 5, 3 }, { plain:double(), custom.value, custom.version })
      assert.same({ 't7spec.Child', 6, 1 }, { torch.type(child), child.value, child.version })
   end)

   it('need their class for torch.load', function()
      refused('unknown Torch class <nn.Missing>', torch.load, ascii(instance(1, 'nn.Missing'), 3, 2, 0))
   end)

   it('and functions are only data to loadt7', function()
      torch.save(path 'mixed', { new('Plain', 4), function() return calls end })
      local expected = { { __typename = 't7spec.Plain', value = 4 }, { __typename = 'function' } }
      assert.same(expected, rcutorch.loadt7(path 'mixed'))
      torch.save(path 'custom', new('Custom', 0))
      local before = calls
      refused('<t7spec.Custom> was not saved as a table of fields', rcutorch.loadt7, path 'custom')
      assert.equal(before, calls)
   end)

   it('nest through their own methods, which count towards the limit', function()
      local Linked = torch.class('t7spec.Linked', module)
      function Linked:write(file) file:writeObject { value = self.value } end
      function Linked:read(file) self.value = file:readObject().value end
      local chain = 'end'
      for _ = 1, 1000 do chain = new('Linked', chain) end
      local link = copy(chain)
      for _ = 1, 1000 do link = link.value end
      assert.equal('end', link)
      for _ = 1, 2001 do chain = { chain } end
      support.assert_error('nested more than 4000 deep', torch.serialize, chain)
   end)

   it('nest up to the limit, as tables do', function()
      for levels, wrap in pairs {
         [3999] = function(inner) return { value = inner } end,
         [1999] = function(inner) return new('Plain', inner) end,
      } do
         local chain = { value = 'end' }
         for _ = 1, levels do chain = wrap(chain) end
         local link = copy(chain)
         for _ = 1, levels do link = link.value end
         assert.equal('end', link.value)
         support.assert_error('nested more than 4000 deep', torch.serialize, wrap(wrap(chain)))
      end
      local lines = {}
      for number = 1, 5000 do lines[number] = ('3\n%d\n1\n1\n1'):format(number) end
      refused('nested more than 4000 deep', torch.load, ascii(table.concat(lines, '\n')))
   end)
end)

describe('a buffer whose storage was emptied', function()
   support.each_class('all', function(class)
      it('is saved as an empty ' .. class.name .. ' over the same storage', function()
         local buffer = class.Tensor(3, 4)
         local row = buffer[2]
         buffer:storage():resize(0)
         local first, second = unpack(copy { buffer, row })
         assert.same({ class.name, 0, 0, 2 }, { first:type(), first:dim(), second:dim(), buffer:dim() })
         assert.is_true(same_storage(first, second))
         rcutorch.savenpz(path 'a', { row = row })
         assert.equal(0, rcutorch.loadnpz(path 'a').row:dim())
      end)
   end)

   it('loads as empty from a file of Torch7, which kept its sizes', function()
      local file = ascii(instance(1, 'torch.IntTensor'), 2, '3 4', '4 1', 5, instance(2, 'torch.IntStorage'), 0)
      assert.same({ 0, 0 }, { torch.load(file):dim(), rcutorch.loadt7(file):dim() })
   end)
end)

describe('longs of 4 bytes', function()
   it('hold their whole range, and nothing beyond it', function()
      assert.same({ -2 ^ 31, 2 ^ 31 - 1 }, copy(torch.LongTensor { -2 ^ 31, 2 ^ 31 - 1 }, 'b32'):totable())
      local wide = torch.ByteTensor(1):expand(2 ^ 31)
      for _, object in ipairs { torch.LongTensor { 1, 2 ^ 31 }, torch.CudaLongTensor { -2 ^ 31 - 1 }, wide } do
         refused('does not fit in 4 bytes', torch.save, path 'a', object, 'b32')
      end
      local file = torch.MemoryFile():binary():longSize(4)
      support.assert_error('the long 4294967296 does not fit', file.writeLong, file, 2 ^ 32)
   end)

   it('are named by the error when the mode is missing', function()
      local objects = { torch.ones(2, 3), torch.LongStorage { 0, 5 }, { torch.Tensor(), 'x' }, { torch.ones(1) } }
      for _, object in ipairs(objects) do
         torch.save(path 'a', object, 'b32')
         refused("needs the mode 'b32'", torch.load, path 'a')
         refused("needs the mode 'b32'", rcutorch.loadt7, path 'a')
      end
      files.write(path 'cut', torch.serialize(torch.ones(9)):sub(1, -2))
      assert.is_nil(select(2, pcall(torch.load, path 'cut')):find 'b32')
   end)
end)

describe('deserializeFromStorage', function()
   it('takes any view of a CharTensor', function()
      local bytes = torch.CharTensor(torch.serializeToStorage { 'text' })
      local column = torch.CharTensor(bytes:size(1), 3):fill(9):select(2, 2):copy(bytes)
      for _, view in ipairs { bytes, column } do assert.same({ 'text' }, torch.deserializeFromStorage(view)) end
      support.assert_error('empty', torch.deserializeFromStorage, torch.CharTensor())
   end)
end)

describe('errors', function()
   it('catch text that is cut inside its last number, wherever it comes from', function()
      local cut = files.write(path 'cut', torch.serialize(torch.Tensor { 1, 123456 }, 'ascii'):sub(1, -4))
      local script = "print(pcall(torch.load, '/dev/stdin'))"
      assert.matches('^false.*cut short', files.run(path 'script', script, ('cat %s |'):format(cut)))
      for _, file in ipairs { torch.DiskFile(cut), torch.PipeFile('cat ' .. cut) } do
         support.assert_error('cut short', file.readObject, file)
         file:close()
      end
   end)

   it('lead to what cannot be written, and leave the old file', function()
      local options = { log = { print } }
      local file = files.write(path 'old', 'old')
      refused('Unwritable object <function> at <?>.step.options.log.1', torch.save, file,
         { step = function() return options end })
      local shrunk = torch.ones(4)
      shrunk:storage():resize(2)
      refused('reaches past its storage', torch.save, file, shrunk)
      assert.same({ 'old', 'old' }, { files.read(file), files.shell('ls -A ' .. path '') })
   end)

   it('say what is wrong with a file', function()
      local tensor, storage = instance(1, 'torch.IntTensor'), instance(2, 'torch.IntStorage')
      for _, load in ipairs { torch.load, rcutorch.loadt7 } do
         refused('cannot open', load, path 'missing')
         refused('empty', load, files.write(path 'file', ''))
         refused('it is a zip archive', load, fixture 'types.npz')
         refused('CR LF', load, files.write(path 'file', '2\r\n4\r\ntext\r\n'))
         refused('were spaces', load, ascii('2 ', '4 ', 'text '))
         refused('cut short', load, files.write(path 'file', '1\n3.14'))
         refused('unknown object type 9', load, ascii(9))
         refused('has the length 2000000000', load, ascii(2, 2e9, 'text'))
         refused('1000000000000 blocks are wanted', load, ascii(storage, '1000000000000', 1))
         refused('at most 25 dimensions', load, ascii(tensor, 26))
         refused('reaches past its storage', load, ascii(tensor, 1, 3, 1, 1, storage, 2, '1 2'))
         refused('torch.IntStorage expected, got nil', load, ascii(tensor, 1, 3, 1, 1, 0))
         refused('the key nil', load, ascii(3, 1, 1, 0, 0))
         support.assert_error('expected for mode', load, fixture 'list.t7', 'text')
      end
   end)

   it('stop a small file from filling memory with copies of one table', function()
      local lines = { 3, 1, 1100, 5, 1, 3, 2, 1100 }
      for key = 1, 1100 do lines[#lines + 1] = ('1\n%d\n5\n1'):format(key) end
      for key = 2, 1100 do lines[#lines + 1] = ('1\n%d\n%s\n3\n2'):format(key, instance(key + 1, 'nn.Copy')) end
      refused('copies of one table', rcutorch.loadt7, ascii(unpack(lines)))
   end)

   it("have the caller's line", function()
      local _, message = pcall(function() torch.deserialize '\1\0\0\0' end)
      assert.matches('^[^:]*t7_spec.lua:%d+: deserialize: read error', message)
   end)
end)
