local shell = require 'spec.support.shell'

local TYPES = { '/types/rcutorch.lua', '/types/from_lua.lua', '/types/layers.lua' }

describe('the API reference', function()
   it('is what `make reference` writes', function()
      shell.in_folder(function(folder)
         local output, status = shell.run({ shell.rcutorch, 'tools/reference.lua', folder }, shell.root)
         assert.equal(0, status, output)
         for _, path in ipairs { '/docs/api.md', '/docs/layers.md', unpack(TYPES) } do
            assert.is_true(shell.read(folder .. path) == shell.read(shell.root .. path), path .. ' is out of date')
         end
      end)
   end)

   it('gives every entry a meaning', function()
      for _, page in ipairs { 'docs/api.md', 'docs/layers.md' } do
         local entries = 0
         for name, meaning in shell.read(page):gmatch '\n| `([%w_.:]+)` |[^\n]* | ([^\n]*) |' do
            entries = entries + 1
            assert.matches('%w.*%.$', (meaning:gsub('<br>.*', '')), nil, nil, name .. ' has no meaning')
         end
         assert.is_true(entries > 400)
      end
   end)

   it('declares every type that it names', function()
      local definitions, known = '', { self = true }
      for _, path in ipairs(TYPES) do definitions = definitions .. shell.read(shell.root .. path) end
      local from_luals = 'any boolean ffi.cdata* ffi.ctype* file* function integer nil number string table userdata'
      for name in from_luals:gmatch '%S+' do known[name] = true end
      for tag, name in definitions:gmatch '%-%-%-@(%a+) ([^%s:]+)' do
         known[name] = known[name] or tag == 'class' or tag == 'alias'
      end
      local uses = 0
      local signatures = definitions:gsub('@param %S+', '@overload fun'):gsub('@return', '@overload fun')
      for overload in signatures:gmatch '@overload fun([^\n]*)' do
         for name in overload:gsub("%b''", ''):gsub('[%w_.]+%??:', ''):gmatch '%a[%w._*]*' do
            uses = uses + 1
            assert.is_true(known[name], name .. ' is not declared')
         end
      end
      assert.is_true(uses > 1000)
   end)
end)
