-- Looking at networks: names for nodes, and pictures.
local graphviz = require 'graph.graphviz'
local passes = require 'nngraph.passes'
local paths = require 'paths'
local walk = require 'graph.walk'

---Names each node that a local variable holds after the variable, unless it has a name.
---@param level? integer of the function whose variables count; 1, the caller, by default
function nngraph.annotateNodes(level)
   for position = 1, math.huge do
      local name, value = debug.getlocal((level or 1) + 1, position)
      if not name then return end
      if torch.type(value) == 'nngraph.Node' and not name:find '^%(' and not value.data.annotations.name then
         value:annotate { name = name }
      end
   end
end

---Draws a network in a temporary file, and shows it if there is a desktop.
---@param network nn.gModule
---@return string path of the picture
function nngraph.display(network) return graph.dot(network.fg, network.name) end

---@param network nn.gModule
---@param data nngraph.Data
local function draw_failure(network, data)
   local inputs, outputs = network.nInputs or #network.innode.children, #network.outnode.children
   local name = network.name or ('nngraph_%din_%dout'):format(inputs, outputs)
   local stem, number = name, 1
   while paths.filep(stem .. '.svg') or paths.filep(stem .. '.dot') do
      number = number + 1
      stem = name .. '_' .. number
   end
   -- The layer's error matters more than one from drawing.
   local ok, outcome = pcall(function()
      local marks = { [data] = { style = 'filled', fillcolor = 'red' } }
      return graphviz.draw(graphviz.source(network.fg.nodes, network.fg.edges, name, marks), stem)
   end)
   io.stderr:write(ok and 'saving ' or 'cannot draw the failure: ', tostring(outcome), '\n')
end

---While this is on, a network that fails is drawn in `<its name>.svg`, with the node in red.
---@param is_on boolean
function nngraph.setDebug(is_on) passes.on_failure = is_on and draw_failure or nil end

nngraph.simple_print = {}
package.loaded['nngraph.simple_print'] = nngraph.simple_print

---As `g:todot`, without splits and `nn.Identity`.
---@param g graph.Graph
---@param title? string
---@return string
function nngraph.simple_print.todot(g, title)
   local nodes, edges, is_shown = {}, {}, {}
   for _, node in ipairs(g.nodes) do
      is_shown[node] = node.data.module and torch.type(node.data.module) ~= 'nn.Identity'
      if is_shown[node] then nodes[#nodes + 1] = node end
   end
   for _, node in ipairs(nodes) do
      local is_met = {}
      walk.descend(node, function(next_node)
         if is_met[next_node] then return false end
         is_met[next_node] = true
         if next_node == node or not is_shown[next_node] then return true end
         edges[#edges + 1] = { from = node, to = next_node }
      end, function() end)
   end
   return graphviz.source(nodes, edges, title)
end

---As `graph.dot`, without splits and `nn.Identity`.
---@param g graph.Graph
---@param title? string
---@param name? string
---@return string path of the picture
function nngraph.simple_print.dot(g, title, name) return graphviz.draw(nngraph.simple_print.todot(g, title), name) end
