-- Times an all-reduce of 100 MB, as all_reduce.py does for PyTorch. Start it as several ranks: see docs/distributed.md.
-- If TURNS names an empty folder, the two run together and take turns through files in it, so that both meet one load.
local distributed = require('rcutorch.distributed').init()
local sys = require 'sys'

local ROUNDS, CALLS, TURNS = 3, 3, os.getenv 'TURNS'

---@param name string
local function announce(name)
   if TURNS and distributed.rank == 0 then assert(io.open(TURNS .. '/' .. name, 'w')):close() end
end

---@param name string
local function await(name)
   while TURNS and not paths.filep(TURNS .. '/' .. name) do sys.sleep(0.002) end
end

io.stdout:setvbuf 'line'
local x = torch.CudaTensor(25e6):fill(1)
assert(distributed.allReduce(x)[25e6] == distributed.size)
announce 'rcutorch0'
for round = 1, ROUNDS do
   await('pytorch' .. round)
   distributed.barrier()
   for _ = 1, CALLS do
      local timer = torch.Timer()
      distributed.allReduce(x)
      cutorch.synchronize()
      if distributed.rank == 0 then print(('%.2f ms'):format(1e3 * timer:time().real)) end
   end
   announce('rcutorch' .. round)
end
