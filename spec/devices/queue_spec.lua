-- What reaches the driver, as its stand-in sees it.
local stand_in = require 'spec.support.stand_in'

local OUT_OF_MEMORY, OUT_OF_RESOURCES = 2, 701

describe('a steady loop', function()
   it('calls no allocator of the driver, and sees the same addresses', function()
      assert.same({ '0 0 0 true' }, stand_in.run [[
         local function step()
            local made, addresses = {}, {}
            for i, count in ipairs { 10, 5e3, 3e5, 3e6, 2.9e6, 2e7 } do made[i] = torch.CudaTensor(count):fill(1) end
            made[#made + 1] = made[3]:cumsum(1)
            made[#made + 1] = made[4]:resize(1000, 3000):sum(1)
            for i, x in ipairs(made) do addresses[i] = tostring(x:data()) end
            for _, x in ipairs(made) do x:free() end
            return table.concat(addresses)
         end
         step()
         local first, names, before = step(), { 'cuMemAlloc_v2', 'cuMemFree_v2', 'cuMemHostAlloc' }, {}
         for i, name in ipairs(names) do before[i] = driver.calls(name) end
         local is_same = true
         for _ = 1, 20 do is_same = step() == first and is_same end
         for i, name in ipairs(names) do before[i] = driver.calls(name) - before[i] end
         say(before[1], before[2], before[3], is_same)]])
   end)
end)

describe('a pool', function()
   it('does not hoard the card for sizes that never return', function()
      assert.same({ 'true' }, stand_in.run([[
         for step = 0, 22 do torch.CudaByteTensor(math.floor(1.12 ^ step * 8 * 2 ^ 20)):free() end
         say(rcutorch.memoryStats().reserved <= (256 + 100) * 2 ^ 20)]], { mebibytes = 1024 }))
   end)
end)

describe('a product that adds to its result', function()
   -- The result has gaps both ways, so it goes through a copy, after copies of both factors.
   local PRODUCT = [[
      local function spaced(rows, columns) return torch.CudaTensor(rows, columns, 2):select(3, 1) end
      local sums, left, right = spaced(1500, 1400), spaced(1500, 1100), spaced(1100, 1400)
      local function launches() return driver.calls 'cuLaunchKernelEx' + driver.calls 'cublasGemmEx' end
      local function add()
         rcutorch.emptyCache()
         local before = launches()
         local succeeded = pcall(sums.addmm, sums, left, right)
         return succeeded, launches() - before
      end
      say(add())
   ]]

   it('launches nothing until it has every workspace, and nothing twice', function()
      for granted = 0, 2 do
         local said = stand_in.run(PRODUCT .. ([[
            driver.fail('cuMemAlloc_v2', %d, %d, 2)
            say(add())
            driver.fail('cuMemAlloc_v2', %d, %d, 1000)
            say(add())]]):format(OUT_OF_MEMORY, granted, OUT_OF_MEMORY, granted))
         assert.same({ 'true 5', 'true 5', 'false 0' }, said)
      end
   end)
end)

describe('a call that restores a channels-last operand while it adds', function()
   it('restores it once on the card, however often running out of memory repeats the call', function()
      local said = stand_in.run(([[
         require 'cudnn'
         local thin, layer = cudnn.SpatialConvolution(16, 4, 1, 1):cuda(), nn.SpatialBatchNormalization(4):cuda()
         local source, x = torch.CudaTensor(8, 16, 256, 256), torch.CudaTensor(8, 4, 256, 256)
         local native, was_undone = require 'rcutorch.native', false
         layer:backward(x, layer:forward(x))
         for granted = 0, 2 do
            local gradient = thin:forward(source)
            rcutorch.emptyCache()
            local turns, restores = driver.calls 'pointwise_tiles', native.reorderings()
            driver.fail('cuMemAlloc_v2', %d, granted, 2)
            layer:backward(x, gradient)
            driver.fail('cuMemAlloc_v2', 0, 0, 0)
            gradient:sum(2)
            cutorch.synchronize()
            say(driver.calls 'pointwise_tiles' - turns)
            was_undone = was_undone or native.reorderings() - restores > 1
         end
         say(was_undone)]]):format(OUT_OF_MEMORY), { variables = { RCUTORCH_REPLAY = '0' } })
      assert.same({ '1', '1', '1', 'true' }, said)
   end)
end)

describe('steps that wait to be fused', function()
   local WAITING = [[
      rcutorch.setFusion(true, 1)
      local x = torch.CudaTensor(100)
      cutorch.synchronize()
      x:add(1):mul(2):sqrt()
      local before = driver.calls 'pointwise_rows'
      local function launched() return (pcall(cutorch.synchronize)), driver.calls 'pointwise_rows' - before end
   ]]

   it('run one by one if their kernel does not load', function()
      assert.same({ 'true 3' }, stand_in.run(WAITING .. "driver.fail('cuModuleLoadData', 200, 0, 1); say(launched())"))
   end)

   it('run one by one if their kernel does not launch', function()
      local source = ("driver.fail('pointwise_rows', %d, 0, 1); say(launched())"):format(OUT_OF_RESOURCES)
      assert.same({ 'true 4' }, stand_in.run(WAITING .. source))
   end)

   it('stay, and fail each wait, until each has run once', function()
      -- The last two are fused.
      assert.same({ 'false 0', 'false 1', 'true 2' }, stand_in.run(WAITING .. [[
         driver.fail('cuModuleLoadData', 200, 0, 2)
         say(launched())
         driver.fail('cuModuleLoadData', 200, 1, 1)
         say(launched())
         say(launched())]]))
   end)
end)

describe("a script's own code", function()
   it('does not stay loaded without bound', function()
      assert.same({ '300 256' }, stand_in.run [[
         local x = torch.CudaTensor(4)
         cutorch.synchronize()
         local before = driver.calls 'cuModuleLoadData'
         for number = 1, 300 do x:apply1('x += ' .. number):apply1('x += ' .. number) end
         local loads = driver.calls 'cuModuleLoadData' - before
         say(loads, loads - driver.calls 'cuModuleUnload')]])
   end)
end)
