-- Trains ResNet-50 from a fresh process. Prints `name<TAB>value`: the time to its first step, its memory against that
-- of its own tensors, and how much memory grows from the first third of the run to its end.
-- usage: rcutorch resnet50.lua [SECONDS [BATCH]]    by default 180 and 64
-- For an empty kernel cache, point RCUTORCH_CACHE at a new folder.
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../?.lua;' .. package.path

local rcutorch = require 'rcutorch'
local timer = torch.Timer()
local memory = require 'bench.memory'
local networks = require 'bench.networks'
local timing = require 'bench.timing'

local SECONDS, BATCH = tonumber(arg[1]) or 180, tonumber(arg[2]) or 64
local SAMPLES, MIB = 6, 2 ^ 20

---@param name string
---@param value number
local function report(name, value) print(('resnet50/%s\t%.3f'):format(name, value)) end

---@param value any
---@param seen table
---@return integer bytes of the storages on the card that it leads to, each counted once
local function bytes_held(value, seen)
   local storage = torch.isTensor(value) and torch.type(value):find 'Cuda' and value:storage()
   local identity = storage and torch.pointer(storage) or type(value) == 'table' and value
   if not identity or seen[identity] then return 0 end
   seen[identity] = true
   if storage then return storage:size() * storage:elementSize() end
   local bytes = 0
   for _, item in next, value do bytes = bytes + bytes_held(item, seen) end
   return bytes
end

local workload = networks.resnet50(BATCH)
report('built, s', timer:time().real)
report('first step, s', timing.batch(workload.step, 1, networks.wait))

-- Nothing is collected or given back between samples, so that they show what a script would see.
local samples = {}
timer:reset()
for number = 1, SAMPLES do
   repeat workload.step() until timer:time().real >= SECONDS * number / SAMPLES
   local stats = rcutorch.memoryStats()
   samples[number] = { card = stats.total - stats.free + stats.reserved - stats.inUse, host = memory.resident() }
end
report('trained for, s', timer:time().real)

local own, stats = bytes_held(workload.kept, {}), rcutorch.memoryStats()
report('own tensors, MiB', own / MIB)
report('peak of storages over own', stats.peak / own)
report('taken from the driver over own', stats.reserved / own)
report('taken beyond own, MiB', (stats.reserved - own) / MIB)
for _, side in ipairs { 'card', 'host' } do
   report(side .. ' growth, MiB', (samples[SAMPLES][side] - samples[SAMPLES / 3][side]) / MIB)
end
