-- Times reads of HDF5 data sets, whole and a row at a time, in the file that hdf5.py writes.
-- usage: rcutorch hdf5.lua FILE    prints "hdf5/case<TAB>microseconds"
local file = require('hdf5').open(arg[1], 'r')

local ROUNDS = 7

---Prints the least time for a call, of several rounds.
---@param name string
---@param calls integer
---@param read fun(call: integer)
local function report(name, calls, read)
   local least = math.huge
   for _ = 1, ROUNDS do
      collectgarbage()
      local timer = torch.Timer()
      for call = 0, calls - 1 do read(call) end
      least = math.min(least, timer:time().real / calls)
   end
   print(('hdf5/%s\t%.1f'):format(name, least * 1e6))
end

for _, name in ipairs { 'pictures', 'chunked', 'deflated', 'shuffled', 'big_endian', 'labels' } do
   local held = file:read(name) --[[@as hdf5.HDF5DataSet]]
   local sizes, rest = held:dataspaceSize(), {}
   for dim = 2, #sizes do rest[dim - 1] = { 1, sizes[dim] } end
   local function row(set, call) set:partial(call * 7919 % sizes[1] + 1, unpack(rest)) end
   report(name .. '/all', 1, function() file:read(name):all() end)
   -- Scripts look the data set up for each row.
   report(name .. '/row', 100, function(call) row(file:read(name), call) end)
   report(name .. '/held row', 100, function(call) row(held, call) end)
end
