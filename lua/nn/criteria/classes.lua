-- Criteria whose targets are the numbers of classes, from 1, in tensors of any real class.
local averaging = require 'nn.criteria.averaging'
local check = require 'nn.check'
local native = require 'nn.native'
local targets = require 'nn.criteria.targets'

local Criterion = nn.Criterion

---No tensor of classes holds this.
local NOTHING = -2 ^ 53

---@param self table
---@param weights? Tensor
---@param sizeAverage? boolean
local function init_likelihood(self, weights, sizeAverage)
   Criterion.__init(self)
   self.weights = weights and check.tensor(weights, 'weights', 1) and weights or nil
   self.sizeAverage = averaging.checked(sizeAverage)
   -- Torch7 looks for these in checkpoints.
   self.output_tensor, self.total_weight_tensor, self.target = torch.zeros(1), torch.ones(1), torch.LongTensor { 0 }
end

---@param self table
---@param ... any
---@return number loss
---@return number weight
local function likelihood(self, ...)
   local loss, weight = native.likelihood(...)
   self.output = loss
   return loss, weight
end

---Minus the log-probability of the target, for a vector or for each row of a matrix. `forward` also returns the sum of
---the targets' weights.
---@class nn.ClassNLLCriterion: nn.Criterion
---@field sizeAverage boolean
local ClassNLL = torch.class('nn.ClassNLLCriterion', 'nn.Criterion')

---@param weights? Tensor one for each class
---@param sizeAverage? boolean false gives the weighted sum, and not the weighted mean
---@param ignoreIndex? integer a target that counts for nothing, -100 by default
function ClassNLL:__init(weights, sizeAverage, ignoreIndex)
   init_likelihood(self, weights, sizeAverage)
   self.ignoreIndex = check.integer(ignoreIndex or -100, 'ignoreIndex')
end

local function operands(self, input, target)
   check.tensor(input, 'input', 1, 2)
   return input, targets.classes(target), self.ignoreIndex or -100, averaging.is_on(self.sizeAverage), self.weights
end

function ClassNLL:updateOutput(input, target) return likelihood(self, operands(self, input, target)) end

function ClassNLL:updateGradInput(input, target)
   return native.likelihood_gradient(self.gradInput, false, operands(self, input, target))
end

---`nn.ClassNLLCriterion` for each pixel of a batch of pictures, whose planes are the classes.
---@class nn.SpatialClassNLLCriterion: nn.Criterion
local SpatialClassNLL = torch.class('nn.SpatialClassNLLCriterion', 'nn.Criterion')

---@param weights? Tensor one for each class
---@param sizeAverage? boolean false gives the weighted sum, and not the weighted mean
function SpatialClassNLL:__init(weights, sizeAverage) init_likelihood(self, weights, sizeAverage) end

local function pixel_operands(self, input, target)
   check.tensor(input, 'input', 4)
   target = targets.classes(target)
   local agrees = target:dim() ~= 3 or target:size(2) == input:size(3) and target:size(3) == input:size(4)
   check.that(agrees, 'size mismatch: the target must have the height and width of the input')
   return input, target, NOTHING, averaging.is_on(self.sizeAverage), self.weights
end

function SpatialClassNLL:updateOutput(input, target) return likelihood(self, pixel_operands(self, input, target)) end

function SpatialClassNLL:updateGradInput(input, target)
   return native.likelihood_gradient(self.gradInput, false, pixel_operands(self, input, target))
end

---`nn.LogSoftMax`, and then `nn.ClassNLLCriterion`. The input may have further dimensions of size 1.
---@class nn.CrossEntropyCriterion: nn.Criterion
---@field lsm nn.LogSoftMax
---@field nll nn.ClassNLLCriterion
local CrossEntropy = torch.class('nn.CrossEntropyCriterion', 'nn.Criterion')

---@param weights? Tensor one for each class
---@param sizeAverage? boolean false gives the weighted sum, and not the weighted mean
function CrossEntropy:__init(weights, sizeAverage)
   Criterion.__init(self)
   self.lsm, self.nll = nn.LogSoftMax(), nn.ClassNLLCriterion(weights, sizeAverage)
   self.sizeAverage, self.oldSizeAverage = self.nll.sizeAverage, self.nll.sizeAverage
end

---Scripts set `sizeAverage` on this criterion or on the one inside it. The latest change wins.
---@param self nn.CrossEntropyCriterion
local function settle_average(self)
   if self.sizeAverage == self.oldSizeAverage then return end
   self.nll.sizeAverage, self.oldSizeAverage = self.sizeAverage, self.sizeAverage
end

function CrossEntropy:updateOutput(input, target)
   settle_average(self)
   local rank = check.tensor(input, 'input')
   target = targets.classes(target)
   if rank > 2 or rank == 2 and input:size(1) ~= target:nElement() then
      input = input:nElement() == 1 and input:view(1) or input:squeeze()
   end
   check.tensor(input, 'the squeezed input', 1, 2)
   self.output = self.nll:updateOutput(self.lsm:updateOutput(input), target)
   return self.output
end

local PLAIN_LOSS, PLAIN_SOFTMAX = ClassNLL.updateGradInput, torch.getmetatable('nn.LogSoftMax').updateGradInput

function CrossEntropy:updateGradInput(input, target)
   settle_average(self)
   local logarithms = self.lsm.output
   check.that(logarithms:nElement() == input:nElement(), 'call forward first, with the same input')
   -- One kernel does the work of both parts, unless the script has changed one.
   if self.nll.updateGradInput == PLAIN_LOSS and self.lsm.updateGradInput == PLAIN_SOFTMAX then
      native.likelihood_gradient(self.gradInput, true, operands(self.nll, logarithms, target))
   else
      local slopes = self.nll:updateGradInput(logarithms, targets.classes(target))
      native.copy_as(self.gradInput, self.lsm:updateGradInput(input:reshape(logarithms:size()), slopes), input)
   end
   return self.gradInput:resizeAs(input)
end

---@param self table
---@param input Tensor a vector or a matrix of scores
---@return number divisor of its margin loss
local function divisor_of(self, input)
   local rank = check.tensor(input, 'input', 1, 2)
   check.class(input, 'input', self.gradInput)
   return averaging.is_on(self.sizeAverage) and input:nElement() or input:size(rank)
end

---@param p any
---@return integer p
local function checked_power(p)
   check.that(p == nil or p == 1 or p == 2, 'only p=1 and p=2 supported')
   return p or 1
end

---The mean over the other classes of `max(0, margin - x[target] + x[class]) ^ p`.
---@class nn.MultiMarginCriterion: nn.Criterion
local MultiMargin = torch.class('nn.MultiMarginCriterion', 'nn.Criterion')

---@param p? integer 1 or 2, by default 1
---@param weights? Tensor one for each class
---@param margin? number 1 by default
function MultiMargin:__init(p, weights, margin)
   Criterion.__init(self)
   self.p, self.margin, self.sizeAverage = checked_power(p), check.number(margin or 1, 'margin'), true
   self.weights = weights and check.tensor(weights, 'weights', 1) and weights or nil
end

local function margin_operands(self, input, target)
   local scale = 1 / divisor_of(self, input)
   return input, targets.classes(target), NOTHING, self.margin or 1, checked_power(self.p) == 2, scale, self.weights
end

function MultiMargin:updateOutput(input, target)
   self.output = native.margins(margin_operands(self, input, target))
   return self.output
end

function MultiMargin:updateGradInput(input, target)
   return native.margins(self.gradInput, margin_operands(self, input, target))
end

---The sum of `max(0, 1 - x[label] + x[class])` over each label and each class that is none, divided by the number of
---classes. The target has the input's sizes: a sample's labels come first in its row, and a 0 ends them.
---@class nn.MultiLabelMarginCriterion: nn.Criterion
local MultiLabelMargin = torch.class('nn.MultiLabelMarginCriterion', 'nn.Criterion')

function MultiLabelMargin:__init()
   Criterion.__init(self)
   self.sizeAverage, self.isTarget = true, torch.Tensor()
end

function MultiLabelMargin:updateOutput(input, target)
   self.output = native.label_margins(input, targets.classes(target), divisor_of(self, input))
   return self.output
end

function MultiLabelMargin:updateGradInput(input, target)
   return native.label_margins(self.gradInput, input, targets.classes(target), divisor_of(self, input))
end
