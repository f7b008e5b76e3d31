local shell = require 'spec.support.shell'

local function assert_has(text, output) assert.matches(text, output, 1, true) end

local function th(...) return shell.run { shell.th, ... } end

-- Runs main.lua among other files.
local function program(files, ...)
   local words, output, status = { shell.th, ... }, nil, nil
   shell.in_folder(function(folder)
      for name, text in pairs(files) do
         paths.mkdir(paths.dirname(folder .. '/' .. name))
         shell.write(folder .. '/' .. name, text)
      end
      output, status = shell.run(words, folder)
   end)
   return output, status
end

describe("th's options", function()
   it('run in their order, before the script', function()
      local files = { ['a.lua'] = 'n = n * 2', ['main.lua'] = 'print(n, arg[-1], arg[0], arg[1], #arg)' }
      assert.same({ '7\t--\tmain.lua\t-e\t1\n', 0 },
         { program(files, '-e', 'n = 3', '-la', '-en = n + 1', '--', 'main.lua', '-e') })
   end)

   it("include LuaJIT's, with its tools", function()
      assert_has('[TRACE', (th('-jv', '-e', 'for _ = 1, 1000 do end')))
      assert.equal('false\n', (th('-j', 'off', '-O2', '-e', 'print((jit.status()))')))
      assert_has('KSHORT', (th('-bl', '-e', 'local _ = 1')))
      assert_has('LuaJIT 2.1', (th '-v'))
      assert.equal('1\n', (shell.run { 'env', 'LUA_INIT=n = 1', shell.th, '-e', 'print(n)' }))
      assert.equal('nil\n', (shell.run { 'env', 'LUA_INIT=n = 1', shell.th, '-E', '-e', 'print(n)' }))
   end)

   it('watch globals', function()
      assert.same({ '(command line):1: created global variable: n\n', 0 }, { th('-g', '-e', 'require "nn" n = 1') })
      local output, status = th('-gg', '-e', 'local _ = typo')
      assert_has('undeclared variable: typo', output)
      assert.equal(1, status)
   end)

   it('hand over to the packages async and gfx.js', function()
      local talker = 'setmetatable({}, { __index = function(_, name) return function() print(name) end end })'
      local files = { ['async.lua'] = 'return ' .. talker, ['gfx/js.lua'] = 'gfx = ' .. talker }
      files['main.lua'] = 'async.own()'
      assert.same({ 'own\nrepl\ngo\n', 0 }, { program(files, '--async', 'main.lua') })
      assert.same({ 'startserver\nclear\nshow\n1\n', 0 }, { program(files, '-x', '-e', 'print(1)') })
      assert_has("module 'async' not found", (program({}, '-a', '-e', '')))
   end)

   it('name what is wrong', function()
      for expected, words in pairs {
         ['unknown option -z'] = { 2, '-z' }, ['-e needs a value'] = { 2, '-e' }, ["command 'x'"] = { 1, '-jx' },
         ['th: cannot open none.lua'] = { 1, 'none.lua' }, ["module 'none' not found"] = { 1, '-lnone' },
         ["near '<eof>'"] = { 1, '-e', 'x =' }, ['th: nil\nstack traceback'] = { 1, '-e', 'error()' },
         ['th: said'] = { 1, '-e', 'error(setmetatable({}, { __tostring = function() return "said" end }))' },
      } do
         local output, status = th(unpack(words, 2))
         assert_has(expected, output)
         assert.equal(words[1], status)
      end
   end)
end)

describe('a script under th', function()
   it("has 5.2's extensions, rcutorch, and Lua's API for C modules and threads", function()
      assert.same({ '3\ttrue\tdirectory\n42\n', 0 }, { shell.script [[
         local three = setmetatable({}, { __len = function() return 3 end })
         print(#three, rcutorch == require 'rcutorch', require('lfs').attributes('/', 'mode'))
         require('threads').Threads(1):addjob(function() return 42 end, print)]] })
   end)

   it('prints tables five levels deep, and the tensors in them by size', function()
      local expected = '{\n  1 : "a"\n  s : IntStorage - size: 4\n  t : \n    {\n      1 : FloatTensor - size: 2x3\n'
         .. '      2 : DoubleTensor - empty\n      3 : {...}\n    }\n}\n{}\tnil\n'
      assert.equal(expected, (shell.script [[
         print { 'a', s = torch.IntStorage(4), t = { torch.FloatTensor(2, 3), torch.Tensor(), {} } }
         print({}, nil)]]))
      assert.equal(4, select(2, shell.script 'local t = {} t[1] = t print(t)':gsub(': \n', '')))
      assert.matches('^table: ', (shell.script 'setprintlevel(0) print {}'))
      assert.matches('^nn.Linear%(2 %-> 3%)', (shell.script 'require "nn" print(nn.Linear(2, 3))'))
   end)

   it('requires files beside the caller, and by their names', function()
      assert.same({ 'beside\tup\tfolder\t1\t2\ttrue\n', 0 }, { program({
         ['main.lua'] = [[
            local beside, up = unpack(require 'lib.outer')
            print(beside, up, require 'tools', require 'lib/Count.lua', require 'lib/Count.lua',
               not pcall(require, './x'))]],
         ['lib/outer.lua'] = "return { require './inner', (require '../up.lua') }",
         ['lib/inner.lua'] = "return 'beside'", ['inner.lua'] = "return 'wrong'", ['up.lua'] = "return 'up'",
         ['tools/init.lua'] = "return 'folder'", ['lib/Count.lua'] = 'count = (count or 0) + 1 return count',
      }, 'main.lua') })
   end)

   it("gets Penlight's globals on first use, and never from the current folder", function()
      local files = { ['pl/path.lua'] = 'error "ran"', ['lfs.lua'] = 'error "ran"', ['main.lua'] = [[
         print(package.loaded['pl.utils'], path.splitext 'a.b')
         print('%d of %s' % { 1, 'x' }, List { 1, 2 }:len())]] }
      assert.same({ 'nil\ta\t.b\n1 of x\t2\n', 0 }, { program(files, 'main.lua') })
   end)

   it('gets them with nn under another LuaJIT, if that was told to load the module', function()
      shell.in_folder(function(folder)
         shell.write(folder .. '/main.lua', "require 'rcutorch' local was = path require 'nn' print(was, type(path))")
         local setting = 'LUA_CPATH=' .. package.cpath
         local function output(...) return (shell.run({ 'env', setting, 'luajit', ... }, folder)) end
         assert.equal('nil\ttable\n', output('-l', 'rcutorch', 'main.lua'))
         assert.equal('nil\tnil\n', output 'main.lua')
      end)
   end)

   it('is told which package to install', function()
      local bare = "package.path, package.cpath = '/none/?.lua', '/none/?.so' "
      for source, rock in pairs {
         ["require 'cjson'"] = 'lua-cjson', ["require 'lfs'"] = 'luafilesystem', ["require 'bit32'"] = 'bit32',
         ["require 'pl.lapp'"] = 'penlight', ["lapp ''"] = 'penlight', ["local _ = '%d' % 1"] = 'penlight',
         ["require('threads').Threads(1, function() require 'pl.dir' end)"] = 'penlight',
      } do
         assert_has('install ' .. rock, (shell.script(bare .. source)))
      end
      assert.same({ 'nil\n', 0 }, { shell.script(bare .. 'print(data)') })
   end)

   it('finds the modules of LUA_PATH first, and then those of ~/.luarocks', function()
      shell.in_folder(function(home)
         paths.mkdir(home .. '/.luarocks/share/lua/5.1')
         shell.write(home .. '/.luarocks/share/lua/5.1/a.lua', 'return "rock"')
         shell.write(home .. '/.luarocks/share/lua/5.1/b.lua', 'return "rock"')
         shell.write(home .. '/b.lua', 'return "path"')
         local words = { 'env', 'HOME=' .. home, ('LUA_PATH=%s/?.lua'):format(home), shell.th, '-e' }
         table.insert(words, 'print(require "a", require "b")')
         assert.equal('rock\tpath\n', (shell.run(words)))
      end)
   end)

   it('can start a luajit that finds the module', function()
      local source = [[os.execute "luajit -l rcutorch -e 'print(torch.ones(2):sum())'"]]
      assert.same({ '2\n', 0 }, { shell.run { 'env', '-u', 'LUA_CPATH', shell.th, '-e', source } })
   end)

   it('ends after an error while workers are busy, and still removes its temporary files', function()
      local output, status = shell.run { 'timeout', '60', shell.th, '-e', [[
         local name = paths.tmpname()
         io.open(name, 'w'):write 'x'
         print(name)
         pool = require('threads').Threads(2)
         pool:addjob(function() while true do torch.ones(9):sum() end end)
         require('threads').Thread 'while true do end'
         error 'stop']] }
      assert.equal(1, status)
      assert_has('stop', output)
      assert.is_false(paths.filep(output:match '^[^\n]*'))
   end)

   it('ends when its output is closed', function()
      local line = [[env --default-signal=PIPE timeout 60 "$0" -e 'while true do print(1) end'; echo $? >&2]]
      assert.equal('141\n', (shell.run { 'sh', '-c', ('{ %s; } | head -0'):format(line), shell.th }))
   end)
end)

describe('trepl', function()
   it("gives th's globals to another LuaJIT, and colours only to a terminal", function()
      local source = "require 'trepl' print { require('trepl.colorize').red 'a' }"
      local words = { 'env', 'LUA_CPATH=' .. package.cpath, 'luajit', '-lrcutorch', '-e', source }
      assert.same({ '{\n  1 : "a"\n}\n', 0 }, { shell.run(words) })
   end)
end)
