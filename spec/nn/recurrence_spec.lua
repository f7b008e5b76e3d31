local layers = require 'spec.support.layers'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

require 'cudnn'

local CELLS = {
   CUDNN_RNN_RELU = function(x, h) return (x[1] + h[1]):cmax(0) end,
   CUDNN_RNN_TANH = function(x, h) return (x[1] + h[1]):tanh() end,
   CUDNN_LSTM = function(x, h, _, cell)
      cell = (x[2] + h[2]):sigmoid():cmul(cell) + (x[1] + h[1]):sigmoid():cmul((x[3] + h[3]):tanh())
      return (x[4] + h[4]):sigmoid():cmul(torch.tanh(cell)), cell
   end,
   CUDNN_GRU = function(x, h, hidden)
      local update, candidate = (x[2] + h[2]):sigmoid(), (x[3] + (x[1] + h[1]):sigmoid():cmul(h[3])):tanh()
      return (1 - update):cmul(candidate) + update:cmul(hidden)
   end,
}

-- One sequence by the definition, from zeros. The weight is read from its start: all matrices, and then all biases.
local function by_definition(layer, sequence)
   local n, gates, used = layer.hiddenSize, cudnn.RNN.linearLayers[layer.mode] / 2, 0
   local function take(count)
      used = used + count
      return layer.weight:narrow(1, used - count + 1, count)
   end
   local units = {}
   for i = 1, layer.numLayers * layer.numDirections do
      local width = i <= layer.numDirections and layer.inputSize or n * layer.numDirections
      local skips = i <= layer.numDirections and layer.inputMode == 'CUDNN_SKIP_INPUT'
      local for_input = skips and torch.eye(n):repeatTensor(gates, 1) or take(gates * n * width):view(-1, width)
      units[i] = { for_input, take(gates * n * n):view(-1, n) }
   end
   for _, unit in ipairs(units) do unit[3], unit[4] = take(gates * n), take(gates * n) end
   assert.equal(layer.weight:nElement(), used)
   for level = 0, layer.numLayers - 1 do
      local steps = sequence:size(1)
      local output = torch.Tensor(steps, layer.numDirections, n)
      for direction = 1, layer.numDirections do
         local unit, hidden, cell = units[level * layer.numDirections + direction], torch.zeros(n), torch.zeros(n)
         for i = 1, steps do
            local step = direction == 1 and i or steps + 1 - i
            local x, h = unit[1] * sequence[step] + unit[3], unit[2] * hidden + unit[4]
            hidden, cell = CELLS[layer.mode](x:view(gates, n), h:view(gates, n), hidden, cell)
            output[step][direction] = hidden
         end
      end
      sequence = output:view(steps, -1)
   end
   return sequence
end

local function batch_by_definition(layer, x)
   local dim, outputs = layer.batchFirst and 1 or 2, {}
   for i = 1, x:size(dim) do
      outputs[i] = nn.utils.addSingletonDimension(by_definition(layer, x:select(dim, i)), dim)
   end
   return torch.cat(outputs, dim)
end

local function made(name, ...)
   local layer = cudnn[name](...):double()
   layer.weight:copy(layers.random { layer.weight:nElement() })
   return layer
end

-- A layer whose input is {sequence, hidden, cell}, and whose output is too, so that the states are checked as well.
local Stateful = torch.class('recurrence_spec.Stateful', 'nn.Container', {})

local function packed_with(batches, rows) return batches and { rows, batches } or rows end

function Stateful:updateOutput(input)
   local layer = self.modules[1]
   layer.hiddenInput, layer.cellInput = input[2], input[3]
   self.output = { layer:forward(packed_with(self.batches, input[1])), layer.hiddenOutput, layer.cellOutput }
   return self.output
end

function Stateful:backward(input, gradOutput, scale)
   local layer = self.modules[1]
   layer.gradHiddenOutput, layer.gradCellOutput = gradOutput[2], gradOutput[3]
   local gradInput = layer:backward(packed_with(self.batches, input[1]), gradOutput[1], scale)
   return { gradInput, layer.gradHiddenInput, layer.gradCellInput }
end

local function stateful(layer, batches)
   local wrapper = torch.factory 'recurrence_spec.Stateful' ()
   wrapper.modules, wrapper.batches = { layer }, batches
   return wrapper
end

describe('a recurrent network', function()
   setup(function() rcutorch.setTF32(false) end)
   teardown(function() rcutorch.setTF32(nil) end)

   for _, name in ipairs { 'RNNReLU', 'RNNTanh', 'LSTM', 'GRU', 'BLSTM', 'BGRU' } do
      it('of class ' .. name .. ' follows its definition', function()
         local layer, x = made(name, 3, 2, 2, name:find 'GRU' ~= nil), layers.random { 4, 3, 3 }
         layers.check(layer, x, batch_by_definition(layer, x))
      end)

      it('of class ' .. name .. ' has the gradients of its states, over packed sequences', function()
         local layer = made(name, 2, 3, 2)
         local states = { 2 * layer.numDirections, 3, 3 }
         local x = layers.random { { 7, 2 }, states, states }
         layers.assert_gradients(stateful(layer, { 3, 2, 1, 1 }), x)
         layers.assert_classes(stateful(layer, { 3, 2, 1, 1 }), x)
      end)
   end

   it('can add its input to the gates as it is', function()
      local layer, x = cudnn.BGRU(2, 2, 2):double(), layers.random { 3, 2, 2 }
      layer.inputMode = 'CUDNN_SKIP_INPUT'
      layers.check(layer:reset(), x, batch_by_definition(layer, x))
   end)

   it('shows its matrices and biases in the classic order', function()
      local layer = cudnn.BGRU(3, 2, 2):double()
      layer.weight:range(1, layer.weight:nElement())
      local weights, biases, all = layer:weights(), layer:biases(), {}
      for _, units in ipairs { weights, biases } do
         for _, parts in ipairs(units) do table.insert(all, torch.cat(parts)) end
      end
      support.assert_equal(layer.weight, torch.cat(all))
      assert.same({ 4, 6, 2 }, { #weights, #weights[1], biases[4][6]:size(1) })
      assert.same({ 6, 4, 8 }, { weights[2][3]:size(1), weights[2][4]:size(1), weights[3][1]:size(1) })
      biases[4][6]:fill(-1)
      assert.equal(-1, layer.weight[-1])
   end)

   support.each_class('Double', function(class)
      local function on(value) return layers.cast(value, class) end

      it('runs packed sequences as it runs each, in ' .. class.name, function()
         local layer, x, lengths = made('BLSTM', 2, 3, 2), layers.random { 5, 3, 2 }, { 4, 4, 1 }
         local packed = layer:packPaddedSequence(on(x), lengths)
         assert.same({ 3, 2, 2, 2 }, packed[2])
         local output, found = layer:padPackedSequence { layer:clone():type(class.name):forward(packed), packed[2] }
         assert.same(lengths, found)
         local expected = torch.zeros(4, 3, 6)
         for i, length in ipairs(lengths) do
            expected[{ { 1, length }, i }] = by_definition(layer, x[{ { 1, length }, i }])
         end
         support.assert_close(expected, output, 1e-12)
      end)

      it('carries its states on, in ' .. class.name, function()
         local layer, x = made('LSTM', 2, 3, 2, false, 0, true), layers.random { 4, 2, 2 }
         local expected = batch_by_definition(layer, x)
         layer:type(class.name):forward(on(x[{ { 1, 2 } }]))
         support.assert_close(expected[{ { 3, 4 } }], layer:forward(on(x[{ { 3, 4 } }])), 1e-12)
         local gradInput = layer:backward(on(x[{ { 3, 4 } }]), on(expected[{ { 3, 4 } }])):clone()
         layer:resetStates()
         support.assert_close(expected[{ { 1, 2 } }], layer:forward(on(x[{ { 1, 2 } }])), 1e-12)
         layer.rememberStates, layer.hiddenInput, layer.cellInput = false, layer.hiddenOutput, layer.cellOutput
         support.assert_close(expected[{ { 3, 4 } }], layer:forward(on(x[{ { 3, 4 } }])), 1e-12)
         support.assert_close(gradInput, layer:backward(on(x[{ { 3, 4 } }]), on(expected[{ { 3, 4 } }])), 1e-12)
      end)

      it('drops outputs between layers in training, in ' .. class.name, function()
         -- Both layers hand their input on.
         local layer, x = cudnn.RNNReLU(8, 8, 2, false, 0.25):type(class.name), class.Tensor(20, 25, 8):fill(3)
         layer.weight:zero()
         for _, parts in ipairs(layer:weights()) do parts[1]:copy(torch.eye(8)) end
         local first = layer:forward(x):clone()
         support.assert_frequencies({ [0] = 0.25, [4] = 0.75 }, torch.round(first))
         for _ = 1, 2 do support.assert_close(first, layer:backward(x, x), 1e-6) end
         local second = layer:forward(x):clone()
         assert.is_false(first:equal(second))
         for _ = 1, 2 do support.assert_close(second, layer:backward(x, x), 1e-6) end
         layer:resetDropoutDescriptor()
         support.assert_equal(first, layer:forward(x))
         layer:evaluate()
         support.assert_equal(x, layer:forward(x))
         support.assert_equal(x, layer:backward(x, x))
      end)

      it('gives the same gradients however the passes are called, in ' .. class.name, function()
         local layer = made('LSTM', 2, 3, 2):type(class.name)
         local x, gradOutput = on(layers.random { 3, 2, 2 }), on(layers.random { 3, 2, 3 })
         layer:forward(x)
         local gradInput, gradWeight = layer:backward(x, gradOutput):clone(), layer.gradWeight:clone()
         support.assert_close(gradInput, layer:backward(x, gradOutput), 1e-12)
         layer:accGradParameters(x, gradOutput)
         support.assert_close(gradWeight * 3, layer.gradWeight, 1e-12)
         -- Behind one other parameter, the weight is not aligned.
         local copy = layer:clone():clearState()
         nn.Sequential():add(nn.Linear(1, 1, false):type(class.name)):add(copy):getParameters()
         copy.gradInput = nil
         copy:accGradParameters(x, gradOutput)
         support.assert_close(gradWeight * 4, copy.gradWeight, 1e-12)
      end)
   end)

   it('runs from the fields of an early checkpoint, whatever its buffers hold', function()
      local model, x = made('GRU', 2, 3, 2, true, 0.5), layers.random { 2, 4, 2 }
      local layer = torch.factory 'cudnn.GRU' ()
      for name in ('mode bidirectional inputSize hiddenSize numLayers numDirections batchFirst dropout'):gmatch '%S+' do
         layer[name] = model[name]
      end
      for name in ('output gradInput reserve dropoutStates hiddenOutput cellOutput'):gmatch '%S+' do
         layer[name] = torch.CudaTensor(3, 5, 7):fill(0 / 0):transpose(1, 2)
      end
      layer.weight, layer.train = model.weight:cuda(), false
      layer = torch.deserialize(torch.serialize(layer))
      support.assert_close(batch_by_definition(model, x), layer:forward(x:cuda()), 1e-5)
   end)

   it('refuses what does not fit', function()
      local x = layers.random { 3, 2, 2 }
      local function with(name, value)
         local layer = made('LSTM', 2, 3, 1)
         layer[name] = value
         return layer
      end
      layers.assert_refuses('must have 2 features, but has 3', with('sync'), layers.random { 3, 2, 3 })
      layers.assert_refuses('must have 3 dimensions', with('sync'), x[1])
      layers.assert_refuses('add up to 3, but the packed input has 2 rows', with('sync'), { x[1], { 2, 1 } })
      layers.assert_refuses('never grow', with('sync'), { x:view(6, 2), { 2, 4 } })
      layers.assert_refuses('cellInput must be [1 x 2 x 3], but is [2 x 3]', with('cellInput', torch.zeros(2, 3)), x)
      layers.assert_refuses('gradHiddenOutput must be', with('gradHiddenOutput', x), x, torch.zeros(3, 2, 3))
      layers.assert_refuses('size mismatch: weight', with('numLayers', 2), x)
      layers.assert_refuses('too large', with('hiddenSize', 2 ^ 40), x)
      layers.assert_refuses('mode: CUDNN_RNN_RELU or', with('mode', 'LSTM'), x)
      layers.assert_refuses('dropout must be from 0 to 1', with('dropout', 2), x)
      support.assert_error('decreasing order', cudnn.RNN.packPaddedSequence, nil, x, { 1, 2 })
      support.assert_error('exceeds the 3 steps', cudnn.RNN.packPaddedSequence, nil, x, { 4, 2 })
   end)
end)
