-- Times one small op and a wait, where the fusion queue has nothing to gain. Prints microseconds with it off and on.
-- usage: rcutorch lone.lua
local rcutorch = require 'rcutorch'

local BATCHES, CALLS = 21, 2000
local a, b = torch.CudaTensor(1024):zero(), torch.CudaTensor(1024):fill(1)

---@param fusion boolean
---@return number microseconds
local function batch(fusion)
   rcutorch.setFusion(fusion)
   local timer = torch.Timer()
   for _ = 1, CALLS do
      a:add(b)
      cutorch.synchronize()
   end
   return timer:time().real / CALLS * 1e6
end

-- Batches alternate, so that a drift in the machine's speed falls on both.
local off, on = torch.Tensor(BATCHES), torch.Tensor(BATCHES)
for i = 1, BATCHES do off[i], on[i] = batch(false), batch(true) end
print(('off\t%.2f\non\t%.2f'):format(off:median()[1], on:median()[1]))
