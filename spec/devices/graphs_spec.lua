-- Replay, as the stand-in driver sees it.
local stand_in = require 'spec.support.stand_in'

local INVALID_VALUE, OUT_OF_MEMORY, OUT_OF_RESOURCES = 1, 2, 701

-- A step has kernels and two products of cuBLAS. `trace` gives a digest of what the card has done in a loop.
local LOOP = [[
   rcutorch.setFusion(false)
   local F = torch.CudaTensor
   local a, b, c, x = F(128, 512), F(512, 256), F(128, 256), F(4000)
   local function step(turn)
      local part = x:narrow(1, 1 + turn % 3 * 4, 1000 + turn % 5 * 600)
      part:add(turn):mul(0.5)
      c:mm(a, b)
      part:uniform():sqrt()
      c:addmm(0.5, c, 2, a, b):tanh()
   end
   local function trace(is_replayed, turns, body)
      rcutorch.setReplay(is_replayed)
      cutorch.manualSeed(1)
      cutorch.synchronize()
      driver.digest()
      for turn = 1, turns do (body or step)(turn) end
      cutorch.synchronize()
      return driver.digest()
   end
   local function waiting_step(turn) step(turn); cutorch.synchronize() end
   local function stats() return rcutorch.replayStats() end
   local function launched() return driver.calls 'pointwise_rows' end
   trace(false, 5)
]]

local function run(source, machine)
   machine = machine or {}
   machine.variables = machine.variables or { RCUTORCH_REPLAY = '1', THC_CACHING_ALLOCATOR = '1' }
   return stand_in.run(LOOP .. source, machine)
end

describe('a loop', function()
   it('does the same work with the same arguments, mostly in a few graphs', function()
      assert.same({ 'true true true true', 'true true true true' }, run([[
         for _, body in ipairs { waiting_step, step } do
            local direct = trace(false, 3000, body)
            local before = stats()
            local is_same, after = trace(true, 3000, body) == direct, stats()
            say(is_same, after.direct - before.direct < 0.25 * (after.replayed - before.replayed),
               after.built - before.built <= 150, after.patched > before.patched)
         end]], { real_compiler = true }))
   end)

   it('stays right when its commands and products come in any order', function()
      assert.same({ 'true true' }, run([[
         local function erratic(turn)
            if turn == 1 then math.randomseed(7) end
            for _ = 1, math.random(3) do step(turn) end
            local rows = 128 - 8 * math.random(0, 3)
            if math.random(3) == 1 then c:narrow(1, 1, rows):addmm(math.random(2), a:narrow(1, 1, rows), b) end
            if math.random(2) == 1 then cutorch.synchronize() end
         end
         say(trace(false, 1500, erratic) == trace(true, 1500, erratic), stats().replayed > 5000)
      ]], { real_compiler = true }))
   end)

   it('stops patching when the same kernels take turns over the same tensors', function()
      assert.same({ 'true 0' }, run([[
         local clones = F(12, 100):split(1)
         local function body()
            for _, y in ipairs(clones) do y:add(1):mul(2):sqrt():tanh(); cutorch.synchronize() end
         end
         local is_same, before = trace(false, 12, body) == trace(true, 12, body), stats().patched
         trace(true, 12, body)
         say(is_same, stats().patched - before)]], { real_compiler = true }))
   end)

   it('replays the kernels around a product that never recurs', function()
      assert.same({ 'true true' }, run [[
         local function body(turn)
            x:add(1):mul(2):add(3):mul(4)
            c:addmm(turn, a, b)
         end
         say(trace(false, 100, body) == trace(true, 100, body), stats().replayed > 300)]])
   end)

   it('carries small uploads and downloads in its graphs', function()
      assert.same({ '20100 true' }, run [[
         local total, before = 0, driver.calls 'cuMemcpyHtoDAsync_v2'
         trace(true, 200, function(turn)
            x:narrow(1, 2, 3):copy(torch.FloatTensor { 0, 0, 0 })
            x[3] = turn
            total = total + x:narrow(1, 2, 3):float():sum()
         end)
         say(total, driver.calls 'cuMemcpyHtoDAsync_v2' - before < 10)]])
   end)

   it('builds nothing with RCUTORCH_REPLAY=0', function()
      local source = [[
         local x, y, z = torch.CudaTensor(256, 256), torch.CudaTensor(256, 256), torch.CudaTensor(256)
         for _ = 1, 20 do x:mm(y, y); z:sum(x, 1):sum(x, 2):sum(y, 1); cutorch.synchronize() end
         say(rcutorch.replayStats().built > 0, driver.calls 'cublasGemmEx' == 20)]]
      for setting, said in pairs { ['0'] = 'false true', ['1'] = 'true false' } do
         local variables = { RCUTORCH_REPLAY = setting, THC_CACHING_ALLOCATOR = '1' }
         assert.same({ said }, stand_in.run(source, { variables = variables }))
      end
   end)
end)

describe('commands that wait for the end of their run', function()
   -- `begin` leaves two kernels waiting.
   local WAITING = [[
      local function begin() x:add(1):mul(2) end
      trace(true, 5, function() begin(); begin(); cutorch.synchronize() end)
      local function issued_by(action)
         cutorch.synchronize()
         local before = launched()
         begin()
         local early = launched() - before
         action()
         return early, launched() - before
      end
   ]]

   it('are issued by all that could see or delay them', function()
      assert.same({}, run(WAITING .. [[
         local other, pinned = F(9), cutorch.createCudaHostTensor(9)
         local mutex = require('threads').Mutex()
         cutorch.reserveStreams(1)
         for name, action in pairs {
            synchronize = cutorch.synchronize,
            streamSynchronize = function() cutorch.streamSynchronize(0) end,
            read = function() return other[1] end,
            download = function() c:float() end,
            upload = function() c:copy(torch.FloatTensor(128, 256)) end,
            copyAsync = function() pinned:copyAsync(other) end,
            event = function() cutorch.Event() end,
            setStream = function() cutorch.setStream(1); cutorch.setStream(0) end,
            setDevice = function() cutorch.setDevice(2); cutorch.setDevice(1) end,
            data = function() F(9):data() end,
            texture = function() F(9):getTextureObject() end,
            share = function() rcutorch.share(F(9)) end,
            lock = function() mutex:lock(); mutex:unlock() end,
            allocation = function() F(1e7) end,
            sleep = function() cutorch._sleep(1) end,
            switch = function() rcutorch.setReplay(true) end,
         } do
            local early, all = issued_by(action)
            if early ~= 0 or all ~= 2 then say(name, early, all) end
         end]], { cards = '90,90' }))
   end)

   it('are issued before a wait for the default stream, or a kernel that reaches their card', function()
      assert.same({ '0 2', '0 3' }, run([[
         cutorch.reserveStreams(1)
         cutorch.setStream(1)
      ]] .. WAITING .. [[
         say(issued_by(function() cutorch.streamSynchronize(0) end))
         cutorch.setKernelPeerToPeerAccess(true)
         local far = cutorch.withDevice(2, function() return F(4000) end)
         local function write() far[1], far[2] = 1, 2 end
         for _ = 1, 5 do write(); write(); cutorch.synchronizeAll() end
         local before = stats().direct
         write()
         local early = stats().direct - before
         x:cmul(far)
         say(early, stats().direct - before)]], { cards = '90,90' }))
   end)

   it('do not include a converting upload to a peer, which a kernel that reads it waits for', function()
      assert.same({ '0 1' }, run([[
         rcutorch.setFusion(true)
         cutorch.setKernelPeerToPeerAccess(true)
         local far, bytes = cutorch.withDevice(2, function() return F(4000) end), torch.ByteTensor(4000)
         local late, waits
         for _ = 1, 6 do
            far:copy(bytes)
            waits = driver.calls 'cuStreamWaitEvent'
            x:add(far):sum()
            waits, late = driver.calls 'cuStreamWaitEvent' - waits, launched()
            cutorch.synchronizeAll()
            late = launched() - late
         end
         say(late, math.min(waits, 1))]], { cards = '90,90' }))
   end)

   it('do not include one on an exposed tensor, or a long one', function()
      assert.same({ '0 3', '0 3' }, run(WAITING .. [[
         local exposed, large = F(4000), F(1e8)
         exposed:data()
         say(issued_by(function() exposed:add(1) end))
         say(issued_by(function() large:add(1) end))]]))
   end)

   it('are fewer than 64', function()
      assert.same({ 'true' }, run [[
         local before, most = launched(), 0
         trace(true, 2000, function(turn) x:add(1); most = math.max(most, turn - (launched() - before)) end)
         say(most > 8 and most < 64)]])
   end)

   it('keep the memory that they name from the driver', function()
      assert.same({ 'true 0' }, run [[
         local other = require('spec.support.states').open()
         other:run 'torch.CudaTensor(1)'
         local function body(_, meanwhile)
            local gone = F(1e5)
            gone[1] = 1
            gone:free()
            if meanwhile then meanwhile() end
            x:add(1):mul(2)
            cutorch.synchronize()
         end
         trace(true, 5, body)
         body(6, function() other:run 'rcutorch.emptyCache()' end)
         say(stats().replayed > 0, stats().failures)]])
   end)

   it('do not keep the rest of an idle cache from another state', function()
      assert.same({ '200' }, stand_in.run([[
         require('spec.support.states').open():run [=[
            rcutorch.setFusion(false)
            rcutorch.setReplay(true)
            local x, early, late = torch.CudaTensor(9), torch.CudaByteTensor(100, 2 ^ 20), torch.CudaByteTensor(2 ^ 27)
            local function begin() x:add(1):mul(2) end
            for _ = 1, 5 do begin(); begin(); cutorch.synchronize() end
            early:free()
            begin()
            late:free()
            x:add(1)]=]
         say(torch.CudaByteTensor(200, 2 ^ 20):size(1))]], { mebibytes = 256 }))
   end)

   it('report a failure at the next wait, and the others still run', function()
      local said = run(WAITING .. ([[
         local before = launched()
         begin()
         driver.fail('pointwise_rows', %d)
         x:sqrt()
         say(select(2, pcall(cutorch.synchronize)))
         say(launched() - before, (pcall(cutorch.synchronize)))]]):format(OUT_OF_RESOURCES))
      assert.matches('an earlier launch failed on the device: CUDA error 701', said[1])
      assert.equal('3 true', said[2])
   end)

   it('are not dropped or repeated with a call that runs out of memory', function()
      assert.same({ 'true' }, run(([[
         local sums = F(1500, 1400, 2):select(3, 1)
         local left, right = F(1500, 64), F(64, 1400)
         local function body(turn)
            if turn == 9 then rcutorch.emptyCache(); driver.fail('cuMemAlloc_v2', %d, 0, 2) end
            x:add(1):mul(2):add(3)
            sums:addmm(left, right)
         end
         local function count(is_replayed)
            local before = launched()
            trace(is_replayed, 12, body)
            return launched() - before
         end
         say(count(false) == count(true))]]):format(OUT_OF_MEMORY)))
   end)
end)

describe('a graph that fails', function()
   local CALLS = {
      'cuStreamCreate', 'cuStreamBeginCapture_v2', 'cuStreamGetCaptureInfo_v2', 'cuStreamEndCapture', 'captured call',
      'cuGraphGetNodes', 'cuGraphInstantiateWithFlags', 'cuGraphExecKernelNodeSetParams_v2', 'cuGraphLaunch',
   }

   it('loses no work, is not tried again, and leaves nothing behind', function()
      for _, call in ipairs(CALLS) do
         assert.same({ 'true true true true' }, run(([[
            driver.fail(%q, %d, 0, 1e9)
            local is_same = trace(false, 50, waiting_step) == trace(true, 50, waiting_step)
            local failures = stats().failures
            trace(true, 50, waiting_step)
            say(is_same, failures > 0, stats().failures == failures, driver.live 'graphs' == stats().kept)
         ]]):format(call, INVALID_VALUE), { real_compiler = true }), call)
      end
   end)
end)

describe('graphs', function()
   it('are soon built no more if they do not pay', function()
      assert.same({ 'true' }, run [[
         -- Each product comes just often enough to get a graph at first.
         trace(true, 3000, function(turn)
            for _ = 1, 4 do c:addmm(turn, a, b); cutorch.synchronize() end
         end)
         say(stats().built > 50 and stats().built < 200)]])
   end)

   it("stay within their bound, which counts a library's nodes", function()
      assert.same({ 'true 32' }, run([[
         trace(true, 50, function(turn)
            for _ = 1, 25 do c:addmm(turn, a, b); cutorch.synchronize() end
         end)
         say(stats().built > 32, driver.live 'executables')]], { call_nodes = 1024 }))
   end)

   it('are freed with the caches, and with their state', function()
      assert.same({ 'true 0', '0 0' }, run [[
         trace(true, 10, waiting_step)
         local before = driver.live 'executables'
         rcutorch.emptyCache()
         say(before > 0, driver.live 'executables')
         local other = require('spec.support.states').open()
         other:run 'local x = torch.CudaTensor(9); for _ = 1, 9 do x[1], x[2], x[3] = 1, 2, x[3] end'
         assert(driver.live 'executables' > 0)
         other:close()
         say(driver.live 'executables', driver.live 'graphs')]])
   end)

   it('are not captured while another thread waits for the card', function()
      assert.same({ 'true 0' }, run [[
         local other, stop = require('spec.support.states').open(), torch.ByteTensor { 0 }
         other:start('local stop = rcutorch.claim((...)); repeat cutorch.synchronize() until stop:sum() > 0',
            rcutorch.share(stop))
         trace(true, 500, function(turn)
            for _ = 1, 6 do c:addmm(turn, a, b):add(1); cutorch.streamSynchronize(0) end
         end)
         stop[1] = 1
         other:join()
         say(stats().built > 0, stats().failures)]])
   end)
end)
