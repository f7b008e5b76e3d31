-- Fractional max pooling (Graham, 2014): each plane's windows overlap in a pattern that random numbers choose.
local check = require 'nn.check'
local native = require 'nn.native'
local passes = require 'nn.pooling.passes'

local Module = torch.getmetatable 'nn.Module'

---@param class table
---@param letters string[] of the axes, in the order of the constructor, which is the reverse of the input's
local function define(class, letters)
   local rank = #letters

   ---@param layer table
   ---@param input Tensor
   ---@return integer ... the numbers of `native.pool`
   local function numbers(layer, input)
      local list, last = {}, check.tensor(input, 'input', rank + 1, rank + 2)
      for i = rank, 1, -1 do
         local ratio = layer['ratio' .. letters[i]]
         table.insert(list, ratio and math.floor(ratio * input:size(last + 1 - i)) or layer['out' .. letters[i]])
         table.insert(list, layer['poolSize' .. letters[i]])
      end
      return unpack(list)
   end

   function class:initSampleBuffer_(input)
      local first = check.tensor(input, 'input', rank + 1, rank + 2) - rank
      local sizes = torch.LongStorage { first == 2 and input:size(1) or 1, input:size(first), rank }
      self.randomSamples = self.randomSamples or self.output.new()
      -- Despite its name, `newRandomPool` keeps the windows as they are.
      if self.newRandomPool and self.randomSamples:isSize(sizes) then return end
      self.randomSamples:resize(sizes):uniform()
   end

   function class:fixPoolingRegions(fixed)
      self.newRandomPool = fixed ~= false
      return self
   end

   function class:updateOutput(input)
      self:initSampleBuffer_(input)
      local indices = passes.indices(self, input)
      return (native.pool(self.output, indices, input, self.randomSamples, 'max', 'fractional', numbers(self, input)))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local indices = self.indices and passes.longs(self.indices, input)
      return native.pool_grad_input(self.gradInput, input, gradOutput, indices,
         'max', 'fractional', numbers(self, input))
   end

   function class:clearState()
      self.indices, self.randomSamples = nil, nil
      return Module.clearState(self)
   end

   function class:empty() return self:clearState() end

   function class:__tostring__()
      local targets, sizes = {}, {}
      for i, letter in ipairs(letters) do
         targets[i], sizes[i] = self['out' .. letter] or self['ratio' .. letter], self['poolSize' .. letter]
      end
      return ('%s(%s, %s)'):format(torch.type(self), table.concat(targets, 'x'), table.concat(sizes, ','))
   end
end

---@param layer table
---@param letters string[]
---@param sizes integer[]
---@param targets number[]
local function construct(layer, letters, sizes, targets)
   Module.__init(layer)
   layer.newRandomPool = false
   local are_ratios = type(targets[1]) == 'number' and targets[1] < 1
   for i, letter in ipairs(letters) do
      layer['poolSize' .. letter] = check.integer(sizes[i], 'poolSize' .. letter, 2)
      if are_ratios then
         local ratio = targets[i]
         check.that(type(ratio) == 'number' and ratio > 0 and ratio < 1, 'ratios must be between 0 and 1')
         layer['ratio' .. letter] = ratio
      else
         layer['out' .. letter] = check.integer(targets[i], 'out' .. letter, 1)
      end
   end
end

local SPATIAL, VOLUMETRIC = { 'W', 'H' }, { 'T', 'W', 'H' }

---Maxima over windows that overlap at random, for `[batch x] planes x height x width`. Each `forward` draws new
---windows.
---@class nn.SpatialFractionalMaxPooling: nn.Module
---@field fixPoolingRegions fun(self, fixed?: boolean): self keeps the windows that it has, or with false stops
local Spatial = torch.class('nn.SpatialFractionalMaxPooling', 'nn.Module')

---@param poolSizeW integer
---@param poolSizeH integer
---@param outW number the width of the output; below 1, its share of the input's
---@param outH number
function Spatial:__init(poolSizeW, poolSizeH, outW, outH)
   construct(self, SPATIAL, { poolSizeW, poolSizeH }, { outW, outH })
end

define(Spatial, SPATIAL)

---As `nn.SpatialFractionalMaxPooling`, for `[batch x] planes x height x width x time`: here time comes last.
---@class nn.VolumetricFractionalMaxPooling: nn.Module
---@field fixPoolingRegions fun(self, fixed?: boolean): self keeps the windows that it has, or with false stops
local Volumetric = torch.class('nn.VolumetricFractionalMaxPooling', 'nn.Module')

---@param poolSizeT integer
---@param poolSizeW integer
---@param poolSizeH integer
---@param outT number
---@param outW number
---@param outH number
function Volumetric:__init(poolSizeT, poolSizeW, poolSizeH, outT, outW, outH)
   construct(self, VOLUMETRIC, { poolSizeT, poolSizeW, poolSizeH }, { outT, outW, outH })
end

define(Volumetric, VOLUMETRIC)
