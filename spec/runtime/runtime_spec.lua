-- Timers, threads, CmdLine, paths, sys and xlua's progress bar.
local shell = require 'spec.support.shell'
local support = require 'spec.support'
local sys = require 'sys'

local assert_error = support.assert_error

describe('a Timer', function()
   it('counts only while it runs', function()
      local timer, start = torch.Timer(), torch.tic()
      sys.sleep(0.02)
      local stopped = timer:stop():time()
      assert.is_true(stopped.real >= 0.02 and torch.toc(start) >= 0.019)
      sys.sleep(0.01)
      assert.same(stopped, timer:stop():time())
      timer:resume()
      sys.sleep(0.01)
      assert.is_true(timer:resume():time().real >= stopped.real + 0.01)
      assert.same({ real = 0, user = 0, sys = 0 }, timer:stop():reset():time())
      assert.equal('torch.Timer [status: stopped]', tostring(timer))
   end)

   it('counts processor time', function()
      local timer, start = torch.Timer(), os.clock()
      repeat until os.clock() > start + 0.02
      local times = timer:time()
      assert.is_true(times.user + times.sys >= 0.019)
   end)
end)

describe('the number of threads', function()
   it('is set within limits', function()
      local before = torch.getnumthreads()
      finally(function() torch.setnumthreads(before) end)
      torch.setnumthreads(3)
      assert_error('0 is not from 1 to', torch.setnumthreads, 0)
      assert.equal(3, torch.getnumthreads())
      assert.is_true(torch.getnumcores() >= 1)
   end)
end)

describe('heap tracking', function()
   it('makes tensors count towards collections, while it is on', function()
      local source = [[
         collectgarbage 'stop'
         for _, enabled in ipairs { false, true } do
            torch.setheaptracking(enabled)
            local watched = setmetatable({ {} }, { __mode = 'v' })
            for _ = 1, 20 do torch.ByteTensor(2 ^ 24) end
            io.write(watched[1] and 'kept ' or 'collected')
         end
      ]]
      assert.equal('kept collected', (shell.script(source)))
   end)
end)

describe('a CmdLine', function()
   local DEFINITION = [[
      local parser = torch.CmdLine()
      parser:text 'Trains.'
      parser:argument('-data', 'the input')
      parser:option('-rate', 0.5, 'step size')
      parser:option('-cuda', true)
      parser:option('-name', 'net', 'of the run')
   ]]
   local function parser() return assert(loadstring(DEFINITION .. 'return parser'))() end

   it('parses options and arguments', function()
      assert.same({ data = 'x', rate = 0.5, cuda = true, name = 'net' }, parser():parse { 'x' })
      local settings = parser():parse { '-rate', '-1e-3', 'x', '-cuda', '-name', '-h' }
      assert.same({ data = 'x', rate = -0.001, cuda = false, name = '-h' }, settings)
   end)

   it('names a run by what differs from the defaults', function()
      local settings = parser():parse { 'x', '-rate', '2', '-cuda' }
      assert.equal('run,data=x,cuda=f,rate=2', parser():string('run', settings, {}))
      assert.equal('run,cuda=f,name=net', parser():string('run', settings, { data = true, rate = true, name = false }))
   end)

   it('prints help as Torch7 does', function()
      local help = 'Usage: script.lua [options] <data>\nTrains.\n  <data> the input\n  -rate  step size [0.5]\n'
         .. '  -cuda  [true]\n  -name  of the run [net]\n'
      assert.same({ help, 0 }, { shell.script(DEFINITION .. 'parser:parse(arg)', '--help') })
   end)

   it('ends the process on a misuse', function()
      for complaint, words in pairs {
         ['not enough arguments'] = {},
         ['invalid argument: -typo'] = { 'x', '-typo' },
         ['missing argument for option -rate'] = { 'x', '-rate' },
         ['invalid type for option -rate'] = { 'x', '-rate', 'fast' },
      } do
         local output, status = shell.script(DEFINITION .. 'parser:parse(arg)', unpack(words))
         assert.same({ 1, 1 }, { output:find(complaint, 1, true), status })
      end
   end)

   it('logs what is printed', function()
      local output = shell.script(DEFINITION .. [[
         parser:silent()
         parser:log('log', { rate = 2 })
         parser:addTime('100%d', 'now')
         print('loss', nil, 3)
         io.write(io.open 'log':read '*a')
      ]])
      assert.matches('^%[program started on .*\nrate 2 \n%[%-+%] \nnow%[100%%d%]:  loss nil 3 \n$', output)
   end)
end)

describe('paths', function()
   it('takes names apart and joins them', function()
      assert.same({ 'b.txt', 'b' }, { paths.basename 'a/b.txt/', paths.basename('b.txt', 'txt') })
      assert.same({ 'a', '.', '/' }, { paths.dirname 'a/b/', paths.dirname 'a', paths.dirname '/a' })
      assert.same({ 'gz' }, { paths.extname 'a.tar.gz', paths.extname 'a.b/c' })
      assert.same({ '/b/c', '/c' }, { paths.concat('/a', '../b', './c/'), paths.concat('/a', '/c') })
      assert.equal(paths.cwd() .. '/a', paths.concat 'a')
   end)

   it('makes, lists and removes folders, without following links', function()
      shell.in_folder(function(folder)
         local function listed(iterator)
            local names = {}
            for name in iterator do table.insert(names, name) end
            return table.concat(names, ' ')
         end
         assert.is_true(paths.mkdir(folder .. '/a/b'))
         shell.write(folder .. '/note', '')
         shell.run({ 'ln', '-s', folder, 'a/link' }, folder)
         assert.same({ '.', '..', 'a', 'note' }, paths.dir(folder))
         assert.same({ 'a', 'note' }, { listed(paths.iterdirs(folder)), listed(paths.iterfiles(folder)) })
         assert.equal('note', listed(paths.files(folder, '^n')))
         assert.is_nil(paths.rmdir(folder .. '/a') or paths.rmall(folder .. '/a') or paths.mkdir(folder .. '/note/c'))
         assert.is_true(paths.rmall(folder .. '/a', 'yes'))
         assert.same({ false, true }, { paths.dirp(folder .. '/a'), paths.filep(folder .. '/note') })
      end)
   end)

   it('names temporary files that are not there yet, and removes them at the end', function()
      local source = "local name = paths.tmpname() print(name, paths.filep(name)) assert(io.open(name, 'w')):close()"
      local output = shell.script(source)
      local name, existed = output:match '(%S+)\t(%a+)'
      assert.same({ 'false', false }, { existed, paths.filep(name) })
   end)

   it('runs files that lie beside the calling one', function()
      shell.in_folder(function(folder)
         paths.mkdir(folder .. '/kit')
         local three_ways = "include 'part.lua' paths.dofile 'part.lua' torch.include('kit', 'part.lua')"
         shell.write(folder .. '/kit/init.lua', three_ways)
         shell.write(folder .. '/kit/part.lua', "io.write(paths.basename(paths.thisfile()), ' ')")
         local source = "package.path = './?/init.lua' require 'kit'"
         assert.equal(('part.lua '):rep(3), (shell.run({ shell.rcutorch, '-e', source }, folder)))
      end)
   end)
end)

describe('the stand-ins', function()
   it('give way to a real module', function()
      shell.in_folder(function(folder)
         shell.write(folder .. '/xlua.lua', "xlua = { origin = 'installed' }")
         local words = { 'env', 'LUA_PATH=' .. folder .. '/?.lua', shell.rcutorch, '-e', 'print(xlua.origin)' }
         assert.equal('installed\n', (shell.run(words)))
      end)
   end)

   it('only warn of a package that xrequire does not find', function()
      local output, status = shell.script "print(xrequire('no_such_package', true), xrequire 'sys' == sys)"
      assert.matches('^warning: <no_such_package> could not be loaded: [^\n]*not found\nfalse\ttrue\n$', output)
      assert.equal(0, status)
   end)

   it('run commands and split text', function()
      assert.equal('out\nerr', sys.execute 'echo out; echo err >&2')
      assert.same({ 'a', 'b', '', 'c' }, sys.split(',a,b,,c,', ','))
      assert.is_false(torch.isatty(io.tmpfile()))
   end)

   it('draw progress, and end the line at the goal', function()
      local output = shell.script 'for i = 1, 4 do xlua.progress(i, 4) end print(xlua.formatTime(3725.5))'
      assert.matches('^ %[==========>%.+%] 1/4 .*\r %[=+>%] 4/4  Tot: .*\n1h2m\n$', output)
   end)
end)
