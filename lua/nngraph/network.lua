local check = require 'nn.check'
local copying = require 'nn.copying'
local format = require 'rcutorch.t7.format'
local passes = require 'nngraph.passes'
local wiring = require 'nngraph.wiring'

---The network between two lists of nodes. With several inputs it takes a table, and with several outputs it gives one.
---@class nn.gModule: nn.Container
---@field forwardnodes nngraph.Node[] each after its sources; `children` are its users
---@field backwardnodes nngraph.Node[] each after its users; `children` are its sources
---@field fg graph.Graph of `forwardnodes`
---@field bg graph.Graph of `backwardnodes`
---@field innode nngraph.Node the first of `fg`
---@field outnode nngraph.Node the first of `bg`
---@field nInputs? integer
---@field verbose boolean whether to print each node as it runs
---@field name? string for printing, errors and pictures
local gModule, parent = torch.class('nn.gModule', 'nn.Container')

---@param self nn.gModule
local function list_layers(self)
   self.modules = {}
   for _, node in ipairs(self.forwardnodes) do self.modules[#self.modules + 1] = node.data.module end
end

---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
function gModule:__init(inputs, outputs)
   parent.__init(self)
   local first, last = wiring.enclose(inputs, outputs)
   self.bg = last:graph()
   local forward, twins = self.bg:reverse()
   self.fg, self.innode, self.outnode = forward, twins[first] --[[@as nngraph.Node]], last
   self.forwardnodes, self.backwardnodes = self.fg:topsort(), self.bg:topsort()
   for _, node in ipairs(self.forwardnodes) do node.data.forwardNodeId = node.id end
   list_layers(self)
   self.nInputs, self.verbose = #inputs, false
   self.output, self.gradInput = #outputs > 1 and last.data.input or nil, nil
end

---A forward pass that calls something else in the place of each layer's `updateOutput`.
---@param method string|fun(layer: nn.Module, input: nn.Activity): nn.Activity
---@param input nn.Activity
---@return nn.Activity output
function gModule:runForwardFunction(method, input)
   local count, first, last = self.nInputs or #self.innode.children, self.innode.data, self.outnode.data
   local inputs = first.input or {}
   if count == 1 then
      inputs[1] = input
   else
      check.that(type(input) == 'table', 'expecting table of %d inputs, got %s', count, input)
      check.that(#input == count, 'Got %d inputs instead of %d', #input, count)
      -- A copy, since the script's table may be this network's own output.
      for i = 1, count do inputs[i] = input[i] end
      input = inputs
   end
   first.input = inputs
   if type(method) == 'string' then
      passes.forward(self, input, method)
   else
      passes.forward(self, input, 'the function', method)
   end
   local output = last.input --[[@as table]]
   if #last.mapindex == 1 then output = output[1] end
   self.output = output
   return output
end

function gModule:updateOutput(input) return self:runForwardFunction('updateOutput', input) end

function gModule:updateGradInput(_, gradOutput)
   local count, outputs = #self.outnode.children, self.outnode.data.input
   check.that(outputs and outputs[1] ~= nil, 'backward must follow a forward')
   if count > 1 then
      check.that(type(gradOutput) == 'table', 'expecting table of %d gradOutputs, got %s', count, gradOutput)
      check.that(#gradOutput == count, 'Got %d gradOutputs instead of %d', #gradOutput, count)
   end
   self.gradInput = passes.backward(self, gradOutput)
   return self.gradInput
end

for _, method in ipairs { 'accGradParameters', 'accUpdateGradParameters' } do
   gModule[method] = function(self, _, _, factor)
      check.that(self.outnode.data.gradOutput, '%s must follow updateGradInput', method)
      passes.accumulate(self, method, factor)
   end
end

---Calls a function on each layer and its counterpart in a network of the same shape.
---@param other nn.gModule
---@param visit fun(own: nn.Module, theirs: nn.Module)
function gModule:map(other, visit)
   local function layer_at(i) return other.forwardnodes[i] and other.forwardnodes[i].data.module end
   for i, node in ipairs(self.forwardnodes) do
      check.that(layer_at(i) or not node.data.module, 'trying to map another gModule with a different structure')
   end
   for i, node in ipairs(self.forwardnodes) do
      if node.data.module then visit(node.data.module, layer_at(i)) end
   end
end

function gModule:replace(substitute)
   local replacement, substitutes = substitute(self), {}
   for _, node in ipairs(self.forwardnodes) do
      local layer = node.data.module
      if layer then
         substitutes[layer] = substitutes[layer] or layer:replace(substitute)
         node.data.module = substitutes[layer]
      end
   end
   for i, layer in ipairs(self.modules) do self.modules[i] = substitutes[layer] or layer end
   return replacement
end

---Changes all that the last passes left in the nodes.
---@param self nn.gModule
---@param change fun(value: any): any
local function change_activities(self, change)
   for _, node in ipairs(self.forwardnodes) do
      local data = node.data
      for _, name in ipairs { 'input', 'gradOutput', 'gradOutputBuffer' } do data[name] = change(data[name]) end
   end
end

function gModule:clearState()
   change_activities(self, function() return nil end)
   return parent.clearState(self)
end

function gModule:type(class, cache)
   if not class then return self._type end
   local output, gradInput, copies = self.output, self.gradInput, {}
   local function converted(value) return copying.activity(value, class, copies) end
   self.output, self.gradInput = nil, nil
   parent.type(self, class, cache)
   change_activities(self, converted)
   self.output, self.gradInput = converted(output), converted(gradInput)
   return self
end

---Objects nest in a file as they are first met, so following the edges would nest a network as deep as it is long. Each
---node is therefore written after its children, and `reverseMap`, which leads the other way, is left to `read`.
function gModule:write(file)
   local chosen, saved = format.state(file).chosen_keys, {}
   local names = { 'backwardnodes', 'forwardnodes' }
   for _, name in ipairs(names) do
      local nodes, positions = self[name], {}
      for i, node in ipairs(nodes) do
         positions[i] = #nodes + 1 - i
         if node.data.reverseMap then chosen[node.data.reverseMap] = {} end
      end
      chosen[nodes], saved[name] = positions, nodes
   end
   for name, value in pairs(self) do
      if not saved[name] then names[#names + 1], saved[name] = name, value end
   end
   chosen[saved] = names
   file:writeObject(saved)
end

function gModule:read(file)
   parent.read(self, file)
   -- In a file that starts inside the graph, its nodes may not be whole yet.
   for _, node in pairs(self.backwardnodes or {}) do
      local data = node.data or {}
      data.annotations = data.annotations or {}
      for _, source in ipairs(data.mapindex or {}) do
         source.reverseMap = source.reverseMap or {}
         source.reverseMap[node] = true
      end
   end
   if not self.modules then list_layers(self) end
end

function gModule:__tostring__() return self.name or torch.type(self) end
