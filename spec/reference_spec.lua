local shell = require 'spec.shell'

describe('the API reference', function()
   it('is what `make reference` writes', function()
      shell.in_folder(function(folder)
         local output, status = shell.run({ shell.rcutorch, 'tools/reference.lua', folder }, shell.root)
         assert.equal(0, status, output)
         for _, path in ipairs { '/docs/api.md', '/types/rcutorch.lua' } do
            assert.is_true(shell.read(folder .. path) == shell.read(shell.root .. path), path .. ' is out of date')
         end
      end)
   end)
end)
