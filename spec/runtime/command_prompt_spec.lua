local shell = require 'spec.support.shell'
local terminal = require 'spec.support.terminal'

local UP, CTRL_C, CTRL_D = '\27[A', '\3', '\4'

local function assert_has(text, output) assert.matches(text, output, 1, true) end

local function at_prompt(folder, use)
   assert.equal(0, terminal({ shell.th }, folder, function(screen)
      screen:expect 'th> '
      use(screen)
      screen:type(CTRL_D)
   end))
end

local function session(use) shell.in_folder(function(folder) at_prompt(folder, use) end) end

-- What the prompt prints for lines that come through a pipe.
local function piped(lines)
   local output = shell.run { 'sh', '-c', 'printf "%s\\n" "$1" | "$0" -i', shell.th, lines }
   return (output:gsub('th> ', ''):gsub('\n$', ''))
end

describe('the prompt in a terminal', function()
   it('prints results, takes several lines, and goes on after an error', function()
      session(function(screen)
         assert.equal('', screen:enter 'x = torch.range(1, 4)')
         assert.equal('10\ta\tnil\n', screen:enter 'x:sum(), "a", nil')
         assert.equal('', screen:enter 'x:mul(2);')
         assert.equal('20\n', screen:enter '_LAST:sum()')
         screen:type 'function twice(n)\r'
         screen:expect '..> '
         screen:enter 'return 2 * n end'
         assert_has("global 'thrice'", screen:enter 'thrice(3)')
         assert_has("near '='", screen:enter 'x = = 1')
         assert.equal('6\n', screen:enter '=twice(3)')
      end)
   end)

   it('recalls the statements of an earlier session', function()
      shell.in_folder(function(folder)
         at_prompt(folder, function(screen) screen:enter '6 * 7' end)
         at_prompt(folder, function(screen) assert.equal('42\n', screen:enter(UP)) end)
      end)
   end)

   it('completes globals, fields, methods and files', function()
      shell.in_folder(function(folder)
         shell.write(folder .. '/weights.t7', '')
         at_prompt(folder, function(screen)
            screen:enter 'list = { { tensor = torch.linsp\t(1, 3, 3) } }'
            assert.equal('3\n', screen:enter 'lis\t[1].te\t:nEle\t()')
            assert.equal('weights.t7\n', screen:enter '"wei\t"')
         end)
      end)
   end)

   it('lets Ctrl-C stop a compiled loop, or drop a line, and nothing more', function()
      session(function(screen)
         for _ = 1, 2 do
            screen:type 'n = 0 for i = 1, math.huge do n = n + 1 if n == 1e6 then print(n) while true do end end end\r'
            screen:expect '1000000\n'
            screen:type(CTRL_C)
            assert_has('interrupted!', screen:expect 'th> ')
         end
         screen:type 'print "asleep" sys.sleep(1000)\r'
         screen:expect 'asleep\n'
         screen:type(CTRL_C)
         screen:expect 'th> '
         screen:type 'if n then n = 1\r'
         screen:expect '..> '
         screen:type(CTRL_C)
         screen:expect 'th> '
         assert.equal('1000000\n', screen:enter 'n')
      end)
   end)

   it('raises the first Ctrl-C in a script, and ends it at the second', function()
      shell.in_folder(function(folder)
         local source = 'local function spin() print "go" while true do end end while true do print(pcall(spin)) end'
         assert.equal(130, terminal({ shell.th, '-e', source }, folder, function(screen)
            screen:expect 'go'
            screen:type(CTRL_C)
            screen:expect 'false\tinterrupted!'
            screen:type(CTRL_C)
         end))
      end)
   end)
end)

describe('the prompt', function()
   it('abbreviates large results, which print does not', function()
      local matrix = '    1     2     3 ...    38    39    40\n'
      assert_has(matrix .. '   41', piped 'torch.range(1, 1600):view(40, 40)')
      assert.equal('    1\n    2\n    3\n    4\n...\n 1997\n 1998\n 1999\n 2000\n[torch.IntStorage of size 2000]\n',
         piped 'torch.range(1, 2000):int():storage()')
      local block = ' 7  7\n 7  7\n'
      assert.equal(('(1,1,.,.) = \n%s\n...\n\n(100000,100000,.,.) = \n%s'):format(block, block)
         .. '[torch.FloatTensor of size 100000x100000x2x2]\n',
         piped 'torch.FloatTensor { 7 }:view(1, 1, 1, 1):expand(1e5, 1e5, 2, 2)')
      assert_has('  100 : 100\n  ... and 50 more\n}', piped 'torch.range(1, 150):totable()')
      assert_has(' 1000\n', piped 'print(torch.range(1, 2000))')
   end)

   it('has an answer for every name of every package', function()
      local source = [[
         local help, names = require 'rcutorch.command.help', require 'rcutorch.command.names'
         for package in ('torch cutorch rcutorch nn cudnn optim image threads tds paths sys xlua'):gmatch '%S+' do
            for _, name in ipairs(names.of(require(package))) do
               local answer = help(package .. '.' .. name)
               if answer:find 'is not known$' then print(answer) end
            end
         end]]
      assert.same({ '', 0 }, { shell.script(source) })
   end)

   it('describes functions, methods and layers', function()
      for question, expected in pairs {
         ['?torch.cumsum'] = 'torch.cumsum(', ['? narrow'] = 'Tensor.narrow(x: Tensor, dim: integer',
         ['x = torch.ones(2)\n?x:sum'] = 'Tensor.sum(', ['?torch.Tensor'] = 'Makes a tensor',
         ['?nn.Linear'] = 'nn.Linear(inputSize: integer, outputSize: integer, [bias: boolean])',
         ['?nn.Linear:noBias'] = 'Removes the bias.', ['?optim.adam'] = 'optim.adam(',
         ['?paths.concat'] = 'paths.concat(', ['?image.scale'] = 'width, height', ['?tds.Vec'] = 'insert',
         ['?tds.Vec:resize'] = 'Cuts it short', ['require "cudnn";\n?nn.Linear:getParameters'] = 'one vector',
         ['?nn'] = 'Sequential', ['?'] = 'Ctrl-C', ['?nothing.here'] = 'nothing.here is not known',
      } do
         assert_has(expected, piped(question))
      end
   end)
end)
