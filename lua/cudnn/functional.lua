-- The passes of layers as functions, which write to tensors that they are given. None reads its first argument.
local check = require 'nn.check'
local native = require 'nn.native'
local precision = require 'nn.precision'
local search = require 'cudnn.search'

local functional = {}
cudnn.functional = functional

---What scripts give the functions of `cudnn.functional` first. They always use the current stream.
---@return nil
function cudnn.getHandle() return nil end

---`total = kept * total + scale * gradient`.
---@param total Tensor
---@param gradient Tensor
---@param scale? number
---@param kept? number
local function accumulate(total, gradient, scale, kept)
   if kept == 0 then total:zero() elseif kept and kept ~= 1 then total:mul(kept) end
   total:add(scale or 1, gradient)
end

---@param bias Tensor
---@param pictures Tensor
---@return Tensor batch
---@return Tensor bias with four dimensions
local function by_planes(bias, pictures)
   local batch =
      check.tensor(pictures, 'the pictures', 3, 4) == 4 and pictures or nn.utils.addSingletonDimension(pictures)
   return batch, check.shaped(bias, 'the bias', batch, { 1, batch:size(2), 1, 1 })
end

---Adds a bias to each plane of a picture or a batch.
---@param handle any
---@param bias Tensor
---@param output Tensor
function functional.bias2D_updateOutput(handle, bias, output)
   local batch, biases = by_planes(bias, output)
   batch:add(biases:expandAs(batch))
end

---Adds the gradient of such a bias to `gradBias`.
---@param handle any
---@param gradOutput Tensor
---@param gradBias Tensor
---@param scale? number of the gradient
---@param kept? number of what `gradBias` held
function functional.bias2D_accGradParameters(handle, gradOutput, gradBias, scale, kept)
   local batch = precision.widen((by_planes(gradBias, gradOutput)))
   accumulate(gradBias, batch:sum(4):sum(3):sum(1):typeAs(gradBias), scale, kept)
end

---@param weight Tensor
---@param dH integer
---@param dW integer
---@param padH? integer
---@param padW? integer
---@return any ... the last arguments of the native functions
local function geometry(weight, dH, dW, padH, padW)
   check.tensor(weight, 'the weight', 4)
   return 'plain', search(functional,
      'fmode'), 1, weight:size(3), dH, padH or 0, 1, 0, weight:size(4), dW, padW or 0, 1, 0
end

---Convolves, without a bias.
---@param handle any
---@param input Tensor
---@param weight Tensor
---@param output Tensor
---@param ... integer dH, dW, padH and padW
function functional.Convolution2D_updateOutput(handle, input, weight, output, ...)
   native.convolution(output, input, weight, nil, geometry(weight, ...))
end

---Sets `gradInput` to the gradient of a convolution's input.
---@param handle any
---@param input Tensor
---@param weight Tensor
---@param output Tensor
---@param gradOutput Tensor
---@param gradInput Tensor
---@param ... integer dH, dW, padH and padW
function functional.Convolution2D_updateGradInput(handle, input, weight, output, gradOutput, gradInput, ...)
   native.convolution_grad_input(gradInput, input, gradOutput, weight, geometry(weight, ...))
end

---Adds the gradient of a convolution's weight to `gradWeight`.
---@param handle any
---@param input Tensor
---@param gradWeight Tensor
---@param gradOutput Tensor
---@param ... number dH, dW, padH and padW, and then `scale` and `kept` as for the bias
function functional.Convolution2D_accGradParameters(handle, input, gradWeight, gradOutput, ...)
   local gradient = gradWeight:clone():zero()
   native.convolution_accumulate(input, gradOutput, gradWeight, gradient, 1, nil, geometry(gradWeight, ...))
   accumulate(gradWeight, gradient, select(5, ...))
end

---Both passes of a layer that has no parameters. After their tensors, they take the arguments of `make`.
---@param make fun(...): nn.Module
---@return table<string, function>
local function passes_of(make)
   return {
      ---The forward pass of the layer in its name.
      ---@param handle any
      ---@param input Tensor
      ---@param output Tensor
      ---@param ... any for pooling: kH, kW, dH, dW, padH, padW and ceil_mode
      updateOutput = function(handle, input, output, ...)
         local layer = make(...)
         layer.output = output
         layer:updateOutput(input)
      end,
      ---The backward pass of the layer in its name.
      ---@param handle any
      ---@param input Tensor
      ---@param output Tensor
      ---@param gradOutput Tensor
      ---@param gradInput Tensor
      ---@param ... any as for the forward pass
      updateGradInput = function(handle, input, output, gradOutput, gradInput, ...)
         local layer = make(...)
         layer.output, layer.gradInput = output, gradInput
         layer:updateGradInput(input, gradOutput)
      end,
   }
end

---@param class string
---@param counts_padding? boolean
---@return table<string, function>
local function pooling(class, counts_padding)
   return passes_of(function(kH, kW, dH, dW, padH, padW, ceil_mode)
      local layer = cudnn[class](kW, kH, dW, dH, padW, padH)
      layer.ceil_mode, layer.count_include_pad, layer.train = ceil_mode or false, counts_padding, false
      return layer
   end)
end

local PASSES = {
   MaxPooling2D = pooling('SpatialMaxPooling'), AveragePooling2D = pooling('SpatialAveragePooling', true),
}
for _, name in ipairs { 'ReLU', 'Tanh', 'Sigmoid', 'SoftMax', 'LogSoftMax' } do
   PASSES[name] = passes_of(function() return cudnn[name]() end)
end

local MODES = {
   CUDNN_POOLING_MAX = PASSES.MaxPooling2D,
   CUDNN_POOLING_AVERAGE = PASSES.AveragePooling2D,
   CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING = PASSES.AveragePooling2D,
   CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING = pooling('SpatialAveragePooling', false),
}

for _, pass in ipairs { 'updateOutput', 'updateGradInput' } do
   for name, passes in pairs(PASSES) do functional[name .. '_' .. pass] = passes[pass] end
   ---The pass of pooling in its name.
   ---@param handle any
   ---@param mode string such as 'CUDNN_POOLING_MAX'
   ---@param ... any as for `MaxPooling2D`, after the handle
   functional['Pooling_' .. pass] = function(handle, mode, ...)
      check.that(MODES[mode], '%s is no mode of pooling', mode)
      return MODES[mode][pass](handle, ...)
   end
end
