-- train_digits.lua for several cards or machines: each process takes its share of every batch.
-- usage: [torchrun --nproc-per-node N --no-python] rcutorch examples/train_distributed.lua [-help]
local rcutorch = require 'rcutorch'
local optim = require 'optim'
local xlua = require 'xlua'
local distributed = require('rcutorch.distributed').init()
require 'cunn'

local SIDE, DIGITS, TRAINING_IMAGES, BATCH = 8, 10, 1500, 50

local command = torch.CmdLine()
command:text 'Trains a convolutional network on handwritten digits.'
command:option('-epochs', 10, 'how often to go through the training images')
command:option('-out', 'digits', 'the folder for the log, its plot and the network')
command:option('-seed', 1, 'the seed of the weights and of the order')
local options = command:parse(arg)
torch.manualSeed(options.seed)

local digits = rcutorch.loadnpy(paths.thisfile 'data/digits.npy'):cuda()
local images = (digits:narrow(2, 1, SIDE * SIDE) / 16):view(-1, 1, SIDE, SIDE)
local classes = digits:select(2, SIDE * SIDE + 1) + 1
local unseen = { { TRAINING_IMAGES + 1, digits:size(1) } }

local net = nn.Sequential()
for _, planes in ipairs { { 1, 16 }, { 16, 32 } } do
   net:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1)):add(nn.SpatialBatchNormalization(planes[2]))
   net:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
end
net:add(nn.View(-1):setNumInputDims(3)):add(nn.Linear(32 * (SIDE / 4) ^ 2, DIGITS)):cuda()
local criterion = nn.CrossEntropyCriterion():cuda()
local weights, gradient = net:getParameters()
local adam = { learningRate = 5e-3 }

---@return number loss the mean over the batches
local function train_epoch()
   net:training()
   local batches, total = torch.randperm(TRAINING_IMAGES):cudaLong():split(BATCH), 0
   for number, batch in ipairs(batches) do
      local own, scale = distributed.share(batch)
      local x, y = images:index(1, own), classes:index(1, own)
      local _, losses = optim.adam(function()
         gradient:zero()
         local loss = criterion:forward(net:forward(x), y)
         distributed.backward(net, x, criterion:backward(net.output, y), scale)
         return loss, gradient
      end, weights, adam)
      total = total + losses[1]
      if distributed.rank == 0 then xlua.progress(number, #batches) end
   end
   return total / #batches
end

-- The first process reports and saves, and the others only train.
if distributed.rank > 0 then
   for _ = 1, options.epochs do train_epoch() end
   return
end

print('device: ' .. (rcutorch.backend() == 'cuda' and cutorch.getDeviceProperties(1).name or 'host (no GPU in use)'))
local log = optim.Logger(options.out .. '/loss'):setNames { 'training images', 'unseen images' }:style { '+-', '+-' }
local confusion = optim.ConfusionMatrix(torch.range(0, DIGITS - 1):totable())
for epoch = 1, options.epochs do
   local loss = train_epoch()
   net:evaluate()
   local unseen_loss = criterion:forward(net:forward(images[unseen]), classes[unseen])
   confusion:zero()
   confusion:batchAdd(net.output, classes[unseen])
   confusion:updateValids()
   log:add { loss, unseen_loss }
   print(('epoch %d: loss %.4f, and %.1f%% of unseen images right'):format(epoch, loss, 100 * confusion.totalValid))
end
print(confusion)
print('the loss is plotted in', log:plot())
torch.save(options.out .. '/network.t7', net:clearState())
print('the network is in', options.out .. '/network.t7')
