-- Seeded networks, trained by loops that meddle as real programs do, for comparing runs with and without the mechanisms
-- that a script must not be able to notice.
local support = require 'spec.support'
local optim = require 'optim'
require 'cudnn'

local STEPS = 8

local function chain(...)
   local net = nn.Sequential()
   for _, layer in ipairs { ... } do net:add(layer) end
   return net
end

-- Only engines that repeat their bits are used.
local function convolution(rng, inputs, outputs, size, stride)
   local pad = (size - 1) / 2
   local layer = rng { nn, cudnn }.SpatialConvolution(inputs, outputs, size, size, stride, stride, pad, pad)
   if layer.setMode then layer:setMode(1, 1, 1) end
   return rng(3) == 1 and layer:noBias() or layer
end

local function activation(rng)
   return rng { nn.ReLU(true), nn.ReLU(true), nn.ReLU(), nn.LeakyReLU(0.2, true), nn.Tanh(), nn.Sigmoid(), nn.ELU() }
end

local function unit(rng, inputs, outputs)
   return chain(convolution(rng, inputs, outputs, rng { 1, 3 }, 1), nn.SpatialBatchNormalization(outputs))
end

local function some_planes(rng) return rng { 3, 4, 8 } end

-- Each takes a generator and the planes and side of its input. It gives a layer, and the planes and side of its output.
local BLOCKS = {
   function(rng, planes, side)
      local outputs = some_planes(rng)
      return unit(rng, planes, outputs):add(activation(rng)), outputs, side
   end,
   function(rng, planes, side)
      local outputs = some_planes(rng)
      return chain(convolution(rng, planes, outputs, 3, 2), activation(rng)), outputs, math.ceil(side / 2)
   end,
   function(rng, planes, side)
      local body = unit(rng, planes, 4):add(nn.ReLU(true)):add(unit(rng, 4, planes))
      local both = nn.ConcatTable():add(body):add(rng(2) == 1 and nn.Identity() or unit(rng, planes, planes))
      return chain(both, nn.CAddTable(rng(2) == 1), nn.ReLU(true)), planes, side
   end,
   function(rng, planes, side)
      local pooled = nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1)
      local both = nn.Concat(2):add(convolution(rng, planes, 4, 3, 1)):add(rng { pooled, nn.Identity() })
      return both, planes + 4, side
   end,
   function(_, planes, side) return nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1), planes, math.ceil(side / 2) end,
   function(rng, planes, side)
      local deconvolution = nn.SpatialFullConvolution(planes, planes, 4, 4, 2, 2, 1, 1)
      if side > 4 then return nn.SpatialZeroPadding(-1, 0, 0, -1), planes, side - 1 end
      return rng { deconvolution, nn.SpatialUpSamplingNearest(2), nn.SpatialUpSamplingBilinear(2) }, planes, 2 * side
   end,
   function(rng, planes, side) return rng { nn.Dropout(0.3), nn.SpatialDropout(0.2) }, planes, side end,
   function(rng, planes, side)
      local flat = nn.View(planes * side * side):setNumInputDims(3)
      return chain(flat, activation(rng), nn.View(planes, side, side):setNumInputDims(1)), planes, side
   end,
   function(rng, planes, side) return rng { nn.SpatialCrossMapLRN(3), nn.PReLU(planes) }, planes, side end,
}

local function network(rng, planes, side, classes)
   local net = chain(convolution(rng, planes, 4, 3, 1))
   planes = 4
   for _ = 1, rng(3, 6) do
      local block
      block, planes, side = rng(BLOCKS)(rng, planes, side)
      net:add(block)
   end
   if rng(2) == 1 then net, side = net:add(nn.SpatialAveragePooling(side, side)), 1 end
   return net:add(nn.View(-1):setNumInputDims(3)):add(nn.Linear(planes * side * side, classes)):cuda()
end

-- As fb.resnet.torch does, to save memory.
local function share_gradients(net)
   local storages = {}
   for _, layer in ipairs(net:listModules()) do
      local kind = torch.type(layer):match 'Convolution' or torch.type(layer):match 'Normalization'
      if kind then
         storages[kind] = storages[kind] or torch.CudaStorage(1):fill(0)
         layer.gradInput = torch.CudaTensor(storages[kind], 1, 0)
      end
   end
end

-- Each gives something to look at, made from an inner layer's output or gradient. Some change it.
local PROBES = {
   function(x) return x end,
   function(x) return x:contiguous():view(x:size(1), -1):sum(1) end,
   function(x) return x[x:size(1)]:clone() end,
   function(x) return x:select(2, x:size(2)) * 2 end,
   function(x) return x.new(x:storage()) end,
   function(x) return x:transpose(1, 2):contiguous() end,
   function(x) return x[1]:mul(0.5) end,
   function(x) return x:narrow(2, 1, 1):add(0.25) end,
}

local function probe(rng, layers, field)
   local x, look = rng(layers)[field], rng(PROBES)
   if torch.isTensor(x) and x:dim() > 1 then return look(x):double() end
end

-- Trains network number `seed`, and returns every tensor that it looked at on the way, as DoubleTensors.
return function(seed)
   local rng, seen = support.rng(seed), {}
   torch.manualSeed(seed)
   cutorch.manualSeed(seed)
   local planes, side, classes = rng { 1, 3, 4 }, rng(5, 8), 5
   local net, criterion = network(rng, planes, side, classes), nn.CrossEntropyCriterion():cuda()
   if rng(2) == 1 then share_gradients(net) end
   local weights, gradient = net:getParameters()
   local layers, x, y = net:listModules(), torch.CudaTensor(), torch.CudaTensor()
   local optimise, batch = rng { optim.sgd, optim.adam }, rng(3, 4)
   -- With the usual epsilon, Adam would blow the rounding of a gradient that should be zero up to a whole step.
   local state = { learningRate = 0.01, momentum = 0.9, weightDecay = 1e-3, epsilon = 0.1 }
   -- Half of the loops meddle alike in each step, so that their commands repeat.
   local habit = rng(2) == 1 and rng(1000)
   local function evaluate()
      local whim = habit and support.rng(habit) or rng
      gradient:zero()
      local loss = criterion:forward(net:forward(x), y)
      seen[#seen + 1] = probe(whim, layers, 'output')
      net:backward(x, criterion:backward(net.output, y))
      seen[#seen + 1] = probe(whim, layers, 'gradInput')
      seen[#seen + 1] = torch.DoubleTensor { loss }
      return loss, gradient
   end
   for step = 1, STEPS do
      if step > STEPS - 2 then batch = rng(2, 6) end
      if rng(3) == 1 then state.learningRate = state.learningRate * 0.7 end
      x:resize(batch, planes, side, side):copy(torch.randn(batch, planes, side, side))
      y:resize(batch):copy(torch.Tensor(batch):random(classes))
      optimise(evaluate, weights, state)
   end
   net:evaluate()
   for _, result in ipairs { gradient, weights, net:forward(x) } do seen[#seen + 1] = result:double() end
   return seen
end
