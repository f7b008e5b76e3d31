-- Making nodes from layers, and a network's two graphs from nodes.
local check = require 'nn.check'
local parts_of = require('nngraph.node').parts_of

local wiring = {}

---@param list any
---@param name string
local function check_nodes(list, name)
   check.that(torch.type(list) == 'table', '%s must be a table of nodes, not %s', name, torch.type(list))
   for i = 1, table.maxn(list) do
      local item = list[i]
      check.that(item ~= nil, '%s[%d] is nil (typo / bad index?)', name, i)
      check.that(not torch.isTypeOf(item, 'nn.Module'), '%s[%d] is an nn.Module, specifically a %s, but the only valid '
         .. 'thing to pass is an instance of nngraph.Node: call the module to make one', name, i, torch.type(item))
      check.that(torch.type(item) == 'nngraph.Node', '%s[%d] should be an nngraph.Node but is of type %s', name, i,
         torch.type(item))
   end
end

---@param data table
---@param sources nngraph.Node[]
---@return nngraph.Node
local function node_after(data, sources)
   local node = nngraph.Node(data)
   for _, source in ipairs(sources) do node:add(source, true) end
   return node
end

local Module, Criterion = torch.getmetatable 'nn.Module', torch.getmetatable 'nn.Criterion'

function Module:__call__(...)
   local count, sources = select('#', ...), ...
   check.that(count <= 1, 'Use {input1, input2} to pass multiple inputs.')
   if count == 0 then return node_after({ module = self }, {}) end
   check.that(sources ~= nil, 'inputs[1] is nil (typo / bad index?)')
   if torch.type(sources) ~= 'table' then sources = { sources } end
   check.that(next(sources), 'cannot pass an empty table of inputs. To indicate no incoming connections, leave the '
      .. 'second set of parens blank.')
   check_nodes(sources, 'inputs')
   return node_after({ module = self }, sources)
end

function Criterion:__call__(...) return nn.ModuleFromCriterion(self)(...) end

function Module:__unm__() return self() end

local function feed(sources, layer) return layer(sources) end
Module.__sub__, torch.getmetatable('nngraph.Node').__sub__ = feed, feed

---A node whose output is tables, nested as these are, of the nodes' outputs.
---@param nodes nngraph.Node|table
---@param ... nil
---@return nngraph.Node
function nngraph.nest(nodes, ...)
   check.that(select('#', ...) == 0, 'Use {input1, input2} to pass multiple inputs.')
   if torch.type(nodes) == 'nngraph.Node' then return nodes end
   check.that(torch.type(nodes) == 'table' and #nodes > 0, 'nest: nodes or lists of them expected, got %s', nodes)
   local items = {}
   for i = 1, table.maxn(nodes) do items[i] = nngraph.nest(nodes[i]) end
   return (#items == 1 and nngraph.JustTable() or nn.Identity())(items)
end

---Nothing may be left dangling, and nothing may start anywhere but at the inputs.
---@param inputs nngraph.Node[]
---@param outnode nngraph.Node
local function check_connected(inputs, outnode)
   local nodes, is_inside, is_input = {}, {}, {}
   outnode:bfs(function(node) nodes[#nodes + 1], is_inside[node] = node, true end)
   for i, input in ipairs(inputs) do
      check.that(is_inside[input], 'inputs[%d] does not connect to gmodule output', i)
      check.that(#input.children == 0, 'an input should have no inputs, and inputs[%d] has', i)
      check.that(not is_input[input], 'inputs[%d] is listed twice', i)
      is_input[input] = true
   end
   for _, node in ipairs(nodes) do
      local data, used, dangling = node.data, 0, nil
      for user in pairs(data.reverseMap) do
         if is_inside[user] then used = used + 1 else dangling = user end
      end
      if data.nSplitOutputs and used ~= data.nSplitOutputs then
         check.fail('%d of split(%d) outputs from the node declared at %s are unused', data.nSplitOutputs - used,
            data.nSplitOutputs, data.annotations._debugLabel)
      elseif dangling then
         check.fail('node declared on %s does not connect to gmodule output', dangling.data.annotations._debugLabel)
      end
      -- The nnop package keeps parameters in nodes that have no source.
      check.that(#node.children > 0 or is_input[node] or torch.type(data.module) == 'nnop.Parameters',
         'node declared on %s has no inputs, and is not among those of the gmodule', data.annotations._debugLabel)
   end
end

---Closes a graph with a node before its inputs and one after its outputs. A refusal leaves the nodes as they were.
---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
---@return nngraph.Node first
---@return nngraph.Node last
function wiring.enclose(inputs, outputs)
   check_nodes(outputs, 'outputs')
   check_nodes(inputs, 'inputs')
   check.that(#inputs > 0 and #outputs > 0, 'a gModule needs at least one input and one output')
   local last = nngraph.Node { input = {} }
   local ok, message = pcall(function()
      for _, output in ipairs(outputs) do last:add(output, true) end
      check_connected(inputs, last)
   end)
   if not ok then
      for _, output in ipairs(outputs) do output.data.reverseMap[last] = nil end
      error(message, 0)
   end
   local first = nngraph.Node { input = {} }
   for i, source in ipairs(#inputs == 1 and { first } or parts_of(first, #inputs)) do inputs[i]:add(source, true) end
   return first, last
end

return wiring
