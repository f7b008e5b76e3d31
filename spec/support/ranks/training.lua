-- Trains with a share of each batch, and compares with doubles on the host that have the whole of it.
local distributed = require('rcutorch.distributed').init { timeout = 30 }
local optim = require 'optim'
require 'nn'

torch.manualSeed(3)
local hidden = nn.Linear(16, 16)
local alone = nn.Sequential():add(nn.Linear(6, 16)):add(nn.Tanh())
   :add(nn.Sequential():add(hidden):add(nn.Tanh()):add(hidden:clone('weight', 'bias', 'gradWeight', 'gradBias')))
   :add(nn.Linear(16, 3))
-- Eleven rows split evenly among no number of ranks.
local inputs, targets = torch.randn(6, 11, 6), torch.randn(6, 11, 3)

local function train(net, class, share, backward)
   local weights, gradient = net:type(class):getParameters()
   local criterion, settings = nn.MSECriterion():type(class), { learningRate = 0.2, momentum = 0.5 }
   local all_x, all_y = inputs:type(class), targets:type(class)
   for step = 1, inputs:size(1) do
      local y, x, scale = share(all_y[step]), share(all_x[step])
      gradient:zero()
      backward(net, x, criterion:backward(net:forward(x), y), scale)
      optim.sgd(function() return 0, gradient end, weights, settings)
   end
   return weights:double()
end

local first = alone:clone():getParameters()
local together = train(alone:clone(), 'torch.CudaTensor', distributed.share, distributed.backward)
local expected = train(alone, 'torch.DoubleTensor', function(batch) return batch, 1 end, alone.backward)
local moved, difference = (expected - first):abs():max(), (together - expected):abs():max()
assert(moved > 0.05 and difference < 1e-5, ('the weights moved by %g, and differ by %g'):format(moved, difference))
print(('weights are right, within %.1e'):format(difference))
