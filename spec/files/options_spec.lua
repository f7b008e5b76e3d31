local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local fixture, refused = files.fixture, files.assert_refused
local path = files.scratch(before_each, after_each)

local ARCHIVES = {
   [fixture 'types.npz'] = rcutorch.loadnpz, [fixture 'types_big_endian_fortran.npz'] = rcutorch.loadnpz,
   [fixture 'types.safetensors'] = rcutorch.loadsafetensors,
}

local function sorted_keys(values)
   local keys = {}
   for key in pairs(values) do keys[#keys + 1] = key end
   table.sort(keys)
   return keys
end

describe("a loader's options", function()
   it('choose arrays by name, and their class', function()
      local names = { 'bool', 'float16', 'int64', 'uint16' }
      for file, load in pairs(ARCHIVES) do
         for class, options in pairs {
            Double = { type = 'double' }, Cuda = { type = 'float', device = 'cuda' },
            CudaInt = { type = 'torch.CudaIntTensor' },
         } do
            options.names = names
            local arrays = load(file, options)
            assert.same(names, sorted_keys(arrays))
            for name, array in pairs(arrays) do
               assert.equal(support.class(class).name, array:type())
               support.assert_equal(files.samples[name][2], array, name)
            end
         end
         assert.same({}, (load(file, { names = {} })))
         refused("nothing named 'weight'", load, file, { names = { 'int8', 'weight' } })
         refused('take re(), im() or abs()', load, file, { type = 'float' })
      end
   end)

   it('pass over tensors in a pipe', function()
      local script = "print(rcutorch.loadsafetensors('/dev/stdin', { names = { 'int8' } }).int8:sum())"
      assert.equal('3', files.run(path 'a.lua', script, 'cat ' .. fixture 'types.safetensors' .. ' |'))
   end)

   it('convert an array that is longer than their buffer', function()
      local count = 2 ^ 21 + 77
      rcutorch.savenpy(path 'a', torch.range(1, count))
      for _, class in ipairs(support.classes 'Int') do
         assert.is_true(rcutorch.loadnpy(path 'a', { type = class.name }):equal(torch.range(class.Tensor(), 1, count)))
      end
   end)

   it('are listed when one is unknown', function()
      local function refuses(cause, options)
         support.assert_error(cause, rcutorch.loadnpz, fixture 'types.npz', options)
      end
      refuses("unknown option 'dtype': expected 'device', 'type' or 'names'", { dtype = 'float' })
      refuses("options have names: 'device', 'type' or 'names'", { 'int8' })
      refuses("'half', 'bfloat16', 'float'", { type = 'float32' })
      refuses('a list of names expected', { names = 'int8' })
      refuses('not on that device', { type = 'torch.FloatTensor', device = 'cuda' })
   end)
end)

describe('a mask', function()
   local mask = torch.CudaByteTensor { { 0, 1, 0 }, { 7, 0, 255 } }

   it("is saved as NumPy's bool, and appended to it", function()
      rcutorch.savenpy(path 'a', mask, { bool = true })
      rcutorch.savenpy(path 'a', mask:byte()[{ { 2 } }], 'a', { bool = true })
      local bytes = files.read(path 'a')
      assert.matches("{'descr': '|b1', 'fortran_order': False, 'shape': (3, 3), }", bytes, 1, true)
      assert.equal('\0\1\0\1\0\1\1\0\1', bytes:sub(129))
      refused('another type', rcutorch.savenpy, path 'a', mask, 'a')
   end)

   it('is chosen by name in an archive, and stays bool when that is converted', function()
      local values = { mask = mask, bytes = mask, weight = torch.ones(2) }
      rcutorch.savenpz(path 'a.npz', values, { bool = { 'mask' } })
      shell.run { shell.rcutorch, 'convert', path 'a.npz', path 'a.safetensors' }
      assert.matches('"mask":{"dtype":"BOOL"', files.read(path 'a.safetensors'), 1, true)
      assert.equal(263, rcutorch.loadsafetensors(path 'a.safetensors').bytes:sum())
      rcutorch.savesafetensors(path 'a.safetensors', values, nil, { bool = true })
      assert.equal(3, rcutorch.loadsafetensors(path 'a.safetensors').bytes:sum())
      support.assert_error("'weight': only Bytes", rcutorch.savenpz, path 'a.npz', values, { bool = { 'weight' } })
      support.assert_error("no tensor is named 'm'", rcutorch.savenpz, path 'a.npz', values, { bool = { 'm' } })
   end)
end)

describe('a file that is given to the wrong loader', function()
   it('gets the name of the right one', function()
      local loaders = {
         ['rcutorch.loadnpy'] = { rcutorch.loadnpy, 'float32.npy' },
         ['rcutorch.loadnpz'] = { rcutorch.loadnpz, 'types.npz' },
         ['rcutorch.loadsafetensors'] = { rcutorch.loadsafetensors, 'types.safetensors', 'three.safetensors' },
         ['torch.load'] = { torch.load, 'list.t7', 'list_ascii.t7' },
         ['hdf5.open'] = { function(file) return require('hdf5').open(file, 'r') end, 'hdf5/classic.h5' },
         ['image.load'] = { require('image').load, 'pictures/rgb.png', 'pictures/rgb.jpg' },
      }
      for right, own in pairs(loaders) do
         for wrong, other in pairs(loaders) do
            for number = 2, wrong ~= right and #own or 0 do
               refused('with ' .. right, other[1], fixture(own[number]))
            end
         end
      end
   end)

   it("is recognised as PyTorch's, or as a pointer to the real one", function()
      rcutorch.savenpz(path 'a', { ['model/data.pkl'] = 1 })
      files.write(path 'model.pt', (files.read(path 'a'):gsub('model/data.pkl.npy', 'your_mode/data.pkl')))
      files.write(path 'model.bin', 'version https://git-lfs.github.com/spec/v1\n')
      for _, load in ipairs { rcutorch.loadnpz, rcutorch.loadsafetensors, torch.load } do
         refused('such as PyTorch saves', load, path 'model.pt')
         refused('git lfs pull', load, path 'model.bin')
      end
   end)
end)
