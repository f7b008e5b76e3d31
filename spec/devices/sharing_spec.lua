local rcutorch = require 'rcutorch'
local child = require 'spec.support.child'
local stand_in = require 'spec.support.stand_in'
local states = require 'spec.support.states'
local support = require 'spec.support'

describe('another Lua state', function()
   local other
   before_each(function() other = states.open() end)
   after_each(function() if other then other:close() end end)

   support.each_class('Float Byte ZDouble', function(class)
      it('gets the very memory and layout of a ' .. class.name, function()
         local whole = class.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }
         local ticket = rcutorch.share(whole:select(2, 2))
         local seen = other:run([[
            x = rcutorch.claim((...))
            x:mul(2)
            return ('%s %d %d'):format(torch.type(x), x:stride(1), x:storageOffset())]], ticket)
         assert.equal(class.name .. ' 3 2', seen)
         assert.same({ 1, 4, 3, 4, 10, 6 }, support.reals(whole))
      end)
   end)

   support.each_class('Float', function(class)
      it('sees work that was waiting to be fused on a ' .. class.name, function()
         local x = class.Tensor(5):fill(1):add(2):mul(2)
         assert.equal(30, other:run('x = rcutorch.claim((...)); return x:sum()', rcutorch.share(x)))
         x:add(1)
         assert.equal(35, other:run 'return x:sum()')
      end)

      it('sees a resize, and is seen resizing, through tensors and windows of a ' .. class.name, function()
         local storage = class.Storage { 1, 2, 3 }
         local tickets = { rcutorch.share(storage), rcutorch.share(class.Storage(storage, 2, 2)) }
         other:run([[
            local name, whole, part = ...
            s, window = rcutorch.claim(whole), rcutorch.claim(part)
            x = torch[name](s)]], class.stem .. 'Tensor', unpack(tickets))
         storage:resize(100000)[3] = 30
         assert.equal('30 30 100000', other:run "return x[3] .. ' ' .. window[2] .. ' ' .. s:size()")
         other:run 's:resize(2)'
         assert.same({ 1, 2 }, storage:totable())
         support.assert_error('has it shrunk?', other.run, other, 'return x:sum()')
      end)

      it('can be the first to give memory to an empty storage of a ' .. class.name, function()
         local storage = class.Storage()
         other:run('rcutorch.claim((...)):resize(2):fill(4)', rcutorch.share(storage))
         assert.same({ 4, 4 }, storage:totable())
      end)

      it('leaves a ' .. class.name .. ' alive when it closes', function()
         local ticket = other:run(('return rcutorch.share(torch.%sTensor(300000):fill(3))'):format(class.stem))
         other:close()
         other = nil
         local _ = class.Tensor(300000):fill(9)
         assert.equal(900000, rcutorch.claim(ticket):sum())
      end)
   end)

   it('has one storage for all tickets to it, and gives back the one it was given', function()
      local x = torch.Tensor(4)
      local back = other:run([[
         local first, second = rcutorch.claim((...)), rcutorch.claim((select(2, ...)))
         assert(first:isSetTo(second))
         return rcutorch.share(first)]], rcutorch.share(x), rcutorch.share(x))
      assert.is_true(rcutorch.claim(back):isSetTo(x))
   end)

   it('gets empty tensors, and storages of fixed size as such', function()
      local empty = rcutorch.share(torch.IntTensor())
      assert.equal('torch.IntTensor', other:run('return torch.type(rcutorch.claim((...)))', empty))
      local owner = torch.FloatStorage(4)
      local ticket = rcutorch.share(torch.FloatStorage(4, owner:data()))
      support.assert_error('not resizable', other.run, other, 'rcutorch.claim((...)):resize(8)', ticket)
   end)

   it('cannot claim a ticket twice, or one that was never given', function()
      local ticket = rcutorch.share(torch.Tensor(1))
      other:run('rcutorch.claim((...))', ticket)
      support.assert_error('has been claimed', rcutorch.claim, ticket)
      support.assert_error('is no ticket', rcutorch.claim, 2 ^ 40)
   end)

   it('has a number of threads of its own', function()
      local before = torch.getnumthreads()
      assert.equal(before + 3, other:run('torch.setnumthreads(...); return torch.getnumthreads()', before + 3))
      assert.equal(before, torch.getnumthreads())
   end)
end)

describe('eight states that share, write, resize and drop storages', function()
   local STRESS = [[
      local function round(seed)
         local steps = require('spec.support.sharing_stress').run(%q, 60, seed)
         collectgarbage()
         collectgarbage()
         rcutorch.emptyCache()
         local resident = io.open('/proc/self/status'):read('*a'):match 'VmRSS:%%s*(%%d+) kB'
         return steps, rcutorch.memoryStats().reserved, math.floor(resident / 1024)
      end
      for seed = 1, 4 do say(round(seed)) end]]

   for _, class in ipairs { 'torch.IntTensor', 'torch.CudaIntTensor' } do
      it('find right values and leave no memory behind, with a ' .. class, function()
         local rounds = {}
         for number, line in ipairs(child.run(STRESS:format(class))) do
            rounds[number] = { line:match '(%d+) (%d+) (%d+)' }
         end
         assert.same({ '480', rounds[1][2] }, { rounds[4][1], rounds[4][2] })
         -- A round makes some 200 MB of storages.
         assert.is_true(rounds[4][3] - rounds[2][3] < 60, rounds[2][3] .. ' MB grew to ' .. rounds[4][3])
      end)
   end
end)

describe('a full card', function()
   local SMALL = { mebibytes = 256 }

   it("is found room on in another state's cache", function()
      assert.same({ '200' }, stand_in.run([[
         require('spec.support.states').open():run 'torch.CudaByteTensor(200 * 2 ^ 20):free()'
         say(torch.CudaByteTensor(200, 2 ^ 20):size(1))]], SMALL))
   end)

   it("is found room on in a busy state's garbage", function()
      assert.same({ '200 done' }, stand_in.run([[
         local other, stop = require('spec.support.states').open(), torch.ByteTensor { 0 }
         other:run [=[
            cutorch.setHeapTracking(false)
            collectgarbage 'stop'
            torch.CudaByteTensor(200 * 2 ^ 20)]=]
         local busy = "local stop = rcutorch.claim((...)); repeat until stop:sum() > 0; return 'done'"
         other:start(busy, rcutorch.share(stop))
         local rows = torch.CudaByteTensor(200, 2 ^ 20):size(1)
         stop[1] = 1
         say(rows, other:join())]], SMALL))
   end)

   it('has little garbage of idle states on it', function()
      assert.same({ '700' }, stand_in.run([[
         for _ = 1, 4 do
            require('spec.support.states').open():run 'for _ = 1, 123 do torch.CudaByteTensor(8 * 2 ^ 20) end'
         end
         say(torch.CudaByteTensor(700, 2 ^ 20):size(1))]], { mebibytes = 1024 }))
   end)
end)
