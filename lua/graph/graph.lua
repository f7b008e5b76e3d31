local check = require 'nn.check'
local graphviz = require 'graph.graphviz'
local walk = require 'graph.walk'

---Leads from one node to another.
---@class graph.Edge
---@field from graph.Node
---@field to graph.Node
---@field weight? any
---@field new fun(from: graph.Node, to: graph.Node, weight?: any): graph.Edge
local Edge = torch.class('graph.Edge')

---@param from graph.Node
---@param to graph.Node
---@param weight? any
function Edge:__init(from, to, weight) self.from, self.to, self.weight = from, to, weight end

---Edges and their nodes, in the order of their arrival.
---@class graph.Graph
---@field nodes graph.Node[]
---@field edges graph.Edge[]
local Graph = torch.class('graph.Graph')

function Graph:__init() self.nodes, self.edges = {}, {} end

---Adds an edge, or each of a list, and makes its end a child of its start.
---@param edge graph.Edge|graph.Edge[]
function Graph:add(edge)
   if torch.type(edge) == 'table' then
      for _, item in ipairs(edge) do self:add(item) end
      return
   end
   check.that(type(edge) == 'table' and torch.typename(edge.from) and torch.typename(edge.to),
      'graph.Edge or {graph.Edges} expected, with a node at each end')
   walk.enlist(self.edges, edge)
   edge.from.id = walk.enlist(self.nodes, edge.from)
   edge.to.id = walk.enlist(self.nodes, edge.to)
   edge.from:add(edge.to)
end

---@param self graph.Graph
---@param start 'from'|'to' the end that each new edge starts at
---@param finish 'from'|'to'
---@return graph.Graph
---@return table<graph.Node, graph.Node> twins
local function rebuild(self, start, finish)
   local result, twins = graph.Graph(), {}
   for _, node in ipairs(self.nodes) do twins[node] = node.new(node.data) end
   for _, edge in ipairs(self.edges) do result:add(edge.new(twins[edge[start]], twins[edge[finish]], edge.weight)) end
   return result, twins
end

---A graph of new nodes, which share their `data` with these.
---@return graph.Graph
function Graph:clone() return (rebuild(self, 'from', 'to')) end

---As `clone`, with each edge turned round.
---@return graph.Graph
---@return table<graph.Node, graph.Node> twins the new node for each old one
function Graph:reverse() return rebuild(self, 'to', 'from') end

---@param self graph.Graph
---@param side 'from'|'to'
---@return graph.Node[] nodes that are on that side of no edge
local function never_at(self, side)
   local is_there, nodes = {}, {}
   for _, edge in ipairs(self.edges) do is_there[edge[side]] = true end
   for _, node in ipairs(self.nodes) do
      if not is_there[node] then nodes[#nodes + 1] = node end
   end
   return nodes
end

---The nodes that no edge leads to.
---@return graph.Node[]
function Graph:roots() return never_at(self, 'to') end

---The nodes that no edge leaves.
---@return graph.Node[]
function Graph:leaves() return never_at(self, 'from') end

---Whether some path comes back to one of its nodes.
---@return boolean
function Graph:hasCycle() return (select(2, walk.children_first(self.nodes))) end

---The nodes in an order in which every edge leads forward. A cycle is an error.
---@return graph.Node[] nodes
---@return graph.Graph reversed
---@return graph.Node[] roots of the reversed graph
function Graph:topsort()
   local reversed, twins = self:reverse()
   local roots, originals = reversed:roots(), {}
   -- Networks lay their parameters out in this order, so it must stay Torch7's.
   local order, has_cycle = walk.children_first(roots)
   check.that(not has_cycle and #order == #self.nodes, 'Graph has cycles')
   for node, twin in pairs(twins) do originals[twin] = node end
   for i, twin in ipairs(order) do order[i] = originals[twin] end
   return order, reversed, roots
end

---The graph in Graphviz's language.
---@param title? string
---@return string
function Graph:todot(title) return graphviz.source(self.nodes, self.edges, title) end
