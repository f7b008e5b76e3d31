-- Times training whose batch size or sequence length changes at every step, which is the worst case for replay.
-- Prints `varying/name<TAB>microseconds` for a mean step. Run it again with RCUTORCH_REPLAY=0, and join the two outputs
-- with compare.py.
-- usage: rcutorch varying.lua [PATTERN]
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../?.lua;' .. package.path

local networks = require 'bench.networks'
local timing = require 'bench.timing'

local PATTERN = arg[1] or ''
local METHOD = { warm_ups = 1, seconds = 0.2, wait = networks.wait }

-- Scripts with changing sizes leave it off, since each new size would be searched.
cudnn.benchmark = false

---A round takes each length once, in a new order, so that rounds have equal work and no cycle.
---@param name string
---@param make fun(batch: integer): bench.Workload
---@param batch integer
---@param lengths Tensor
local function case(name, make, batch, lengths)
   if not name:find(PATTERN) then return end
   timing.report(name, function()
      local step, count = make(batch).step, lengths:nElement()
      torch.manualSeed(1)
      local function round()
         local order = torch.randperm(count)
         for i = 1, count do step(lengths[order[i]]) end
      end
      return timing.measure(round, METHOD) / count
   end)
   collectgarbage()
end

case('varying/mlp batch', networks.mlp, 256, torch.range(1, 256))
case('varying/lenet batch', networks.lenet, 64, torch.range(4, 64, 4))
case('varying/unrolled lstm length', networks.unrolled, 50, torch.range(10, 50, 8))
case('varying/cudnn lstm length', networks.recurrent, 64, torch.range(5, 35, 3))
