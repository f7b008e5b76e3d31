-- A layer that is a fixed sequence of others.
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
