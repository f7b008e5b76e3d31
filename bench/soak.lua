-- Mixes ops, sizes, streams and transfers at random, checks each result on the host, and fails if memory grows.
-- usage: luajit soak.lua [SECONDS [SEED [LARGEST]]]    tensors hold up to LARGEST elements (default 2^21)
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../?.lua;' .. package.path

local memory = require 'bench.memory'
local rcutorch = require 'rcutorch'

local SECONDS, SEED, LARGEST = tonumber(arg[1]) or 180, tonumber(arg[2]) or 1, tonumber(arg[3]) or (2 ^ 21)
local SLOTS, STREAMS, SAMPLES, MB = 48, 4, 12, 2 ^ 20

-- What memory may gain between the first third and the last: caches settle, and the live set wanders.
local DEVICE_SLACK, HOST_SLACK = 512 * MB, 128 * MB

math.randomseed(SEED)
torch.manualSeed(SEED)
cutorch.reserveStreams(STREAMS / 2)
cutorch.reserveStreams(STREAMS, true)

---A matrix on the device, and its twin on the host. Both hold small whole numbers, so results are exact.
---@class soak.Pair
---@field device Tensor
---@field host Tensor
---@field stream integer the last to use it

local CLASSES = { Float = torch.CudaTensor, Double = torch.CudaDoubleTensor }

---@return soak.Pair
local function fresh()
   local count, kind = LARGEST ^ math.random(), math.random(2) == 1 and 'Float' or 'Double'
   local rows = math.ceil(count ^ math.random())
   local host = torch[kind .. 'Tensor'](rows, math.ceil(count / rows)):random(9)
   local device = CLASSES[kind](host:size())
   if math.random(2) == 1 then
      device:copy(host)
   else
      device:copyAsync(cutorch['createCudaHost' .. kind .. 'Tensor'](host:size()):copy(host))
   end
   return { device = device, host = host, stream = cutorch.getStream() }
end

---@param x Tensor
---@return Tensor
local function flat(x) return x:contiguous():view(-1) end

---Each takes a matrix and a number from 1 to 9, on either side, and gives a matrix.
---@type (fun(x: Tensor, k: integer): Tensor)[]
local OPS = {
   function(x, k) return (x * k + x):fmod(11) end,
   function(x, k) return x:mul(3):add(k):fmod(11) end,
   function(x) return x:clone():addcmul(2, x, x):fmod(11) end,
   function(x) return x:t():contiguous() end,
   function(x) return x:cumsum(2):fmod(11) end,
   function(x) return (x + x:max(1):expandAs(x)):fmod(11) end,
   function(x) return (x + x:sum(2):expandAs(x)):fmod(11) end,
   function(x) return (x:sort(2)) end,
   function(x, k) return x:clone():maskedFill(x:gt(k), 1) end,
   function(x) return x:index(1, torch.range(x:size(1), 1, -1):long()) end,
   function(x) return torch.cat(x, x, 2):narrow(2, 2, x:size(2)):contiguous() end,
   function(x)
      local corner = x:sub(1, math.min(x:size(1), 64), 1, math.min(x:size(2), 64))
      return (corner * corner:t()):fmod(11)
   end,
}

-- Sums of this many values up to 10 are still exact in a float.
local LONGEST_EXACT_ROW = 2 ^ 20

---@param pair soak.Pair
local function check(pair)
   local kind = pair.host:type():match '(%a+)Tensor'
   local got
   if math.random(2) == 1 then
      got = pair.host.new(pair.host:size()):copy(pair.device)
   else
      got = cutorch['createCudaHost' .. kind .. 'Tensor'](pair.host:size()):copyAsync(pair.device)
      cutorch.streamSynchronize(cutorch.getStream())
   end
   assert(flat(got):equal(flat(pair.host)), 'a result differs from the host')
end

local pairs_held, steps, checks = {}, 0, 0

local function step()
   local slot, stream = math.random(SLOTS), math.random(0, STREAMS)
   local pair, choice = pairs_held[slot], math.random(20)
   cutorch.setStream(stream)
   if math.random(50) == 1 then cutorch._sleep(math.random(2e6)) end
   if not pair or choice <= 2 or pair.host:size(2) > LONGEST_EXACT_ROW then
      pairs_held[slot] = fresh()
      return
   end
   cutorch.streamWaitFor(stream, { pair.stream })
   pair.stream = stream
   if choice <= 6 then
      check(pair)
      checks = checks + 1
      return
   end
   local op, k, old = OPS[math.random(#OPS)], math.random(9), pair.device
   pair.device, pair.host = op(old, k), op(pair.host, k)
   -- Freed while the op may still be reading it.
   if choice > 14 and not rawequal(old, pair.device) then old:free() end
end

---@return {device: number, host: number} bytes that the process holds once its garbage has gone
local function sample()
   collectgarbage()
   collectgarbage()
   rcutorch.emptyCache()
   local stats = rcutorch.memoryStats()
   -- On the host back end the device's tensors are resident too.
   local live = stats.hostInUse + (rcutorch.backend() == 'host' and stats.inUse or 0)
   return { device = stats.reserved - stats.inUse, host = memory.resident() - live }
end

local timer, samples = torch.Timer(), {}
print 'seconds\tsteps\tchecks\tdevice MB\thost MB (both beyond the live tensors)'
for number = 1, SAMPLES do
   repeat
      step()
      steps = steps + 1
   until timer:time().real >= SECONDS * number / SAMPLES
   samples[number] = sample()
   print(('%.0f\t%d\t%d\t%.0f\t%.0f'):format(timer:time().real, steps, checks, samples[number].device / MB,
      samples[number].host / MB))
end

for _, pair in pairs(pairs_held) do check(pair) end
for side, slack in pairs { device = DEVICE_SLACK, host = HOST_SLACK } do
   local gain = samples[SAMPLES][side] - samples[SAMPLES / 3][side]
   assert(gain < slack, ('%s memory grew by %d MB'):format(side, gain / MB))
end
print 'results are right, and memory is flat'
