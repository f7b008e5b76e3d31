-- Layers that are fixed sequences of others.
local check = require 'nn.check'

local Sequential = torch.getmetatable 'nn.Sequential'

---Each output is the largest of several linear functions of the input.
---@class nn.Maxout: nn.Sequential
local Maxout = torch.class('nn.Maxout', 'nn.Sequential')

---@param inputSize integer
---@param outputSize integer
---@param maxoutNumber integer how many functions
---@param preprocess? nn.Module applied to their values, before the largest is taken
function Maxout:__init(inputSize, outputSize, maxoutNumber, preprocess)
   Sequential.__init(self)
   local count = check.integer(outputSize, 'outputSize', 1) * check.integer(maxoutNumber, 'maxoutNumber', 1)
   self:add(nn.Linear(inputSize, count)):add(nn.View(maxoutNumber, outputSize):setNumInputDims(1))
   self:add(nn.Max(1, 2))
   if preprocess then self:insert(preprocess, 3) end
end

---Gives each sample, a vector, a mean of 0 and a variance of 1, and then a learnt gain and bias.
---@class nn.LayerNormalization: nn.Sequential
local LayerNormalization = torch.class('nn.LayerNormalization', 'nn.Sequential')

---@param nOutput integer the length of a sample
---@param bias? number what the bias starts as; 0 by default
---@param eps? number added to each sum of squares; 1e-10 by default
---@param affine? boolean whether there are a gain and a bias; true by default
function LayerNormalization:__init(nOutput, bias, eps, affine)
   Sequential.__init(self)
   check.integer(nOutput, 'nOutput', 1)
   local means = nn.Sequential():add(nn.Mean(1, 1)):add(nn.Replicate(nOutput, 2))
   local steps = {
      nn.ConcatTable():add(nn.Identity()):add(means), nn.CSubTable(),
      nn.Normalize(2, eps or 1e-10), nn.MulConstant(math.sqrt(nOutput)),
   }
   if affine ~= false then
      steps[5], steps[6] = nn.CMul(nOutput), nn.Add(nOutput, false)
      steps[5].weight:fill(1)
      steps[6].bias:fill(bias or 0)
   end
   for _, step in ipairs(steps) do self:add(step) end
end
