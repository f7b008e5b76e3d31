-- How the benchmarks time a case. timing.py does the same for PyTorch. It also runs on Torch7.
-- BENCH_SECONDS sets the length of each timed batch.
local timing = {}

local BATCHES = 5

---@class bench.Method
---@field warm_ups integer calls before any is timed
---@field seconds number of each batch, unless BENCH_SECONDS is set
---@field wait fun() drains the device

---@param run function
---@param count integer
---@param wait fun()
---@return number seconds per call
function timing.batch(run, count, wait)
   wait()
   local timer = torch.Timer()
   for _ = 1, count do run() end
   wait()
   return timer:time().real / count
end

---@param run function
---@param count integer
---@param wait fun()
---@return number seconds per call, the median of five batches
function timing.median(run, count, wait)
   local times = {}
   for i = 1, BATCHES do times[i] = timing.batch(run, count, wait) end
   table.sort(times)
   return times[math.ceil(BATCHES / 2)]
end

---@param run function
---@param method bench.Method
---@return number seconds per call
function timing.measure(run, method)
   timing.batch(run, method.warm_ups, method.wait)
   local estimate = timing.batch(run, math.min(3, method.warm_ups), method.wait)
   local seconds = tonumber(os.getenv 'BENCH_SECONDS') or method.seconds
   return timing.median(run, math.max(1, math.floor(seconds / estimate)), method.wait)
end

---Prints `name<TAB>microseconds`. A case that fails says so on stderr, and the others go on.
---@param name string
---@param measure fun(): number gives seconds
function timing.report(name, measure)
   local ok, result = pcall(measure)
   if not ok then return io.stderr:write(name, ': ', tostring(result), '\n') end
   print(('%s\t%.2f'):format(name, result * 1e6))
   io.stdout:flush()
end

return timing
