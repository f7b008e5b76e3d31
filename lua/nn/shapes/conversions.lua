-- Layers that change the class or the encoding of their input.
local check = require 'nn.check'
local fields = require 'nn.fields'
local rcutorch = require 'rcutorch.module'
local utils = require 'nn.utils'

local Module, Container = torch.getmetatable 'nn.Module', torch.getmetatable 'nn.Container'

---Copies the input into another class, and the gradient back.
---@class nn.Copy: nn.Module
local Copy = torch.class('nn.Copy', 'nn.Module')

---@param inputType? string by default, the default class
---@param outputType? string by default, the default class
---@param forceCopy? boolean whether to copy even if they are the same
---@param dontCast? boolean whether to keep both when the network is converted
function Copy:__init(inputType, outputType, forceCopy, dontCast)
   Module.__init(self)
   self.gradInput = self.gradInput:type(inputType or self._type)
   self.output = self.output:type(outputType or self._type)
   self.dontCast, self.passes = dontCast, not forceCopy and self.output:type() == self.gradInput:type() or nil
end

function Copy:updateOutput(input)
   check.that(torch.isTensor(input), 'input must be a tensor')
   if not self.passes then return (utils.recursiveCopy(self.output, input)) end
   self.output = input.new(input)
   return input
end

function Copy:updateGradInput(input, gradOutput)
   check.count(gradOutput, 'gradOutput', gradOutput, input:nElement())
   if not self.passes then return self.gradInput and (utils.recursiveCopy(self.gradInput, gradOutput)) end
   self.gradInput = gradOutput.new(gradOutput)
   return gradOutput
end

function Copy:type(class, cache) return class and self.dontCast and self or Module.type(self, class, cache) end

function Copy:read(file)
   Module.read(self, file)
   -- Torch7 stored two closures in a layer that has nothing to convert.
   if rcutorch.isDormant(rawget(self, 'updateOutput')) then
      self.updateOutput, self.updateGradInput, self.passes = nil, nil, true
   end
end

---Turns each index into a vector that is 1 there and 0 elsewhere. The input is a number or a tensor of any class.
---@class nn.OneHot: nn.Module
local OneHot = torch.class('nn.OneHot', 'nn.Module')

---@param outputSize integer
function OneHot:__init(outputSize)
   Module.__init(self)
   self.outputSize = check.integer(outputSize, 'outputSize', 1)
end

function OneHot:updateOutput(input)
   local sizes = {}
   if type(input) == 'number' then
      input = torch.LongTensor { input }
   else
      check.tensor(input, 'input')
      sizes = input:size():totable()
   end
   table.insert(sizes, self.outputSize)
   local indices = input:type(fields.index_class(self.output)):contiguous():view(-1, 1)
   self.output:resize(unpack(sizes)):zero():view(-1, self.outputSize):scatter(2, indices, 1)
   return self.output
end

function OneHot:updateGradInput(input)
   return type(input) == 'number' and 0 or self.gradInput and self.gradInput:resize(input:size()):zero()
end

function OneHot:clearState()
   self._input, self._single = nil, nil
   return Module.clearState(self)
end

---Converts the input to the layer's class, and from one order of dimensions to another. A shape has a letter for each
---dimension, such as 'bchw', where `b` is the batch. Any shape converts to 'bf', a vector for each sample.
---@class nn.Convert: nn.Container
local Convert = torch.class('nn.Convert', 'nn.Container')

---@param inputShape? string by default, any
---@param outputShape? string by default, the same
function Convert:__init(inputShape, outputShape)
   Container.__init(self)
   check.that(inputShape or not outputShape, 'Expecting non-nil arg 1 when arg 2 is provided')
   for side, shape in pairs { input = inputShape or 'b*', output = outputShape or inputShape or 'b*' } do
      shape = shape:find 'b' and shape or 'b' .. shape
      self[side .. 'Shape'], self[side .. 'BatchDim'] = shape, (shape:find 'b')
   end
   local from, to = self.inputShape, self.outputShape
   check.that((from == 'b*') == (to == 'b*'), 'Both or neither shapes must be b*')
   self.nInputDim, self.nOutputDim = from == 'b*' and -1 or #from, to == 'b*' and -1 or #to
   self.transposition = #from == #to and not from:find('[^' .. to:gsub('%W', '%%%0') .. ']')
end

---@param self nn.Convert
---@param x Tensor
---@return Tensor view of `x` with the output's elements in order
---@return integer[] sizes of the output
local function arranged(self, x)
   local from, to, rank = self.inputShape, self.outputShape, check.tensor(x, 'input')
   if from == 'b*' then return x, x:size():totable() end
   local is_sample = check.tensor(x, 'input', #from - 1, #from) < #from
   if is_sample then x = utils.addSingletonDimension(x, self.inputBatchDim) end
   local count, sizes = x:size(self.inputBatchDim), {}
   if self.transposition then
      local order = {}
      for dim = 1, #to do order[dim] = from:find(to:sub(dim, dim), 1, true) end
      x = x:permute(unpack(order))
      sizes = x:size():totable()
   elseif to == 'bf' and from ~= 'bt' or to == 'bt' and from == 'b' then
      x, sizes = x:transpose(1, self.inputBatchDim), { count, x:nElement() / count }
   elseif to == 'b' and #from == 2 and (from:find 't' or from:find 'f' and x:nElement() == count) then
      x, sizes = x:select(3 - self.inputBatchDim, 1), { count }
   else
      check.fail('cannot convert a %dD input of shape %s to %s', rank, from, to)
   end
   if is_sample and #sizes > 1 then table.remove(sizes, self.outputBatchDim) end
   return x, sizes
end

function Convert:updateOutput(input)
   local view, sizes = arranged(self, input)
   return self.output:resize(unpack(sizes)):copy(view)
end

function Convert:updateGradInput(input, gradOutput)
   arranged(self, self.gradInput:resize(input:size()):zero()):copy(gradOutput)
   return self.gradInput
end

function Convert:read(file)
   Module.read(self, file)
   -- Torch7's holds a helper layer, which it makes again, and views of other layers' tensors.
   for name in pairs(self) do
      if name == 'converter' or name:find '^_.*put$' then self[name] = nil end
   end
   self.modules = {}
   fields.release(self, 'output', 'gradInput')
end
