local check = require 'nn.check'
local walk = require 'graph.walk'

---Holds a value, and leads to other nodes.
---@class graph.Node
---@field data any
---@field children graph.Node[]
---@field id integer its position in the graph that it last joined
---@field visited boolean keeps `visit` out
---@field new fun(data: any): graph.Node
local Node = torch.class('graph.Node')

---@param data? any
function Node:__init(data)
   self.data, self.id, self.children, self.visited, self.marked = data, 0, {}, false, false
end

---Makes a node, or each of a list, a child.
---@param child graph.Node|graph.Node[]
function Node:add(child)
   if torch.type(child) == 'table' then
      for _, item in ipairs(child) do self:add(item) end
   else
      check.that(type(child) == 'table', 'a child must be a graph.Node, not %s', torch.type(child))
      walk.enlist(self.children, child)
   end
end

---Goes down every path, but not into nodes that are `visited`, which the functions may set.
---@param before? fun(node: graph.Node)
---@param after? fun(node: graph.Node)
function Node:visit(before, after)
   walk.descend(self, function(node)
      if node.visited then return false end
      if before then before(node) end
      return true
   end, after or function() end)
end

---Calls a function on this node and all that it leads to, each after its children.
---@param visit fun(node: graph.Node)
function Node:dfs(visit)
   for _, node in ipairs((walk.children_first { self })) do visit(node) end
end

---Calls a function on this node and all that it leads to, the nearest first.
---@param visit fun(node: graph.Node)
function Node:bfs(visit)
   local queue = { self, [self] = 1 }
   for _, node in ipairs(queue) do
      visit(node)
      for _, child in ipairs(node.children) do walk.enlist(queue, child) end
   end
end

---Whether a path from here comes back to one of its nodes.
---@return boolean
function Node:hasCycle() return (select(2, walk.children_first { self })) end

---The graph of all that this node leads to.
---@return graph.Graph
function Node:graph()
   local result = graph.Graph()
   self:bfs(function(node)
      for _, child in ipairs(node.children) do result:add(graph.Edge(node, child)) end
   end)
   return result
end

---The text that a drawing shows.
---@return string
function Node:label() return tostring(self.data) end
