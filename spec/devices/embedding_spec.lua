local child = require 'spec.support.child'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'

local function said_after(preparation, source)
   local words = child.command(source)
   words[#words] = preparation .. '\n' .. words[#words]
   return child.said(words)
end

describe('a program that embeds the module', function()
   it('keeps its own `paths` and `include`', function()
      local own = "paths, include = { 'mine' }, 'mine too'; package.loaded.paths = paths"
      local source = "require 'nngraph'; require 'sys'\n"
         .. "say(paths[1], include, require 'paths' == paths, sys.dirname 'a/b')"
      assert.same({ 'mine mine too true a' }, said_after(own, source))
   end)

   it('may have a metatype of its own for complex numbers', function()
      local own = [[
         local hostile = {}
         for name in ('new add sub mul div pow unm eq lt le concat index'):gmatch '%S+' do
            hostile['__' .. name] = function() error('the program has no ' .. name) end
         end
         require('ffi').metatype('complex double', hostile)
         require('ffi').metatype('complex float', hostile)]]
      assert.same({ '3 4 -4 -4 2' }, said_after(own, [[
         local z, functions = torch.ZFloatTensor { 2i, 3 }, require 'ztorch.complex'
         local squares = z:clone():map(z, function(_, value) return functions.pow(value, 2) end)
         local copy = torch.deserialize(torch.serialize(z:zdouble():mul(2)))
         say(z:sum().re, copy[1].im, math.floor(squares[1].re + 0.5), functions.conj(copy[1]).im,
            require('ztorch').im(2).im)
         assert(tostring(z):find '2.0000i')
      ]]))
   end)

   it('runs states on several threads, which share a matrix, and gets their memory back at the end', function()
      shell.in_folder(function(folder)
         local program = folder .. '/embed'
         local build = 'cc examples/embed/main.c -o "$0" -pthread $(pkg-config --cflags --libs luajit)'
         assert.same({ '', 0 }, { shell.run { 'sh', '-c', build, program } })

         local function left_after(rounds)
            local output, status =
               shell.run { 'env', 'LUA_CPATH=' .. package.cpath, program, 'examples/embed/worker.lua', '4', rounds }
            assert.equal(0, status, output)
            for number = 1, 4 do
               local line = ('thread %d: sum %d on %s\n'):format(number, 500500 * number + 1000, rcutorch.backend())
               assert.equal(tonumber(rounds), select(2, output:gsub(line, '')), output)
            end
            local totals = ('totals: %d %d %d %d\n'):format(1000 * rounds, 2000 * rounds, 3000 * rounds, 4000 * rounds)
            assert.matches(totals, output, 1, true)
            local device, resident = output:match 'left: (%d+) MB on the device, (%d+) MB resident'
            assert.equal('0', device)
            return tonumber(resident)
         end
         -- Each state holds 32 MB or more, so 24 more of them would show. The slack is for the caches.
         assert.is_true(left_after '7' < left_after '1' + 200)
      end)
   end)
end)
