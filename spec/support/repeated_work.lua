-- Seeded loops of every kind of command, for comparing runs with and without replay.
local rcutorch = require 'rcutorch'
local nn, optim = require 'nn', require 'optim'
local cudnn = require 'cudnn'
require 'cunn'

local repeated_work = {}

local function random(...) return torch.FloatTensor(...):uniform(-1, 1):cuda() end

-- Each sets a loop up, and returns its step and the tensors that hold its results. A step may return a number.
repeated_work.loops = {}
local loops = repeated_work.loops

function loops.kernels()
   local x, y, sums = random(40, 70), random(40, 70), random(40, 1)
   return function(turn)
      -- Both the grids and the arguments change.
      local rows = 8 + turn * 7 % 32
      local part, total = x:narrow(1, 1, rows), sums:narrow(1, 1, rows)
      total:sum(part, 2)
      part:add(0.01 * turn, y:narrow(1, 2, rows)):tanh()
      y:narrow(1, 1, rows):uniform():add(total:expandAs(part))
      x:cumsum(y, 2):div(70):sin()
      return turn % 3 == 0 and x:sum() or nil
   end, { x, y, sums }
end

function loops.transfers()
   local x, few, host = random(300), random(60), torch.FloatTensor(200)
   return function(turn)
      x[turn] = turn / 4
      x:narrow(1, turn + 1, 200 - turn):copy(host:uniform():narrow(1, 1, 200 - turn))
      few:cumsum(x:narrow(1, turn, 60))
      x:narrow(1, 201, 60):add(few)
      return few[turn % 60 + 1] + few:narrow(1, 2, 31):float():sum()
   end, { x, few }
end

local function products(class)
   return function()
      local function matrix(...) return random(...):div(8):type(class) end
      local a, b, c, stack = matrix(128, 272), matrix(272, 256), matrix(128, 256), matrix(2, 128, 256)
      return function(turn)
         c:addmm(0.5, c, turn % 2 + 1, a, b):tanh()
         stack:baddbmm(0.5, stack, 1, a:view(1, 128, 272):expand(2, 128, 272), b:view(1, 272, 256):expand(2, 272, 256))
         a:narrow(2, 1, 256):add(0.01 * turn, c)
         return a:sum()
      end, { a, c, stack }
   end
end
loops.products, loops.half_products = products 'torch.CudaTensor', products 'torch.CudaHalfTensor'

function loops.transforms()
   local z, w = torch.ZCudaTensor(16, 64):copy(random(16, 64, 2)), torch.ZCudaTensor(16, 64)
   return function(turn)
      w:fft(z):mul(1 / (40 + turn))
      z:fft(w):mul(1 / 32)
      cutorch.synchronize()
   end, { z, w }
end

-- The rate changes at each step, and the size of the batch now and then.
local function training(net, inputs, sizes, inner)
   local weights, gradient = net:cuda():getParameters()
   local criterion, state, labels = nn.CrossEntropyCriterion():cuda(), { momentum = 0.5 }, torch.CudaTensor()
   return function(turn)
      local x = inputs:narrow(1, 1, sizes[math.floor(turn / 7) % #sizes + 1])
      gradient:zero()
      local output = net:forward(x)
      labels:resize(output:size(1)):copy(torch.FloatTensor(output:size(1)):random(output:size(2)))
      local loss = criterion:forward(output, labels)
      net:backward(x, criterion:backward(output, labels))
      state.learningRate = 0.05 / turn
      optim.sgd(function() return loss, gradient end, weights, state)
      return loss + (inner and inner.output:view(-1)[turn] or 0)
   end, { weights, gradient }
end

function loops.recurrence()
   local net = nn.Sequential():add(cudnn.LSTM(16, 32, 2)):add(nn.View(-1, 32)):add(nn.Linear(32, 5))
   return training(net, random(6, 4, 16), { 6, 4 })
end

local ACTIVATIONS = { nn.Tanh, nn.Sigmoid, nn.ReLU, function() return nn.LeakyReLU(0.2, true) end }

-- Its layers are drawn too. It reads an inner output, views activations, shares weights and uses dropout.
function loops.network()
   local function activation() return ACTIVATIONS[torch.random(#ACTIVATIONS)]() end
   local net, planes = nn.Sequential(), 3
   for _ = 1, torch.random(2) do
      local more = 4 * torch.random(2)
      net:add(nn.SpatialConvolution(planes, more, 3, 3, 1, 1, 1, 1))
      if torch.random(2) == 1 then net:add(nn.SpatialBatchNormalization(more)) end
      planes = more
      net:add(activation())
   end
   local inner, twin = nn.Linear(planes * 16, 24), nn.Linear(24, 24)
   net:add(nn.SpatialMaxPooling(2, 2, 2, 2)):add(nn.View(planes * 16):setNumInputDims(3)):add(inner):add(activation())
   net:add(twin):add(nn.Dropout(0.3)):add(twin:clone('weight', 'bias', 'gradWeight', 'gradBias')):add(nn.Linear(24, 5))
   return training(net, random(8, 3, 8, 8), { 8, 5 }, inner)
end

-- Runs a loop, and returns all the numbers that it gave or left, and what it added to each count of replay.
function repeated_work.run(name, seed, is_replayed, turns)
   local was_replayed = rcutorch.getReplay()
   rcutorch.setReplay(is_replayed)
   torch.manualSeed(seed)
   cutorch.manualSeed(seed)
   local before, seen = rcutorch.replayStats(), {}
   local step, tensors = loops[name]()
   for turn = 1, turns do seen[#seen + 1] = step(turn) end
   local parts = { torch.DoubleTensor(#seen > 0 and seen or { 0 }) }
   for _, x in ipairs(tensors) do
      parts[#parts + 1] = (torch.type(x):find 'Z' and x:re() or x):double():view(-1)
   end
   local counts = rcutorch.replayStats()
   for key, count in pairs(counts) do
      if key ~= 'lastFailure' then counts[key] = count - before[key] end
   end
   rcutorch.setReplay(was_replayed)
   return torch.cat(parts, 1), counts
end

return repeated_work
