local shell = require 'spec.support.shell'
local support = require 'spec.support'

-- From spec/fixtures/demo_numbers.py.
local NUMPY = {
   losses = { 0.38361651, 0.24731316, 0.19503037, 0.16584610 },
   right = 265,
   spectrum = { 2.44208229, 1.58791256, 0.84660518, 0.56347258, 0.31862131 },
}

describe('the demo', function()
   it("finds NumPy's numbers, from any folder", function()
      local output, status = shell.run({ shell.rcutorch, shell.root .. '/examples/demo.lua' }, '/')
      assert.equal(0, status, output)
      local function numbers(pattern)
         local found = {}
         for text in output:gmatch(pattern) do table.insert(found, tonumber(text)) end
         return found
      end
      support.assert_close(NUMPY.losses, numbers 'loss (%S+)', 1e-4)
      assert.same({ NUMPY.right }, numbers 'accuracy: (%d+) of 297')
      support.assert_close(NUMPY.spectrum, numbers '\n  %d  (%S+)', 1e-4)
      assert.equal(support.gpu, not output:find 'device: host')
   end)
end)
