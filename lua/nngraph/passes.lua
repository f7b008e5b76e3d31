-- A network's three passes. They read the nodes afresh each time, since scripts edit them.
local errors = require 'nn.errors'
local fields = require 'nn.fields'
local native = require 'nn.native'
local watch = require 'rcutorch.profile.watch'

local describe, rethrow = errors.describe, errors.rethrow
local pcall, is_tensor, metatable_of = pcall, torch.isTensor, getmetatable

---The `accGradParameters` of layers that have no parameters.
local NOTHING_TO_ACCUMULATE = nn.Module.accGradParameters

local passes = {
   ---Told of each failure before it is raised.
   ---@type fun(network: nn.gModule, data: nngraph.Data)?
   on_failure = nil,
}

---@param network nn.gModule
---@param data nngraph.Data
---@return string line for an error that has happened at this node
local function failure_at(network, data)
   if passes.on_failure then passes.on_failure(network, data) end
   local annotations = data.annotations or {}
   local declared = annotations._debugLabel and ', declared at ' .. annotations._debugLabel:gsub('_$', '') or ''
   return ('In node %s of %s%s:\n'):format(annotations.name or data.forwardNodeId or '?', tostring(network), declared)
end

---@param network nn.gModule
---@param data nngraph.Data
---@param method string
---@param run function
---@param input any
---@param ... any
---@return any
local function call(network, data, method, run, input, ...)
   local ok, result = watch.pcall(run, data.module, input, ...)
   if ok then return result end
   rethrow(result, data.module, method, input, (...), failure_at(network, data))
end

---It does not ask for the length, which is slow to find in a table with other keys.
---@param data nngraph.Data
---@return boolean
local function has_one_source(data)
   local sources = data.mapindex
   return sources[2] == nil and sources[1] ~= nil
end

---@param data nngraph.Data
---@return any input the only source's output, or else the list
local function input_of(data)
   local list = data.input
   if list and has_one_source(data) then return list[1] end
   return list or {}
end

---@param node nngraph.Node
local function narrate(node) print(' V : ' .. node:label()) end

---@param network nn.gModule
---@param input any for the first node to give
---@param method string
---@param run? function by default, the method of each layer
function passes.forward(network, input, method, run)
   local nodes, first, is_verbose = network.forwardnodes, network.innode.data, network.verbose
   for i = 1, #nodes do
      local node = nodes[i]
      local data, value = node.data, input
      if data ~= first then
         local list = data.input or {}
         -- A layer or the script has had a list of several, and may have added to it.
         if has_one_source(data) then value = list[1] else value = fields.trim(list, #data.mapindex) end
      end
      local layer, length = data.module, data.nSplitOutputs
      if layer then
         value = call(network, data, method, run or layer[method], value)
      elseif data.selectindex then
         value = value[data.selectindex]
      end
      if length and (type(value) ~= 'table' or #value ~= length) then
         local given = type(value) == 'table' and #value .. ' outputs' or describe(value)
         error(('%ssplit(%d) cannot split %s'):format(failure_at(network, data), length, given), 0)
      end
      local users = node.children
      for j = 1, #users do
         local user = users[j].data
         local list = user.input
         if not list then
            list = {}
            user.input = list
         end
         list[user.mapindex[data]] = value
      end
      if is_verbose then narrate(node) end
   end
end

---@param result any an earlier sum, to be reused
---@param terms any[] tensors, or tables of them, in which a missing one counts as zero
---@return nn.Activity
local function sum(result, terms)
   local first = terms[1]
   if is_tensor(first) then
      if not rawequal(metatable_of(result), metatable_of(first)) then result = first.new() end
      if #terms == 2 then return native.add_as(result, first, first, terms[2]) end
      return native.combine(result, 'add', first, terms)
   end
   local columns = {}
   for _, term in ipairs(terms) do
      if type(term) ~= 'table' then error('tensors, or tables of them, expected', 0) end
      for key, item in pairs(term) do
         columns[key] = columns[key] or {}
         table.insert(columns[key], item)
      end
   end
   result = type(result) == 'table' and result or {}
   for key in pairs(result) do result[key] = columns[key] and result[key] end
   for key, column in pairs(columns) do result[key] = sum(result[key], column) end
   return result
end

---A single 0 may stand for a gradient of any size. Reading it waits for a GPU, so that is left until a sum has failed.
---@param terms any[]
---@return any[]
local function without_zeros(terms)
   local others = {}
   for _, term in ipairs(terms) do
      if not (is_tensor(term) and term:nElement() == 1 and term:sum() == 0) then others[#others + 1] = term end
   end
   return others[1] and others or terms
end

---@param network nn.gModule
---@param data nngraph.Data
---@return nn.Activity total of what the node's users gave back
local function add_gradients(network, data)
   local ok, total = pcall(sum, data.gradOutputBuffer, data.gradOutput)
   if not ok then ok, total = pcall(sum, data.gradOutputBuffer, without_zeros(data.gradOutput)) end
   if not ok then
      local terms = describe(data.gradOutput)
      error(('%scannot add the gradients %s: %s'):format(failure_at(network, data), terms, total), 0)
   end
   data.gradOutputBuffer = total
   return total
end

---@param network nn.gModule
---@param gradOutput nn.Activity
---@return nn.Activity? gradInput
function passes.backward(network, gradOutput)
   local nodes, is_verbose = network.backwardnodes, network.verbose
   for i = 1, #nodes do
      local data = nodes[i].data
      local list = data.gradOutput or {}
      for j = #list, 1, -1 do list[j] = nil end
      data.gradOutput = list
   end
   network.outnode.data.gradOutput[1] = gradOutput
   for i = 1, #nodes do
      local node = nodes[i]
      local data, sources = node.data, node.children
      local given, layer = data.gradOutput --[[@as table]], data.module
      local gradient = given[2] and add_gradients(network, data) or given[1]
      if layer then
         gradient = call(network, data, 'updateGradInput', layer.updateGradInput, input_of(data), gradient)
      end
      if data.selectindex then
         local whole = sources[1].data.gradOutput
         whole[1] = whole[1] or {}
         whole[1][data.selectindex] = gradient
      elseif sources[2] == nil then
         local list = sources[1] and sources[1].data.gradOutput
         if list then list[#list + 1] = gradient end
      elseif type(gradient) == 'table' or is_tensor(gradient) then
         local positions = data.mapindex
         for j = 1, #sources do
            local source = sources[j].data
            local list = source.gradOutput
            list[#list + 1] = gradient[positions[source]]
         end
      end
      if is_verbose then narrate(node) end
   end
   return network.innode.data.gradOutput[1]
end

---Calls a method of each layer with the input and the gradient that the other passes left.
---@param network nn.gModule
---@param method string
---@param factor? number
function passes.accumulate(network, method, factor)
   local nodes, is_verbose = network.backwardnodes, network.verbose
   for i = 1, #nodes do
      local data = nodes[i].data
      local layer = data.module
      if layer and layer[method] ~= NOTHING_TO_ACCUMULATE then
         local given = data.gradOutput --[[@as table]]
         local gradient = given[2] and data.gradOutputBuffer or given[1]
         call(network, data, method, layer[method], input_of(data), gradient, factor)
      end
      if is_verbose then narrate(nodes[i]) end
   end
end

return passes
