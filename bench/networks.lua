-- The networks of the benchmarks, written as Torch7 users wrote them, each with its training or inference step.
-- With MODELS_HOST=1 they compute on FloatTensors, and run on Torch7 too.
require 'nn'
require 'nngraph'
local optim = require 'optim'

local networks = { on_host = os.getenv 'MODELS_HOST' ~= nil }

-- On a GPU the layers are cudnn's, as they were in users' scripts; their TF32 is PyTorch's default too.
local layers = nn
if not networks.on_host then
   require 'cunn'
   layers = require 'cudnn'
   layers.benchmark = true
end
local FLOAT = networks.on_host and 'torch.FloatTensor' or 'torch.CudaTensor'
torch.setdefaulttensortype 'torch.FloatTensor'

---Drains the device.
function networks.wait()
   if not networks.on_host then cutorch.synchronize() end
end

---@class bench.Workload
---@field step fun(length?: integer) a training step can use only the first samples, or time steps, of its data
---@field parameters integer
---@field kept? table all that a training step keeps tensors in

---@param ... integer
---@return Tensor
local function random(...) return torch.getconstructortable(FLOAT)(...):normal() end

---@param classes integer
---@param ... integer
---@return Tensor
local function labels(classes, ...) return torch.FloatTensor(...):random(classes):type(FLOAT) end

---@param ... nn.Module
---@return nn.Sequential
local function chain(...)
   local net = nn.Sequential()
   for _, layer in ipairs { ... } do net:add(layer) end
   return net
end

---@alias bench.Convolution fun(inputs: integer, outputs: integer, side: integer, stride?: integer, pad?: number): any

---@type bench.Convolution
local function conv(i, o, k, s, p) return layers.SpatialConvolution(i, o, k, k, s or 1, s or 1, p or 0, p or 0) end
---@type bench.Convolution
local function deconv(i, o, k, s, p) return layers.SpatialFullConvolution(i, o, k, k, s, s, p, p) end
---@return nn.Module
local function relu() return nn.ReLU(true) end
---@return nn.Module
local function leaky() return nn.LeakyReLU(0.2, true) end
---@return nn.Module
local function pool() return nn.SpatialMaxPooling(2, 2, 2, 2) end
local norm = layers.SpatialBatchNormalization

---One optimiser step. The loss comes back as a number, as in every Torch7 training loop.
---@param net nn.Module
---@param criterion nn.Criterion
---@param all_x Tensor
---@param all_y Tensor
---@param optimiser function
---@param class? string
---@return bench.Workload
local function training(net, criterion, all_x, all_y, optimiser, class)
   class = class or FLOAT
   net:type(class)
   criterion:type(class)
   all_x, all_y = all_x:type(class), all_y:type(class)
   local weights, gradient = net:getParameters()
   local x, y, state = all_x, all_y, { learningRate = 1e-4, momentum = 0.9, dampening = 0 }
   local function evaluate()
      gradient:zero()
      local loss = criterion:forward(net:forward(x), y)
      net:backward(x, criterion:backward(net.output, y))
      return loss, gradient
   end
   local function step(length)
      if length then x, y = all_x:narrow(1, 1, length), all_y:narrow(1, 1, length * all_y:size(1) / all_x:size(1)) end
      optimiser(evaluate, weights, state)
   end
   return { step = step, parameters = weights:nElement(), kept = { net, criterion, state, all_x, all_y } }
end

---@param net nn.Module
---@param pass fun()
---@return bench.Workload
local function waited(net, pass)
   net:type(FLOAT)
   local function step()
      pass()
      networks.wait()
   end
   return { step = step, parameters = net:getParameters():nElement() }
end

---@param net nn.Module
---@param x Tensor
---@return bench.Workload
local function inference(net, x)
   net:evaluate()
   return waited(net, function() net:forward(x) end)
end

---@param batch integer
---@return bench.Workload
function networks.mlp(batch)
   local net = chain(nn.Linear(784, 512), relu(), nn.Dropout(0.2), nn.Linear(512, 512), relu(), nn.Linear(512, 10),
      nn.LogSoftMax())
   return training(net, nn.ClassNLLCriterion(), random(batch, 784), labels(10, batch), optim.adam)
end

---@param batch integer
---@return bench.Workload
function networks.lenet(batch)
   local net = chain(conv(1, 32, 5), nn.Tanh(), pool(), conv(32, 64, 5), nn.Tanh(), pool(),
      nn.View(1600):setNumInputDims(3), nn.Linear(1600, 200), nn.Tanh(), nn.Linear(200, 10))
   return training(net, nn.CrossEntropyCriterion(), random(batch, 1, 32, 32), labels(10, batch), optim.sgd)
end

---Appends a convolution and its normalisation.
---@param net nn.Sequential
---@param shape integer[] inputs, outputs, side and stride
---@return nn.Sequential net
local function add_unit(net, shape)
   local inputs, outputs, side, stride = unpack(shape)
   return net:add(conv(inputs, outputs, side, stride, (side - 1) / 2):noBias()):add(norm(outputs))
end

---@param net nn.Sequential the stem
---@param widths integer[]
---@param depths integer[]
---@param expansion integer
---@param side integer of the last planes
---@param classes integer
---@return nn.Sequential net
local function resnet(net, widths, depths, expansion, side, classes)
   local have = widths[1]
   for stage, width in ipairs(widths) do
      for block = 1, depths[stage] do
         local stride, out, body = stage > 1 and block == 1 and 2 or 1, width * expansion, nn.Sequential()
         local shapes = expansion == 1 and { { have, out, 3, stride }, { out, out, 3, 1 } }
            or { { have, width, 1, 1 }, { width, width, 3, stride }, { width, out, 1, 1 } }
         for i, shape in ipairs(shapes) do
            add_unit(body, shape)
            if i < #shapes then body:add(relu()) end
         end
         local shortcut = have == out and nn.Identity() or add_unit(chain(), { have, out, 1, stride })
         net:add(chain(nn.ConcatTable():add(body):add(shortcut), nn.CAddTable(true))):add(relu())
         have = out
      end
   end
   net:add(nn.SpatialAveragePooling(side, side, 1, 1)):add(nn.View(have):setNumInputDims(3))
   return net:add(nn.Linear(have, classes))
end

---@return nn.Sequential
local function resnet50()
   local stem = add_unit(chain(), { 3, 64, 7, 2 }):add(relu()):add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
   return resnet(stem, { 64, 128, 256, 512 }, { 3, 4, 6, 3 }, 4, 7, 1000)
end

---@param net nn.Sequential
---@param batch integer
---@param side integer
---@param classes integer
---@param class? string
---@return bench.Workload
local function classifier(net, batch, side, classes, class)
   net:get(1).gradInput = nil -- Torch7's way to skip the picture's gradient, which PyTorch does not compute either
   local x, y = random(batch, 3, side, side), labels(classes, batch)
   return training(net, nn.CrossEntropyCriterion(), x, y, optim.sgd, class)
end

---@param batch integer
---@return bench.Workload
function networks.resnet20(batch)
   local stem = add_unit(chain(), { 3, 16, 3, 1 }):add(relu())
   return classifier(resnet(stem, { 16, 32, 64 }, { 3, 3, 3 }, 1, 8, 10), batch, 32, 10)
end

---@param batch integer
---@param class? string
---@return bench.Workload
function networks.resnet50(batch, class) return classifier(resnet50(), batch, 224, 1000, class) end

---@param batch integer
---@return bench.Workload
function networks.resnet50_inference(batch) return inference(resnet50(), random(batch, 3, 224, 224)) end

---A generator trained through a discriminator.
---@param batch integer
---@return bench.Workload
function networks.dcgan(batch)
   local net = chain(deconv(100, 512, 4, 1, 0), norm(512), relu())
   for _, c in ipairs { 256, 128, 64 } do net:add(deconv(c * 2, c, 4, 2, 1)):add(norm(c)):add(relu()) end
   net:add(deconv(64, 3, 4, 2, 1)):add(nn.Tanh()):add(conv(3, 64, 4, 2, 1)):add(leaky())
   for _, c in ipairs { 64, 128, 256 } do net:add(conv(c, c * 2, 4, 2, 1)):add(norm(c * 2)):add(leaky()) end
   net:add(conv(512, 1, 4)):add(nn.Sigmoid()):add(nn.View(1):setNumInputDims(3))
   return training(net, nn.BCECriterion(), random(batch, 100, 1, 1), random(batch, 1):fill(1), optim.adam)
end

---@param side integer
---@return bench.Workload
function networks.unet(side)
   local widths, input = { 64, 128, 256, 512, 512, 512 }, nn.Identity()()
   local down = { conv(3, 64, 4, 2, 1)(input) }
   for i = 2, #widths do
      down[i] = down[i - 1] - nn.LeakyReLU(0.2) - conv(widths[i - 1], widths[i], 4, 2, 1) - norm(widths[i])
   end
   local up, have = down[#widths], 512
   for i = #widths - 1, 1, -1 do
      up = nn.JoinTable(2) { up - nn.ReLU() - deconv(have, widths[i], 4, 2, 1) - norm(widths[i]), down[i] }
      have = widths[i] * 2
   end
   local net = nn.gModule({ input }, { up - nn.ReLU() - deconv(have, 3, 4, 2, 1) - nn.Tanh() })
   return training(net, nn.AbsCriterion(), random(1, 3, side, side), random(1, 3, side, side), optim.adam)
end

---The gradient of an image through VGG-19, as far as relu5_1.
---@param side integer
---@return bench.Workload
function networks.vgg(side)
   local net, have = nn.Sequential(), 3
   for _, c in ipairs { 64, 64, 0, 128, 128, 0, 256, 256, 256, 256, 0, 512, 512, 512, 512, 0, 512 } do
      if c == 0 then net:add(pool()) else net:add(conv(have, c, 3, 1, 1)):add(relu()); have = c end
   end
   local x, dy = random(1, 3, side, side), random(1, 512, math.floor(side / 16), math.floor(side / 16))
   return waited(net, function()
      net:forward(x)
      net:updateGradInput(x, dy)
   end)
end

---@param side integer
---@return bench.Workload
function networks.upscaler(side)
   local net, have = nn.Sequential(), 3
   for _, c in ipairs { 16, 32, 64, 128, 128, 256 } do net:add(conv(have, c, 3)):add(leaky()); have = c end
   return inference(net:add(deconv(256, 3, 4, 2, 3)), random(1, 3, side, side))
end

---One time step of two LSTM layers: from `{word, c1, h1, c2, h2}` to `{c1, h1, c2, h2, scores}`.
---@param words integer
---@param width integer
---@return nn.gModule
local function lstm_cells(words, width)
   local inputs, outputs = { nn.Identity()() }, {}
   local x = nn.LookupTable(words, width)(inputs[1])
   for layer = 1, 2 do
      local c, h = nn.Identity()(), nn.Identity()()
      local sums = nn.CAddTable() { nn.Linear(width, 4 * width)(x), nn.Linear(width, 4 * width)(h) }
      local i, f, o, g = nn.SplitTable(2)(nn.Reshape(4, width, true)(sums)):split(4)
      local kept, added = nn.CMulTable() { nn.Sigmoid()(f), c }, nn.CMulTable() { nn.Sigmoid()(i), nn.Tanh()(g) }
      local cell = nn.CAddTable() { kept, added }
      x = nn.CMulTable() { nn.Sigmoid()(o), nn.Tanh()(cell) }
      inputs[2 * layer], inputs[2 * layer + 1], outputs[2 * layer - 1], outputs[2 * layer] = c, h, cell, x
   end
   outputs[5] = nn.LogSoftMax()(nn.Linear(width, words)(x))
   return nn.gModule(inputs, outputs)
end

---Two LSTM layers from nngraph nodes, one clone for each of 50 time steps.
---@param batch integer
---@return bench.Workload
function networks.unrolled(batch)
   local WORDS, WIDTH, LONGEST = 65, 128, 50
   local net = lstm_cells(WORDS, WIDTH)
   net:type(FLOAT)
   local weights, gradient = net:getParameters()
   local nets, criteria, state, length = {}, {}, { learningRate = 1e-3 }, LONGEST
   for t = 1, LONGEST do
      nets[t], criteria[t] = net:clone('weight', 'bias', 'gradWeight', 'gradBias'), nn.ClassNLLCriterion():type(FLOAT)
   end
   local text, z = labels(WORDS, LONGEST + 1, batch), random(batch, WIDTH):zero()
   local function evaluate()
      gradient:zero()
      local given, out, loss = {}, { z, z, z, z }, 0
      for t = 1, length do
         given[t] = { text[t], out[1], out[2], out[3], out[4] }
         out = nets[t]:forward(given[t])
         loss = loss + criteria[t]:forward(out[5], text[t + 1])
      end
      local d = { nil, z, z, z, z }
      for t = length, 1, -1 do
         local of_scores = criteria[t]:backward(nets[t].output[5], text[t + 1])
         d = nets[t]:backward(given[t], { d[2], d[3], d[4], d[5], of_scores })
      end
      return loss, gradient:div(length):clamp(-5, 5)
   end
   local function step(steps)
      length = steps or LONGEST
      optim.rmsprop(evaluate, weights, state)
   end
   return { step = step, parameters = weights:nElement() }
end

---cuDNN's LSTM over 35 time steps.
---@param batch integer
---@return bench.Workload
function networks.recurrent(batch)
   local net = chain(nn.LookupTable(10000, 512), layers.LSTM(512, 512, 2), nn.View(-1, 512), nn.Linear(512, 10000))
   return training(net, nn.CrossEntropyCriterion(), labels(10000, 35, batch), labels(10000, 35 * batch), optim.sgd)
end

return networks
