-- Replay, channels-last and fusion work below the script, which must get the same results without them.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'
local train = require 'spec.support.random_networks'

-- A card compiles kernels for each network.
local SEEDS = support.gpu and 4 or 12

local function run(seed, on)
   rcutorch.setReplay(on.replay or false)
   rcutorch.setChannelsLast(on.channels_last or false)
   rcutorch.setFusion(on.fusion or false, 1)
   return train(seed)
end

-- The largest difference between two tensors that stand for the same, beside their size. NaN counts as infinite.
local function distance(expected, actual)
   assert.equal(#expected, #actual)
   local largest = 0
   for i, tensor in ipairs(expected) do
      assert.same(tensor:size():totable(), actual[i]:size():totable())
      local apart = tensor:dist(actual[i]) / math.max(tensor:norm(), 1e-3)
      largest = math.max(largest, apart == apart and apart or math.huge)
   end
   return largest
end

describe('random networks', function()
   local before
   setup(function()
      before = { rcutorch.getReplay(), rcutorch.getFusion(), rcutorch.getChannelsLast() }
      rcutorch.setTF32(false)
   end)
   teardown(function()
      rcutorch.setReplay(before[1])
      rcutorch.setFusion(before[2])
      rcutorch.setChannelsLast(before[3])
      rcutorch.setTF32(nil)
   end)

   for name, on in pairs {
      ['channels-last'] = { channels_last = true },
      fusion = { fusion = true },
      ['all three mechanisms'] = { channels_last = true, fusion = true, replay = true },
   } do
      it('train within rounding with and without ' .. name, function()
         local kinked = {}
         for seed = 1, SEEDS do
            local apart = distance(run(seed, {}), run(seed, on))
            assert.is_true(apart < 0.1, ('network %d is off by %g'):format(seed, apart))
            if apart > 1e-3 then kinked[#kinked + 1] = ('network %d is off by %g'):format(seed, apart) end
         end
         -- Rounding may put an element on the other side of a rectifier's kink, but seldom.
         assert.is_true(#kinked <= 1, table.concat(kinked, ', '))
      end)
   end

   it('train bit for bit with and without replay', function()
      local replayed_before = rcutorch.replayStats().replayed
      for seed = 1, SEEDS do
         local others = seed % 4 > 0
         local direct = run(seed, { channels_last = others, fusion = others })
         local replayed = run(seed, { channels_last = others, fusion = others, replay = true })
         assert.equal(0, distance(direct, replayed), 'network ' .. seed)
      end
      assert.equal(support.gpu, rcutorch.replayStats().replayed > replayed_before)
   end)
end)
