-- Containers of one layer, which change how it is called.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local is_tensor = torch.isTensor

---The parent of containers that wrap one layer. By itself it only passes each call on.
---@class nn.Decorator: nn.Container
local Decorator, Container = torch.class('nn.Decorator', 'nn.Container')

---@param module nn.Module
function Decorator:__init(module)
   Container.__init(self)
   Container.add(self, module)
end

---@param self nn.Decorator
---@param method string
---@param ... any
---@return any
local function pass_on(self, method, ...) return Container.rethrowErrors(self, self.modules[1], 1, method, ...) end

function Decorator:updateOutput(input)
   self.output = pass_on(self, 'updateOutput', input)
   return self.output
end

function Decorator:updateGradInput(input, gradOutput)
   self.gradInput = pass_on(self, 'updateGradInput', input, gradOutput)
   return self.gradInput
end

local ACCUMULATIONS = { 'accGradParameters', 'accUpdateGradParameters', 'sharedAccUpdateGradParameters' }

---@param class table
---@param adapt fun(self: any, input: nn.Activity, gradOutput: nn.Activity): nn.Activity, nn.Activity
local function add_accumulation(class, adapt)
   for _, method in ipairs(ACCUMULATIONS) do
      class[method] = function(self, input, gradOutput, scale)
         input, gradOutput = adapt(self, input, gradOutput)
         pass_on(self, method, input, gradOutput, scale)
      end
   end
end

add_accumulation(Decorator, function(_, input, gradOutput) return input, gradOutput end)

function Decorator:__tostring__() return torch.type(self) .. ' @ ' .. tostring(self.modules[1]) end

---Gives the methods of a decorator to a class that has another parent.
---@param class table
function Decorator.decorate(class)
   for _, method in ipairs { 'updateOutput', 'updateGradInput', '__tostring__', unpack(ACCUMULATIONS) } do
      class[method] = Decorator[method]
   end
end

---Lets a layer take an input with more dimensions than it accepts, by merging the leading ones.
---@class nn.Bottle: nn.Decorator
local Bottle = torch.class('nn.Bottle', 'nn.Decorator')

---@param module nn.Module
---@param nInputDim? integer the dimensions that the layer takes; 2 by default
---@param nOutputDim? integer those that it gives; by default as many
function Bottle:__init(module, nInputDim, nOutputDim)
   Decorator.__init(self, module)
   self.nInputDim = check.integer(nInputDim or 2, 'nInputDim', 1)
   self.nOutputDim = check.integer(nOutputDim or self.nInputDim, 'nOutputDim', 1)
   self.dimDelta = self.nInputDim - self.nOutputDim
   self.inShape, self.outShape = torch.zeros(self.nInputDim), torch.zeros(self.nOutputDim)
end

---@param self nn.Bottle
---@param input Tensor
---@param gradOutput? Tensor
---@return Tensor input
---@return Tensor? gradOutput
---@return integer surplus dimensions that were merged away
local function bottled(self, input, gradOutput)
   local surplus = check.tensor(input, 'input') - self.nInputDim
   if surplus <= 0 then return input, gradOutput, 0 end
   gradOutput = gradOutput and check.shaped(gradOutput, 'gradOutput', self.modules[1].output)
   return input:contiguous():view(-1, unpack(input:size():totable(), surplus + 2)), gradOutput, surplus
end

function Bottle:updateOutput(input)
   local merged, _, surplus = bottled(self, input)
   local output = pass_on(self, 'updateOutput', merged)
   if surplus == 0 then return self.output:set(output) end
   check.tensor(output, "the module's output", self.nOutputDim)
   local sizes = output:size():totable()
   sizes[1] = -1
   for dim = 1, surplus do table.insert(sizes, dim, input:size(dim)) end
   return self.output:view(output:contiguous(), unpack(sizes))
end

function Bottle:updateGradInput(input, gradOutput)
   local merged, gradient = bottled(self, input, gradOutput)
   gradient = pass_on(self, 'updateGradInput', merged, gradient)
   self.gradInput = gradient and native.view_as(self.gradInput or gradient.new(), gradient, input)
   return self.gradInput
end

add_accumulation(Bottle, bottled)

---Keeps a layer in its class when the network around it is converted.
---@class nn.DontCast: nn.Decorator
local DontCast = torch.class('nn.DontCast', 'nn.Decorator')

---@param value any
---@return string? class of the first tensor in it
local function class_in(value)
   if type(value) ~= 'table' then return is_tensor(value) and torch.type(value) or nil end
   for _, item in pairs(value) do
      local class = class_in(item)
      if class then return class end
   end
end

---@param target any
---@param source any
---@param class string
---@return any target a copy of `source` in the class
local function cast(target, source, class)
   if is_tensor(source) then
      if torch.type(target) ~= class then target = torch.getconstructortable(class)() end
      return (utils.recursiveCopy(target, source))
   end
   if type(source) ~= 'table' then return source end
   local copies = {}
   for key, item in pairs(source) do copies[key] = cast(type(target) == 'table' and target[key], item, class) end
   return copies
end

---@param module nn.Module
---@param castin? boolean whether to convert the input to the layer's class, and its gradient back
---@param castout? boolean whether to convert the output to the network's class, and its gradient back; as `castin`
---@param moduleType? string the layer's class, where its tensors do not show it
function DontCast:__init(module, castin, castout, moduleType)
   Decorator.__init(self, module)
   if castout == nil then castout = castin end
   self.castin, self.castout, self.moduleType = castin, castout, moduleType
   if castin or castout then
      self.moduleType = moduleType or class_in(module.output) or class_in((module:parameters()))
      check.that(self.moduleType, 'Cannot extrapolate moduleType. Provide constructor argument 4')
   end
end

---@param self nn.DontCast
---@param is_wanted? boolean
---@param field string the buffer
---@param value nn.Activity
---@return nn.Activity
local function inward(self, is_wanted, field, value)
   if not is_wanted or class_in(value) == self.moduleType then return value end
   self[field] = cast(self[field], value, self.moduleType)
   return self[field]
end

---@param self nn.DontCast
---@param is_wanted? boolean
---@param field string
---@param value nn.Activity
---@return nn.Activity
local function outward(self, is_wanted, field, value)
   self[field] = is_wanted and cast(self[field], value, class_in(self[field]) or self._type) or value
   return self[field]
end

---@param self nn.DontCast
---@param input nn.Activity
---@param gradOutput nn.Activity
---@return nn.Activity input
---@return nn.Activity gradOutput
local function both_inward(self, input, gradOutput)
   return inward(self, self.castin, '_input', input), inward(self, self.castout, '_gradOutput', gradOutput)
end

function DontCast:updateOutput(input)
   local output = pass_on(self, 'updateOutput', inward(self, self.castin, '_input', input))
   return outward(self, self.castout, 'output', output)
end

function DontCast:updateGradInput(input, gradOutput)
   local gradInput = pass_on(self, 'updateGradInput', both_inward(self, input, gradOutput))
   return outward(self, self.castin, 'gradInput', gradInput)
end

add_accumulation(DontCast, both_inward)

function DontCast:type(class)
   if not class then return self._type end
   if self.castout then self.output = cast(nil, self.output, class) end
   if self.castin then self.gradInput = cast(nil, self.gradInput, class) end
   self._type = class
   return self
end

function DontCast:clearState() return Container.clearState(fields.release(self, '_input', '_gradOutput')) end

---Raises an error as soon as a layer gives a NaN, and says whether it came from its input or its parameters.
---@class nn.NaN: nn.Decorator
local NaN = torch.class('nn.NaN', 'nn.Decorator')

local watchers = 0

---@param module nn.Module
---@param id? integer|string what errors call it; by default, a number that counts up
function NaN:__init(module, id)
   Decorator.__init(self, module)
   if not id then watchers = watchers + 1 end
   self.id = id or watchers
end

---@param value any
---@return boolean
local function has_nan(value)
   if is_tensor(value) then return value:dim() > 0 and value:ne(value):any() end
   for _, item in pairs(type(value) == 'table' and value or {}) do
      if has_nan(item) then return true end
   end
   return value ~= value
end

---@param self nn.NaN
---@param place string
local function blame(self, place) check.fail('NaN found in %s of module :\n%s', place, tostring(self)) end

function NaN:updateOutput(input)
   if has_nan(Decorator.updateOutput(self, input)) then
      blame(self, has_nan(input) and 'input' or has_nan((self:parameters())) and 'parameters' or 'output')
   end
   return self.output
end

function NaN:updateGradInput(input, gradOutput)
   if has_nan(Decorator.updateGradInput(self, input, gradOutput)) then
      blame(self, has_nan(gradOutput) and 'gradOutput' or 'gradInput')
   end
   return self.gradInput
end

function NaN:accGradParameters(input, gradOutput, scale)
   Decorator.accGradParameters(self, input, gradOutput, scale)
   if has_nan(select(2, self:parameters())) then blame(self, 'gradParameters') end
end

function NaN:__tostring__() return ('%s(%s) @ %s'):format(torch.type(self), self.id, self.modules[1]) end

---Prints the time that a layer's passes take. It waits for the GPU before and after each.
---@class nn.Profile: nn.Decorator
local Profile = torch.class('nn.Profile', 'nn.Decorator')

---@param module nn.Module
---@param print_interval? integer the passes between reports; 100 by default
---@param name? string what they call the layer
function Profile:__init(module, print_interval, name)
   Decorator.__init(self, module)
   self.module, self.name = module, name or torch.type(module)
   self.print_interval = check.integer(print_interval or 100, 'print_interval', 1)
   self.numFwds, self.numBwds, self.summedFwdTime, self.summedBwdTime, self.timer = 0, 0, 0, 0, torch.Timer()
end

for method, names in pairs {
   updateOutput = { 'forward', 'numFwds', 'summedFwdTime' },
   updateGradInput = { 'backward', 'numBwds', 'summedBwdTime' },
} do
   local direction, passes, seconds = unpack(names)
   Profile[method] = function(self, ...)
      local is_on_card = (self._type or ''):find 'Cuda'
      if is_on_card then cutorch.synchronize() end
      self.timer:reset()
      local result = Decorator[method](self, ...)
      if is_on_card then cutorch.synchronize() end
      self[passes], self[seconds] = self[passes] + 1, self[seconds] + self.timer:time().real
      if self[passes] >= self.print_interval then
         print(('%s took %.3f seconds for %d %s passes'):format(self.name, self[seconds], self[passes], direction))
         self[passes], self[seconds] = 0, 0
      end
      return result
   end
end

-- In Torch7's checkpoints a timer has no contents.
local Timer = torch.getmetatable 'torch.Timer'
function Timer.write() end
function Timer:read() self:__init() end
