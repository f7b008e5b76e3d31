-- Cross-entropy at each position of pictures and volumes.
local check = require 'nn.check'

---`nn.CrossEntropyCriterion` at each pixel of batch × classes × height × width, for a target without the classes.
---@class cudnn.SpatialCrossEntropyCriterion: nn.Criterion
---@field sizeAverage boolean false gives the weighted sum, and not the weighted mean
local Spatial, parent = torch.class('cudnn.SpatialCrossEntropyCriterion', 'nn.Criterion')

---@param weights? Tensor one for each class
function Spatial:__init(weights)
   parent.__init(self)
   self.slsm, self.nll, self.sizeAverage = cudnn.SpatialLogSoftMax(), nn.SpatialClassNLLCriterion(weights), true
end

function Spatial:updateOutput(input, target)
   check.tensor(input, 'input', 4)
   self.nll.sizeAverage = self.sizeAverage ~= false
   self.output = self.nll:updateOutput(self.slsm:updateOutput(input), target)
   return self.output
end

function Spatial:updateGradInput(input, target)
   local logarithms = check.count(self.slsm.output, 'the output of the last forward pass', input)
   self.gradInput = self.slsm:updateGradInput(input, self.nll:updateGradInput(logarithms, target))
   return self.gradInput
end

---As `cudnn.SpatialCrossEntropyCriterion`, with time before the height.
---@class cudnn.VolumetricCrossEntropyCriterion: nn.Criterion
---@field sizeAverage? boolean
local Volumetric = torch.class('cudnn.VolumetricCrossEntropyCriterion', 'nn.Criterion')

---@param weights? Tensor one for each class
function Volumetric:__init(weights)
   parent.__init(self)
   self.scec = cudnn.SpatialCrossEntropyCriterion(weights)
end

---@param input Tensor
---@param target Tensor
---@return Tensor input with its frames one above another
---@return Tensor target
local function as_pictures(input, target)
   check.tensor(input, 'input', 5)
   local samples, width = input:size(1), input:size(5)
   local fits = check.tensor(target, 'target') ~= 4 or target:isSameSizeAs(input:select(2, 1) --[[@as Tensor]])
   check.that(fits, 'size mismatch: the target must have the sizes of the input, without its classes')
   return input:contiguous():view(samples, input:size(2), -1, width), target:contiguous():view(-1)
end

function Volumetric:updateOutput(input, target)
   if self.sizeAverage ~= nil then self.scec.sizeAverage = self.sizeAverage end
   self.output = self.scec:updateOutput(as_pictures(input, target))
   return self.output
end

function Volumetric:updateGradInput(input, target)
   self.gradInput = self.scec:updateGradInput(as_pictures(input, target)):viewAs(input)
   return self.gradInput
end
