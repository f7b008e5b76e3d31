-- ResNet-18 (He et al., "Deep Residual Learning for Image Recognition", 2015), from weights under timm's names.
local cudnn = require 'cudnn'

local STAGES, BLOCKS = 4, 2

---@param weights table<string, Tensor>
---@return nn.Sequential net from a batch of normalised pictures to their logits, in floats on the host
return function(weights)
   ---@param name string
   ---@return Tensor
   local function tensor(name) return weights[name] or error('this is no ResNet-18: it lacks ' .. name, 0) end
   for name in pairs(weights) do
      local is_deeper = name:find '^layer%d%.%d%.conv3' or tonumber(name:match '^layer%d%.(%d+)' or 0) >= BLOCKS
      if is_deeper then error('this is no ResNet-18: it has ' .. name, 0) end
   end

   ---@param layer any
   ---@param prefix string
   ---@return nn.Module layer
   local function loaded(layer, prefix)
      for _, field in ipairs { 'weight', 'bias', 'running_mean', 'running_var' } do
         if layer[field] then layer[field]:copy(tensor(prefix .. '.' .. field)) end
      end
      return layer
   end

   ---A convolution and its normalisation.
   ---@param convolution string
   ---@param normalisation string
   ---@param stride integer
   ---@return nn.Sequential
   local function unit(convolution, normalisation, stride)
      local outputs, inputs, side = unpack(tensor(convolution .. '.weight'):size():totable())
      local pad = (side - 1) / 2
      local layer = cudnn.SpatialConvolution(inputs, outputs, side, side, stride, stride, pad, pad):noBias()
      return nn.Sequential():add(loaded(layer, convolution))
         :add(loaded(nn.SpatialBatchNormalization(outputs), normalisation))
   end

   local net = unit('conv1', 'bn1', 2):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
   for stage = 1, STAGES do
      for block = 0, BLOCKS - 1 do
         local name, stride = ('layer%d.%d.'):format(stage, block), stage > 1 and block == 0 and 2 or 1
         local residual = unit(name .. 'conv1', name .. 'bn1', stride):add(nn.ReLU(true))
            :add(unit(name .. 'conv2', name .. 'bn2', 1))
         local shortcut = stride == 1 and nn.Identity() or unit(name .. 'downsample.0', name .. 'downsample.1', stride)
         net:add(nn.ConcatTable():add(residual):add(shortcut)):add(nn.CAddTable(true)):add(nn.ReLU(true))
      end
   end
   local classes, features = unpack(tensor('fc.weight'):size():totable())
   net:add(nn.SpatialAdaptiveAveragePooling(1, 1)):add(nn.View(features):setNumInputDims(3))
   net:add(loaded(nn.Linear(features, classes), 'fc')):float():evaluate()
   return net
end
