local rcutorch = require 'rcutorch'
local child = require 'spec.support.child'
local support = require 'spec.support'
local assert_error = support.assert_error

describe('devices', function()
   it('start at 1, and refuse numbers that are not there', function()
      local count = cutorch.getDeviceCount()
      assert.equal(1, cutorch.getDevice())
      for _, number in ipairs { 0, -1, count + 1, 257, 2 ^ 53 } do
         for _, call in ipairs { cutorch.setDevice, cutorch.getDeviceProperties, cutorch.getMemoryUsage,
            rcutorch.memoryStats } do
            assert_error('the devices are 1 to ' .. count, call, number)
         end
      end
      assert_error('out of range', cutorch.setDevice, 0 / 0)
      assert_error('invalid arguments', cutorch.setDevice)
      assert.equal(1, cutorch.getDevice())
   end)

   it('describe themselves', function()
      local properties = cutorch.getDeviceProperties(1)
      local free, total = cutorch.getMemoryUsage(1)
      assert.is_true(0 < free and free <= total)
      assert.equal(total, properties.totalGlobalMem)
      assert.equal(support.gpu, properties.name ~= 'host')
      assert.equal(support.gpu and 32 or 0, properties.warpSize)
      assert.equal(support.gpu, properties.major >= 7 and properties.multiProcessorCount > 0)
      assert.equal(support.gpu, cutorch.getDriverVersion() >= 12000 and cutorch.getRuntimeVersion() >= 12000)
      assert.equal(support.gpu, cutorch.hasHalfInstructions() and cutorch.hasFastHalfInstructions())
   end)

   it('hold no managed memory of their own', function()
      assert.is_false(cutorch.isManaged(torch.CudaTensor(3)))
      assert.is_false(cutorch.isManaged(torch.FloatTensor()))
      local owner = torch.CudaTensor(3)
      assert.is_false(cutorch.isManaged(torch.CudaStorage(3, owner:data())))
      assert.equal(3, owner:nElement())
      assert_error('invalid arguments', cutorch.isManaged, 5)
   end)

   it('keep count of BLAS handles', function()
      cutorch.reserveBlasHandles(3)
      cutorch.reserveBlasHandles(2)
      cutorch.setBlasHandle(3)
      assert.same({ 3, 3 }, { cutorch.getNumBlasHandles(), cutorch.getBlasHandle() })
      assert_error('4 is not a valid handle', cutorch.setBlasHandle, 4)
      assert_error('0 is not a valid handle', cutorch.setBlasHandle, 0)
      assert_error('the limit is 1024', cutorch.reserveBlasHandles, 2 ^ 40)
      cutorch.setBlasHandle(1)
   end)
end)

-- In a process of their own, on real cards if there are two, else on a host that poses as three.
describe('several devices', function()
   local several = cutorch.getDeviceCount() > 1 and '' or 'RCUTORCH_DEVICE=host RCUTORCH_HOST_DEVICES=3'
   local function lines(source) return child.run(source, several) end

   it('keep tensors where they were made', function()
      assert.same({ '1 2 0', '2 2 1' }, lines [[
         local a, empty = torch.CudaTensor(2), torch.CudaTensor()
         local b = cutorch.withDevice(2, function() return torch.CudaTensor(2) end)
         say(a:getDevice(), b:getDevice(), empty:getDevice())
         cutorch.setDevice(2)
         say(empty:resize(3):getDevice(), a:clone():getDevice(), a:resize(100):getDevice())
      ]])
   end)

   it('name both devices when an operand is elsewhere, and change nothing', function()
      local said = lines [[
         local a = torch.CudaTensor { 1, 2 }
         cutorch.setDevice(2)
         local b = torch.CudaTensor { 10, 20 }
         say(select(2, pcall(b.add, b, a)))
         say(select(2, pcall(a.mul, a, 2)))
         say(a[1], a[2], b[1], b[2])
         say((pcall(a.reshape, a, 2, 1)), (pcall(a.diag, a:view(1, 2))))
      ]]
      assert.matches('add: an operand is on device 1, but the op runs on device 2', said[1], 1, true)
      assert.matches('mul: an operand is on device 1, but the op runs on device 2', said[2], 1, true)
      assert.same({ '1 2 10 20', 'false false' }, { said[3], said[4] })
   end)

   it('refuse an operand or a result that is elsewhere, also in ops that only copy', function()
      local said = lines [[
         local a = torch.CudaTensor { { 1, 2 }, { 3, 4 } }:t()
         cutorch.setDevice(2)
         say(select(2, pcall(a.diag, a)))
         say(select(2, pcall(a.reshape, a, 4)))
         say(select(2, pcall(a.range, a, 1, 4)))
         say(select(2, pcall(a.maskedSelect, a, torch.CudaByteTensor(4):fill(1))))
      ]]
      for line = 1, 4 do assert.matches('on device 1, but the op runs on device 2', said[line], 1, true) end
   end)

   it('copy between devices in order, with and without peer access, across types and strides', function()
      assert.same({ '2 8 4 10 6 12', '2 8 4 10 6 12' }, lines [[
         for _, direct in ipairs { cutorch.getPeerToPeerAccess(1, 2), false } do
            cutorch.setPeerToPeerAccess(1, 2, direct)
            local b = cutorch.withDevice(2, function() return torch.CudaDoubleTensor(3, 2):fill(-1) end)
            local a = torch.CudaTensor { { 1, 2, 3 }, { 4, 5, 6 } }
            cutorch._sleep(1e7)
            b:copy(a:mul(2):t())
            a:zero()
            say(unpack(b:view(6):totable()))
         end
      ]])
   end)

   it('let ops reach a peer only when both switches allow it', function()
      assert.same({ 'false', 'true', 'false', 'true' }, lines [[
         local a = torch.CudaTensor { 1 }
         local b = cutorch.withDevice(2, function() return torch.CudaTensor { 10 } end)
         local possible = cutorch.getPeerToPeerAccess(1, 2)
         say((pcall(a.add, a, b)))
         cutorch.setKernelPeerToPeerAccess(true)
         say(pcall(a.add, a, b) == possible)
         cutorch.setPeerToPeerAccess(1, 2, false)
         say((pcall(a.add, a, b)))
         say(a[1] == (possible and 11 or 1))
      ]])
   end)

   it('go back after withDevice, which passes results and errors on', function()
      assert.same({ '2 nil 3', 'false 7 1', 'false 1' }, lines [[
         say(cutorch.withDevice(2, function() return cutorch.getDevice(), nil, 3 end))
         local ok, thrown = pcall(cutorch.withDevice, 2, function() error { code = 7 } end)
         say(ok, thrown.code, cutorch.getDevice())
         say(pcall(cutorch.withDevice, 99, print), cutorch.getDevice())
      ]])
   end)

   it('have a generator and an account each', function()
      assert.same({ '5 6', '0 4000' }, lines [[
         cutorch.manualSeedAll(5)
         cutorch.withDevice(2, function() cutorch.manualSeed(6) end)
         say(cutorch.initialSeed(), cutorch.withDevice(2, cutorch.initialSeed))
         kept = cutorch.withDevice(2, function() return torch.CudaTensor(1000) end)
         say(rcutorch.memoryStats().inUse, rcutorch.memoryStats(2).inUse)
      ]])
   end)

   it('order streams across devices', function()
      assert.same({ '3', '4' }, lines [[
         cutorch.reserveStreams(2, true)
         local a, pinned = torch.CudaTensor { 0 }, cutorch.createCudaHostTensor(1)
         local b = cutorch.withDevice(2, function() return torch.CudaTensor { 0 } end)
         cutorch.synchronizeAll()
         for value, order in ipairs {
            function() cutorch.streamWaitForMultiDevice(2, 2, { [1] = { 1 } }) end,
            function() cutorch.streamBarrierMultiDevice { [1] = { 1 }, [2] = { 1, 2 } } end,
         } do
            cutorch.setStream(1)
            cutorch._sleep(1e7)
            pinned:copyAsync(a:fill(value + 2))
            order()
            cutorch.setStream(2)
            say(b:copyAsync(pinned)[1])
         end
      ]])
   end)

   it('refuse a bad RCUTORCH_HOST_DEVICES', function()
      for _, value in ipairs { '0', '65', 'two' } do
         local environment = 'RCUTORCH_DEVICE=host RCUTORCH_HOST_DEVICES=' .. value
         local said = child.run('say(pcall(cutorch.getDeviceCount))', environment)
         assert.matches('must be a number from 1 to 64', said[1], 1, true)
      end
   end)
end)
