-- Criteria that add up a formula of src/backend/pointwise/layers.rs over the elements of the input and the target.
-- The target may have any shape with as many elements. Each divides by their number, unless `sizeAverage` is false.
local averaging = require 'nn.criteria.averaging'
local check = require 'nn.check'
local native = require 'nn.native'
local targets = require 'nn.criteria.targets'

---@param self table
---@param sizeAverage? boolean
local function init(self, sizeAverage)
   nn.Criterion.__init(self)
   self.sizeAverage = averaging.checked(sizeAverage)
end

---@param name string
---@param formula string
---@param is_weighted? boolean whether the field `weights` counts
---@return table class
local function criterion(name, formula, is_weighted)
   local class = torch.class('nn.' .. name, 'nn.Criterion')
   local total, gradient = native[formula], native[formula .. '_gradient']
   local takes_margin = formula == 'margin_loss' or formula == 'embedding_loss'

   local function settings(self)
      local margin = takes_margin and (self.margin or 1) or 0
      return averaging.is_on(self.sizeAverage), margin, is_weighted and self.weights or nil
   end

   function class:updateOutput(input, target)
      self.output = total(input, target, settings(self))
      return self.output
   end

   function class:updateGradInput(input, target) return gradient(self.gradInput, input, target, settings(self)) end

   return class
end

---`|x - t|`.
---@class nn.AbsCriterion: nn.Criterion
local Abs = criterion('AbsCriterion', 'abs_loss')

---@param sizeAverage? boolean false gives the sum over the elements, and not their mean
function Abs:__init(sizeAverage) init(self, sizeAverage) end

---`(x - t) ^ 2`.
---@class nn.MSECriterion: nn.Criterion
local MSE = criterion('MSECriterion', 'square_loss')

---@param sizeAverage? boolean false gives the sum over the elements, and not their mean
function MSE:__init(sizeAverage) init(self, sizeAverage) end

---`(x - t) ^ 2 / 2` where `|x - t| < 1`, and `|x - t| - 1/2` elsewhere.
---@class nn.SmoothL1Criterion: nn.Criterion
local SmoothL1 = criterion('SmoothL1Criterion', 'smooth_loss')

---@param sizeAverage? boolean false gives the sum over the elements, and not their mean
function SmoothL1:__init(sizeAverage) init(self, sizeAverage) end

---`t * (log(t) - x)`: the Kullback-Leibler divergence of log-probabilities from probabilities.
---@class nn.DistKLDivCriterion: nn.Criterion
local DistKLDiv = criterion('DistKLDivCriterion', 'divergence_loss')

function DistKLDiv:__init() init(self) end

---`log(1 + exp(-x * t))`, for targets of 1 and -1.
---@class nn.SoftMarginCriterion: nn.Criterion
local SoftMargin = criterion('SoftMarginCriterion', 'soft_margin_loss')

function SoftMargin:__init() init(self) end

local function init_with_margin(self, margin)
   init(self)
   self.margin = check.number(margin or 1, 'margin')
end

---`max(0, margin - x * t)`, for targets of 1 and -1.
---@class nn.MarginCriterion: nn.Criterion
local Margin = criterion('MarginCriterion', 'margin_loss')

---@param margin? number 1 by default
function Margin:__init(margin) init_with_margin(self, margin) end

---For distances: `x` where the target is 1, and `max(0, margin - x)` where it is -1. One number may stand for all.
---@class nn.HingeEmbeddingCriterion: nn.Criterion
local HingeEmbedding = criterion('HingeEmbeddingCriterion', 'embedding_loss')

---@param margin? number 1 by default
function HingeEmbedding:__init(margin) init_with_margin(self, margin) end

for _, method in ipairs { 'updateOutput', 'updateGradInput' } do
   local of_tensors = HingeEmbedding[method]
   HingeEmbedding[method] = function(self, input, target)
      return of_tensors(self, input, targets.signs(target, input))
   end
end

local function init_with_weights(self, weights, sizeAverage)
   init(self, sizeAverage)
   self.weights = weights and check.tensor(weights, 'weights', 1) and weights or nil
end

---`-t * log(x) - (1 - t) * log(1 - x)`, for probabilities. It stays finite at 0 and 1.
---@class nn.BCECriterion: nn.Criterion
local BCE = criterion('BCECriterion', 'binary_loss', true)

---@param weights? Tensor one for each column
---@param sizeAverage? boolean false gives the sum over the elements, and not their mean
function BCE:__init(weights, sizeAverage) init_with_weights(self, weights, sizeAverage) end

local binary_loss = BCE.updateOutput

function BCE:updateOutput(input, target)
   local earlier, loss = self.output, binary_loss(self, input, target)
   -- The logarithm of a bad input is NaN, so only then is it worth a second look.
   if loss ~= loss then
      local least, most = input:min(), input:max()
      self.output = earlier
      check.that(least >= 0 and most <= 1, 'input value should be between 0~1, but got %s', least < 0 and least or most)
      self.output = loss
   end
   return loss
end

---`nn.BCECriterion` of the sigmoid of `x`, accurate for any `x`.
---@class nn.MultiLabelSoftMarginCriterion: nn.Criterion
local MultiLabelSoftMargin = criterion('MultiLabelSoftMarginCriterion', 'logit_loss', true)

---@param weights? Tensor one for each column
---@param sizeAverage? boolean false gives the sum over the elements, and not their mean
function MultiLabelSoftMargin:__init(weights, sizeAverage)
   init_with_weights(self, weights, sizeAverage)
   -- Torch7 looks for it in checkpoints.
   self.sigmoid = nn.Sigmoid()
end

---Defines an `nn.MSECriterion` whose target is first transformed.
---@param name string
---@param transform fun(self: table, input: Tensor, target: any): Tensor
---@return table class
local function squared_error(name, transform)
   local class = torch.class('nn.' .. name, 'nn.MSECriterion')
   for _, method in ipairs { 'updateOutput', 'updateGradInput' } do
      class[method] = function(self, input, target) return MSE[method](self, input, transform(self, input, target)) end
   end
   return class
end

---`(x - weight * t) ^ 2`, for one sample or a batch.
---@class nn.WeightedMSECriterion: nn.MSECriterion
local WeightedMSE = squared_error('WeightedMSECriterion', function(self, input, target)
   local count = self.weight:nElement()
   local rows = check.tensor(input, 'input') == self.weight:dim() + 1 and input:size(1) or 1
   check.count(check.count(target, 'target', input), 'target', self.weight, rows * count)
   self.buffer = self.buffer or input.new()
   return self.buffer:cmul(target, self.weight:contiguous():view(1, count):expand(rows, count))
end)

---@param weight Tensor with the sizes of one sample
function WeightedMSE:__init(weight)
   init(self)
   check.tensor(weight, 'weight')
   self.weight = weight:clone()
end

---`nn.MSECriterion` against the middle of a target picture, or batch of them, that may be larger than the input.
---@class nn.SpatialAutoCropMSECriterion: nn.MSECriterion
squared_error('SpatialAutoCropMSECriterion', function(_, input, target)
   local rank = check.tensor(input, 'input', 3, 4)
   check.tensor(target, 'target', rank)
   for dim = 1, rank do
      local spare = target:size(dim) - input:size(dim)
      local fits = spare == 0 or spare > 0 and dim >= rank - 1
      check.that(fits, 'size mismatch: the target cannot be cropped to the input')
      target = target:narrow(dim, 1 + math.floor(spare / 2), input:size(dim))
   end
   return target
end)

---`nn.MSECriterion` against a corner of a regular simplex: the target is the number of a class, or a vector of them.
---@class nn.ClassSimplexCriterion: nn.MSECriterion
---@field simplex Tensor a row of length 1 for each class
local ClassSimplex = squared_error('ClassSimplexCriterion', function(self, _, target)
   return self.simplex:index(1, targets.classes(target):contiguous():view(-1))
end)

---@param classes integer
function ClassSimplex:__init(classes)
   init(self)
   self.nClasses = check.integer(classes, 'nClasses', 2)
   self.simplex, self._target = torch.zeros(classes, classes), torch.Tensor(classes)
   -- Along each axis one corner balances all those that come after it.
   for axis = 1, classes - 1 do
      local later = classes - axis
      local height = math.sqrt(classes / (classes - 1) * later / (later + 1))
      self.simplex:sub(axis, classes, axis, axis):fill(-height / later)[1] = height
   end
end

---The product of each sample with each class's corner.
---@param input Tensor
---@return Tensor scores a row for each sample
function ClassSimplex:getPredictions(input)
   return torch.mm(input:dim() == 1 and input:contiguous():view(1, -1) or input, self.simplex:t())
end

---The class with the highest score, for each sample.
---@param input Tensor
---@return Tensor classes
function ClassSimplex:getTopPrediction(input) return select(2, self:getPredictions(input):max(2)):view(-1) end

---`sum(|x|)`. It takes no target.
---@class nn.L1Cost: nn.Criterion
local L1Cost = torch.class('nn.L1Cost', 'nn.Criterion')

function L1Cost:updateOutput(input)
   check.tensor(check.class(input, 'input', self.gradInput), 'input')
   self.output = input:norm(1)
   return self.output
end

function L1Cost:updateGradInput(input) return torch.sign(self.gradInput, input) end

function L1Cost:clearState() return nn.utils.clear(self, 'gradInput', 'output_tensor') end
