local child = require 'spec.support.child'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

describe('a yield', function()
   it('in a fused function is an error that changes nothing, and other code goes on', function()
      local x = torch.CudaTensor { 1, 2 }
      support.assert_error('cannot yield', coroutine.wrap(rcutorch.fuse(function() coroutine.yield(x:mul(10)) end)))
      assert.equal(3, x:sum())
   end)

   it('is possible between fused calls', function()
      local twice = rcutorch.fuse(function(x) return x * 2, nil, 'more' end)
      local step = coroutine.wrap(function(x) return twice((coroutine.yield(twice(x)))) end)
      local x, _, more = step(step(torch.CudaTensor { 1, 2 }))
      assert.same({ 12, 'more' }, { x:sum(), more })
   end)

   it('is possible in the function of apply', function()
      local x = torch.Tensor { 1, 2 }
      local step = coroutine.wrap(function() x:apply(function(value) return coroutine.yield(value) end) end)
      assert.same({ 1, 2 }, { step(), step(10) })
      step(20)
      assert.same({ 10, 20 }, x:totable())
   end)

   it('pauses a profile', function()
      local x = torch.CudaTensor(10):fill(1)
      local step = coroutine.wrap(function()
         return rcutorch.profile(function() coroutine.yield(x:sum()):sum() end, { quiet = true })
      end)
      assert.equal(10, step())
      assert.equal(1, #rcutorch.profile(function() x:max() end, { quiet = true }))
      local rows = step(x)
      assert.same({ 1, 'sum', 2, 80 }, { #rows, rows[1].name, rows[1].calls, rows[1].bytes })
   end)

   it('leaves the device of withDevice until it is resumed', function()
      assert.same({ '2 1', '2 back 3' }, child.run([[
         local step = coroutine.wrap(function()
            return cutorch.withDevice(2, function()
               local given = coroutine.yield(cutorch.getDevice())
               return cutorch.getDevice(), given
            end)
         end)
         say(step(), cutorch.getDevice())
         cutorch.setDevice(3)
         local inside, given = step 'back'
         say(inside, given, cutorch.getDevice())
      ]], 'RCUTORCH_DEVICE=host RCUTORCH_HOST_DEVICES=3'))
   end)
end)
