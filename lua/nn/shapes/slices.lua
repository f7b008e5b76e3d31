-- Layers that copy part of their input, or put it inside something larger.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---@param class table
---@param part fun(self: any, x: Tensor): Tensor a view
local function add_passes(class, part)
   function class:updateOutput(input)
      local view = part(self, input)
      self.output = native.copy_as(self.output:typeAs(input), view, view)
      return self.output
   end

   function class:updateGradInput(input, gradOutput)
      self.gradInput = (self.gradInput or input.new()):typeAs(input):resizeAs(input):zero()
      part(self, self.gradInput):copy(gradOutput)
      return self.gradInput
   end
end

---Some consecutive slices along a dimension.
---@class nn.Narrow: nn.Module
local Narrow = torch.class('nn.Narrow', 'nn.Module')

---@param dimension integer a negative one counts from the last
---@param offset integer the first slice. A negative one takes all but the last `length`.
---@param length? integer 1 by default. A negative one names the last slice, counting from the end.
function Narrow:__init(dimension, offset, length)
   Module.__init(self)
   self.dimension, self.index = check.integer(dimension, 'dimension'), check.size(offset, 'offset')
   self.length = check.size(length or 1, 'length')
end

add_passes(Narrow, function(self, x)
   local dim, first, length = check.dimension(x, self.dimension), self.index, self.length
   if length < 0 then length = x:size(dim) + length + 2 - first end
   if first < 0 then first, length = 1, x:size(dim) - length end
   return x:narrow(dim, first, length)
end)

---One slice along a dimension.
---@class nn.Select: nn.Module
local Select = torch.class('nn.Select', 'nn.Module')

---@param dimension integer a negative one counts from the last
---@param index integer a negative one counts from the end
function Select:__init(dimension, index)
   Module.__init(self)
   self.dimension, self.index = check.integer(dimension, 'dimension'), check.size(index, 'index')
end

add_passes(Select, function(self, x)
   local dim, rank = check.dimension(x, self.dimension)
   local index = self.index < 0 and x:size(dim) + self.index + 1 or self.index
   return rank > 1 and x:select(dim, index) or x:narrow(1, index, 1)
end)

---Inserts slices of one value along a dimension.
---@class nn.Padding: nn.Module
local Padding = torch.class('nn.Padding', 'nn.Module')

---@param dim integer
---@param pad integer how many: after the input, or before it if negative
---@param nInputDim? integer the dimensions of one sample
---@param value? number 0 by default
---@param index? integer above 1, moves them that far, less one, into the input
function Padding:__init(dim, pad, nInputDim, value, index)
   Module.__init(self)
   self.dim, self.pad, self.nInputDim = check.integer(dim, 'dim'), check.size(pad, 'pad'), nInputDim
   self.value, self.index, self.outputSize = value or 0, check.integer(index or 1, 'index', 1), torch.LongStorage()
end

---@param self nn.Padding
---@param input Tensor
---@return integer dim
---@return integer before the slices of the input that come before the padding
---@return integer pad
---@return integer after
local function padding_of(self, input)
   local is_batch = self.nInputDim and check.tensor(input, 'input') ~= self.nInputDim
   local dim = check.dimension(input, self.dim + (is_batch and 1 or 0))
   local inside = (self.index or 1) - 1
   local outside = input:size(dim) - inside
   check.that(outside >= 0, 'index %d is past the end of dimension %d of %s', inside + 1, dim, input)
   if self.pad > 0 then return dim, outside, self.pad, inside end
   return dim, inside, -self.pad, outside
end

function Padding:updateOutput(input)
   local dim, before, pad, after = padding_of(self, input)
   local sizes = input:size()
   sizes[dim] = before + pad + after
   local output = self.output:resize(sizes)
   if pad > 0 then output:narrow(dim, before + 1, pad):fill(self.value) end
   if before > 0 then output:narrow(dim, 1, before):copy(input:narrow(dim, 1, before)) end
   if after > 0 then output:narrow(dim, before + pad + 1, after):copy(input:narrow(dim, before + 1, after)) end
   return output
end

function Padding:updateGradInput(input, gradOutput)
   local dim, before, pad, after = padding_of(self, input)
   gradOutput = native.shaped_along(gradOutput, input, dim, before + pad + after)
   local gradInput = self.gradInput:resizeAs(input)
   if before > 0 then gradInput:narrow(dim, 1, before):copy(gradOutput:narrow(dim, 1, before)) end
   if after > 0 then gradInput:narrow(dim, before + 1, after):copy(gradOutput:narrow(dim, before + pad + 1, after)) end
   return gradInput
end

---Zeros for the gradients of a tensor and of what chooses from it.
---@param self nn.Module
---@param input Tensor[]
---@param second_model Tensor
---@return Tensor[]
local function zero_pair(self, input, second_model)
   local pair = fields.list(self, 'gradInput', { input[1], second_model })
   for i = 1, 2 do pair[i]:resize(input[i]:size()):zero() end
   return pair
end

---Takes `{x, indices}`, and gives the slices of `x` that a vector of indices names.
---@class nn.Index: nn.Module
local Index = torch.class('nn.Index', 'nn.Module')

---@param dimension integer
function Index:__init(dimension)
   Module.__init(self)
   self.dimension, self.gradInput = check.integer(dimension, 'dimension', 1), { torch.Tensor(), torch.Tensor() }
end

---@param input any
local function check_indexed(input)
   check.list(input, 'input', 2)
   check.that(torch.isTensor(input[2]), 'the indices must be a tensor, not %s', input[2])
end

function Index:updateOutput(input)
   check_indexed(input)
   return self.output:index(input[1], self.dimension, input[2])
end

function Index:updateGradInput(input, gradOutput)
   check_indexed(input)
   gradOutput = native.shaped_along(gradOutput, input[1], self.dimension, input[2]:nElement())
   zero_pair(self, input, input[1])[1]:indexAdd(self.dimension, input[2], gradOutput)
   return self.gradInput
end

function Index:clearState()
   self.gradInput = { self.output.new(), self.output.new() }
   return utils.clear(self, 'output')
end

---Takes `{x, mask}`, and gives a vector of the elements of `x` where the mask is 1.
---@class nn.MaskedSelect: nn.Module
local MaskedSelect = torch.class('nn.MaskedSelect', 'nn.Module')

---Only Torch7 uses these, and a checkpoint must bring them in these classes.
local MASK_BUFFERS = {
   _maskIndices = 'Long', _maskIndexBuffer = 'Long', _maskIndexBufferCPU = 'Float', _gradMask = 'Byte',
}

---@param self nn.MaskedSelect
---@return nn.MaskedSelect
local function renew_buffers(self)
   for name, stem in pairs(MASK_BUFFERS) do self[name] = torch[stem .. 'Tensor']() end
   self._gradBuffer, self.gradInput = self.output.new(), self.output.new()
   return self
end

function MaskedSelect:__init()
   Module.__init(self)
   renew_buffers(self)
end

function MaskedSelect:updateOutput(input)
   check.list(input, 'input', 2)
   return self.output:maskedSelect(input[1], input[2])
end

function MaskedSelect:updateGradInput(input, gradOutput)
   check.list(input, 'input', 2)
   local chosen = input[2]:sum()
   check.count(gradOutput, 'gradOutput', input[1], chosen)
   local pair = zero_pair(self, input, input[2])
   if chosen > 0 then pair[1]:maskedCopy(input[2], gradOutput) end
   return pair
end

function MaskedSelect:type(class, cache)
   return class and renew_buffers(Module.type(self, class, cache)) or self._type
end

function MaskedSelect:clearState() return renew_buffers(Module.clearState(self)) end
