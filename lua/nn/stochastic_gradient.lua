---Trains a network by gradient descent, one example at a time.
---@class nn.StochasticGradient
---@field learningRate number 0.01 at first
---@field learningRateDecay number pass n after the first uses `learningRate / (1 + n * learningRateDecay)`
---@field maxIteration integer the passes through the data; 25 at first, and 0 for no end
---@field shuffleIndices boolean
---@field verbose boolean whether to print the loss of each pass
---@field hookExample? fun(self: nn.StochasticGradient, example: table)
---@field hookIteration? fun(self: nn.StochasticGradient, pass: integer, loss: number)
local StochasticGradient = torch.class('nn.StochasticGradient')

---@param module nn.Module
---@param criterion nn.Criterion
function StochasticGradient:__init(module, criterion)
   self.module, self.criterion = module, criterion
   self.learningRate, self.learningRateDecay, self.maxIteration = 0.01, 0, 25
   self.shuffleIndices, self.verbose = true, true
end

---@param self nn.StochasticGradient
---@param example table
---@param rate number
---@return number loss before the step
local function learn(self, example, rate)
   local input, target = example[1], example[2]
   local output = self.module:forward(input)
   local loss = self.criterion:forward(output, target)
   self.module:backwardUpdate(input, self.criterion:backward(output, target), rate)
   if self.hookExample then self:hookExample(example) end
   return loss
end

---Runs the passes.
---@param dataset table has a method `size`, and gives `{input, target}` for each index
function StochasticGradient:train(dataset)
   local count = dataset:size()
   local order, pass = torch.randperm(torch.LongTensor(), count), 0
   local loss
   print '# StochasticGradient: training'
   repeat
      pass, loss = pass + 1, 0
      local rate = self.learningRate / (1 + (pass > 1 and pass or 0) * self.learningRateDecay)
      for i = 1, count do loss = loss + learn(self, dataset[self.shuffleIndices and order[i] or i], rate) end
      loss = loss / count
      if self.hookIteration then self:hookIteration(pass, loss) end
      if self.verbose then print('# current error = ' .. loss) end
   until self.maxIteration > 0 and pass >= self.maxIteration
   print '# StochasticGradient: you have reached the maximum number of iterations'
   print('# training error = ' .. loss)
end
