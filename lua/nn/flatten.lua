-- Moves tensors into one storage. Storages follow each other in the order of their first tensor, each without the
-- elements that no tensor uses, so that tensors which overlapped still do.
local check = require 'nn.check'

local flatten = {}

---@class nn.Stretch elements of one storage, from `first` to `last`, that tensors cover between them
---@field first integer
---@field last integer
---@field members integer[] the positions of those tensors in the list
---@field has_gaps? boolean whether one of them skips elements

---@class nn.FlatPlan
---@field tensors Tensor[]
---@field stretches nn.Stretch[]
---@field offsets integer[] of each tensor in the new storage
---@field count integer

---@param tensor Tensor
---@param position integer
---@return nn.Stretch
local function stretch_of(tensor, position)
   local span, distinct = 1, 1
   for dim = 1, tensor:dim() do
      span = span + (tensor:size(dim) - 1) * tensor:stride(dim)
      distinct = distinct * (tensor:stride(dim) > 0 and tensor:size(dim) or 1)
   end
   local first = tensor:storageOffset()
   return { first = first, last = first + span - 1, members = { position }, has_gaps = distinct < span }
end

---Appends the stretches of one storage in order, with those that overlap joined.
---@param joined nn.Stretch[]
---@param stretches nn.Stretch[]
local function join(joined, stretches)
   table.sort(stretches, function(a, b) return a.first < b.first end)
   local open
   for _, stretch in ipairs(stretches) do
      if open and stretch.first <= open.last then
         open.last, open.has_gaps = math.max(open.last, stretch.last), open.has_gaps or stretch.has_gaps
         table.insert(open.members, stretch.members[1])
      else
         open = stretch
         table.insert(joined, open)
      end
   end
end

---@param stretch nn.Stretch
---@param tensors Tensor[]
local function check_covered(stretch, tensors)
   local used = torch.ByteTensor(stretch.last - stretch.first + 1):zero()
   for _, position in ipairs(stretch.members) do
      local tensor = tensors[position]
      used.new(used:storage(), tensor:storageOffset() - stretch.first + 1, tensor:size(), tensor:stride()):fill(1)
   end
   check.that(used:all(), 'Cannot gather tensors that are not compact')
end

---Decides where each tensor goes, and changes nothing.
---@param tensors? Tensor[]
---@return nn.FlatPlan
function flatten.plan(tensors)
   tensors = tensors or {}
   local storages, by_storage = {}, {}
   for position, tensor in ipairs(tensors) do
      if check.class(tensor, 'parameter ' .. position, tensors[1]):dim() > 0 then
         local key = torch.pointer(tensor:storage())
         if not by_storage[key] then
            by_storage[key] = {}
            table.insert(storages, by_storage[key])
         end
         table.insert(by_storage[key], stretch_of(tensor, position))
      end
   end
   local plan = { tensors = tensors, stretches = {}, offsets = {}, count = 0 }
   for _, stretches in ipairs(storages) do join(plan.stretches, stretches) end
   for _, stretch in ipairs(plan.stretches) do
      if stretch.has_gaps then check_covered(stretch, tensors) end
      for _, position in ipairs(stretch.members) do
         plan.offsets[position] = plan.count + tensors[position]:storageOffset() - stretch.first + 1
      end
      plan.count = plan.count + stretch.last - stretch.first + 1
   end
   return plan
end

---@param plan nn.FlatPlan
---@return Tensor flat
function flatten.carry_out(plan)
   local tensors = plan.tensors
   if plan.count == 0 then return torch.Tensor() end
   local flat, filled = tensors[1].new(plan.count), 0
   for _, stretch in ipairs(plan.stretches) do
      local length, storage = stretch.last - stretch.first + 1, tensors[stretch.members[1]]:storage()
      flat:narrow(1, filled + 1, length):copy(flat.new(storage, stretch.first, length))
      filled = filled + length
   end
   for position, offset in pairs(plan.offsets) do
      local tensor = tensors[position]
      tensor:set(flat:storage(), offset, tensor:size(), tensor:stride())
   end
   return flat
end

return flatten
