-- xlua and dok, and the parts of sys and paths that only scripts use.
local shell = require 'spec.support.shell'
local support = require 'spec.support'
local sys = require 'sys'
local xlua = require 'xlua'

local assert_error = support.assert_error

describe('xlua.unpack', function()
   local function read(...)
      return xlua.unpack({ ... }, 'crop', 'Cuts a picture.', { arg = 'x', type = 'Tensor', help = 'it', req = true },
         { arg = 'width', type = 'number', help = 'columns', default = 8 },
         { arg = 'height', type = 'number', help = 'rows', defaulta = 'width' },
         { arg = 'centred', type = 'boolean', help = 'or not', default = true })
   end

   it('takes arguments in order or by name', function()
      assert.same({ 'x', 8, 8, true }, { select(2, read 'x') })
      assert.same({ 'x', 8, 2, false }, { select(2, read('x', nil, 2, false)) })
      local values = read { x = 'x', width = 3, centred = false }
      assert.same({ 3, 3, false }, { values.height, values[3], values.centred })
   end)

   it('takes a lone object as the first argument', function()
      local timer = torch.Timer()
      assert.equal(timer, read(timer).x)
   end)

   it('gives the usage with its complaint', function()
      assert_error('missing argument: x', read, { width = 1 })
      assert_error('[width = number]                    -- columns  [default = 8]', read)
      assert.matches('f(\n    n ', xlua.usage('f', nil, nil, { type = 'n', help = '', req = true }), 1, true)
   end)

   it('fills an object, under the name dok too', function()
      local object = {}
      require('dok').unpack_class(object, { 5 }, 'new', '', { arg = 'size' }, { arg = 'step', default = 1 })
      assert.same({ 5, 1, 0 }, { object.size, object.step, #object })
   end)
end)

describe('xlua.OptionParser', function()
   local SCRIPT = [[
      local parser = xlua.OptionParser '%prog [options]'
      parser:option { '-r', '--learning-rate', dest = 'rate', help = 'the step', default = 0.5 }
      parser:option { '-o', '--out', dest = 'out', help = 'a file', req = true }
      parser:option { '-q', action = 'store_false', dest = 'loud', help = 'quiet', default = true }
      local options, operands = parser:parse()
      print(options.rate, options.loud, operands[1], parser:tostring(true, { '-o' }))
   ]]

   it('reads values, switches and operands', function()
      assert.equal('0.5\ttrue\tnil\t-o=a|b_c\n', (shell.script(SCRIPT, '-o', 'a/b c')))
      assert.equal('2\tfalse\tword\t-o=x\n', (shell.script(SCRIPT, '--learning-rate=2', 'word', '-q', '--out', 'x')))
   end)

   it('ends the program with its help', function()
      for words, expected in pairs {
         [{ '-h' }] = { 0, '  -r RATE, --learning-rate=RATE  the step [default = 0.5]\n' },
         [{ '-z' }] = { 1, 'invalid option -z\n' },
         [{ '-o' }] = { 1, 'option requires an argument -o\n' },
         [{}] = { 1, 'option -o is required\n' },
      } do
         local output, status = shell.script(SCRIPT, unpack(words))
         assert.equal(expected[1], status)
         assert.matches(expected[2], output, 1, true)
         assert.matches('Usage: script.lua [options]\n', output, 1, true)
      end
   end)
end)

describe('xlua.Profiler', function()
   it('times events, and reports them in order', function()
      local profiler = xlua.Profiler()
      profiler:start('nap', 'fps')
      profiler:start 'idle'
      sys.sleep(0.02)
      assert.is_true(profiler:lap('nap', 2) >= 0.0099)
      assert.matches('\n%$ real %S+ | cpu %S+ <nap> = %S+ fps\n%$ real %-1.0+ | cpu %S+ <idle>$', profiler:formatAll())
      assert_error('has not started other', profiler.lap, profiler, 'other')
   end)
end)

describe('xlua', function()
   it('reads settings from the environment by the types of their defaults', function()
      local source = 'local o = xlua.envparams { n = 1, on = true, name = "a", kept = 2 } '
         .. 'print(o.n + 1, o.on == false, type(o.name), o.kept)'
      local output = shell.run { 'env', 'n=1e2', 'on=False', 'name=3', shell.th, '-e', source }
      assert.equal('101\ttrue\tstring\t2\n', output)
      assert.matches('n must be a number, not "x"', (shell.run { 'env', 'n=x', shell.th, '-e', source }))
   end)

   it('writes tables', function()
      assert.equal('{1,"a\\nb",{x=true},[5]=2}', xlua.table2string { 1, 'a\nb', { x = true }, [5] = 2 })
      assert.equal('{\n   1\n   x : "q"\n}', xlua.table2string({ 1, x = 'q' }, true))
      assert.equal('{[1] = 4,\n [2] = 5}    6\n', (shell.script 'xprint({ 4, 5 }, 6)'))
   end)

   it('extends table and string', function()
      local splice, prune = rawget(table, 'splice'), rawget(table, 'prune')
      assert.same({ { 1, 4 }, { 2, 3 } }, { splice({ 1, 2, 3, 4 }, 2, 2) })
      assert.same({ 3, 1 }, prune { 3, 1, 3 })
      assert.same({ 4, 2 }, prune({ 1, 2, 3 }, function(n) return n % 2 end, function(a, b) return a + b end))
      assert.equal(math.pi, ('math.pi'):tosymbol())
   end)

   it('finds modules without running them', function()
      assert.same({ true, false }, { xlua.installed 'optim', (xlua.installed 'no_such_package') })
   end)

   it("clears the user's globals alone", function()
      local source = "require 'nn' a = 1 xlua.clearall() print(a, nn ~= nil, rcutorch ~= nil, xprint ~= nil)"
      assert.equal('nil\ttrue\ttrue\ttrue\n', (shell.script(source)))
   end)

   it('copies what is printed into a log', function()
      local source = "xlua.log 'new/log' print 'a' io.write(1, '\\n') io.stdout:write(io.open 'new/log':read '*a')"
      assert.equal('a\n1\na\n1\n', (shell.script(source)))
   end)
end)

describe('sys and paths', function()
   it('list folders, and read part of an output', function()
      shell.in_folder(function(folder)
         shell.write(folder .. '/a', '')
         assert.same({ 'a', '.\n..\na' }, { sys.ls(folder), sys.la(folder) })
      end)
      assert.equal('one', sys.fexecute('echo one; echo two', '*l'))
   end)

   it('take numbers as names, and ignore surplus arguments', function()
      assert.is_true(paths.dirp(('spex'):gsub('x', 'c')))
      assert.same({ '12', 'a' }, { paths.basename(12), paths.basename(('b/x'):gsub('x', 'a')) })
      assert_error('a file name expected, got nil', paths.filep)
   end)
end)
