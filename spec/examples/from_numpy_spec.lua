-- The expected numbers are from spec/fixtures/example_numbers.py.
local shell = require 'spec.support.shell'
local support = require 'spec.support'
local image = require 'image'

local function run(name, ...)
   local command, output, picture = { shell.rcutorch, ('%s/examples/%s.lua'):format(shell.root, name), ... }, nil, nil
   shell.in_folder(function(folder)
      local status
      output, status = shell.run(command, folder)
      assert.equal(0, status, output)
      picture = image.load(('%s/%s.png'):format(folder, name), 3, 'double')
   end)
   return output, picture
end

describe('examples/wave.lua', function()
   it("finds NumPy's probabilities, and draws the wall with the wave on both sides", function()
      local output, picture = run('wave', '128')
      local total, past = output:match 'probability (%S+), past the wall (%S+)'
      support.assert_close({ 1, 0.3249 }, { tonumber(total), tonumber(past) }, 2e-3)
      local grey = picture[1]
      -- The wall is at x = -4, which is between columns 52 and 53, and the slits are mirror images in row 65.
      support.assert_equal({ 1, 1 }, grey[{ 1, { 52, 53 } }])
      assert.is_true(grey[{ {}, { 1, 50 } }]:max() > 0.9 and grey[{ {}, { 56, -1 } }]:max() > 0.5)
      support.assert_close(grey[{ { 2, -1 } }], grey[{ { 2, -1 } }]:flip(1), 0.02)
   end)
end)

describe('examples/clusters.lua', function()
   it("finds NumPy's components and groups, and draws each group in a colour", function()
      local output, picture = run 'clusters'
      assert.matches('16 components explain 84.9%', output, 1, true)
      support.assert_close(1420, tonumber(output:match '(%d+) of 1797 digits'), 0.005)
      local colours = torch.matmul(torch.Tensor { 65536, 256, 1 }, picture[{ {}, { 1, 400 } }]:flatten(2))
      assert.equal(11, colours:unique():size(1))
   end)
end)
