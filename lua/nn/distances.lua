-- Layers that measure how alike vectors are: the two of a pair, or the input and each of several learnt ones.
local check = require 'nn.check'
local fields = require 'nn.fields'
local learning = require 'nn.learning'
local native = require 'nn.native'
local rows = require 'nn.rows'

local Module = torch.getmetatable 'nn.Module'

---The least length that a vector counts as having.
local TINY = 1e-12

---@param self nn.Module
---@param input any
---@return Tensor a
---@return Tensor b
local function pair_of(self, input)
   check.list(input, 'input', 2)
   local a = rows.of(check.class(input[1], 'the first tensor', self.output), 'the first tensor')
   return a, check.shaped(input[2], 'the second tensor', a)
end

---Defines a layer that gives a number for each pair of rows.
---@param name string
---@param measure fun(self: any, a: Tensor, b: Tensor): Tensor gives a column
---@param derive fun(self: any, a: Tensor, b: Tensor, g: Tensor): Tensor, Tensor `g` is gradOutput, expanded like `a`
---@return table class
local function define_pairwise(name, measure, derive)
   local class = torch.class(name, 'nn.Module')

   function class:__init()
      Module.__init(self)
      self.gradInput = { torch.Tensor(), torch.Tensor() }
   end

   function class:updateOutput(input)
      local column = measure(self, pair_of(self, input))
      return self.output:resize(column:size(1)):copy(column)
   end

   function class:updateGradInput(input, gradOutput)
      local a, b = pair_of(self, input)
      local slopes = { derive(self, a, b, native.shaped_along(gradOutput, a, 2, 1):expandAs(a)) }
      for i, gradient in ipairs(fields.list(self, 'gradInput', input)) do
         native.copy_as(gradient, slopes[i], input[i])
      end
      return self.gradInput
   end
   return class
end

---@param a Tensor
---@param b Tensor
---@return Tensor
local function times(a, b) return a.new():cmul(a, b) end

---Takes two vectors, or two matrices, and gives the dot product of each pair of rows.
---@class nn.DotProduct: nn.Module
define_pairwise('nn.DotProduct', function(_, a, b)
   return times(a, b):sum(2)
end, function(_, a, b, g)
   return times(g, b), times(g, a)
end)

---Takes two vectors, or two matrices, and gives the cosine of the angle between each pair of rows.
---@class nn.CosineDistance: nn.Module
define_pairwise('nn.CosineDistance', function(_, a, b)
   return times(rows.directions(a, math.sqrt(TINY)), (rows.directions(b, math.sqrt(TINY)))):sum(2)
end, function(_, a, b, g)
   local u, a_norms = rows.directions(a, math.sqrt(TINY))
   local v, b_norms = rows.directions(b, math.sqrt(TINY))
   return rows.through_directions(times(g, v), u, a_norms), (rows.through_directions(times(g, u), v, b_norms))
end)

---Takes two vectors, or two matrices, and gives the distance between each pair of rows.
---@class nn.PairwiseDistance: nn.Module
local PairwiseDistance = define_pairwise('nn.PairwiseDistance', function(self, a, b)
   return (a - b):norm(self.norm, 2)
end, function(self, a, b, g)
   local difference = a - b
   local slopes = rows.divided(difference, rows.above(difference:norm(self.norm, 2), TINY))
   if self.norm ~= 2 then slopes:abs():pow(self.norm - 1):maskedFill(difference:eq(0), 0):cmul(difference:sign()) end
   return slopes:cmul(g), difference:neg(slopes)
end)

---@param p? number the norm; 2 by default
function PairwiseDistance:__init(p)
   Module.__init(self)
   self.norm, self.gradInput = check.number(p or 2, 'p'), {}
end

---@param self nn.Module
---@param height any
---@param width any
local function init_weight(self, height, width)
   Module.__init(self)
   self.weight = torch.Tensor(check.integer(height, 'a size', 1), check.integer(width, 'a size', 1))
   self.gradWeight = torch.zeros(height, width)
end

---@param self nn.Module
---@param deviation? number
local function reset(self, deviation) learning.draw(deviation, self.weight:size(1), self.weight) end

---The cosine of the angle between the input and each row of `weight`.
---@class nn.Cosine: nn.Module
local Cosine = torch.class('nn.Cosine', 'nn.Module')

Cosine.reset = reset

---@param inputSize integer
---@param outputSize integer
function Cosine:__init(inputSize, outputSize)
   init_weight(self, outputSize, inputSize)
   self:reset()
end

---@param self nn.Cosine
---@param input Tensor
---@return Tensor directions
---@return Tensor norms
local function input_directions(self, input)
   return rows.directions(rows.of(check.class(input, 'input', self.weight), 'input'), TINY)
end

function Cosine:updateOutput(input)
   local directions = input_directions(self, input):viewAs(input)
   return native.linear(self.output, directions, (rows.directions(self.weight, TINY)))
end

function Cosine:updateGradInput(input, gradOutput)
   if not self.gradInput then return nil end
   local directions, norms = input_directions(self, input)
   local slopes = native.linear_grad_input(input.new(), directions, gradOutput, (rows.directions(self.weight, TINY)))
   return native.copy_as(self.gradInput, rows.through_directions(slopes, directions, norms), input)
end

function Cosine:accGradParameters(input, gradOutput, scale)
   local slopes = self.weight:clone():zero()
   native.linear_accumulate(input_directions(self, input), gradOutput, 1, slopes)
   self.gradWeight:add(scale or 1, (rows.through_directions(slopes, rows.directions(self.weight, TINY))))
end

---The distance from the input to each column of `weight`.
---@class nn.Euclidean: nn.Module
local Euclidean = torch.class('nn.Euclidean', 'nn.Module')

Euclidean.reset = reset

---@param inputSize integer
---@param outputSize integer
function Euclidean:__init(inputSize, outputSize)
   init_weight(self, inputSize, outputSize)
   self.fastBackward = true
   self:reset()
end

---As `Euclidean`, but each difference is first multiplied by a learnt factor, in `diagCov`.
---@class nn.WeightedEuclidean: nn.Module
local WeightedEuclidean = torch.class('nn.WeightedEuclidean', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
function WeightedEuclidean:__init(inputSize, outputSize)
   init_weight(self, inputSize, outputSize)
   self.diagCov, self.gradDiagCov = self.gradWeight:clone(), self.gradWeight:clone()
   self:reset()
end

function WeightedEuclidean:reset(deviation)
   reset(self, deviation)
   self.diagCov:fill(1)
end

function WeightedEuclidean:parameters() return { self.weight, self.diagCov }, { self.gradWeight, self.gradDiagCov } end

function WeightedEuclidean:accUpdateGradParameters(...)
   learning.step(self, { gradWeight = 'weight', gradDiagCov = 'diagCov' }, ...)
end

---@param self nn.Euclidean|nn.WeightedEuclidean
---@param x Tensor samples by inputs by outputs
---@return Tensor
local function weighted(self, x) return self.diagCov and times(x, self.diagCov:expandAs(x)) or x end

---@param self nn.Euclidean|nn.WeightedEuclidean
---@param input Tensor
---@return Tensor differences samples by inputs by outputs
local function differences_of(self, input)
   local x = rows.of(check.class(input, 'input', self.weight), 'input', self.weight:size(1))
   x = native.repeated(x.new(), x, 3, self.weight:size(2))
   return x - self.weight:expandAs(x)
end

---@param self nn.Euclidean|nn.WeightedEuclidean
---@param differences Tensor
---@param gradOutput Tensor
---@return Tensor gradient of the weighted differences
local function slopes_of(self, differences, gradOutput)
   local offsets = weighted(self, differences)
   local pulls = native.shaped_along(gradOutput, offsets, 2, 1)
   return rows.divided(offsets, rows.above(offsets:norm(2, 2), TINY)):cmul(pulls:expandAs(offsets))
end

for _, class in ipairs { Euclidean, WeightedEuclidean } do
   function class:updateOutput(input)
      local output = self.output:norm(weighted(self, differences_of(self, input)), 2, 2)
      return input:dim() == 1 and output:resize(output:size(3)) or output:resize(output:size(1), output:size(3))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return nil end
      local slopes = slopes_of(self, differences_of(self, input), gradOutput)
      return self.gradInput:sum(weighted(self, slopes), 3):resizeAs(input)
   end

   function class:accGradParameters(input, gradOutput, scale)
      local differences = differences_of(self, input)
      local slopes = slopes_of(self, differences, gradOutput)
      self.gradWeight:add(-(scale or 1), weighted(self, slopes):sum(1))
      if self.diagCov then self.gradDiagCov:add(scale or 1, slopes:cmul(differences):sum(1)) end
   end
end
