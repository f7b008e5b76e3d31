local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'

describe('a program that embeds the module', function()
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
