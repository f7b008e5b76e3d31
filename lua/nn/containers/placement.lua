-- Keeping tensors on the right device.
local fields = require 'nn.fields'

local is_tensor = torch.isTensor

local placement = {}

---@param value any
---@param device integer
---@return boolean
local function is_elsewhere(value, device)
   return is_tensor(value) and value:getDevice() ~= device and value:getDevice() ~= 0
end

---@param value any
---@param device integer
---@param moved table what has been met, and its copy
---@return any
local function move(value, device, moved)
   if is_elsewhere(value, device) and not moved[value] then
      local storage = value:storage()
      local key = torch.pointer(storage)
      moved[key] = moved[key] or storage.new(storage:size()):copy(storage)
      moved[value] = value.new():set(moved[key], value:storageOffset(), value:size(), value:stride())
   elseif type(value) == 'table' and not moved[value] then
      moved[value] = value
      if rawget(value, '__noGPU__') or torch.isTypeOf(value, 'nn.GPU') then return value end
      for key, item in pairs(value) do value[key] = move(item, device, moved) end
   end
   return type(value) == 'userdata' and moved[value] or value
end

---Moves the Cuda tensors of a layer to a device. What shared a storage still does.
---@param layer nn.Module
---@param device integer
function placement.settle(layer, device) cutorch.withDevice(device, function() move(layer, device, {}) end) end

---`source` with its tensors on a device. Those that are elsewhere are copied, into `buffers` where that is there.
---@param buffers any what an earlier call kept
---@param source nn.Activity
---@param place any a device, or tensors that are on the right ones
---@return nn.Activity placed
---@return any buffers to keep
function placement.send(buffers, source, place)
   if torch.type(source) == 'table' then
      local placed = {}
      buffers = type(buffers) == 'table' and buffers or {}
      for i, item in ipairs(source) do
         placed[i], buffers[i] = placement.send(buffers[i], item, type(place) == 'table' and place[i] or place)
      end
      return placed, fields.trim(buffers, #source)
   end
   local device = type(place) == 'number' and place or is_tensor(place) and place:getDevice()
   if not device or device == 0 or not is_elsewhere(source, device) then return source, false end
   if torch.type(buffers) ~= torch.type(source) or is_elsewhere(buffers, device) then buffers = source.new() end
   cutorch.withDevice(device, function() buffers:resizeAs(source):copy(source) end)
   return buffers, buffers
end

---The device that stands in for one that a checkpoint names.
---@param device integer
---@return integer
function placement.existing(device) return (device - 1) % cutorch.getDeviceCount() + 1 end

return placement
