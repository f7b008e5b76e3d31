-- What main.c runs in each of its Lua states.
local rcutorch = require 'rcutorch'

local worker = {}

---@param threads integer
function worker.own(threads)
   worker.matrix = torch.CudaTensor(threads, 1000):zero()
end

---@param number integer of the thread
---@return integer ticket to its row
function worker.lend(number)
   return rcutorch.share(worker.matrix:select(1, number))
end

---@return string what the threads have added to the rows
function worker.totals()
   return 'totals: ' .. table.concat(worker.matrix:sum(2):view(-1):totable(), ' ')
end

---Computes on a stream of its own, and leaves tensors and unfinished work behind for `lua_close`.
---@param number integer of the thread
---@param ticket integer
---@return string
function worker.work(number, ticket)
   cutorch.reserveStreams(1, true)
   cutorch.setStream(1)
   local x = torch.CudaTensor(1000):copy(torch.range(1, 1000))
   local sum = (x * number + 1):sum()
   local row = rcutorch.claim(ticket) --[[@as Tensor]]
   row:add(number)
   worker.left_behind = { torch.CudaByteTensor(2 ^ 25):copy(torch.ByteTensor(2 ^ 25)), x + x }
   return ('thread %d: sum %d on %s'):format(number, sum, rcutorch.backend())
end

---@return string what the closed states have left
function worker.report()
   local resident = assert(io.open '/proc/self/status'):read('*a'):match 'VmRSS:%s*(%d+) kB'
   local reserved = rcutorch.memoryStats().reserved
   return ('left: %d MB on the device, %d MB resident'):format(reserved / 2 ^ 20, resident / 1024)
end

return worker
