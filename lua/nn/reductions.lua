-- Layers that reduce their input along a dimension, and drop it.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---@param self nn.Module
---@param dimension? integer
---@param nInputDims? integer
local function init(self, dimension, nInputDims)
   Module.__init(self)
   self.dimension, self.nInputDims = check.integer(dimension or 1, 'dimension'), nInputDims
end

---The sums along a dimension.
---@class nn.Sum: nn.Module
local Sum = torch.class('nn.Sum', 'nn.Module')

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
---@param sizeAverage? boolean whether to take the means
---@param squeeze? boolean whether to drop the dimension; true by default
function Sum:__init(dimension, nInputDims, sizeAverage, squeeze)
   init(self, dimension, nInputDims)
   self.sizeAverage, self.squeeze = sizeAverage or false, squeeze ~= false
end

---@param self nn.Sum
---@return boolean
local function averages(self)
   -- The oldest means were no kind of Sum, and have no such field.
   if self.sizeAverage == nil then return torch.isTypeOf(self, 'nn.Mean') end
   return self.sizeAverage
end

function Sum:updateOutput(input)
   local dim, rank = check.dimension(input, self.dimension, self.nInputDims)
   if type(self.output) == 'number' then self.output = input.new() end
   local output = averages(self) and self.output:mean(input, dim) or self.output:sum(input, dim)
   return self.squeeze ~= false and rank > 1 and output:squeeze(output, dim) or output
end

function Sum:updateGradInput(input, gradOutput)
   local dim = check.dimension(input, self.dimension, self.nInputDims)
   local spread = native.shaped_along(gradOutput, input, dim, 1):expandAs(input)
   return self.gradInput:div(spread, averages(self) and input:size(dim) or 1)
end

function Sum:clearState() return Module.clearState(utils.clear(self, '_gradOutput')) end

---The means along a dimension.
---@class nn.Mean: nn.Sum
local Mean = torch.class('nn.Mean', 'nn.Sum')

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
function Mean:__init(dimension, nInputDims) Sum.__init(self, dimension, nInputDims, true) end

---@param name string
---@param extreme 'max'|'min'
---@return table class
local function define_extreme(name, extreme)
   local class = torch.class(name, 'nn.Module')

   function class:updateOutput(input)
      local dim, rank = check.dimension(input, self.dimension, self.nInputDims)
      self._indices = (self._indices or torch.LongTensor()):type(fields.index_class(self.output))
      torch[extreme](self.output, self._indices, input, dim)
      return rank > 1 and self.output:squeeze(self.output, dim) or self.output
   end

   function class:updateGradInput(input, gradOutput)
      local dim = check.dimension(input, self.dimension, self.nInputDims)
      gradOutput = native.shaped_along(gradOutput, input, dim, 1)
      local is_current = self._indices and self._indices:isSize(gradOutput:size())
      check.that(is_current, 'backward needs a forward of this input first')
      return self.gradInput:resizeAs(input):zero():scatter(dim, self._indices, gradOutput)
   end

   function class:type(class_name, cache)
      if class_name then self._indices = nil end
      return Module.type(self, class_name, cache)
   end

   function class:clearState() return Module.clearState(utils.clear(self, '_indices', '_output')) end
   return class
end

---The largest values along a dimension.
---@class nn.Max: nn.Module
local Max = define_extreme('nn.Max', 'max')

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
function Max:__init(dimension, nInputDims) init(self, dimension, nInputDims) end

---The smallest values along a dimension.
---@class nn.Min: nn.Module
local Min = define_extreme('nn.Min', 'min')

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample
function Min:__init(dimension, nInputDims) init(self, dimension, nInputDims) end
