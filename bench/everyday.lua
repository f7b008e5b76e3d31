-- Times NumPy's functions on the cases of everyday.py. Prints `size/name<TAB>microseconds`.
-- usage: rcutorch everyday.lua [PATTERN]
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../?.lua;' .. package.path

local rcutorch = require 'rcutorch'
local timing = require 'bench.timing'

local PATTERN = arg[1] or ''
local METHOD = { warm_ups = 2, seconds = 0.04, wait = cutorch.synchronize }

-- It would merge the repetitions of a case, and drop results that nothing reads.
rcutorch.setFusion(false)

local function normal(...) return torch.CudaTensor(...):normal() end

---@param size string
---@param side integer of most operands
---@param order integer of a matrix that is factorized
local function cases(size, side, order)
   local function case(name, run)
      name = size .. '/' .. name
      if name:find(PATTERN) then timing.report(name, function() return timing.measure(run, METHOD) end) end
   end
   local x, y, axis = normal(side, side), normal(side, side), normal(side)
   local mask, twin, sorted = x:gt(0), x:clone(), normal(side * 16):sort()
   local labels = torch.CudaTensor(side * side):uniform(1, 100):cudaLong()
   local rows, indices = axis:gt(0), torch.randperm(side):cudaLong()
   local weights = x:flatten()

   case('where', function() return torch.where(mask, x, y) end)
   case('isnan', function() return x:isnan() end)
   case('isfinite', function() return x:isfinite() end)
   case('allclose', function() return x:allclose(twin) end)
   case('argmax', function() return x:argmax() end)
   case('argmin rows', function() return x:argmin(2) end)
   case('logsumexp', function() return x:logsumexp(2) end)
   local cube = x:view(16, side, side / 16)
   case('sum of two dims', function() return cube:sum { 1, 3 } end)
   case('unique', function() return x:unique() end)
   case('unique counts', function() return labels:unique { counts = true } end)
   case('bincount', function() return labels:bincount() end)
   case('bincount weights', function() return labels:bincount(weights) end)
   case('searchsorted', function() return sorted:searchsorted(x) end)
   case('quantile', function() return x:quantile(0.3) end)
   case('quantile rows', function() return x:quantile(0.3, 2) end)

   case('stack', function() return torch.stack { x, y } end)
   case('unsqueeze', function() return x:unsqueeze(1) end)
   case('flatten', function() return x:flatten() end)
   case('flip', function() return x:flip(2) end)
   case('roll', function() return x:roll({ 1, 1 }, { 1, 2 }) end)
   case('pad', function() return x:pad(1) end)
   case('pad reflect', function() return x:pad(1, 'reflect') end)
   case('diff', function() return x:diff() end)
   case('meshgrid', function() return torch.meshgrid(axis, axis) end)
   case('meshgrid views', function() return torch.meshgrid(axis, axis, { copy = false }) end)
   case('fftfreq', function() return x.new():fftfreq(side * side) end)

   case('x ^ 2', function() return x ^ 2 end)
   case('1 over x', function() return 1 / x end)
   case('1i * x', function() return 1i * x end)
   case('rows by mask', function() return x[{ rows }] end)
   case('rows by indices', function() return x[{ indices }] end)

   local square, tall, batch = normal(order, order), normal(2 * order, order), normal(side * 4, 8, 8)
   local left, right = normal(8, 1, order, order), normal(4, order, order)
   case('det', function() return square:det() end)
   case('det batch', function() return batch:det() end)
   case('pinv', function() return tall:pinv() end)
   case('pinv batch', function() return batch:pinv() end)
   case('matmul', function() return torch.matmul(left, right) end)
end

cases('small', 64, 16)
cases('large', 4096, 512)
