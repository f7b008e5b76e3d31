-- Each test holds one stream up, so that on a GPU a missing wait gives a wrong value.
local support = require 'spec.support'
local assert_equal, assert_error = support.assert_equal, support.assert_error

local T = torch.CudaTensor
local DELAY = 4e7

describe('streams', function()
   local first, second, third

   setup(function()
      first = cutorch.getNumStreams() + 1
      second, third = first + 1, first + 2
      cutorch.reserveStreams(third, true)
   end)
   after_each(function()
      cutorch.setDefaultStream()
      cutorch.synchronize()
   end)

   local function on(stream, run)
      cutorch.setStream(stream)
      return run()
   end

   -- Loading a kernel waits for the whole card, so each test runs twice: the second time nothing hides a race.
   local function twice(name, run)
      it(name, function()
         for _ = 1, 2 do
            collectgarbage()
            local x, y = T(1000):zero(), T(1000):zero()
            cutorch.synchronize()
            run(x, y)
            cutorch.setDefaultStream()
            cutorch.synchronize()
         end
      end)
   end

   local function late(run)
      cutorch._sleep(DELAY)
      return run()
   end

   it('are numbered from 0, and never become fewer', function()
      cutorch.reserveStreams(1)
      assert.equal(third, cutorch.getNumStreams())
      assert.equal(second, on(second, cutorch.getStream))
      for _, number in ipairs { -1, third + 1 } do
         assert_error(number .. ' is not a stream', cutorch.setStream, number)
         assert_error(number .. ' is not a stream', cutorch.streamSynchronize, number)
         assert_error(number .. ' is not a stream', cutorch.streamWaitFor, 0, { first, number })
         assert_error(number .. ' is not a stream', cutorch.streamBarrierMultiDevice, { { number } })
      end
      assert_error('invalid device 99', cutorch.streamBarrierMultiDevice, { [99] = { 0 } })
      assert_error('a list of streams expected', cutorch.streamBarrierMultiDevice, { 1 })
      assert_error('number expected', cutorch.streamBarrier, { 'x' })
      assert_error('the limit is 1024', cutorch.reserveStreams, 2 ^ 53)
      assert_error('the limit is', cutorch._sleep, 2 ^ 53)
      assert_error('invalid arguments', cutorch.Event().waitOn, T())
      assert.equal(second, cutorch.getStream())
   end)

   twice('wait for listed streams', function(x, y)
      on(first, function() late(function() x:fill(1) end) end)
      on(second, function() late(function() y:fill(2) end) end)
      cutorch.streamWaitFor(third, { first, second })
      assert.equal(3, on(third, function() return (x + y)[1000] end))
   end)

   twice('all wait for each other at a barrier', function(x, y)
      on(third, function() late(function() x:fill(1) end) end)
      on(first, function() y:fill(2) end)
      cutorch.streamBarrier { first, second, third }
      assert.equal(3, on(second, function() return (x + y)[1000] end))
   end)

   twice('wait on an event, which comes after work that was waiting to be fused', function(x)
      local event = on(first, function()
         late(function() x:add(2):mul(3) end)
         return cutorch.Event()
      end)
      assert.equal('cutorch.Event', torch.type(event))
      on(second, function() event:waitOn() end)
      assert.equal(6, x[1000])
   end)

   twice('are waited for one by one, or all at once', function(x, y)
      on(first, function() late(function() x:fill(1) end) end)
      cutorch.streamSynchronize(first)
      assert.equal(1, on(second, function() return x[1] end))
      on(first, function() late(function() y:fill(2) end) end)
      on(second, cutorch.synchronize)
      assert.equal(2, y[1])
   end)

   for _, size in ipairs { 1000, 300000 } do
      twice(('keep %d freed elements from reuse while another stream still reads them'):format(size), function(x)
         local source = on(first, function() return T(size):fill(1) end)
         cutorch.synchronize()
         on(second, function() late(function() x:copy(source:narrow(1, 1, 1000)) end) end)
         cutorch.setStream(first)
         source:free()
         collectgarbage()
         local others = {}
         for i = 1, 4 do others[i] = T(size):fill(9) end
         assert.equal(9, others[4][1])
         cutorch.synchronize()
         assert.equal(1, x[1])
      end)

      twice(('keep %d new elements from another stream while their last owner is read'):format(size), function(x)
         cutorch.setStream(first)
         local old = T(size):fill(1)
         late(function() x:copy(old:narrow(1, 1, 1000)) end)
         cutorch.Event()
         old:free()
         collectgarbage()
         local new = T(size)
         assert.equal(9, on(second, function() return new:fill(9)[1] end))
         cutorch.synchronize()
         assert.equal(1, x[1])
      end)
   end

   if support.gpu then
      it('run beside each other, though one uses what the other allocated earlier', function()
         local flag, x = cutorch.createCudaHostTensor(1):fill(0), on(first, function() return T { 1 } end)
         on(second, function() return T { 2 } end)
         cutorch._sleep(1)
         cutorch.synchronize()
         on(first, function()
            cutorch._sleep(20 * DELAY)
            flag:copyAsync(x)
         end)
         assert.same({ 1, 0 }, { on(second, function() return x[1] end), flag[1] })
      end)
   end

   it('raise a bad index of any stream at synchronize, and go on', function()
      local x, bad = T { 1, 2, 3 }, torch.CudaLongTensor { 7 }
      cutorch.synchronize()
      assert_error('indexFill', function()
         on(first, function() x:indexFill(1, bad, 0) end)
         on(0, cutorch.synchronize)
      end)
      assert_equal({ 1, 2, 3 }, x)
   end)
end)
