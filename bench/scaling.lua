-- Shows how time and scratch memory grow with size: each op at a tenth of 2^26 elements, at that, and at ten times it.
-- Prints picoseconds per element at each size, and the bytes per element that the largest needs beyond its tensors.
-- usage: rcutorch scaling.lua    needs 40 GB on the card
local rcutorch = require 'rcutorch'

rcutorch.setFusion(false)

-- Each takes a matrix, a result of its shape, indices of that shape, a mask, and a permutation of the rows.
local CASES = {
   { 'add', function(a, c) c:add(a, a) end },
   { 'transpose', function(a, c) c:copy(a:t()) end },
   { 'sum', function(a) a:sum() end },
   { 'sum columns', function(a) a:sum(1) end },
   { 'var rows', function(a) a:var(2) end },
   { 'cumsum flat', function(a, c) c:view(-1):cumsum(a:view(-1), 1) end },
   { 'cumsum columns', function(a, c) c:cumsum(a, 1) end },
   { 'sort flat', function(a, c, order) torch.sort(c:view(-1), order:view(-1), a:view(-1)) end },
   { 'sort rows', function(a, c, order) torch.sort(c, order, a, 2) end },
   { 'gather', function(a, c, order) c:gather(a, 2, order) end },
   { 'topk 50', function(a) a:topk(50, 2, true) end },
   { 'index', function(a, c, _, _, rows) c:index(a, 1, rows) end },
   { 'indexCopy', function(a, c, _, _, rows) c:indexCopy(1, rows, a) end },
   { 'maskedSelect', function(a, c, _, mask) c:view(-1):maskedSelect(a, mask) end },
   { 'cat', function(a, c) torch.cat(c, a:chunk(64, 2), 2) end },
   { 'normal', function(_, c) c:normal() end },
}

local rows = {}
for _, side in ipairs { 2590, 8192, 25905 } do
   local a = torch.CudaTensor(side, side):uniform()
   local operands = { a, a:clone(), torch.CudaLongTensor(side, side), a:gt(0.5), torch.randperm(side):cudaLong() }
   for number, case in ipairs(CASES) do
      collectgarbage()
      rcutorch.emptyCache()
      local before = rcutorch.memoryStats().reserved
      case[2](unpack(operands))
      local scratch, best = rcutorch.memoryStats().reserved - before, math.huge
      for _ = 1, 3 do
         cutorch.synchronize()
         local timer = torch.Timer()
         case[2](unpack(operands))
         cutorch.synchronize()
         best = math.min(best, timer:time().real)
      end
      rows[number] = rows[number] or {}
      table.insert(rows[number], best / side ^ 2 * 1e12)
      rows[number].scratch = scratch / side ^ 2
   end
end
for number, row in ipairs(rows) do
   print(('%-16s %8.2f %8.2f %8.2f %8.2f'):format(CASES[number][1], row[1], row[2], row[3], row.scratch))
end
