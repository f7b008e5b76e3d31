-- The copies of a DataParallelTable's network, one on each of its devices. The first is the network itself.
local placement = require 'nn.containers.placement'

local classes = {}

---Checkpoints name this class. It is kept out of `nn`.
---@class cunn.Replicas
---@field dpt nn.DataParallelTable
---@field modules? nn.Module[]
local Replicas = torch.class('nn.DataParallelTable.Basic', classes)
torch.class('nn.DataParallelTable.Threads', 'nn.DataParallelTable.Basic', classes)

---@param owner nn.DataParallelTable
function Replicas:__init(owner) self.dpt = owner end

---Drops the copies, so that they are made anew when they are next needed.
function Replicas:applyChanges() self.modules = nil end

---@param self cunn.Replicas
---@return nn.Module[]
local function replicate(self)
   local network, devices = self.dpt.modules[1], self.dpt.gpuAssignments
   placement.settle(network, devices[1])
   local copies = { network }
   for i = 2, #devices do
      cutorch.withDevice(devices[i], function()
         copies[i] = network:clone()
         copies[i]:zeroGradParameters()
      end)
   end
   return copies
end

---Calls a function with each of the first `count` copies and its number, on its device. Lists the results.
---@param run fun(network: nn.Module, number: integer): any
---@param count? integer by default, all
---@return table
function Replicas:exec(run, count)
   local devices, results = self.dpt.gpuAssignments, {}
   if not self.modules or self.modules[1] ~= self.dpt.modules[1] then self.modules = replicate(self) end
   for i = 1, count or #devices do
      results[i] = cutorch.withDevice(devices[i], function() return run(self.modules[i], i) end)
   end
   return results
end

return classes.Basic
