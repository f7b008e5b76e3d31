local Replicas = require 'cunn.replicas'
local branches = require 'nn.containers.branches'
local check = require 'nn.check'
local fields = require 'nn.fields'
local outcome = require('nn.errors').outcome
local placement = require 'nn.containers.placement'
local rcutorch = require 'rcutorch.module'

---Splits each batch among several GPUs, each with a copy of one network, and sums their gradients on the first.
---@class nn.DataParallelTable: nn.Container
---@field deserializeNGPUs? integer set on the class, the number of GPUs to load checkpoints onto
local DataParallelTable, parent = torch.class('nn.DataParallelTable', 'nn.Container')

DataParallelTable.__version = 3

---Each holds what the copies were last given or gave.
local PARTS = { 'inputGpu', 'gradOutputGpu', 'outputGpu', 'gradInputGpu' }

---@param self table
---@return table self
local function drop_parts(self)
   for _, name in ipairs(PARTS) do self[name] = {} end
   self.buffer = nil
   return self
end

---@param dimension integer along which batches are split
---@param flattenParams? boolean whether to move the parameters into one vector, which crosses in one copy
---@param usenccl? boolean false keeps NCCL from being used
function DataParallelTable:__init(dimension, flattenParams, usenccl)
   parent.__init(drop_parts(self))
   self.dimension, self.flattenParams = check.integer(dimension, 'dimension', 1), flattenParams or false
   self.typeStr, self.gpuAssignments, self.usenccl, self.needsSync = 'torch.CudaTensor', {}, usenccl ~= false, false
   self.impl = Replicas(self)
end

---@param self nn.DataParallelTable
local function renew_replicas(self)
   self.impl:applyChanges()
   self.flattenedParams = self.flattenedParams and { self.flattenedParams[1] }
end

---Sets the network and its devices. Given one device at a time, the first call's network is the one that counts.
---@param network nn.Module
---@param devices integer|integer[]
---@return self
function DataParallelTable:add(network, devices)
   if type(devices) ~= 'number' then
      check.that(type(devices) == 'table' and #devices > 0, 'table of GPU IDs required')
      check.that(#self.modules == 0, 'add should only be called once with a table of GPU assignments')
   end
   local list = type(devices) == 'table' and devices or { devices }
   for _, device in ipairs(list) do
      local count = cutorch.getDeviceCount()
      check.that(check.integer(device, 'a GPU', 1) <= count, 'there is no GPU %d: there are %d', device, count)
   end
   if #self.modules == 0 then parent.add(self, network) end
   for _, device in ipairs(list) do table.insert(self.gpuAssignments, device) end
   renew_replicas(self)
   return self
end

---Changes nothing. The copies are started in turn, and their GPUs then work side by side.
---@return self
function DataParallelTable:threads() return self end

---Whether these are still the vectors that hold a network's parameters and gradients.
---@param flat? Tensor[]
---@param network nn.Module
---@return boolean
local function holds(flat, network)
   for kind, tensors in ipairs { network:parameters() } do
      for _, tensor in ipairs(kind <= 2 and tensors or {}) do
         if not flat or tensor:storage() ~= flat[kind]:storage() then return false end
      end
   end
   return flat ~= nil
end

---The vectors of a network that is flat already, as an outer container's `getParameters` leaves it.
---@param network nn.Module
---@return Tensor[]?
local function already_flat(network)
   local flat = {}
   for kind, tensors in ipairs { network:parameters() } do
      if kind > 2 or #tensors == 0 then break end
      local storage, first, last = tensors[1]:storage(), math.huge, 0
      for _, tensor in ipairs(tensors) do
         if tensor:storage() ~= storage then return nil end
         first = math.min(first, tensor:storageOffset())
         last = math.max(last, tensor:storageOffset() + tensor:nElement() - 1)
      end
      flat[kind] = tensors[1].new(storage, first, last - first + 1)
   end
   return flat[2] and flat
end

---Moves each copy's parameters into one vector, and its gradients into another.
function DataParallelTable:flattenParameters()
   local known = self.flattenedParams or {}
   self.flattenedParams = self.impl:exec(function(network, i)
      return holds(known[i], network) and known[i] or already_flat(network) or { network:getParameters() }
   end)
   self.flattenParams = true
end

function DataParallelTable:getParameters()
   self:flattenParameters()
   return unpack(self.flattenedParams[1])
end

---For each copy, a list of its parameters and a list of their gradients.
---@return Tensor[][][]
function DataParallelTable:moduleParameters()
   if self.flattenParams then self:flattenParameters() end
   return self.impl:exec(function(network, i)
      local flat = self.flattenParams and self.flattenedParams[i]
      if flat then return { { flat[1] }, { flat[2] } } end
      local parameters, gradients = network:parameters()
      return { parameters or {}, gradients or {} }
   end)
end

---The package `nccl`, or false once it has failed to load.
---@type table|false|nil
local nccl

---@param self nn.DataParallelTable
---@return table? nccl if it is wanted and installed, and each copy has a real card of its own
local function nccl_for(self)
   -- A launch that blocked would wait for the other cards' parts, which come after it.
   if not self.usenccl or rcutorch.backend() ~= 'cuda' or os.getenv 'CUDA_LAUNCH_BLOCKING' == '1' then return nil end
   local is_taken = {}
   for _, device in ipairs(self.gpuAssignments) do
      if is_taken[device] then return nil end
      is_taken[device] = true
   end
   if nccl == nil then
      local is_loaded, loaded = pcall(require, 'nccl.collectives')
      nccl = is_loaded and loaded
   end
   return nccl or nil
end

---@param all Tensor[][][] as from `moduleParameters`
---@param kind integer 1 for a parameter, 2 for a gradient
---@param position integer
---@return Tensor[] each copy's
local function of_each_copy(all, kind, position)
   local tensors = {}
   for i, own in ipairs(all) do tensors[i] = own[kind][position] end
   return tensors
end

---Copies the parameters to the other GPUs, as each `forward` does.
function DataParallelTable:syncParameters()
   self.needsSync = false
   if #self.gpuAssignments == 1 then return end
   local all, library = self:moduleParameters(), nccl_for(self)
   for j, parameter in ipairs(all[1][1]) do
      if library then
         library.bcast(of_each_copy(all, 1, j), true)
      else
         for i = 2, #all do all[i][1][j]:copy(parameter) end
      end
   end
end

---@param self nn.DataParallelTable
---@param gradients Tensor[] one of each copy
local function add_to_first(self, gradients)
   local home = self.gpuAssignments[1]
   for i = 2, #gradients do
      local arrived
      arrived, self.buffer = placement.send(self.buffer, gradients[i], home)
      cutorch.withDevice(home, function() gradients[1]:add(arrived) end)
   end
end

---Moves the other copies' gradients into the first's.
---@param self nn.DataParallelTable
local function reduce(self)
   self.needsSync = true
   if #self.gpuAssignments == 1 then return end
   local all, library = self:moduleParameters(), nccl_for(self)
   for j in ipairs(all[1][2]) do
      local gradients = of_each_copy(all, 2, j)
      if library then library.reduce(gradients, nil, true) else add_to_first(self, gradients) end
      -- At once, since layers that share a gradient list it twice.
      for i = 2, #all do cutorch.withDevice(self.gpuAssignments[i], function() gradients[i]:zero() end) end
   end
end

---A tensor of the network's class, unless it is for indices, which must stay exact.
---@param self nn.DataParallelTable
---@param buffer any used if it has that class
---@param source? Tensor what it is for
---@return Tensor
local function own_tensor(self, buffer, source)
   local class = torch.type(source):find 'Long' and 'torch.CudaLongTensor' or self.typeStr
   return torch.type(buffer) == class and buffer or torch.getconstructortable(class)()
end

---The share of the copy with this number, on the current device. The first copies get the samples that are left over.
---@param self nn.DataParallelTable
---@param buffer any
---@param batch nn.Activity
---@param number integer
---@return nn.Activity share
---@return boolean has_samples
local function share_of(self, buffer, batch, number)
   if torch.type(batch) == 'table' then
      local shares, has_samples = type(buffer) == 'table' and buffer or {}, false
      for i, item in ipairs(batch) do
         local share, is_used = share_of(self, shares[i], item, number)
         shares[i], has_samples = share, has_samples or is_used
      end
      return fields.trim(shares, #batch), has_samples
   end
   check.that(torch.isTensor(batch), 'input must be a tensor or table of tensors')
   local size, ways = batch:dim() > 0 and batch:size(self.dimension) or 0, #self.gpuAssignments
   local function taken_by(count) return math.floor(size / ways) * count + math.min(count, size % ways) end
   local first, length = taken_by(number - 1) + 1, taken_by(number) - taken_by(number - 1)
   if length == 0 then return own_tensor(self, buffer):resize(0), false end
   local slice = batch:narrow(self.dimension, first, length)
   return own_tensor(self, buffer, slice):resize(slice:size()):copy(slice), true
end

---@param self nn.DataParallelTable
---@param shares table
---@param batch nn.Activity
---@return integer count of the copies that have samples
local function scatter(self, shares, batch)
   for i, device in ipairs(self.gpuAssignments) do
      local share, has_samples = cutorch.withDevice(device, function() return share_of(self, shares[i], batch, i) end)
      shares[i] = share
      if not has_samples and i > 1 then return i - 1 end
   end
   return #self.gpuAssignments
end

---Joins what the copies gave, on the current device.
---@param self nn.DataParallelTable
---@param whole any
---@param parts nn.Activity[]
---@return nn.Activity whole
local function gather(self, whole, parts)
   if torch.type(parts[1]) == 'table' then
      whole = type(whole) == 'table' and whole or {}
      for j = 1, #parts[1] do
         local column = {}
         for i, part in ipairs(parts) do column[i] = part[j] end
         whole[j] = gather(self, whole[j], column)
      end
      return fields.trim(whole, #parts[1])
   end
   whole = own_tensor(self, whole)
   if #parts == 0 then return whole:resize(0) end
   return branches.join(whole, (placement.send(nil, parts, self.gpuAssignments[1])), self.dimension)
end

---@param self nn.DataParallelTable
---@param method string
---@param gradients? table
---@param scale? number
---@return table results
local function run(self, method, gradients, scale)
   return self.impl:exec(function(network, i)
      return self:rethrowErrors(network, 1, method, self.inputGpu[i], gradients and gradients[i], scale)
   end, self.maxUsedGpu)
end

---@param self nn.DataParallelTable
---@param name 'output'|'gradInput'
---@return nn.Activity
local function collect(self, name)
   self[name] = cutorch.withDevice(self.gpuAssignments[1], function()
      return gather(self, self[name], self[name .. 'Gpu'])
   end)
   return self[name]
end

function DataParallelTable:updateOutput(input)
   check.that(self.modules[1], 'there is no network: call add first')
   if self.flattenParams and not self.flattenedParams then self:flattenParameters() end
   self:syncParameters()
   self.maxUsedGpu = scatter(self, self.inputGpu, input)
   self.outputGpu = run(self, 'updateOutput')
   return collect(self, 'output')
end

---Checks the whole gradient, so that no copy accumulates before another refuses its share.
---@param gradOutput nn.Activity
---@param output nn.Activity
---@return nn.Activity
local function shaped_like(gradOutput, output)
   if torch.isTensor(output) then
      check.that(torch.isTensor(gradOutput), 'gradOutput must be a tensor')
      return check.shaped(gradOutput, 'gradOutput', gradOutput, output:size())
   end
   local items = {}
   for i = 1, check.list(gradOutput, 'gradOutput', #output) do items[i] = shaped_like(gradOutput[i], output[i]) end
   return items
end

---@param self nn.DataParallelTable
---@param method string
---@param gradOutput nn.Activity
---@param scale? number
---@return nn.Activity?
local function propagate(self, method, gradOutput, scale)
   check.that(self.inputGpu[1], 'backward needs a forward first')
   scatter(self, self.gradOutputGpu, shaped_like(gradOutput, self.output))
   self.gradInputGpu = run(self, method, self.gradOutputGpu, scale)
   return self.gradInput and collect(self, 'gradInput')
end

function DataParallelTable:updateGradInput(_, gradOutput) return propagate(self, 'updateGradInput', gradOutput) end

function DataParallelTable:backward(input, gradOutput, scale)
   outcome(self, 'backward', input, gradOutput, pcall(propagate, self, 'backward', gradOutput, scale))
   reduce(self)
   return self.gradInput
end

function DataParallelTable:accGradParameters(_, _, scale)
   run(self, 'accGradParameters', self.gradOutputGpu, scale)
   reduce(self)
end

function DataParallelTable.accUpdateGradParameters()
   check.fail 'accUpdateGradParameters not supported for DataParallelTable'
end

function DataParallelTable.share() check.fail 'share not supported for DataParallelTable' end

for _, method in ipairs { 'training', 'evaluate', 'zeroGradParameters' } do
   DataParallelTable[method] = function(self)
      self.impl:exec(function(network) network[method](network) end)
      if method ~= 'zeroGradParameters' then nn.Module[method](self) end
   end
end

for _, method in ipairs { 'updateParameters', 'reset' } do
   DataParallelTable[method] = function(self, value)
      self.impl:exec(function(network) network[method](network, value) end, 1)
      self:syncParameters()
   end
end

for _, method in ipairs { 'apply', 'replace' } do
   DataParallelTable[method] = function(self, visit)
      local result = parent[method](self, visit)
      renew_replicas(self)
      return result
   end
end

function DataParallelTable:clearState()
   if self.impl.modules then self.impl:exec(function(network) network:clearState() end) end
   return parent.clearState(drop_parts(self))
end

function DataParallelTable:type(class, cache)
   if not class then return self.typeStr end
   check.that(class:find 'Cuda', 'DataParallelTable supports only Cuda classes: take its network out with get(1)')
   for _, network in ipairs(self.modules) do
      cutorch.withDevice(self.gpuAssignments[1], function() network:type(class, cache) end)
   end
   self.typeStr, self._type = class, class
   renew_replicas(drop_parts(self))
   return self
end

function DataParallelTable:write(file)
   local saved = {}
   for name, value in pairs(self) do saved[name] = value end
   saved.impl, saved.flattenedParams = nil, self.flattenedParams and { self.flattenedParams[1] }
   file:writeObject(self.gpuAssignments)
   file:writeObject(drop_parts(saved))
end

---@param saved integer[]
---@return integer[] devices those of a checkpoint that are here, or else the first
local function devices_for(saved)
   local wanted, count, devices = DataParallelTable.deserializeNGPUs, cutorch.getDeviceCount(), {}
   check.that((wanted or 0) <= count, 'Deserialization requested on too many GPUs: %s vs %d available', wanted, count)
   for i = 1, wanted or #saved do
      local device = wanted and i or saved[i]
      if device <= count then table.insert(devices, device) end
   end
   return devices[1] and devices or { 1 }
end

function DataParallelTable:read(file, version)
   -- The first version has no list of devices in front, and holds every copy.
   local devices = version >= 2 and devices_for(file:readObject())
   cutorch.withDevice(devices and devices[1] or cutorch.getDevice(), function() parent.read(self, file) end)
   self.gpuAssignments = devices or devices_for(self.gpuAssignments)
   self.modules, self.impl = { self.modules[1] }, Replicas(self)
   self.typeStr = self.typeStr or 'torch.CudaTensor'
   if not devices then placement.settle(self.modules[1], self.gpuAssignments[1]) end
   fields.release(drop_parts(self), 'output', 'gradInput')
end

function DataParallelTable:__tostring__()
   return ('DataParallelTable: %d x %s'):format(#self.gpuAssignments, self.modules[1])
end
