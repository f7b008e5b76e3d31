local child = require 'spec.support.child'
local files = require 'spec.support.files'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
local image = require 'image'

describe('image.display', function()
   local at = files.scratch(before_each, after_each)

   -- What a script prints when it takes its output for a terminal.
   local function shown(settings, picture)
      local source = ("torch.isatty = function() return true end require 'image' image.display(%s)"):format(picture)
      return (shell.run(child.command(source, 'TERM=dumb TERM_PROGRAM= COLORTERM= ' .. settings)))
   end

   local function decoded(base64)
      files.shell(('base64 -d %s > %s'):format(files.write(at 'text', base64), at 'picture'))
      return image.load(at 'picture')
   end

   it('says where it saved the picture, and reuses the file of a window', function()
      local output = shell.run(child.command [[
         local window = require('image').display(torch.zeros(2, 2))
         image.display { image = torch.Tensor { { 3, 5 } }, win = window, zoom = 2, legend = 'two' }
      ]])
      local path = assert(output:match '^image.display: saved in (%S+)\ntwo: saved in %1\n$', output)
      finally(function() os.remove(path) end)
      support.assert_equal(torch.Tensor { { { 0, 0, 1, 1 }, { 0, 0, 1, 1 } } }, image.load(path))
   end)

   it('draws half blocks', function()
      assert.equal('\27[38;2;0;0;0;48;2;255;255;255m▀\27[0m\n\27[38;2;51;51;51;49m▀\27[0m\n',
         shown('COLORTERM=truecolor', 'torch.Tensor { { 0 }, { 5 }, { 1 } }'))
      assert.equal(22 * 44, select(2, shown('COLORTERM=truecolor', 'torch.rand(3, 88, 88)'):gsub('▀', '')))
   end)

   it("speaks iTerm2's protocol", function()
      local output = shown('TERM_PROGRAM=iTerm.app', 'torch.Tensor { { 3, 5 } }')
      support.assert_equal({ 0, 1 }, decoded(output:match '^\27%]1337;File=inline=1:(.*)\a\n$'))
   end)

   it("speaks kitty's, in pieces", function()
      local output, flags, pieces = shown('TERM=xterm-kitty', '{ image = image.fabio(), min = 0, max = 1 }'), '', {}
      for more, piece in output:gmatch '\27_G[^;]-m=(%d);(.-)\27\\' do
         assert.is_true(#piece <= 4096)
         flags, pieces[#pieces + 1] = flags .. more, piece
      end
      assert.matches('^\27_Ga=T,f=100,', output)
      assert.matches('^1+0$', flags)
      support.assert_equal(image.fabio(), decoded(table.concat(pieces))[1])
   end)
end)
