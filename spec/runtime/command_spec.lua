local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local function assert_has(text, output) assert.matches(text, output, 1, true) end

describe('the rcutorch command', function()
   it('runs a script with its arguments, its globals and its exit status', function()
      local source = 'print(arg[0], torch.ones(2):nElement(), type(sys.tic), type(xlua.progress), ...) os.exit(3)'
      assert.same({ 'script.lua\t2\tfunction\tfunction\ta b\t--help\n', 3 }, { shell.script(source, 'a b', '--help') })
   end)

   it('reports a failing script at its line', function()
      local output, status = shell.script '\nlocal x = torch.Tensor(2)[3]'
      assert.equal(1, status)
      assert_has('script.lua:2:', output)
   end)

   it('tells its version and its usage', function()
      assert.same({ 'rcutorch ' .. rcutorch.version .. '\n', 0 }, { shell.run { shell.rcutorch, '--version' } })
      assert_has('rcutorch convert IN OUT', shell.run { shell.rcutorch, '--help' })
      assert.equal(2, select(2, shell.run { shell.rcutorch, 'convert', 'one.t7' }))
   end)
end)

describe('rcutorch doctor', function()
   it('lists every part and the back end that works', function()
      local output = shell.run { shell.rcutorch, 'doctor' }
      for _, subject in ipairs { 'LuaJIT', 'card', 'NVRTC', 'cuBLAS', 'cuFFT', 'cuSOLVER', 'cuDNN', 'cache' } do
         assert_has('\n' .. subject, output)
      end
      assert_has(('Cuda tensors work, on the %s back end'):format(support.gpu and 'cuda' or 'host'), output)
   end)

   it('names the fix for a cache that cannot be written, and fails on a wrong setting', function()
      local words = { 'env', 'RCUTORCH_CACHE=/dev/null/x', 'RCUTORCH_DEVICE=gpu', shell.rcutorch, 'doctor' }
      local output, status = shell.run(words)
      assert_has('fix: export RCUTORCH_CACHE', output)
      assert_has('must be auto, cuda or host', output)
      assert.equal(1, status)
   end)
end)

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

         assert_has('values left out, as they are not tensors: 1', convert(folder, 'model.net', 'a.safetensors'))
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
