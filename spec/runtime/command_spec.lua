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

   it('reads its input when it is given nothing else to run', function()
      for _, options in ipairs { '', '-l sys', '-joff -O2', '-' } do
         local line = ("echo 'print(torch.ones(3):sum())' | %s %s"):format(shell.quote(shell.rcutorch), options)
         assert.same({ '3\n', 0 }, { shell.run { 'sh', '-c', line } })
      end
   end)

   it('finds the module in a lib64 tree', function()
      shell.in_folder(function(folder)
         local layout = 'mkdir -p bin lib64/lua/5.1 && cp "$0" bin && ln -s "$1" lib64/lua/5.1'
         local module = paths.concat((package.searchpath('rcutorch', package.cpath)))
         shell.run({ 'sh', '-c', layout, shell.rcutorch, module }, folder)
         assert_has(rcutorch.version, shell.run({ 'env', 'LUA_CPATH=/none/?.so', 'bin/rcutorch', '--version' }, folder))
      end)
   end)

   it('finds its tree behind a link, and says so if it has no module', function()
      shell.in_folder(function(folder)
         shell.run({ 'sh', '-c', 'mkdir bin && ln -s "$0" link && cp "$0" bin/copy', shell.th }, folder)
         local function version(name)
            return shell.run({ 'env', 'HOME=/none', 'LUA_CPATH=/none/?.so', name, '--version' }, folder)
         end
         assert_has(rcutorch.version, version './link')
         local is_installed = paths.filep '/usr/local/lib/lua/5.1/rcutorch.so'
         assert_has(is_installed and 'rcutorch ' or 'the module is not installed', version 'bin/copy')
      end)
   end)

   it("leaves the current folder to the script's own require", function()
      shell.in_folder(function(folder)
         for name in ('rcutorch paths sys xlua torch ffi'):gmatch '%S+' do
            shell.write(('%s/%s.lua'):format(folder, name), ("print '%s.lua ran' return 'local'"):format(name))
            shell.write(('%s/%s.so'):format(folder, name), 'not a library')
         end
         local function output(...) return (shell.run({ shell.rcutorch, ... }, folder)) end
         assert.equal('rcutorch ' .. rcutorch.version .. '\n', output '--version')
         assert.equal('a\t1s\n', output('-e', "print(paths.basename '/a', xlua.formatTime(1))"))
         for _, way in ipairs { 'require', 'xrequire', 'paths.require' } do
            assert.equal('sys.lua ran\nlocal\n', output('-e', ("print((%s 'sys'))"):format(way)))
         end
      end)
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
