-- What containers whose layers stand side by side have in common.
local check = require 'nn.check'
local native = require 'nn.native'
local outcome = require('nn.errors').outcome

local is_tensor, type_of = torch.isTensor, torch.type

local branches = {}

---Adds a branch's gradient to the total, or starts the total with it. A branch may give none.
---@param total any
---@param part any
---@param is_first boolean
---@return any total
local function add_to(total, part, is_first)
   if type_of(part) == 'table' then
      if type(total) ~= 'table' then total = {} end
      for key, item in pairs(part) do total[key] = add_to(total[key], item, is_first) end
      for key in pairs(total) do
         if is_first and part[key] == nil then total[key] = nil end
      end
      return total
   end
   if not is_tensor(part) then return not is_first and total or nil end
   if not is_tensor(total) then return part:clone() end
   if not rawequal(getmetatable(part), getmetatable(total)) then part = part:typeAs(total) end
   if is_first or total:dim() == 0 then return native.copy_as(total, part, part) end
   return part:dim() == 0 and total or native.add_as(total, total, total, part)
end

---@param output any
---@param gradient any
---@return boolean
local function seems_to_fit(output, gradient)
   if is_tensor(output) then
      return rawequal(getmetatable(output), getmetatable(gradient)) and output:nElement() == gradient:nElement()
   end
   if type(output) ~= 'table' or type(gradient) ~= 'table' then return false end
   for i = 1, #output do
      if not seems_to_fit(output[i], gradient[i]) then return false end
   end
   return true
end

---Gives the backward passes to a class whose layers all get the same input.
---@param class table
---@param divide fun(self: any, gradOutput: nn.Activity): nn.Activity[] gives each layer's share
function branches.fan_out(class, divide)
   local function sum_gradients(self, method, input, shares, scale)
      local total, is_first = self.gradInput, true
      for i, layer in ipairs(self.modules) do
         -- Layers may share one storage for their gradients, so each is taken before the next is computed.
         local part = self:rethrowErrors(layer, i, method, input, shares[i], scale)
         if part ~= nil then total, is_first = add_to(total, part, is_first), false end
      end
      if is_first and is_tensor(total) and is_tensor(input) then total:resize(input:size()):zero() end
      self.gradInput = total
      return total
   end

   function class:updateGradInput(input, gradOutput)
      return sum_gradients(self, 'updateGradInput', input, divide(self, gradOutput))
   end

   function class:backward(input, gradOutput, scale)
      local layers = self.modules
      local shares = outcome(self, 'backward', input, gradOutput, pcall(divide, self, gradOutput))
      -- A later layer must refuse its share before an earlier one has accumulated. Only the layer can judge it.
      for i = 2, #layers do
         if not seems_to_fit(layers[i].output, shares[i]) then
            self:rethrowErrors(layers[i], i, 'updateGradInput', input, shares[i])
         end
      end
      return sum_gradients(self, 'backward', input, shares, scale or 1)
   end

   for _, method in ipairs { 'accGradParameters', 'accUpdateGradParameters' } do
      class[method] = function(self, input, gradOutput, scale)
         local shares = divide(self, gradOutput)
         for i, layer in ipairs(self.modules) do self:rethrowErrors(layer, i, method, input, shares[i], scale or 1) end
      end
   end
end

---A value that has an item for each of `count` layers: a table, or a tensor whose slices are the items.
---@param value any
---@param name string
---@param count integer
---@return nn.Activity value
function branches.items(value, name, count)
   if not (type(value) == 'table' and (count == 0 or value[count] ~= nil)) then
      local is_enough = is_tensor(value) and value:dim() > 0 and value:size(1) >= count
      check.that(is_enough, '%s must have an item for each of %d modules, but is %s', name, count, value or 'nil')
   end
   return value
end

---Copies tensors, of any class, into `result`, one after another along a dimension.
---@param result Tensor
---@param parts Tensor[]
---@param dim integer
---@return Tensor result
function branches.join(result, parts, dim)
   local class = getmetatable(result)
   for i = 1, #parts do
      if not rawequal(getmetatable(parts[i]), class) then
         local converted = {}
         for j, part in ipairs(parts) do
            check.tensor(part, 'item ' .. j)
            converted[j] = part:typeAs(result)
         end
         return result:cat(converted, dim)
      end
   end
   return result:cat(parts, dim)
end

---The views of a gradient that belong to the tensors that `join` was given.
---@param gradOutput Tensor
---@param parts Tensor[]
---@param dim integer
---@return Tensor[]
function branches.divide(gradOutput, parts, dim)
   local shares, length = {}, 0
   for i = 1, #parts do
      shares[i] = parts[i]:size(dim)
      length = length + shares[i]
   end
   check.tensor(gradOutput, 'gradOutput')
   gradOutput = native.shaped_along(gradOutput, parts[1], dim, length)
   for i = #parts, 1, -1 do
      length = length - shares[i]
      shares[i] = gradOutput:narrow(dim, length + 1, shares[i])
   end
   return shares
end

---The outputs that the first `count` layers hold.
---@param container nn.Container
---@param count integer
---@return nn.Activity[]
function branches.outputs(container, count)
   local outputs = {}
   for i = 1, count do outputs[i] = container.modules[i].output end
   return outputs
end

---@param container nn.Container
---@return string
function branches.draw(container)
   local lines = { torch.type(container) .. ' {', '  input' }
   for i, layer in ipairs(container.modules) do
      local stem = i < #container.modules and '|' or ' '
      local text = tostring(layer):gsub('\n', '\n    ' .. stem .. '    ')
      table.insert(lines, ('    %s`-> (%d): %s'):format(stem, i, text))
   end
   return table.concat(lines, '\n') .. '\n     ... -> output\n}'
end

return branches
