local rcutorch = require 'rcutorch'
local child = require 'spec.support.child'
local support = require 'spec.support'

local MB = 2 ^ 20

local function settled()
   cutorch.synchronize()
   collectgarbage()
   collectgarbage()
   rcutorch.emptyCache()
   return rcutorch.memoryStats()
end

describe('memory', function()
   it('is counted to the byte, on each side', function()
      local before = settled()
      local x, host = torch.CudaDoubleTensor(1000), torch.ShortTensor(50)
      x:resize(3000)
      local during = rcutorch.memoryStats()
      assert.equal(before.inUse + 24000, during.inUse)
      assert.equal(before.hostInUse + 100, during.hostInUse)
      assert.is_true(during.peak >= before.inUse + 32000 and during.reserved >= during.inUse)
      x:free()
      host:free()
      assert.same({ before.inUse, before.hostInUse }, { settled().inUse, settled().hostInUse })
   end)

   it('goes back to the driver with emptyCache, from small blocks and large', function()
      local before, held = settled().reserved, {}
      for i = 1, 400 do held[i] = torch.CudaByteTensor(i % 100 == 0 and 30 * MB or i * 1500) end
      assert.is_true(rcutorch.memoryStats().reserved >= math.max(before, 230 * MB))
      for _, x in ipairs(held) do x:free() end
      assert.is_true(settled().reserved <= before)
   end)

   it('never gives two live tensors the same bytes', function()
      local rng, live = support.rng(7), {}
      for step = 1, 1500 do
         local slot = rng(150)
         local old = live[slot]
         if old then
            assert.same({ old.mark, old.mark }, { old.x[1], old.x[old.x:size(1)] })
            old.x:free()
         end
         local x = torch.CudaIntTensor(rng { 1, 128, 129, rng(3000), rng(3000), rng(300000) })
         x[1], x[x:size(1)] = step, step
         live[slot] = { x = x, mark = step }
      end
   end)

   it('refuses what cannot fit with the figures, changes nothing, and goes on', function()
      local x = torch.CudaTensor { 1, 2 }
      local _, message = pcall(x.resize, x, 2 ^ 48)
      assert.matches('out of memory: cannot allocate 1125899906842624 bytes', message, 1, true)
      if support.gpu then assert.matches('on device 1: %d+ bytes are in use, and %d+ of %d+ are free', message) end
      support.assert_equal({ 2, 4 }, x + x)
   end)

   it('does not pile up on the host without collectgarbage', function()
      local said = child.run [[
         for _ = 1, 3000 do require('ffi').fill(torch.ByteTensor(2 ^ 20):data(), 2 ^ 20, 1) end
         say(io.open('/proc/self/status'):read('*a'):match 'VmHWM:%s*(%d+) kB')
      ]]
      assert.is_true(tonumber(said[1]) < 200 * 1024, said[1])
   end)

   it('does not pile up on the host while an op waits to be fused', function()
      local said = child.run [[
         local rcutorch, most = require 'rcutorch', 0
         rcutorch.setFusion(true)
         local held = setmetatable({}, { __mode = 'k' })
         torch.CudaTensor(4):fill(0):add(1):mul(2)
         for _ = 1, 400 do
            held[torch.ByteTensor(2 ^ 20)] = true
            local count = 0
            for _ in pairs(held) do count = count + 1 end
            most = math.max(most, count)
         end
         say(most)
      ]]
      assert.is_true(tonumber(said[1]) < 100, said[1])
   end)

   if not support.gpu then return end

   it('counts idle blocks as free', function()
      local x = torch.CudaByteTensor(512 * MB)
      local before = rcutorch.memoryStats()
      x:free()
      local after = rcutorch.memoryStats()
      assert.equal(before.reserved, after.reserved)
      assert.is_true(after.free >= after.reserved - after.inUse - 64 * MB)
   end)

   -- These fill the card, so nothing else should be using it.
   it('is found by collecting when a card runs out #large', function()
      finally(function() cutorch.setHeapTracking(true) end)
      cutorch.setHeapTracking(false)
      local third = math.floor(settled().free / 3)
      for step = 1, 12 do
         local x = torch.CudaByteTensor(third)
         x[third] = step
         assert.equal(step, x[third])
      end
   end)

   it('runs out with live tensors, and serves again once they go #large', function()
      local tenth, held = math.floor(settled().free / 10), {}
      support.assert_error(('cannot allocate %d bytes on device 1'):format(tenth), function()
         for i = 1, 12 do held[i] = torch.CudaByteTensor(tenth) end
      end)
      assert.is_true(#held >= 9)
      for i in ipairs(held) do held[i] = nil end
      assert.equal(3, torch.CudaByteTensor(5 * tenth):narrow(1, 1, 1):fill(3)[1])
   end)

   for _, count in ipairs { 0, 1e6 } do
      it(('serves temporaries of ten times the card beside %d tables #large'):format(count), function()
         local tables, a, last = {}, torch.CudaTensor(2 ^ 26):fill(1), nil
         for i = 1, count do tables[i] = { i } end
         for _ = 1, 10 * settled().total / 2 ^ 28 do last = a + a end
         assert.same({ 2, count }, { last[2 ^ 26], #tables })
      end)
   end
end)
