-- Criteria whose input is a table of two tensors, and whose target says for each pair 1 or -1.
local check = require 'nn.check'
local native = require 'nn.native'
local precision = require 'nn.precision'
local targets = require 'nn.criteria.targets'

local Criterion = nn.Criterion

---@param input Tensor[]
---@return Tensor first in floats if the input has halves
---@return Tensor second with the same sizes
local function pair_of(input)
   check.list(input, 'input', 2)
   check.tensor(input[1], 'input[1]')
   return precision.widen(input[1]), precision.widen(check.shaped(input[2], 'input[2]', input[1]))
end

---Copies the gradients of both inputs to `gradInput`. The second is minus the first, unless it is given.
---@param self nn.Criterion
---@param input Tensor[]
---@param first Tensor
---@param second? Tensor
---@return Tensor[] gradInput
local function deliver(self, input, first, second)
   if type(self.gradInput) ~= 'table' then self.gradInput = {} end
   for i, gradient in ipairs { first, second or -first } do
      self.gradInput[i] = (self.gradInput[i] or input[i].new()):resizeAs(input[i]):copy(gradient)
   end
   return self.gradInput
end

---@param self table
---@param margin number
local function init(self, margin)
   Criterion.__init(self)
   self.margin, self.gradInput = check.number(margin, 'margin'), { torch.zeros(1), torch.zeros(1) }
end

---`max(0, margin - t * (x1 - x2))`: where the target is 1, the first input should be the larger.
---@class nn.MarginRankingCriterion: nn.Criterion
---@field margin number
local MarginRanking = torch.class('nn.MarginRankingCriterion', 'nn.Criterion')

---@param margin? number 1 by default
function MarginRanking:__init(margin)
   init(self, margin or 1)
   self.sizeAverage = true
end

---@param self nn.MarginRankingCriterion
---@param input Tensor[]
---@param target any a number or a tensor
---@return Tensor shortfalls
---@return Tensor signs
---@return number divisor
local function ranking(self, input, target)
   local first, second = pair_of(input)
   local signs = targets.signs(target, first)
   local samples = type(target) == 'number' and first:size(1) or target:size(1)
   return (second - first):cmul(signs):add(self.margin), signs, self.sizeAverage and samples or 1
end

function MarginRanking:updateOutput(input, target)
   local shortfalls, _, divisor = ranking(self, input, target)
   self.output = shortfalls:cmax(0):sum() / divisor
   return self.output
end

function MarginRanking:updateGradInput(input, target)
   local shortfalls, signs, divisor = ranking(self, input, target)
   return deliver(self, input, shortfalls:ge(shortfalls, 0):cmul(signs):div(-divisor))
end

---`nn.HingeEmbeddingCriterion` of the L1 distance between two tensors. The target is a number.
---@class nn.L1HingeEmbeddingCriterion: nn.Criterion
---@field margin number
local L1HingeEmbedding = torch.class('nn.L1HingeEmbeddingCriterion', 'nn.Criterion')

---@param margin? number 1 by default
function L1HingeEmbedding:__init(margin) init(self, margin or 1) end

---@param input Tensor[]
---@param target number|Tensor
---@return Tensor differences
---@return Tensor distance
---@return Tensor sign
local function separation(input, target)
   local first, second = pair_of(input)
   local differences = (first - second):view(-1)
   local distance = differences:norm(1, 1)
   return differences, distance, targets.signs(target, distance)
end

function L1HingeEmbedding:updateOutput(input, target)
   local _, distance, sign = separation(input, target)
   self.output = native.embedding_loss(distance, sign, false, self.margin)
   return self.output
end

function L1HingeEmbedding:updateGradInput(input, target)
   local differences, distance, sign = separation(input, target)
   local slope = native.embedding_loss_gradient(distance.new(), distance, sign, false, self.margin)
   -- Equal elements have the gradient 1, so that a pair that should differ can part.
   return deliver(self, input, native.abs_gradient(differences, differences, slope:expandAs(differences), false))
end

---`1 - cos(x1, x2)` where the target is 1, and `max(0, cos(x1, x2) - margin)` where it is -1, for two vectors or for
---the rows of two matrices.
---@class nn.CosineEmbeddingCriterion: nn.Criterion
---@field margin number
local CosineEmbedding = torch.class('nn.CosineEmbeddingCriterion', 'nn.Criterion')

---@param margin? number 0 by default
function CosineEmbedding:__init(margin)
   init(self, margin or 0)
   self.sizeAverage = true
end

---@param input Tensor[]
---@return Tensor cosines
---@return Tensor[] pair
---@return Tensor[] lengths
local function cosines_of(input)
   local pair, lengths = { pair_of(input) }, {}
   local last = check.tensor(pair[1], 'input[1]', 1, 2)
   for i, x in ipairs(pair) do lengths[i] = torch.cmul(x, x):sum(last):add(1e-12):sqrt() end
   return torch.cmul(pair[1], pair[2]):sum(last):cdiv(lengths[1]):cdiv(lengths[2]), pair, lengths
end

---The loss is a hinge on the distance `1 - cos`.
local function hinge(self, cosines, target)
   return 1 - cosines, targets.signs(target, cosines), self.sizeAverage and true or false, 1 - self.margin
end

function CosineEmbedding:updateOutput(input, target)
   self.output = native.embedding_loss(hinge(self, cosines_of(input), target))
   return self.output
end

function CosineEmbedding:updateGradInput(input, target)
   local cosines, pair, lengths = cosines_of(input)
   local slopes = native.embedding_loss_gradient(cosines.new(), hinge(self, cosines, target)):expandAs(pair[1])
   local function gradient(own, other)
      local length, along = lengths[own]:expandAs(slopes), torch.cdiv(cosines, lengths[own]):expandAs(slopes)
      return torch.cmul(pair[own], along):addcdiv(-1, pair[other], lengths[other]:expandAs(slopes))
         :cdiv(length):cmul(slopes)
   end
   return deliver(self, input, gradient(1, 2), gradient(2, 1))
end

function CosineEmbedding:type(class, cache)
   -- A mask in checkpoints from Torch7, which makes it again along with its buffers.
   self._idx, self.buffer = nil, nil
   return Criterion.type(self, class, cache)
end

---`log(1 + exp(x1 - x2))`, for the distances between similar samples and between dissimilar ones. It takes no target.
---@class nn.DistanceRatioCriterion: nn.Criterion
local DistanceRatio = torch.class('nn.DistanceRatioCriterion', 'nn.Criterion')

---@param sizeAverage? boolean false gives the sum over the samples, and not their mean
function DistanceRatio:__init(sizeAverage)
   Criterion.__init(self)
   self.sizeAverage = check.flag(sizeAverage, 'sizeAverage', true)
end

---@param self nn.DistanceRatioCriterion
---@param input Tensor[]
---@return Tensor leads of the dissimilar distances
---@return number divisor
local function leads_of(self, input)
   local near, far = pair_of(input)
   return far - near, self.sizeAverage and near:size(1) or 1
end

function DistanceRatio:updateOutput(input)
   local leads, divisor = leads_of(self, input)
   self.output = -native.log_sigmoid(leads, leads, false):sum() / divisor
   return self.output
end

function DistanceRatio:updateGradInput(input)
   local leads, divisor = leads_of(self, input)
   return deliver(self, input, leads:neg():sigmoid():div(divisor))
end
