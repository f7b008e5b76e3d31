local check = require 'nn.check'
local copying = require 'nn.copying'
local errors = require 'nn.errors'
local flatten = require 'nn.flatten'
local learning = require 'nn.learning'
local rcutorch = require 'rcutorch.module'
local utils = require 'nn.utils'
local watch = require 'rcutorch.profile.watch'

local pcall, outcome, rethrow = pcall, errors.outcome, errors.rethrow

---@alias nn.Activity Tensor|table a tensor, or tables of them

---The parent of every layer. A new one defines `updateOutput`, `updateGradInput` and, if it has parameters,
---`accGradParameters`.
---@class nn.Module
---@field output nn.Activity of the last `forward`
---@field gradInput? nn.Activity of the last `backward`
---@field weight? Tensor
---@field bias? Tensor
---@field gradWeight? Tensor
---@field gradBias? Tensor
---@field modules? nn.Module[]
---@field train? boolean
---@field [string] any scripts and checkpoints bring fields of their own
local Module = torch.class('nn.Module')

function Module:__init()
   self.output, self.gradInput = torch.Tensor(), torch.Tensor()
   self._type = torch.type(self.output)
end

---Computes `output`, and returns it. The next call overwrites it.
---@param input nn.Activity
---@return nn.Activity output
function Module:forward(input)
   return outcome(self, 'updateOutput', input, nil, watch.pcall(self.updateOutput, self, input))
end

---Computes `gradInput`, and adds `scale` times the parameters' gradients to theirs. It follows a `forward` of the
---same input.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param scale? number
---@return nn.Activity gradInput
function Module:backward(input, gradOutput, scale)
   local ok, message = watch.pcall(self.updateGradInput, self, input, gradOutput)
   if not ok then rethrow(message, self, 'updateGradInput', input, gradOutput) end
   local accumulated, failure = watch.pcall(self.accGradParameters, self, input, gradOutput, scale or 1)
   if not accumulated then rethrow(failure, self, 'accGradParameters', input, gradOutput) end
   return self.gradInput
end

---As `backward`, but takes a step of gradient descent in place of accumulating.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
---@return nn.Activity gradInput
function Module:backwardUpdate(input, gradOutput, rate)
   self:updateGradInput(input, gradOutput)
   self:accUpdateGradParameters(input, gradOutput, rate)
   return self.gradInput
end

---`forward`, and `backward` if there is a `gradOutput`.
---@param input nn.Activity
---@param gradOutput? nn.Activity
---@return nn.Activity output
---@return nn.Activity? gradInput
function Module:__call__(input, gradOutput)
   self:forward(input)
   if not gradOutput then return self.output end
   self:backward(input, gradOutput)
   return self.output, self.gradInput
end

---What `forward` calls.
---@param input nn.Activity
---@return nn.Activity output
function Module:updateOutput(input) return self.output end

---The first half of `backward`.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@return nn.Activity gradInput
function Module:updateGradInput(input, gradOutput) return self.gradInput end

---The second half of `backward`.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param scale? number
function Module:accGradParameters(input, gradOutput, scale) end

---The second half of `backwardUpdate`.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
function Module:accUpdateGradParameters(input, gradOutput, rate)
   if self.shared then return self:sharedAccUpdateGradParameters(input, gradOutput, rate) end
   return self:defaultAccUpdateGradParameters(input, gradOutput, rate)
end

---Accumulates straight into `weight` and `bias`.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
function Module:defaultAccUpdateGradParameters(input, gradOutput, rate)
   learning.step(self, { gradWeight = 'weight', gradBias = 'bias' }, input, gradOutput, rate)
end

---Takes the step by way of the gradients, which it overwrites.
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param rate number
function Module:sharedAccUpdateGradParameters(input, gradOutput, rate)
   if not self:parameters() then return end
   self:zeroGradParameters()
   self:accGradParameters(input, gradOutput, 1)
   self:updateParameters(rate)
end

---Lists of the parameters and of their gradients, or nothing if there are none.
---@return Tensor[]? parameters
---@return Tensor[]? gradients
function Module:parameters()
   if self.weight and self.bias then return { self.weight, self.bias }, { self.gradWeight, self.gradBias } end
   if self.weight then return { self.weight }, { self.gradWeight } end
   if self.bias then return { self.bias }, { self.gradBias } end
end

---Sets the parameters' gradients to 0.
function Module:zeroGradParameters()
   local _, gradients = self:parameters()
   if not gradients then return end
   for _, gradient in pairs(gradients) do gradient:zero() end
end

---Subtracts `rate` times its gradient from each parameter.
---@param rate number
function Module:updateParameters(rate)
   local parameters, gradients = self:parameters()
   if not (parameters and gradients) then return end
   for i, gradient in pairs(gradients) do parameters[i]:add(-rate, gradient) end
end

---Makes the tensors views of one new vector, and returns that. Those that shared elements still do.
---@param tensors? Tensor[]
---@return Tensor flat
function Module.flatten(tensors) return flatten.carry_out(flatten.plan(tensors)) end

---All the parameters as one vector, and their gradients as another. Call it once, after any conversion: each call
---moves them, and leaves earlier vectors behind.
---@return Tensor parameters
---@return Tensor gradients
function Module:getParameters()
   local parameters, gradients = self:parameters()
   local first, second = flatten.plan(parameters), flatten.plan(gradients)
   check.that(first.count == second.count, 'check that you are sharing parameters and gradParameters')
   for i in ipairs(first.tensors) do
      check.that(first.offsets[i] == second.offsets[i], 'misaligned parameter at %d', i)
   end
   return flatten.carry_out(first), flatten.carry_out(second)
end

---Draws the parameters again.
---@param deviation? number their standard deviation; by default, it depends on the number of inputs
function Module:reset(deviation) end

---Turns on what only training does, such as dropout.
function Module:training() self.train = true end

---Turns off what only training does.
function Module:evaluate() self.train = false end

---Makes the named fields views of `other`'s.
---@param other nn.Module
---@param ... string such as 'weight', 'bias', 'gradWeight', 'gradBias'
---@return self
function Module:share(other, ...)
   for _, name in ipairs { ... } do
      if self[name] ~= nil then
         self[name]:set(other[name])
         self.shared, other.shared = true, true
      end
   end
   return self
end

---The fields to share, and for each of their tensors the empty one that is written for it.
---@alias nn.Sharing {names: string[], stand_ins: table<Tensor, Tensor>, list: Tensor[], originals: Tensor[]}

---Set while `clone` writes.
---@type nn.Sharing?
local cloning

---A deep copy, which shares the named fields.
---@param ... string
---@return self
function Module:clone(...)
   local outer, own = cloning, { names = { ... }, stand_ins = {}, list = {}, originals = {} }
   cloning = own
   local ok, clone, stand_ins = pcall(copying.clone, self, own.list)
   cloning = outer
   if not ok then error(clone, 0) end
   for i, original in ipairs(own.originals) do stand_ins[i]:set(original) end
   if ... then clone:share(self, ...) end
   return clone
end

---@param saved table fields that are about to be written
---@param sharing nn.Sharing
local function spare_shared(saved, sharing)
   for _, name in ipairs(sharing.names) do
      local tensor = saved[name]
      if tensor ~= nil and not sharing.stand_ins[tensor] then
         check.that(torch.isTensor(tensor), 'Shared parameters have to be Tensors, and %s is not', name)
         sharing.stand_ins[tensor] = tensor.new()
         table.insert(sharing.list, sharing.stand_ins[tensor])
         table.insert(sharing.originals, tensor)
      end
      saved[name] = tensor and sharing.stand_ins[tensor]
   end
end

---Saves the fields.
---@param file File
function Module:write(file)
   local saved = {}
   for key, value in pairs(self) do
      -- A Sequential's raw length is made of these.
      if value or type(key) ~= 'number' then saved[key] = value end
   end
   if cloning then spare_shared(saved, cloning) end
   file:writeObject(saved)
end

---Loads the fields.
---@param file File
function Module:read(file)
   local saved = file:readObject()
   check.that(type(saved) == 'table', '%s was not saved as a table of fields', torch.type(self))
   for key, value in pairs(saved) do self[key] = value end
   -- Before 2017, `share` stored a method in the layer.
   if rcutorch.isDormant(saved.accUpdateGradParameters) then self.accUpdateGradParameters, self.shared = nil, true end
end

---Converts every tensor of the layer to a class. With no class, gives the present one.
---@param class? string such as 'torch.FloatTensor'
---@param cache? table keeps storages shared between the layers that are converted with it
---@return self|string
function Module:type(class, cache)
   if not class then return self._type end
   copying.convert(self, class, cache)
   self._type = class
   return self
end

copying.add_conversions(Module)

---Lets go of outputs, gradients of inputs and buffers, which makes a checkpoint small.
---@return self
function Module:clearState() return utils.clear(self, 'output', 'gradInput') end

---Calls a function on the layer, and then on each one inside it.
---@param visit fun(layer: nn.Module)
function Module:apply(visit)
   visit(self)
   for _, child in ipairs(self.modules or {}) do child:apply(visit) end
end

---Puts what the function returns in the place of the layer, and of each one inside it.
---@param substitute fun(layer: nn.Module): nn.Module
---@return nn.Module
function Module:replace(substitute)
   local replacement = substitute(self)
   for i, child in ipairs(self.modules or {}) do self.modules[i] = child:replace(substitute) end
   return replacement
end

---The layer and all those inside it, each before its children.
---@return nn.Module[]
function Module:listModules()
   local list = { self }
   for _, child in ipairs(self.modules or {}) do
      for _, layer in ipairs(child:listModules() or {}) do table.insert(list, layer) end
   end
   return list
end

---The layers of exactly this class, and the container of each.
---@param name string such as 'nn.Linear'
---@param container? nn.Module of this layer
---@return nn.Module[] layers
---@return nn.Module[] containers
function Module:findModules(name, container)
   local layers, containers = {}, {}
   if torch.typename(self) == name then layers[1], containers[1] = self, container or self end
   for _, child in ipairs(self.modules or {}) do
      local found, parents = child:findModules(name, self)
      for i, layer in ipairs(found) do layers[#layers + 1], containers[#containers + 1] = layer, parents[i] end
   end
   return layers, containers
end
