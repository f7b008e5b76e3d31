-- Collectives over the cards of one process. Each takes a list of tensors, one on each card.
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'

local IS_REAL = rcutorch.backend() == 'cuda'
if IS_REAL then native.load_nccl() end

local nccl = {}

---What NCCL would do, for the devices that the host back end poses as.
---@param name string
---@param outputs Tensor[]
---@param inputs Tensor[]
---@param root integer
local function compute_on_host(name, outputs, inputs, root)
   local rows = inputs[1].new(#inputs, inputs[1]:nElement())
   for i, input in ipairs(inputs) do rows[i]:copy(input) end
   local whole = name == 'allGather' and rows or name == 'bcast' and rows[root] or rows:sum(1)
   for i, output in ipairs(outputs) do
      local own = name == 'reduceScatter' and whole:view(#inputs, -1)[i] or whole
      if name ~= 'reduce' or i == root then output:copy(own) end
   end
end

---@param name string
---@param inputs Tensor[]
---@param outputs? Tensor[]
---@param async? boolean
---@param root? integer
local function run(name, inputs, outputs, async, root)
   if type(inputs) ~= 'table' then return builtin.raise(name .. ': a list of inputs expected') end
   if type(outputs) ~= 'table' then return builtin.raise(name .. ': a list of outputs expected') end
   native.nccl(name, outputs, inputs, root or 1)
   if inputs[1]:nElement() == 0 then return end
   if not IS_REAL then return compute_on_host(name, outputs, inputs, root or 1) end
   for _, input in ipairs(async and {} or inputs) do
      cutorch.withDevice(input:getDevice(), function() cutorch.streamSynchronize(cutorch.getStream()) end)
   end
end

---Leaves the sum of the inputs in each output.
---@param inputs Tensor[]
---@param outputs? Tensor[] by default, the inputs
---@param async? boolean whether to return without waiting for the cards
function nccl.allReduce(inputs, outputs, async) run('allReduce', inputs, outputs or inputs, async) end

---Leaves the sum of the inputs in the root's output.
---@param inputs Tensor[]
---@param outputs? table<integer, Tensor> by default, the inputs; only the root's is needed
---@param async? boolean
---@param root? integer a position in the list, by default 1
function nccl.reduce(inputs, outputs, async, root)
   root = root or 1
   if type(inputs) == 'table' and type(outputs) == 'table' then
      local given = outputs
      outputs = { unpack(inputs) }
      if inputs[root] then outputs[root] = given[root] or false end
   end
   run('reduce', inputs, outputs or inputs, async, root)
end

---Copies the root's tensor into the others.
---@param inputs Tensor[]
---@param async? boolean
---@param root? integer a position in the list, by default 1
function nccl.bcast(inputs, async, root) run('bcast', inputs, inputs, async, root) end

---Leaves all the inputs, one after another, in each output.
---@param inputs Tensor[]
---@param outputs Tensor[]
---@param async? boolean
function nccl.allGather(inputs, outputs, async) run('allGather', inputs, outputs, async) end

---Splits the sum of the inputs evenly among the outputs.
---@param inputs Tensor[]
---@param outputs Tensor[]
---@param async? boolean
function nccl.reduceScatter(inputs, outputs, async) run('reduceScatter', inputs, outputs, async) end

return nccl
