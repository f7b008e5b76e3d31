-- The sum over each window, times a weight, plus a bias. Each plane or feature has its own of both.
local check = require 'nn.check'
local learning = require 'nn.learning'
local native = require 'nn.native'
local passes = require 'nn.pooling.passes'

local Module = torch.getmetatable 'nn.Module'

---@param class table
---@param rank integer
---@param windows fun(layer: table): string, ... the placement and numbers of `native.pool`
local function define(class, rank, windows)
   ---@param layer table
   ---@param input Tensor
   ---@return Tensor sums
   ---@return integer dim that has a weight for each slice
   local function sums_of(layer, input)
      local sums = native.pool(layer.output.new(), input, 'sum', windows(layer))
      local dim, count = sums:dim() - (rank == 1 and 0 or rank), layer.weight:nElement()
      check.that(sums:size(dim) == count, 'input must have size %d in dimension %d, but is %s', count, dim, input)
      return sums, dim
   end

   ---@param vector Tensor
   ---@param model Tensor
   ---@param dim integer
   ---@return Tensor
   local function along(vector, model, dim)
      local sizes = torch.LongStorage(model:dim()):fill(1)
      sizes[dim] = model:size(dim)
      return check.shaped(vector, 'a parameter', model, sizes):expandAs(model)
   end

   function class:reset(deviation)
      learning.draw(deviation, self.kW * (self.kH or 1), self.weight, self.bias)
      return self
   end

   function class:updateOutput(input)
      local sums, dim = sums_of(self, input)
      self.output:resizeAs(sums):cmul(sums, along(self.weight, sums, dim))
      return self.bias and self.output:add(along(self.bias, sums, dim)) or self.output
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local sums, dim = sums_of(self, input)
      sums:cmul(check.shaped(gradOutput, 'gradOutput', sums), along(self.weight, sums, dim))
      return native.pool_grad_input(self.gradInput, input, sums, nil, 'sum', windows(self))
   end

   function class:accGradParameters(input, gradOutput, scale)
      local sums, dim = sums_of(self, input)
      gradOutput = check.shaped(gradOutput, 'gradOutput', sums)
      local others = {}
      for other = 1, sums:dim() do
         if other ~= dim then table.insert(others, other) end
      end
      local function totals(x) return x:sum(others) end
      local for_weight, for_bias = totals(sums:cmul(gradOutput)), totals(gradOutput)
      if self.gradWeight then self.gradWeight:add(scale or 1, for_weight) end
      if self.bias and self.gradBias then self.gradBias:add(scale or 1, for_bias) end
   end
end

---@param layer table
---@param count integer
local function add_parameters(layer, count)
   layer.weight, layer.bias = torch.Tensor(count), torch.Tensor(count)
   layer.gradWeight, layer.gradBias = torch.zeros(count), torch.zeros(count)
   layer:reset()
end

---A weight times the sum over windows of frames, plus a bias, for each feature of `[batch x] frames x features`.
---@class nn.TemporalSubSampling: nn.Module
local Temporal = torch.class('nn.TemporalSubSampling', 'nn.Module')

---@param inputFrameSize integer
---@param kW integer
---@param dW? integer 1 by default
function Temporal:__init(inputFrameSize, kW, dW)
   Module.__init(self)
   self.inputFrameSize = check.integer(inputFrameSize, 'inputFrameSize', 1)
   passes.set(self, 'k', 1, nil, kW)
   passes.set(self, 'd', 1, 1, dW)
   add_parameters(self, inputFrameSize)
end

define(Temporal, 1, function(layer) return 'floor', layer.kW, layer.dW, 0, 1 end)

---A weight times the sum over windows, plus a bias, for each plane of `[batch x] planes x height x width`.
---@class nn.SpatialSubSampling: nn.Module
local Spatial = torch.class('nn.SpatialSubSampling', 'nn.Module')

---@param nInputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer 1 by default
---@param dH? integer 1 by default
function Spatial:__init(nInputPlane, kW, kH, dW, dH)
   Module.__init(self)
   self.nInputPlane = check.integer(nInputPlane, 'nInputPlane', 1)
   passes.set(self, 'k', 2, nil, kW, kH)
   passes.set(self, 'd', 2, 1, dW, dH)
   add_parameters(self, nInputPlane)
end

define(Spatial, 2, passes.spatial)
