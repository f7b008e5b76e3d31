-- Runs the Lua blocks of the manual, each as a script in a folder of its own.
-- A block that starts with `-- sketch` need only compile, and one with `-- needs a GPU` runs only on one.
local shell = require 'spec.support.shell'
local support = require 'spec.support'

-- Each block is padded with empty lines, so that errors give the line in the page.
local function blocks_of(page)
   local blocks, open, number = {}, nil, 0
   for line in io.lines(page) do
      number = number + 1
      if line:find '^%s*```lua%s*$' then
         open = { line = number + 1, source = ('\n'):rep(number) }
      elseif open and line:find '^%s*```' then
         blocks[#blocks + 1], open = open, nil
      elseif open then
         open.source = open.source .. line .. '\n'
      end
   end
   return blocks
end

local function run(source)
   local output, status
   shell.in_folder(function(folder)
      shell.write(folder .. '/example.lua', source)
      local runner = shell.root .. '/spec/support/run_example.lua'
      output, status = shell.run({ shell.rcutorch, runner, 'example.lua' }, folder)
   end)
   return output, status
end

describe('the manual', function()
   it('would be caught promising the wrong output', function()
      local output, status = run 'print(1, 2) --> 1 2\nprint(1 + 1) --> 3\n'
      assert.equal(1, status)
      assert.matches('line 2 printed "2", not "3"', output, 1, true)
   end)

   local pages = {}
   for name in paths.files('.', '^README%.md$') do pages[#pages + 1] = name end
   for name in paths.files('docs', '%.md$') do pages[#pages + 1] = 'docs/' .. name end
   for _, page in ipairs(pages) do
      for _, block in ipairs(blocks_of(page)) do
         it(('has a working example at %s:%d'):format(page, block.line), function()
            assert(loadstring(block.source, '=' .. page))
            if block.source:find '^%s*%-%- sketch' then return end
            if block.source:find '^%s*%-%- needs a GPU' and not support.gpu then return end
            local output, status = run(block.source)
            assert.equal(0, status, output)
         end)
      end
   end
end)
