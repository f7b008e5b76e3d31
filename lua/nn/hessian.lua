-- The diagonal of the Gauss-Newton approximation to the Hessian. It goes back through a layer as a gradient does, but
-- with every factor squared.
local check = require 'nn.check'
local flatten = require 'nn.flatten'

local hessian = {}

---Calls a method while some fields hold other values.
---@param layer nn.Module
---@param values table
---@param method string
---@param ... any
local function with_fields(layer, values, method, ...)
   local saved = {}
   for name, value in pairs(values) do saved[name], layer[name] = layer[name], value end
   local ok, message = pcall(layer[method], layer, ...)
   for name in pairs(values) do layer[name] = saved[name] end
   if not ok then error(message, 0) end
end

---@param x Tensor
---@return Tensor
local function squared(x) return x.new():cmul(x, x) end

---Makes the fields `totals`, as zeros in the shapes of the fields `gradients`.
---@param layer nn.Module
---@param gradients string[]
---@param totals string[]
function hessian.initDiagHessianParameters(layer, gradients, totals)
   layer.diagHessianInput = layer.diagHessianInput or layer.output.new()
   for i, name in ipairs(gradients) do
      layer[totals[i]] = layer[totals[i]] or layer[name] and layer[name]:clone():zero()
   end
end

---Computes `diagHessianInput` for a layer that is linear in its input, whose factors are in the fields `weights`.
---@param layer nn.Module
---@param input Tensor
---@param diagonal Tensor of the output
---@param weights string[]
---@return Tensor
function hessian.updateDiagHessianInput(layer, input, diagonal, weights)
   layer.diagHessianInput = layer.diagHessianInput or input.new()
   local values = { gradInput = layer.diagHessianInput }
   for _, name in ipairs(weights) do values[name] = squared(layer[name]) end
   with_fields(layer, values, 'updateGradInput', input, diagonal)
   return layer.diagHessianInput
end

---Computes `diagHessianInput` for a layer that works element by element.
---@param layer nn.Module
---@param input Tensor
---@param diagonal Tensor of the output
---@return Tensor
function hessian.updateDiagHessianInputPointWise(layer, input, diagonal)
   return hessian.updateDiagHessianInput(layer, input, diagonal:clone():fill(1), {}):pow(2):cmul(diagonal)
end

---Adds to the fields `totals`, for a layer that is linear in the parameters whose gradients are in `gradients`.
---@param layer nn.Module
---@param input Tensor
---@param diagonal Tensor of the output
---@param gradients string[]
---@param totals string[]
function hessian.accDiagHessianParameters(layer, input, diagonal, gradients, totals)
   hessian.initDiagHessianParameters(layer, gradients, totals)
   local values = {}
   for i, name in ipairs(gradients) do values[name] = layer[totals[i]] end
   with_fields(layer, values, 'accGradParameters', squared(input), diagonal, 1)
end

local GRADIENTS, TOTALS = { 'gradWeight', 'gradBias' }, { 'diagHessianWeight', 'diagHessianBias' }

---@param layer nn.Module|nn.Criterion
local function undefined(layer) check.fail('%s:updateDiagHessianInput() is undefined', torch.type(layer)) end

---@param criterion nn.Criterion
---@param input Tensor
---@return Tensor
local function of_squared_error(criterion, input)
   criterion.diagHessianInput = input:clone():fill(criterion.sizeAverage and 2 / input:nElement() or 2)
   return criterion.diagHessianInput
end

---@param net nn.Sequential
---@param method string
---@param input Tensor
---@param diagonal Tensor
---@return Tensor
local function descend(net, method, input, diagonal)
   for i = #net.modules, 1, -1 do
      net:rethrowErrors(net.modules[i], i, method, i > 1 and net.modules[i - 1].output or input, diagonal)
      diagonal = net.modules[i].diagHessianInput
   end
   return diagonal
end

---The methods that `enable` adds, by the classes that get them.
local METHODS = {
   Module = {
      updateDiagHessianInput = undefined,
      accDiagHessianParameters = function() end,
      initDiagHessianParameters = function() end,
   },
   Criterion = { updateDiagHessianInput = undefined },
   Sequential = {
      initDiagHessianParameters = function(net)
         net:applyToModules(function(layer) layer:initDiagHessianParameters() end)
      end,
      updateDiagHessianInput = function(net, ...)
         net.diagHessianInput = descend(net, 'updateDiagHessianInput', ...)
         return net.diagHessianInput
      end,
      accDiagHessianParameters = function(net, ...) descend(net, 'accDiagHessianParameters', ...) end,
   },
   ['Linear SpatialConvolution SpatialConvolutionLocal SpatialConvolutionMap SpatialFullConvolution '
      .. 'SpatialFullConvolutionMap'] = {
      initDiagHessianParameters = function(layer) hessian.initDiagHessianParameters(layer, GRADIENTS, TOTALS) end,
      updateDiagHessianInput = function(layer, input, diagonal)
         return hessian.updateDiagHessianInput(layer, input, diagonal, { 'weight' })
      end,
      accDiagHessianParameters = function(layer, input, diagonal)
         hessian.accDiagHessianParameters(layer, input, diagonal, GRADIENTS, TOTALS)
      end,
   },
   ['Tanh TanhShrink Square Sqrt Reshape'] = { updateDiagHessianInput = hessian.updateDiagHessianInputPointWise },
   ['MSECriterion WeightedMSECriterion'] = { updateDiagHessianInput = of_squared_error },
   L1Cost = {
      updateDiagHessianInput = function(criterion, input)
         criterion.diagHessianInput = input:ne(0):typeAs(input)
         return criterion.diagHessianInput
      end,
   },
}

---@param layer nn.Module
---@return Tensor[] totals in the order of the parameters
local function totals_of(layer)
   local totals = {}
   for _, part in ipairs(layer:listModules()) do
      for _, name in ipairs(TOTALS) do totals[#totals + 1] = part[name] end
   end
   return totals
end

local is_enabled = false

---Adds `initDiagHessianParameters`, `updateDiagHessianInput` and `accDiagHessianParameters` to the layers. From then
---on, `parameters` and `getParameters` give the diagonals as a third result.
function hessian.enable()
   if is_enabled then return end
   is_enabled = true
   for names, methods in pairs(METHODS) do
      for name in names:gmatch '%S+' do
         for method, body in pairs(methods) do nn[name][method] = body end
      end
   end
   for _, class in ipairs { nn.Module, nn.Sequential } do
      local parameters = class.parameters
      function class:parameters()
         local values, gradients = parameters(self)
         if values then return values, gradients, totals_of(self) end
      end
   end
   local get_parameters = nn.Module.getParameters
   function nn.Module:getParameters()
      local values, gradients = get_parameters(self)
      local totals = totals_of(self)
      return values, gradients, totals[1] and flatten.carry_out(flatten.plan(totals))
   end
end

return hessian
