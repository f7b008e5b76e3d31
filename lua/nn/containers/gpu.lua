local check = require 'nn.check'
local placement = require 'nn.containers.placement'

---Keeps a layer on one GPU and runs it there, once it has a Cuda class. Inputs and gradients are copied across.
---@class nn.GPU: nn.Container
local GPU, parent = torch.class('nn.GPU', 'nn.Container')

---@param class? string
---@return boolean
local function is_cuda(class) return class ~= nil and class:find 'Cuda' ~= nil end

---@param module nn.Module
---@param device integer
---@param outdevice? integer where the output goes; by default, `device`
function GPU:__init(module, device, outdevice)
   parent.__init(self)
   self.device = check.integer(device, 'device', 1)
   self.outdevice = check.integer(outdevice or device, 'outdevice', 1)
   parent.add(self, module)
   if is_cuda(module._type) then self:type(module._type) end
end

---@param self nn.GPU
---@param method function
---@param ... any
---@return any ...
local function there(self, method, ...)
   if not is_cuda(self._type) then return method(self, ...) end
   local arguments, count = { ... }, select('#', ...)
   return cutorch.withDevice(self.device, function() return method(self, unpack(arguments, 1, count)) end)
end

---@param self nn.GPU
---@param name string
---@param value nn.Activity
---@param place integer|nn.Activity
---@return nn.Activity
local function sent(self, name, value, place)
   if not is_cuda(self._type) then return value end
   self._copies = self._copies or {}
   self[name], self._copies[name] = placement.send(self._copies[name], value, place)
   return self[name]
end

---@param self nn.GPU
---@param method string
---@param ... any
---@return any
local function pass_on(self, method, ...) return there(self, self.rethrowErrors, self.modules[1], 1, method, ...) end

---Moves the layer to a device.
---@param device? integer
---@return self
function GPU:setDevice(device)
   placement.settle(self.modules[1], device or self.device)
   self.device = device or self.device
   return self
end

function GPU:updateOutput(input)
   local output = pass_on(self, 'updateOutput', sent(self, '_input', input, self.device))
   self.output = sent(self, 'output', output, self.outdevice)
   return self.output
end

function GPU:updateGradInput(input, gradOutput)
   local own_input = self._input or sent(self, '_input', input, self.device)
   local gradInput = pass_on(self, 'updateGradInput', own_input, sent(self, '_gradOutput', gradOutput, self.device))
   self.gradInput = sent(self, 'gradInput', gradInput, input)
   return self.gradInput
end

for _, method in ipairs { 'accGradParameters', 'accUpdateGradParameters', 'sharedAccUpdateGradParameters' } do
   GPU[method] = function(self, input, gradOutput, scale)
      pass_on(self, method, self._input or input, self._gradOutput or gradOutput, scale)
   end
end

for _, method in ipairs {
   'apply', 'zeroGradParameters', 'updateParameters', 'training', 'evaluate', 'share', 'reset', 'clone',
} do
   GPU[method] = function(self, ...) return there(self, parent[method], ...) end
end

function GPU:clearState()
   self._input, self._gradOutput, self._copies = nil, nil, nil
   return there(self, parent.clearState)
end

function GPU:type(class, cache)
   if not class then return self._type end
   self._input, self._gradOutput, self._copies = nil, nil, nil
   if not is_cuda(class) then return parent.type(self, class, cache) end
   cutorch.withDevice(self.device, function() parent.type(self, class, cache) end)
   return self:setDevice()
end

function GPU:write(file)
   file:writeObject { self._type, self.device }
   parent.write(self, file)
end

function GPU:read(file)
   local class, device = unpack(file:readObject())
   if not is_cuda(class) then return parent.read(self, file) end
   cutorch.withDevice(placement.existing(device), function() parent.read(self, file) end)
   self.device, self.outdevice, self._copies = placement.existing(device), placement.existing(self.outdevice), nil
end

function GPU:__tostring__() return ('%s(%d) @ %s'):format(torch.type(self), self.device, self.modules[1]) end
