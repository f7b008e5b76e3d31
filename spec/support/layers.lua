-- Checks of layers and criteria. Each takes a layer of doubles, which it leaves alone, and an input of DoubleTensors in
-- any nesting. Long and Byte tensors there are indices and masks: they follow the layer's side, and have no gradient.
-- Options: `target` (for a criterion), `classes` (words for support.classes), `slack` (multiplies the tolerances),
-- `step` (of the finite differences), `constant_input` (to skip the gradient of the input) and `takes_any_gradient`.
local assert = require 'luassert'
local support = require 'spec.support'

require 'nn'

local layers = {}

local TOLERANCES = { Half = 2e-2, BFloat16 = 1.6e-1, Float = 1e-4, Double = 1e-10 }
local DOUBLE = support.class 'Double'

local function map(value, change)
   if torch.isTensor(value) then return change(value) end
   if torch.type(value) ~= 'table' then return value end
   local result = {}
   for key, item in pairs(value) do result[key] = map(item, change) end
   return result
end

local function is_index(x) return torch.type(x):find 'Long' or torch.type(x):find 'Byte' end

local function is_criterion(layer) return torch.isTypeOf(layer, 'nn.Criterion') end

-- Copies in a class, with odd strides if there is a generator.
function layers.cast(value, class, rng)
   return map(value, function(x)
      local Tensor = torch.type(x):find 'Long' and class.Long or is_index(x) and class.Byte or class.Tensor
      local copy = Tensor():resize(x:size()):copy(x)
      return rng and support.scramble(rng, copy) or copy
   end)
end

-- Random doubles for sizes such as {2, 3}, or for a nesting of them such as {{2, 3}, {3}}.
function layers.random(sizes, low, high, rng)
   rng = rng or support.rng(#sizes)
   if type(sizes[1]) == 'number' then return support.random(rng, DOUBLE, sizes, low or -1, high or 1) end
   local result = {}
   for i, item in ipairs(sizes) do result[i] = layers.random(item, low, high, rng) end
   return result
end

-- Nested tensors must agree in nesting and shapes, and anything else in its numbers.
function layers.assert_close(expected, actual, tolerance, label)
   if type(expected) ~= 'table' or type(actual) ~= 'table' then
      if type(expected) == 'table' and not torch.isTensor(expected[1]) then expected = torch.DoubleTensor(expected) end
      return support.assert_close(expected, actual, tolerance, label)
   end
   assert.equal(#expected, #actual, label .. ': items')
   for i, item in ipairs(expected) do layers.assert_close(item, actual[i], tolerance, label .. '[' .. i .. ']') end
end

-- The output and the input's gradient. Calling the layer would give them too, but only until a spec requires nngraph.
function layers.pass(layer, input, gradOutput) return layer:forward(input), layer:backward(input, gradOutput) end

-- Layers that draw numbers draw the same ones each time.
local function forward(layer, input, target)
   torch.manualSeed(1)
   cutorch.manualSeed(1)
   return layer:forward(input, target)
end

local function parameters_of(layer)
   if is_criterion(layer) then return {}, {} end
   local parameters, gradients = layer:parameters()
   return parameters or {}, gradients or {}
end

local function gradient_for(output)
   local rng = support.rng(5)
   local function like(value)
      if torch.isTensor(value) then return support.random(rng, DOUBLE, value:size():totable(), -1, 1) end
      local result = {}
      for i, item in ipairs(value) do result[i] = like(item) end
      return result
   end
   return like(output)
end

-- Both passes, in a class. Gives copies of the output and of the gradients.
local function run(layer, input, target, class, rng, rounding)
   local function cast(value) return layers.cast(layers.cast(value, rounding or class), class, rng) end
   input, target = cast(input), cast(target)
   local _, gradients = parameters_of(layer)
   for _, gradient in pairs(gradients) do gradient:zero() end
   local output = layers.cast(forward(layer, input, target), DOUBLE)
   if not is_criterion(layer) then target = cast(gradient_for(output)) end
   local gradInput = layer:backward(input, target)
   return { output, layers.cast(gradInput or {}, DOUBLE), layers.cast(select(2, parameters_of(layer)), DOUBLE) }
end

local function assert_runs_agree(expected, actual, tolerance, label)
   for i, name in ipairs { 'output', 'gradInput', 'gradients' } do
      layers.assert_close(expected[i], actual[i], tolerance, label .. ' ' .. name)
   end
end

-- `expected` is a number, nested numbers or tensors.
function layers.assert_output(layer, input, expected, options)
   options = options or {}
   local output = forward(layer:clone(), layers.cast(input, DOUBLE), options.target)
   layers.assert_close(expected, output, 1e-7 * (options.slack or 1), torch.type(layer) .. ' output')
end

local function dot(value, weights)
   if type(value) == 'number' then return value end
   if torch.isTensor(value) then return value:nElement() > 0 and value:double():dot(weights) or 0 end
   local sum = 0
   for i, item in ipairs(value) do sum = sum + dot(item, weights[i]) end
   return sum
end

-- Against central differences. Parameters' gradients must be scaled, and added to what was there.
function layers.assert_gradients(layer, input, options)
   options = options or {}
   layer = layer:clone()
   local step, target, name = options.step or 1e-6, options.target, torch.type(layer)
   local parameters, gradients = parameters_of(layer)
   input = layers.cast(input, DOUBLE)
   for _, gradient in pairs(gradients) do gradient:fill(1) end
   local given = layers.cast(input, DOUBLE)
   local output = forward(layer, given, target)
   local weights = not is_criterion(layer) and gradient_for(output)
   local gradInput = layers.cast(layer:backward(given, weights and layers.cast(weights, DOUBLE) or target, 0.5), DOUBLE)

   local function compare(x, gradient, label)
      if torch.type(x) == 'table' then
         for i, item in ipairs(x) do compare(item, gradient[i], label .. '[' .. i .. ']') end
      elseif torch.isTensor(x) and not is_index(x) then
         local values, slopes = x:view(-1), x:clone()
         local function loss_at(i, value)
            values[i] = value
            return dot(forward(layer, layers.cast(input, DOUBLE), target), weights)
         end
         for i = 1, values:size(1) do
            local value = values[i]
            slopes:view(-1)[i] = (loss_at(i, value + step) - loss_at(i, value - step)) / (2 * step)
            values[i] = value
         end
         support.assert_close(slopes, gradient, 1e-5 * (options.slack or 1), label)
      end
   end
   if not options.constant_input then compare(input, gradInput, name .. ' gradInput') end
   compare(parameters, map(gradients, function(gradient) return (gradient - 1) * 2 end), name .. ' gradients')
end

-- Every class, given odd strides, against doubles on the host that start from the same rounded values.
function layers.assert_classes(layer, input, options)
   options = options or {}
   for number, class in ipairs(support.classes(options.classes or 'float')) do
      local converted = layer:clone():type(class.name)
      local expected = run(converted:clone():double(), input, options.target, DOUBLE, nil, class)
      local actual = run(converted, input, options.target, class, support.rng(number))
      local tolerance = TOLERANCES[class.type] * (options.slack or 1)
      assert_runs_agree(expected, actual, tolerance, torch.type(layer) .. ' of ' .. class.name)
   end
end

-- A layer that has run computes the same once it is cleared, saved and loaded.
function layers.assert_saves(layer, input, options)
   local target = options and options.target
   layer = layer:clone()
   run(layer, input, target, DOUBLE)
   assert.is_nil(torch.serialize(layer):find 'torch%.Cuda', 'a layer on the host holds a Cuda tensor')
   local expected = run(layer:clone(), input, target, DOUBLE)
   if not is_criterion(layer) then assert.is_true(rawequal(layer, layer:clearState())) end
   local loaded = torch.deserialize(torch.serialize(layer))
   assert_runs_agree(expected, run(loaded, input, target, DOUBLE), 1e-12, torch.type(layer) .. ' once loaded')
end

-- `forward`, or `backward` if there is a gradOutput, must raise `text` under the layer's name and change no parameter
-- or gradient. A criterion's target goes in the place of the gradOutput, and both its passes must raise.
function layers.assert_refuses(text, layer, input, gradOutput)
   for _, class in ipairs(support.classes 'Double') do
      local subject = layer:clone():type(class.name)
      local x, second = layers.cast(input, class), layers.cast(gradOutput, class)
      local methods = is_criterion(layer) and { 'forward', 'backward' } or { second ~= nil and 'backward' or 'forward' }
      if methods[1] == 'backward' then subject:forward(x) end
      local before = layers.cast({ parameters_of(subject) }, DOUBLE)
      for _, method in ipairs(methods) do
         local ok, message = pcall(subject[method], subject, x, second)
         if ok then
            -- A card reports a bad index at the next wait.
            support.assert_error(text, cutorch.synchronize)
         else
            assert.matches(text, message, 1, true)
            assert.matches(torch.type(layer), message, 1, true)
         end
      end
      layers.assert_close(before, { parameters_of(subject) }, 0, 'parameters')
   end
end

-- All of the above. A module whose output is a tensor must also refuse a gradOutput with one element more.
function layers.check(layer, input, expected, options)
   options = options or {}
   layers.assert_output(layer, input, expected, options)
   layers.assert_gradients(layer, input, options)
   layers.assert_classes(layer, input, options)
   layers.assert_saves(layer, input, options)
   local output = layer:clone():forward(layers.cast(input, DOUBLE), options.target)
   if torch.isTensor(output) and not options.takes_any_gradient then
      layers.assert_refuses('', layer, input, torch.DoubleTensor(output:nElement() + 1):fill(1))
   end
end

-- Sets a layer's fields to these values, and gives it back.
function layers.with(layer, values)
   for name, value in pairs(values) do layer[name]:copy(torch.DoubleTensor(value)) end
   return layer
end

return layers
