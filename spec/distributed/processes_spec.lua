-- Several processes: with stand-ins for the driver and NCCL, and on a card with the real ones.
local child = require 'spec.support.child'
local ranks = require 'spec.support.ranks'
local shell = require 'spec.support.shell'

local function assert_all(pattern, results, count)
   for position = 1, count or #results do
      local output = results[position].output
      assert.equal(0, results[position].status, output)
      assert.matches(pattern, output)
      assert.not_matches('stand-in: ', output, 1, true)
   end
end

local function source(text, timeout)
   return child.command(([[
      local ffi, distributed = require 'ffi', rcutorch.distributed
      ffi.cdef 'int usleep(unsigned); long stand_in_calls(const char*);'
      ffi.cdef 'void stand_in_fail(const char*, int, long, long);'
      local driver, joined, refusal = ffi.load 'libcuda.so.1', pcall(distributed.init, { timeout = %s })
   ]]):format(timeout or 60) .. text)
end

for _, setting in ipairs { { 'stand-ins', machine = {}, part = 'copies' }, { 'a card' } } do
   describe('processes on ' .. setting[1], function()
      local it, machine = (setting.machine or ranks.are_real) and it or pending, setting.machine

      it("get every collective's values", function()
         for _, size in ipairs(machine and { 2, 4 } or { 2 }) do
            local words = ranks.script('values', setting.part)
            assert_all('values are right', ranks.run(words, { size = size, machine = machine }))
         end
      end)

      it('raise an error when one is killed, before the time-out', function()
         local results = ranks.run(ranks.script('loss', 'killed', '15'), { size = 2, machine = machine })
         assert_all('no contact with the other processes: NCCL error', results, 1)
      end)

      if machine then
         it('raise an error when one takes too long', function()
            local results = ranks.run(ranks.script('loss', 'stalled', '1'), { size = 3, machine = machine })
            assert_all('after 1.%d s: .*not all of them took part in a collective within 1 s', results, 2)
            assert.equal('aborted', results[1].ended)
         end)
      else
         it('train to the weights of one process with the whole batch', function()
            assert_all('weights are right', ranks.run(ranks.script 'training', { size = 2 }))
         end)
      end
   end)
end

describe('a process among others', function()
   it('gives up on one that never comes, and cannot go on alone', function()
      local words = source('say(joined, refusal) say(pcall(distributed.barrier))', 0.2)
      local results = ranks.run(words, { size = 3, started = { 0, 2 }, machine = {} })
      assert_all('false .*not all 3 of them came to 127.0.0.1:%d+ within 0.2 s\n> false .*init first', results)
      assert.equal('aborted', results[2].ended)
   end)

   it('takes the card of its local rank, and refuses tensors on another', function()
      local results = ranks.run(source [[
         say(cutorch.getDevice(), os.getenv 'NCCL_COMM_ID')
         cutorch.setDevice(3 - cutorch.getDevice())
         say(pcall(distributed.allReduce, torch.CudaTensor(1)))
         say(distributed.allReduce(2))
      ]], { size = 3, machine = { cards = '90,90' } })
      assert_all('but the process has joined with .*\n> 6', results)
      for rank, card in ipairs { 1, 2, 1 } do assert.matches(('^> %d nil\n'):format(card), results[rank].output) end
   end)

   it('refuses rows that do not split evenly, and goes on', function()
      assert_all('3 rows cannot be split evenly among 2 processes\n> 2', ranks.run(source [[
         say(pcall(distributed.reduceScatter, torch.CudaTensor(3, 2)))
         say(distributed.allReduce(1))
      ]], { size = 2, machine = {} }))
   end)

   it('lets NCCL finish sending however the script ends', function()
      local results = ranks.run(source [[
         distributed.broadcast(torch.CudaTensor(9))
         if distributed.rank == 0 then os.exit(0) end
      ]], { size = 2, machine = {} })
      assert.same({ output = '', status = 0, ended = 'destroyed' }, results[1])
      assert.same(results[1], results[2])
   end)

   -- On a lagging card, a collective stays on the card until the host waits.
   for cause, breakage in pairs {
      ['within 0.3 s'] = 'distributed.init { timeout = 0.3 }',
      ['NCCL error 6'] = "driver.stand_in_fail('ncclCommGetAsyncError', 6, 0, 1)",
   } do
      it('aborts a collective that is stuck on the card, and passes no result on: ' .. cause, function()
         local results = ranks.run(source([[
            local x = distributed.allReduce(torch.CudaTensor(9))
            ]] .. breakage .. [[

            ffi.C.usleep(1.5e6)
            say(pcall(x.float, x))
            say((pcall(x.float, x)), pcall(distributed.allReduce, x))
         ]]), { size = 2, machine = { lag = 1 } })
         assert_all(('^> false [^\n]*%s[^\n]*\n> true false [^\n]*%s'):format(cause, cause), results)
         assert.equal('aborted', results[1].ended)
      end)
   end

   it('does not count the time between collectives', function()
      assert_all('> 2\n$', ranks.run(source [[
         distributed.barrier()
         distributed.init { timeout = 1 }
         ffi.C.usleep(1.5e6)
         cutorch.synchronize()
         distributed.init { timeout = 60 }
         say(distributed.allReduce(1))
      ]], { size = 2, machine = {} }))
   end)

   it('averages gradients on a stream of their own, in a launch for each parcel', function()
      assert_all('^> 1 2 3\n> 2 3 4\n$', ranks.run(source [[
         require 'nn'
         local net = nn.Sequential()
         for number, count in ipairs { 2, 2, 3 } do
            local layer = nn.Module()
            layer.weight = torch.CudaTensor(count)
            layer.gradWeight = torch.FloatTensor(count):fill(2 * distributed.rank + number):cuda()
            net:add(layer)
         end
         local function calls(name) return tonumber(driver.stand_in_calls(name)) end
         distributed.backward(net, torch.CudaTensor(), torch.CudaTensor())
         say(calls 'cuStreamCreate', calls 'ncclGroupEnd', calls 'ncclAllReduce')
         say(net:get(1).gradWeight[1], net:get(2).gradWeight[2], net:get(3).gradWeight[3])
      ]], { size = 2, machine = {} }))
   end)

   it('needs a card', function()
      local words = { 'env', 'RCUTORCH_DEVICE=host', 'WORLD_SIZE=2', 'RANK=0', unpack(ranks.script 'values') }
      assert.matches('several processes each need a GPU', (shell.run(words)))
   end)
end)
