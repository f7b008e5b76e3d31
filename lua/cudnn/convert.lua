-- Changing a network's layers between nn's classes and cudnn's.
local check = require 'nn.check'

---The classes that both packages have.
local TWINS = {
   'SpatialConvolution', 'SpatialFullConvolution', 'VolumetricConvolution', 'VolumetricFullConvolution',
   'SpatialMaxPooling', 'SpatialAveragePooling', 'VolumetricMaxPooling', 'VolumetricAveragePooling',
   'BatchNormalization', 'SpatialBatchNormalization', 'VolumetricBatchNormalization', 'SpatialCrossMapLRN',
   'ReLU', 'Tanh', 'Sigmoid', 'SoftMax', 'LogSoftMax',
}

---For each package, the name there of each class that can be converted to it.
local NAMES = {
   nn = { ['inn.SpatialCrossResponseNormalization'] = 'SpatialCrossMapLRN' },
   cudnn = { ['inn.SpatialCrossResponseNormalization'] = 'SpatialCrossMapLRN' },
}
for _, name in ipairs(TWINS) do NAMES.nn['cudnn.' .. name], NAMES.cudnn['nn.' .. name] = name, name end
-- Only cudnn.torch's last branches have these, so converting makes none: the checkpoint might not load in Torch7.
for _, name in ipairs { 'SpatialDilatedConvolution', 'VolumetricDilatedConvolution' } do
   NAMES.nn['cudnn.' .. name] = name
end
for _, names in pairs(NAMES) do names['nn.SpatialConvolutionMM'] = 'SpatialConvolution' end

local function by_channel(layer) layer.mode = 'CUDNN_SOFTMAX_MODE_CHANNEL' end

---What each class needs of the fields to compute the same, where the other package's defaults differ.
local ADAPTERS = {
   ['nn.ReLU'] = function(layer) layer.threshold, layer.val = 0, 0 end,
   ['nn.SpatialAveragePooling'] = function(layer)
      layer.divide, layer.count_include_pad = layer.divide ~= false, layer.count_include_pad ~= false
   end,
   ['cudnn.SpatialAveragePooling'] = function(layer) layer.divide = layer.divide or false end,
   ['cudnn.SoftMax'] = by_channel,
   ['cudnn.LogSoftMax'] = by_channel,
}

---Replaces the layers of a network or a graph by their twins in a package. The twins share their tensors.
---@param net nn.Module
---@param destination table `nn` or `cudnn`
---@param is_excluded? fun(layer: nn.Module): boolean
---@return nn.Module net or its twin
function cudnn.convert(net, destination, is_excluded)
   check.that(destination == nn or destination == cudnn, 'convert: nn or cudnn expected, got %s', destination)
   local package_name, twins = destination == nn and 'nn' or 'cudnn', {}
   -- An unpooling reads the positions that its own pooling found, so that one stays.
   net:apply(function(layer)
      if torch.type(layer):find '^nn%.%a+MaxUnpooling$' then twins[layer.pooling] = layer.pooling end
   end)
   return net:replace(function(layer)
      local name = NAMES[package_name][torch.typename(layer)]
      if is_excluded and is_excluded(layer) or not name then return layer end
      -- A layer that is in the network twice stays one layer.
      if not twins[layer] then
         local class, twin = package_name .. '.' .. name, {}
         for key, value in pairs(layer) do twin[key] = value end
         if ADAPTERS[class] then ADAPTERS[class](twin) end
         twins[layer] = torch.setmetatable(twin, class)
      end
      return twins[layer]
   end)
end
