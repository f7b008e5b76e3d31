local check = require 'nn.check'
local native = require 'nn.native'
local utils = require 'nn.utils'

---The rows of `weight` that a vector or a matrix of indices names. The indices may be of any real class.
---@class nn.LookupTable: nn.Module
local LookupTable, parent = torch.class('nn.LookupTable', 'nn.Module')
LookupTable.__version = 4

---@param rows integer
---@param width integer
---@param padding? integer an index whose row learns nothing
---@param maxNorm? number each `forward` first scales the rows that it uses down to this norm
---@param normType? number 2 by default
function LookupTable:__init(rows, width, padding, maxNorm, normType)
   parent.__init(self)
   rows, width = check.size(rows, 'nIndex', 1), check.size(width, 'nOutput', 1)
   self.weight, self.gradWeight = torch.Tensor(rows, width), torch.zeros(rows, width)
   self.paddingValue, self.maxNorm, self.normType = padding or 0, maxNorm, normType
   self:reset()
end

function LookupTable:reset(deviation) self.weight:normal(0, deviation or 1) end

---Drops `gradWeight`, for training by `backwardUpdate` alone.
---@return self
function LookupTable:accUpdateOnly()
   self.gradWeight = nil
   return self
end

---Sets the index whose row learns nothing.
---@param index integer
---@return self
function LookupTable:setPadding(index)
   self.paddingValue = index
   return self
end

---Sets the norm that `renorm` scales rows down to.
---@param norm? number
---@return self
function LookupTable:setMaxNorm(norm)
   self.maxNorm = norm
   return self
end

---Sets the power of that norm.
---@param p number
---@return self
function LookupTable:setNormType(p)
   self.normType = p
   return self
end

---Divides the gradient of each row by the number of times that the batch uses it.
---@return self
function LookupTable:scaleGradByFreq()
   self.shouldScaleGradByFreq = true
   return self
end

---Scales down the rows that the indices name, where their norm is above `maxNorm`.
---@param input Tensor
function LookupTable:renorm(input)
   if not self.maxNorm then return end
   check.tensor(input, 'input', 1, 2)
   -- On the host, the indices are checked before any row changes.
   local indices = input:long():contiguous():view(-1)
   self.weight:indexCopy(1, indices, self.weight:index(1, indices):renorm(self.normType or 2, 1, self.maxNorm))
end

---Makes the buffers that `makeInputContiguous` and subclasses use.
function LookupTable:backCompatibility()
   self._count, self._input = self._count or torch.IntTensor(), self._input or torch.LongTensor()
   self.shouldScaleGradByFreq = self.shouldScaleGradByFreq or false
end

---The indices as contiguous Longs, for subclasses. `copiedInput` then says whether they were copied to `_input`.
---@param input Tensor
---@return Tensor indices
function LookupTable:makeInputContiguous(input)
   self:backCompatibility()
   self.copiedInput = not input:isContiguous() or torch.type(input) ~= torch.type(self._input)
   return self.copiedInput and self._input:resize(input:size()):copy(input) or input
end

function LookupTable:updateOutput(input)
   self:renorm(input)
   return native.embed(self.output, input, self.weight)
end

function LookupTable:updateGradInput(input)
   check.tensor(input, 'input')
   if not self.gradInput then return end
   if getmetatable(self.gradInput) ~= getmetatable(input) then self.gradInput = input.new() end
   return self.gradInput:isSameSizeAs(input) and self.gradInput or self.gradInput:resizeAs(input):zero()
end

function LookupTable:accGradParameters(input, gradOutput, scale)
   if not self.gradWeight then return end
   local is_averaged = self.shouldScaleGradByFreq or false
   native.embed_accumulate(self.gradWeight, input, gradOutput, scale or 1, self.paddingValue or 0, is_averaged)
end

function LookupTable:sharedAccUpdateGradParameters(...) return self:defaultAccUpdateGradParameters(...) end

function LookupTable:type(class, cache)
   if not class then return parent.type(self) end
   parent.type(self, class, cache)
   -- Torch7 needs these in a checkpoint, as integers on the layer's side.
   if class:find 'Cuda' then
      for _, name in ipairs { '_count', '_input', '_sorted', '_indices' } do self[name] = torch.CudaLongTensor() end
   else
      self._count, self._input, self._sorted, self._indices = torch.IntTensor(), torch.LongTensor(), nil, nil
   end
   return self
end

function LookupTable:clearState()
   return parent.clearState(utils.clear(self, '_count', '_input', '_sorted', '_indices'))
end
