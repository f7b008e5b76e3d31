-- Times `a + b` with an empty Lua heap and with a million live tables. Prints `case<TAB>microseconds, twice<TAB>loss`.
-- usage: luajit heap.lua [SIDE [SECONDS]]    the large operands are SIDE x SIDE (default 8192)
local rcutorch = require 'rcutorch'

local SIDE, SECONDS = tonumber(arg[1]) or 8192, tonumber(arg[2]) or 2
local CASES = { { name = 'stream/a+b', size = SIDE * SIDE }, { name = 'small/a+b', size = 1024 } }

rcutorch.setFusion(false)

---The mean over a run that is long enough to hold its share of collections, after a shorter one that fills the pool.
---@param size integer
---@return number microseconds
local function time(size)
   local a, b = torch.CudaTensor(size):fill(1), torch.CudaTensor(size):fill(2)
   local function run(count)
      cutorch.synchronize()
      local timer = torch.Timer()
      for _ = 1, count do local _ = a + b end
      cutorch.synchronize()
      return timer:time().real / count
   end
   run(10)
   local warm = run(math.ceil(SECONDS / 2 / run(100)))
   return run(math.ceil(SECONDS / warm)) * 1e6
end

for _, case in ipairs(CASES) do case.alone = time(case.size) end

local tables = {}
for i = 1, 1e6 do tables[i] = { i } end

for _, case in ipairs(CASES) do
   local crowded = time(case.size)
   print(('%s\t%.2f\t%.2f\t%.0f%%'):format(case.name, case.alone, crowded, 100 * (1 - case.alone / crowded)))
end
assert(#tables == 1e6)
