local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'

local path = files.scratch(before_each, after_each)

local function assert_has(text, output) assert.matches(text, output, 1, true) end

describe('rcutorch convert', function()
   local function convert(folder, ...) return shell.run({ shell.rcutorch, 'convert', ... }, folder) end

   it('takes the tensors of a checkpoint through every format, with their names joined by dots', function()
      shell.in_folder(function(folder)
         local layers = {}
         torch.class('convert_spec.Linear', layers)
         local layer = layers.Linear()
         layer.weight, layer.output = torch.FloatTensor { { 1, 2 }, { 3, 4 } }:t(), torch.FloatTensor()
         local model = { modules = { layer }, steps = torch.CudaLongTensor { 7 }, name = 'small' }
         layer.parent = model
         torch.save(folder .. '/model.net', model)

         assert_has('left out, as they are not tensors: 1 (name)', convert(folder, 'model.net', 'a.safetensors'))
         assert.same({ 'b.npz: 3 tensors\n', 0 }, { convert(folder, 'a.safetensors', 'b.npz') })
         assert.same({ 'c.t7: 3 tensors\n', 0 }, { convert(folder, 'b.npz', 'c.t7') })
         local tensors = torch.load(folder .. '/c.t7')
         assert.same({ { 1, 3 }, { 2, 4 } }, tensors['modules.1.weight']:totable())
         assert.equal(0, tensors['modules.1.output']:nElement())
         assert.same({ 'torch.LongTensor', 7 }, { tensors.steps:type(), tensors.steps[1] })
      end)
   end)

   it('reads a lone tensor from an ascii file', function()
      shell.in_folder(function(folder)
         torch.save(folder .. '/in.t7', torch.IntTensor { 5, 6 }, 'ascii')
         assert.same({ 'out.npz: 1 tensor\n', 0 }, { convert(folder, 'in.t7', 'out.npz') })
         assert.same({ 5, 6 }, rcutorch.loadnpz(folder .. '/out.npz').tensor:totable())
      end)
   end)

   it('names each kind of value that it leaves out', function()
      local one = torch.ones(1)
      local file = torch.DiskFile(path 'in.t7', 'w'):binary()
      file:writeObject { [true] = one, [{}] = one, sizes = one:size(), options = { rate = 1, f = function() end } }
      file:writeObject(one:clone())
      file:close()
      assert.equal([[
out.npz: 1 tensor
values left out, as their keys are not names: 1 (?)
values left out, as they are not tensors: 2 (options.f, options.rate)
values left out, as they are storages: 1 (sizes)
values left out, as they follow the file's first object: 1 (the rest of the file)
]], (convert(path '', 'in.t7', 'out.npz')))
   end)

   it('keeps metadata, and the shapes of scalars and empty arrays', function()
      assert_has('strings kept: 1 (format)', convert('.', files.fixture 'types.safetensors', path 'a.npz'))
      convert(path '', 'a.npz', 'b.safetensors')
      convert(path '', 'a.npz', 'c.t7')
      assert.same({ format = 'pt' }, (select(2, rcutorch.loadsafetensors(path 'b.safetensors'))))
      assert.equal('pt', torch.load(path 'c.t7').format)
      local header = files.read(path 'b.safetensors')
      assert.same({ '[]', '[0,3]' }, { header:match '"scalar":.-(%b[])', header:match '"empty":.-(%b[])' })
   end)

   it('takes the numbers of an npz that holds other things too', function()
      local output = convert('.', files.fixture 'mixed.npz', path 'a.safetensors')
      for _, text in ipairs { ': 4 tensors', 'kept: 2 (empty, name)', 'strings: 5 (bytes, grid, ', '5 (date, ' } do
         assert_has(text, output)
      end
      assert.same({ 1, 2 }, rcutorch.loadsafetensors(path 'a.safetensors').numbers:totable())
   end)

   it('finds out that longs have 4 bytes', function()
      convert('.', files.fixture 'checkpoint_b32.t7', path 'a.npz')
      files.assert_sample('int64', rcutorch.loadnpz(path 'a.npz')['tensors.Long'])
   end)

   it('never writes over its input', function()
      torch.save(path 'in.t7', { epoch = 3, weight = torch.ones(2) })
      files.shell(('cd %s; ln -s in.t7 soft.npz; ln in.t7 hard.t7; ln -s . here'):format(path ''))
      for _, target in ipairs { 'in.t7', './in.t7', 'soft.npz', 'hard.t7', 'here/in.t7' } do
         assert.same({ ('rcutorch: %s: it is the input; name another file\n'):format(target), 1 },
            { convert(path '', 'in.t7', target) })
      end
      assert.equal(3, torch.load(path 'in.t7').epoch)
   end)

   it('says why it cannot, and writes nothing', function()
      shell.in_folder(function(folder)
         local one = torch.ones(1)
         torch.save(folder .. '/clash.t7', { ['a.b'] = one, a = { b = one } })
         torch.save(folder .. '/bare.t7', { 1 })
         for _, case in ipairs {
            { 'clash.t7', 'out.npz', "both be named 'a.b'" },
            { 'bare.t7', 'out.npz', 'holds no tensors' },
            { 'absent.t7', 'out.npz', 'absent.t7' },
            { 'clash.t7', 'out.txt', 'must end in' },
         } do
            local output, status = convert(folder, case[1], case[2])
            assert_has(case[3], output)
            assert.same({ 1, false }, { status, paths.filep(folder .. '/' .. case[2]) })
         end
      end)
   end)
end)
