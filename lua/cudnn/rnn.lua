local check = require 'nn.check'
local native = require 'nn.native'
local packing = require 'cudnn.packing'
local utils = require 'nn.utils'

---A recurrent network of several layers, for `steps x batch x inputSize`, or a packed `{rows, batchSizes}`. It starts
---from `hiddenInput` and `cellInput`, or zeros, and leaves its last states in `hiddenOutput` and `cellOutput`. Its
---tensors start as CudaTensors. This class has ReLU cells.
---@class cudnn.RNN: nn.Module
---@field inputSize integer
---@field hiddenSize integer
---@field numLayers integer
---@field numDirections integer
---@field mode 'CUDNN_RNN_RELU'|'CUDNN_RNN_TANH'|'CUDNN_LSTM'|'CUDNN_GRU' call `reset` after changing any of these three
---@field bidirectional 'CUDNN_UNIDIRECTIONAL'|'CUDNN_BIDIRECTIONAL'
---@field inputMode 'CUDNN_LINEAR_INPUT'|'CUDNN_SKIP_INPUT' the second adds the input to the first gates as it is
---@field batchFirst boolean
---@field dropout number
---@field seed integer of dropout's masks
---@field rememberStates boolean
---@field hiddenOutput Tensor
---@field cellOutput Tensor
---@field gradHiddenInput Tensor
---@field gradCellInput Tensor
---@field hiddenInput? Tensor `numLayers * numDirections x batch x hiddenSize`, as all the states are
---@field cellInput? Tensor
---@field gradHiddenOutput? Tensor added by `backward` to the gradient of the last state
---@field gradCellOutput? Tensor
local RNN, parent = torch.class('cudnn.RNN', 'nn.Module')

---The matrices of each direction of a layer.
RNN.linearLayers = { CUDNN_RNN_RELU = 2, CUDNN_RNN_TANH = 2, CUDNN_GRU = 6, CUDNN_LSTM = 8 }

local TENSORS = {
   'output', 'gradInput', 'weight', 'gradWeight', 'reserve',
   'hiddenOutput', 'cellOutput', 'gradHiddenInput', 'gradCellInput',
}
local SETTINGS = {
   'mode', 'inputMode', 'bidirectional', 'inputSize', 'hiddenSize', 'numLayers', 'seed',
   'hiddenInput', 'cellInput', 'gradHiddenOutput', 'gradCellOutput',
}
local STATES = { hiddenInput = 'hiddenOutput', cellInput = 'cellOutput' }

---What each layer's last forward pass has left, which is in no checkpoint or copy.
---@class cudnn.Pass
---@field stage 'inferred'|'trained'|'differentiated' the reserve serves one backward pass, after training
---@field initial table<string, Tensor> copies of initial states that the pass overwrote
---@field dropout number
---@field noise Tensor dropout's generator
---@field earlier_noise Tensor a copy of it from before the pass

---@type table<cudnn.RNN, cudnn.Pass>
local passes = setmetatable({}, { __mode = 'k' })

---@param layer table
---@param mode string
---@param directions integer
---@param inputSize integer
---@param hiddenSize integer
---@param numLayers integer
---@param batchFirst? boolean
---@param dropout? number
---@param rememberStates? boolean
local function construct(layer, mode, directions, inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
   parent.__init(layer)
   layer.inputSize = check.integer(inputSize, 'inputSize', 1)
   layer.hiddenSize = check.integer(hiddenSize, 'hiddenSize', 1)
   layer.numLayers, layer.numDirections = check.integer(numLayers, 'numLayers', 1), directions
   layer.bidirectional = directions == 2 and 'CUDNN_BIDIRECTIONAL' or 'CUDNN_UNIDIRECTIONAL'
   layer.mode, layer.inputMode, layer.datatype = mode, 'CUDNN_LINEAR_INPUT', 'CUDNN_DATA_FLOAT'
   layer.batchFirst, layer.rememberStates = batchFirst or false, rememberStates or false
   layer.dropout, layer.seed, layer.sync, layer.train = dropout or 0, 0x01234567, true, true
   layer.seqLength, layer.miniBatch, layer.inputPacked = 1, 1, false
   for _, name in ipairs(TENSORS) do layer[name] = torch.CudaTensor() end
   layer._type = 'torch.CudaTensor'
   layer:reset()
end

---@param inputSize integer
---@param hiddenSize integer
---@param numLayers integer
---@param batchFirst? boolean whether input and output are `batch x steps x features`
---@param dropout? number the chance of dropping an output of a layer but the last, in training
---@param rememberStates? boolean whether each `forward` starts from the states that the last one left
function RNN:__init(inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
   construct(self, 'CUDNN_RNN_RELU', 1, inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
end

function RNN:reset(bound)
   local offsets = native.recurrent_offsets(self)
   bound = bound or (1 / math.sqrt(self.hiddenSize))
   self.weight:resize(offsets[#offsets]):uniform(-bound, bound)
   if self.gradWeight then self.gradWeight:resizeAs(self.weight):zero() end
   self:resetDropoutDescriptor()
   return self
end

---A view with the steps first, or back again.
---@param layer cudnn.RNN
---@param x Tensor
---@return Tensor
local function turned(layer, x) return layer.batchFirst and x:dim() == 3 and x:transpose(1, 2) or x end

---@param layer cudnn.RNN
---@param input Tensor|table
---@param pass cudnn.Pass
---@return Tensor rows
---@return table settings for the native functions
local function problem(layer, input, pass)
   ---@type table<string, any>
   local settings = { dropout = pass.dropout }
   for _, name in ipairs(SETTINGS) do settings[name] = pass.initial[name] or layer[name] end
   if torch.type(input) == 'table' then
      check.list(input, 'a packed input', 2)
      input, settings.batchSizes = input[1], input[2]
   end
   check.tensor(check.class(input, 'input', layer.weight), 'input', settings.batchSizes and 2 or 3)
   return turned(layer, input), settings
end

---@param layer cudnn.RNN
---@return cudnn.Pass pass that has yet to run
local function new_pass(layer)
   local class = torch.type(layer.weight):find '^torch%.Cuda' and 'CudaByteTensor' or 'ByteTensor'
   if torch.type(layer.dropoutStates) ~= 'torch.' .. class then layer.dropoutStates = torch[class]() end
   local noise, dropout = layer.dropoutStates, layer.train ~= false and layer.dropout or 0
   local earlier_noise = dropout == 0 and noise.new() or noise:clone()
   return { stage = 'inferred', initial = {}, dropout = dropout, noise = noise, earlier_noise = earlier_noise }
end

---@param layer cudnn.RNN
---@param rows Tensor
---@param settings table
---@param pass cudnn.Pass
---@param training boolean
local function run(layer, rows, settings, pass, training)
   local output, hidden, cell = turned(layer, layer.output), layer.hiddenOutput, layer.cellOutput
   native.recur(output, hidden, cell, layer.reserve, pass.noise, rows, layer.weight, settings, training)
   layer.output:set(turned(layer, output))
   pass.stage, passes[layer] = training and 'trained' or 'inferred', pass
end

function RNN:updateOutput(input)
   local pass = new_pass(self)
   local rows, settings = problem(self, input, pass)
   local batches = settings.batchSizes
   local batch = type(batches) == 'table' and batches[1] or rows:size(2)
   for first, last in pairs(STATES) do
      if self.rememberStates then
         settings[first] = self[last]:dim() == 3 and self[last]:size(2) == batch and self[last]:clone() or nil
      elseif torch.type(self[first]) == torch.type(self[last]) and self[first]:isSetTo(self[last]) then
         pass.initial[first] = self[first]:clone()
      end
   end
   run(self, rows, settings, pass, self.train ~= false)
   self.hiddenInput, self.cellInput = settings.hiddenInput, settings.cellInput
   self.seqLength, self.miniBatch, self.inputPacked = batches and #batches or rows:size(1), batch, batches ~= nil
   return self.output
end

---@param layer cudnn.RNN
---@param input Tensor|table
---@param gradOutput Tensor
---@param gradInput Tensor
local function differentiate(layer, input, gradOutput, gradInput)
   local pass = passes[layer] or new_pass(layer)
   local rows, settings = problem(layer, input, pass)
   if pass.stage ~= 'trained' then
      -- Without a fresh reserve, the forward pass is repeated with the masks that it had.
      pass.noise = pass.earlier_noise:clone()
      run(layer, rows, settings, pass, true)
   end
   gradOutput = turned(layer, check.shaped(gradOutput, 'gradOutput', layer.output))
   local gradient = turned(layer, gradInput)
   native.recur_grad_input(gradient, layer.gradHiddenInput, layer.gradCellInput, layer.reserve, pass.noise,
      rows, layer.weight, settings, turned(layer, layer.output), gradOutput)
   gradInput:set(turned(layer, gradient))
   pass.stage = 'differentiated'
end

function RNN:updateGradInput(input, gradOutput)
   differentiate(self, input, gradOutput, self.gradInput or self.weight.new())
   return self.gradInput
end

function RNN:accGradParameters(input, gradOutput, scale)
   if not self.gradWeight then return end
   if not passes[self] or passes[self].stage ~= 'differentiated' then
      differentiate(self, input, gradOutput, self.weight.new())
   end
   local pass = passes[self]
   local rows, settings = problem(self, input, pass)
   local output = turned(self, self.output)
   check.count(gradOutput, 'gradOutput', output)
   native.recur_accumulate(self.gradWeight, self.reserve, pass.noise, rows, self.weight, settings, output, scale or 1)
end

---Forgets the states, so that the next `forward` starts from zeros.
function RNN:resetStates()
   self.hiddenInput, self.cellInput, self.gradHiddenOutput, self.gradCellOutput = nil, nil, nil, nil
   self.hiddenOutput:zero()
   self.cellOutput:zero()
end

---@param layer cudnn.RNN
---@param first integer of the four parts that each direction of a layer has in the weight
---@return Tensor[][]
local function views(layer, first)
   local offsets, gates, units = native.recurrent_offsets(layer), layer.linearLayers[layer.mode] / 2, {}
   local count = offsets[#offsets]
   local weight = check.count(layer.weight, 'weight', layer.weight, count):view(count)
   for unit = 1, (#offsets - 1) / 4 do
      local start, middle = unpack(offsets, 4 * (unit - 1) + first)
      local of_input, of_state = (middle - start) / gates, layer.hiddenSize ^ (first == 1 and 2 or 1)
      units[unit] = {}
      for part = 1, 2 * gates do
         local length = part <= gates and of_input or of_state
         units[unit][part] = length > 0 and weight:narrow(1, start + 1, length) or weight.new()
         start = start + length
      end
   end
   return units
end

---For each direction of each layer, flat views of its matrices in `weight`:
---the input's for each gate, then the state's.
---@return Tensor[][]
function RNN:weights() return views(self, 1) end

---As `weights`, for the biases.
---@return Tensor[][]
function RNN:biases() return views(self, 3) end

---Packs sequences of different lengths, for `forward`.
---@param input Tensor `steps x batch x ...`, with the longest sequence first
---@param lengths integer[]
---@param batchFirst? boolean
---@return {[1]: Tensor, [2]: integer[]} packed the rows of each step in turn, and how many each step has
function RNN:packPaddedSequence(input, lengths, batchFirst) return packing.pack(input, lengths, batchFirst) end

---Undoes `packPaddedSequence`, with zeros past the end of each sequence.
---@param packed {[1]: Tensor, [2]: integer[]}
---@param batchFirst? boolean
---@return Tensor padded
---@return integer[] lengths
function RNN:padPackedSequence(packed, batchFirst) return packing.pad(packed, batchFirst) end

---Starts dropout's masks again from the field `seed`.
function RNN:resetDropoutDescriptor() self.dropoutStates = nil end

---Sets the field `sync`. Work on a card is in order without it, so no pass waits.
---@param sync boolean
function RNN:setSync(sync) self.sync = sync end

-- Descriptors follow the fields at each call, so there are none to renew.
for _, name in ipairs {
   'clearDesc', 'resetRNNDescriptor', 'resetWeightDescriptor', 'resetInputDescriptor', 'resetOutputDescriptor',
   'resetHiddenDescriptors', 'resetCellDescriptors',
} do
   RNN[name] = function() end
end

function RNN:type(class, cache)
   if class then passes[self], self.dropoutStates, self.reserve = nil, nil, self.reserve.new() end
   return parent.type(self, class, cache)
end

function RNN:read(file)
   parent.read(self, file)
   self.dropoutStates = nil
end

function RNN:clearState()
   passes[self], self.dropoutStates = nil, nil
   return parent.clearState(utils.clear(self, 'reserve', '_input', '_gradOutput'))
end

---@param name string
---@param mode string
---@param directions integer
local function define(name, mode, directions)
   torch.class(name, 'cudnn.RNN').__init = function(self, ...) construct(self, mode, directions, ...) end
end

---As `cudnn.RNN`, with the same arguments.
---@class cudnn.RNNReLU: cudnn.RNN
define('cudnn.RNNReLU', 'CUDNN_RNN_RELU', 1)

---As `cudnn.RNN`, with tanh cells.
---@class cudnn.RNNTanh: cudnn.RNN
define('cudnn.RNNTanh', 'CUDNN_RNN_TANH', 1)

---As `cudnn.RNN`, with LSTM cells. The gates are input, forget, candidate and output.
---@class cudnn.LSTM: cudnn.RNN
define('cudnn.LSTM', 'CUDNN_LSTM', 1)

---As `cudnn.RNN`, with GRU cells. The gates are reset, update and candidate.
---@class cudnn.GRU: cudnn.RNN
define('cudnn.GRU', 'CUDNN_GRU', 1)

---As `cudnn.LSTM`, in both directions. The output has the features of the forward one first.
---@class cudnn.BLSTM: cudnn.RNN
define('cudnn.BLSTM', 'CUDNN_LSTM', 2)

---As `cudnn.GRU`, in both directions. The output has the features of the forward one first.
---@class cudnn.BGRU: cudnn.RNN
define('cudnn.BGRU', 'CUDNN_GRU', 2)
