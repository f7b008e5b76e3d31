-- One process for each card, on one machine or many. A process that no launcher has started is a world of one.
local builtin = require 'rcutorch.builtin'
local cutorch = require 'rcutorch.cutorch'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local DEFAULT_TIMEOUT = 600

local place = require 'rcutorch.distributed.launchers' (os.getenv)

---@class rcutorch.Distributed
---@field rank integer from 0, as launchers count
---@field size integer the number of processes
---@field localRank integer among the processes of this machine
local distributed = { rank = place.rank, size = place.size, localRank = place.local_rank }

---The card that it has joined with.
---@type integer?
local card

---@param name string
local function check_joined(name)
   if not card then builtin.raise(name .. ': call distributed.init first') end
end

---Makes the process's card the current one, and waits for the other processes.
---@param options? {timeout?: number, device?: integer} the seconds that a peer may take; the card, if not by local rank
---@return rcutorch.Distributed
function distributed.init(options)
   options = options or {}
   if type(options) ~= 'table' then builtin.raise('init: a table of options expected, got ' .. torch.type(options)) end
   for name in pairs(options) do
      if name ~= 'timeout' and name ~= 'device' then builtin.raise('init: there is no option ' .. tostring(name)) end
   end
   if options.timeout then native.setTimeout(options.timeout) end
   local chosen = card or options.device or place.size == 1 and cutorch.getDevice()
      -- A launcher may show each process its own card alone.
      or place.local_rank % cutorch.getDeviceCount() + 1
   cutorch.setDevice(chosen)
   if place.size > 1 then native.init(place.rank, place.size, place.address, options.timeout or DEFAULT_TIMEOUT) end
   card = chosen
   return distributed
end

---Replaces a tensor by its reduction over all processes. For a number, gives that.
---@generic T: Tensor|number
---@param x T
---@param reduction? 'sum'|'mean'|'prod'|'max'|'min' by default 'sum'
---@return T
function distributed.allReduce(x, reduction)
   check_joined 'allReduce'
   if type(x) ~= 'number' then return native.allReduce(x, reduction) end
   return cutorch.withDevice(card, function() return native.allReduce(torch.CudaDoubleTensor { x }, reduction)[1] end)
end

---Replaces a tensor by the root's.
---@param x Tensor
---@param root? integer a rank, by default 0
---@return Tensor x
function distributed.broadcast(x, root)
   check_joined 'broadcast'
   return native.broadcast(x, root)
end

---`([result,] x)`: every process's `x`, joined along the first dimension in the order of their ranks.
---@param ... Tensor
---@return Tensor result
function distributed.allGather(...)
   check_joined 'allGather'
   return native.allGather(...)
end

---`([result,] x [, reduction])`: this process's equal part of the rows of what `allReduce` would give.
---@param ... Tensor|string
---@return Tensor result
function distributed.reduceScatter(...)
   check_joined 'reduceScatter'
   return native.reduceScatter(...)
end

---Waits until every process has come here, and its current stream has done its work.
function distributed.barrier()
   check_joined 'barrier'
   distributed.allReduce(0)
end

---This process's rows of a batch that all of them have. The first ranks get those that are left over.
---@param batch Tensor
---@return Tensor rows a view
---@return number scale for `backward`, so that the mean over the processes is that over the batch
function distributed.share(batch)
   if not torch.isTensor(batch) then builtin.raise('share: tensor expected, got ' .. torch.type(batch)) end
   local rows, size = batch:dim() > 0 and batch:size(1) or 0, place.size
   if rows < size then builtin.raise(('share: %d rows are too few for %d processes'):format(rows, size)) end
   local function taken_by(count) return math.floor(rows / size) * count + math.min(count, rows % size) end
   local length = taken_by(place.rank + 1) - taken_by(place.rank)
   return batch:narrow(1, taken_by(place.rank) + 1, length), length * size / rows
end

---As `net:backward`, but leaves each parameter's gradient as its mean over all processes.
---@param net nn.Module
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param scale? number
---@return nn.Activity gradInput
function distributed.backward(net, input, gradOutput, scale)
   check_joined 'backward'
   if not torch.isTypeOf(net, 'nn.Module') then builtin.raise('backward: module expected, got ' .. torch.type(net)) end
   if place.size == 1 then return net:backward(input, gradOutput, scale) end
   local overlap = require 'rcutorch.distributed.overlap'
   local succeeded, result = pcall(overlap, net, input, gradOutput, scale or 1, native.start_averages)
   native.await_averages()
   if not succeeded then error(result, 0) end
   return result
end

return distributed
