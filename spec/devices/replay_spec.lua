-- Replay on a card. graphs_spec.lua has what the stand-in driver can show of it.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

describe('replay', function()
   it('can be switched', function()
      local was_on = rcutorch.getReplay()
      rcutorch.setReplay(not was_on)
      assert.equal(not was_on, rcutorch.getReplay())
      rcutorch.setReplay(was_on)
      support.assert_error('setReplay', rcutorch.setReplay, 'yes')
   end)

   if not support.gpu then return end
   local repeated_work = require 'spec.support.repeated_work'

   local function compare(name, seed)
      -- So that both have the same kernels, as fusion waits for a sequence to recur.
      repeated_work.run(name, seed, false, 28)
      local direct, off = repeated_work.run(name, seed, false, 28)
      local replayed, on = repeated_work.run(name, seed, true, 28)
      assert.same({ 0, 0 }, { off.replayed, on.failures }, on.lastFailure)
      assert.is_true(on.replayed > 0)
      assert.is_true(direct:equal(replayed))
   end

   for _, name in ipairs { 'kernels', 'transfers', 'products', 'half_products', 'transforms', 'recurrence' } do
      it('gives the same bits for ' .. name, function() compare(name, 1) end)
   end

   it('gives the same bits for random networks', function()
      for seed = 1, 4 do compare('network', seed) end
   end)

   it('moves bytes at every alignment, and no others', function()
      local x, expected = torch.CudaByteTensor(64):zero(), torch.ByteTensor(64):zero()
      for turn = 1, 200 do
         for part = 0, 2 do
            local start, count = 1 + (turn + 11 * part) % 37, 1 + (turn * 5 + part) % 27
            local bytes = torch.range(1, count):add(turn):byte()
            x:narrow(1, start, count):copy(bytes)
            expected:narrow(1, start, count):copy(bytes)
         end
         local start = 1 + turn % 9
         assert.same(expected:narrow(1, start, 50):totable(), x:narrow(1, start, 50):byte():totable())
      end
   end)

   it("raises a replayed kernel's fault at the next wait", function()
      local x, picked, index = torch.CudaTensor(5):fill(1), torch.CudaTensor(), torch.CudaLongTensor(2)
      local function step(position)
         index:fill(position)
         for _ = 1, 3 do picked:index(x, 1, index) end
         cutorch.synchronize()
      end
      for _ = 1, 6 do step(5) end
      support.assert_error('an earlier index', step, 6)
      step(5)
   end)
end)
