local ffi = require 'ffi'
local child = require 'spec.support.child'
local support = require 'spec.support'

local function address_of(x) return tonumber(ffi.cast('intptr_t', x:data())) end

support.each_class('Float', function(class)
   describe('the memory of a ' .. class.name, function()
      local ways = { storage = function(x) x:storage():retain() end, tensor = function(x) x:retain() end }
      for name, retain in pairs(ways) do
         it('outlives every handle once its ' .. name .. ' is retained', function()
            local address = (function()
               local x = class.Tensor(100000):fill(1)
               retain(x)
               return address_of(x)
            end)()
            collectgarbage()
            collectgarbage()
            local _ = class.Tensor(100000):fill(7)
            assert.equal(1, class.Storage(100000, address)[1])
         end)
      end

      it('goes once a free, by any handle, has undone each retain', function()
         local function in_use()
            collectgarbage()
            collectgarbage()
            return require('rcutorch').memoryStats()[class.cuda and 'inUse' or 'hostInUse']
         end
         local before, x = in_use(), class.Tensor(1000)
         for _ = 1, 2 do x:storage():retain() end
         for _ = 1, 2 do x:storage():free() end
         assert.equal(before + 4000, in_use())
         x:free()
         assert.equal(before, in_use())
      end)

      it('moves only now and then while it grows by rows, and keeps them', function()
         local x, moves, address = class.Tensor(), 0, nil
         for row = 1, 2000 do
            x:resize(row, 3)[row] = row
            moves, address = moves + (address_of(x) == address and 0 or 1), address_of(x)
         end
         assert.is_true(moves < 30, moves)
         assert.same({ 6000, 3 * 2001000 }, { x:storage():size(), x:double():sum() })
      end)
   end)
end)

describe('a forked child', function()
   it('computes on threads of its own', function()
      assert.same({ '2000000', 'status 0' }, child.run([[
         local ffi = require 'ffi'
         ffi.cdef 'int fork(); int waitpid(int, int*, int); void _exit(int); unsigned alarm(unsigned);'
         local x, status = torch.ones(1e6), ffi.new 'int[1]'
         local id = ffi.C.fork()
         if id == 0 then
            ffi.C.alarm(60)
            say(x:add(1):sum())
            io.flush()
            ffi.C._exit(0)
         end
         ffi.C.waitpid(id, status, 0)
         say('status', status[0])]], 'OMP_NUM_THREADS=2'))
   end)
end)
