-- `nn.Jacobian` and `nn.SparseJacobian`, with which the author of a layer checks its gradients. A Jacobian has a row
-- for each element of the input or parameter, and a column for each of the output. Each test returns the largest error.

---@param x Tensor
---@param low? number -2 by default
---@param high? number 2 by default
---@return Tensor x
local function randomise(x, low, high)
   low, high = low or -2, high or 2
   return x:copy(torch.rand(x:nElement()):mul(high - low):add(low))
end

---@param a Tensor
---@param b Tensor
---@return number
local function largest_error(a, b) return a:nElement() + b:nElement() > 0 and (a - b):abs():max() or 0 end

---Has a column for each element of the output: what `measure` gives for the gradOutput that is 1 only there.
---@param layer nn.Module
---@param input nn.Activity
---@param height integer
---@param measure fun(gradOutput: Tensor): Tensor
---@return Tensor
local function by_columns(layer, input, height, measure)
   layer:forward(input)
   local gradOutput = layer.output.new(layer.output:size())
   local jacobian = torch.Tensor(height, gradOutput:nElement())
   for column = 1, jacobian:size(2) do
      gradOutput:zero():view(-1)[column] = 1
      jacobian:select(2, column):copy(measure(gradOutput))
   end
   return jacobian
end

---@param layer nn.Module
---@param input nn.Activity
---@param gradOutput Tensor
---@return nn.Activity gradInput
local function fresh_backward(layer, input, gradOutput)
   layer:zeroGradParameters()
   local gradInput = layer:updateGradInput(input, gradOutput)
   layer:accGradParameters(input, gradOutput)
   return gradInput
end

---@param values_of fun(x: nn.Activity): Tensor the part of an input, or of its gradient, that can vary
---@return table
local function new_checker(values_of)
   local checker = {}

   ---The Jacobian by central differences, with respect to `parameter` or else the input.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter? Tensor
   ---@param step? number
   ---@return Tensor
   function checker.forward(layer, input, parameter, step)
      parameter, step = parameter or values_of(input), step or 1e-6
      local values = parameter:clone():view(-1)
      local jacobian = torch.Tensor(values:size(1), layer:forward(input):nElement())
      local lower = torch.Tensor(jacobian:size(2))
      local function output_at(i, value)
         values[i] = value
         parameter:copy(values)
         return layer:forward(input)
      end
      for i = 1, values:size(1) do
         local value = values[i]
         lower:copy(output_at(i, value - step))
         jacobian[i]:copy(output_at(i, value + step)):csub(lower):div(2 * step)
         values[i] = value
      end
      parameter:copy(values)
      return jacobian
   end

   ---The Jacobian by the layer's backward passes.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter? Tensor
   ---@param gradient? Tensor of the parameter
   ---@return Tensor
   function checker.backward(layer, input, parameter, gradient)
      return by_columns(layer, input, (parameter or values_of(input)):nElement(), function(gradOutput)
         local gradInput = fresh_backward(layer, input, gradOutput)
         return parameter and gradient or values_of(gradInput)
      end)
   end

   ---What a parameter should be after a step of rate 1 along each column.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter Tensor
   ---@param step? number
   ---@return Tensor
   function checker.forwardUpdate(layer, input, parameter, step)
      local jacobian = checker.forward(layer, input, parameter, step)
      return jacobian:neg():add(jacobian.new(jacobian:size(1), 1):copy(parameter):expandAs(jacobian))
   end

   ---What `accUpdateGradParameters` makes of it. The parameters are put back.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter Tensor
   ---@return Tensor
   function checker.backwardUpdate(layer, input, parameter)
      local parameters = layer:parameters() or {}
      local saved = nn.utils.recursiveCopy(nil, parameters)
      return by_columns(layer, input, parameter:nElement(), function(gradOutput)
         layer:backwardUpdate(input, gradOutput, 1)
         local updated = parameter:clone()
         nn.utils.recursiveCopy(parameters, saved)
         return updated
      end)
   end

   ---Compares the two Jacobians of an input that it fills with random values.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param low? number
   ---@param high? number
   ---@param step? number
   ---@return number
   function checker.testJacobian(layer, input, low, high, step)
      randomise(values_of(input), low, high)
      return largest_error(checker.forward(layer, input, nil, step), checker.backward(layer, input))
   end

   ---Compares the two Jacobians of a parameter, which it also fills.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter Tensor
   ---@param gradient Tensor
   ---@param low? number
   ---@param high? number
   ---@param step? number
   ---@return number
   function checker.testJacobianParameters(layer, input, parameter, gradient, low, high, step)
      randomise(values_of(input), low, high)
      randomise(parameter, low, high)
      local derived = checker.backward(layer, input, parameter, gradient)
      return largest_error(checker.forward(layer, input, parameter, step), derived)
   end

   ---Compares `forwardUpdate` with `backwardUpdate`.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param parameter Tensor
   ---@param low? number
   ---@param high? number
   ---@param step? number
   ---@return number
   function checker.testJacobianUpdateParameters(layer, input, parameter, low, high, step)
      randomise(values_of(input), low, high)
      randomise(parameter, low, high)
      local updated = checker.backwardUpdate(layer, input, parameter)
      return largest_error(checker.forwardUpdate(layer, input, parameter, step), updated)
   end

   ---Compares a layer with itself once cleared, saved and loaded.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param low? number
   ---@param high? number
   ---@return number output_error
   ---@return number gradInput_error
   function checker.testIO(layer, input, low, high)
      local original, gradOutput = input:clone(), nil
      local function run(subject, x)
         subject:forward(x)
         gradOutput = gradOutput or randomise(subject.output:clone(), low, high)
         fresh_backward(subject, x, gradOutput:clone())
         return subject.output:clone(), values_of(subject.gradInput):clone()
      end
      local output, gradInput = run(layer, input)
      assert(layer:clearState() == layer, 'clearState did not return self')
      local second_output, second_gradInput = run(torch.deserialize(torch.serialize(layer)), original)
      return largest_error(output, second_output), largest_error(gradInput, second_gradInput)
   end

   ---Takes one step in each way, alone and as two layers that share the parameter, and gives each way's error.
   ---@param layer nn.Module
   ---@param input nn.Activity
   ---@param name string such as 'weight'
   ---@param gradient_name string such as 'gradWeight'
   ---@return table<string, number>
   function checker.testAllUpdate(layer, input, name, gradient_name)
      local rate, errors, gradOutput, step = torch.uniform(0.1, 1), {}, nil, nil
      for _, method in ipairs { 'accGradParameters', 'accUpdateGradParameters' } do
         for count = 1, 2 do
            local twins = { layer:clone() }
            twins[2] = count == 2 and layer:clone():share(twins[1], name) or nil
            local function each(...)
               for _, twin in ipairs(twins) do twin[...](twin, select(2, ...)) end
            end
            each('forward', input)
            gradOutput = gradOutput or randomise(twins[1].output:clone(), 0, 1)
            each 'zeroGradParameters'
            each('updateGradInput', input, gradOutput)
            each(method, input, gradOutput, method == 'accGradParameters' and 1 or rate)
            if method == 'accGradParameters' then each('updateParameters', rate) end
            step = step or twins[1][gradient_name] * rate
            errors[method .. (count == 2 and ' [shared]' or '')] = (layer[name] - step * count):dist(twins[count][name])
         end
      end
      return errors
   end
   return checker
end

local Jacobian = new_checker(function(x) return x end)

---A field such as 'diagHessianWeight', as `nn.hessian` computes it for half the sum of the squared outputs.
---@param layer nn.Module
---@param input Tensor
---@param name string
---@return Tensor
function Jacobian.backwardDiagHessian(layer, input, name)
   local ones = layer:forward(input):clone():fill(1)
   for _, total in pairs { layer.diagHessianWeight, layer.diagHessianBias } do total:zero() end
   layer:updateDiagHessianInput(input, ones)
   layer:accDiagHessianParameters(input, ones)
   return layer[name]
end

---The same for a linear layer, from the squares of the gradient in a field such as 'gradWeight'.
---@param layer nn.Module
---@param input Tensor
---@param name string
---@return Tensor
function Jacobian.linearModuleDiagHessian(layer, input, name)
   local height = name == 'gradInput' and input:nElement() or layer[name]:nElement()
   return by_columns(layer, input, height, function(gradOutput)
      fresh_backward(layer, input, gradOutput)
      return layer[name]
   end):pow(2):sum(2):view(-1)
end

---Compares those two, for an input that it fills with random values.
---@param layer nn.Module
---@param input Tensor
---@param gradient_name string
---@param hessian_name string
---@param low? number
---@param high? number
---@return number
function Jacobian.testDiagHessian(layer, input, gradient_name, hessian_name, low, high)
   randomise(input, low, high)
   layer:initDiagHessianParameters()
   local derived = Jacobian.backwardDiagHessian(layer, input, hessian_name)
   return largest_error(derived, Jacobian.linearModuleDiagHessian(layer, input, gradient_name))
end

for _, part in ipairs { 'Input', 'Weight', 'Bias' } do
   ---`testDiagHessian` of the part in its name.
   ---@param layer nn.Module
   ---@param input Tensor
   ---@param low? number
   ---@param high? number
   ---@return number
   Jacobian['testDiagHessian' .. part] = function(layer, input, low, high)
      return Jacobian.testDiagHessian(layer, input, 'grad' .. part, 'diagHessian' .. part, low, high)
   end
end

local SparseJacobian = new_checker(function(x) return (type(x) == 'table' and x[1] or x):select(2, 2) end)

return { Jacobian, SparseJacobian }
