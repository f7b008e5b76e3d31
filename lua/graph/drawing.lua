-- Pictures of graphs, which Graphviz lays out.
local check = require 'nn.check'
local graphviz = require 'graph.graphviz'
local paths = require 'paths'

graph._dotEscape = graphviz.quote

---Draws a graph, such as a network's `fg`, in `<name>.svg`, and keeps its source in `<name>.dot`.
---@param g graph.Graph
---@param title? string
---@param name? string by default a temporary one, and a desktop shows the picture
---@return string path of the picture
function graph.dot(g, title, name) return graphviz.draw(g:todot(title), name) end

---Draws a graph in a file, whose extension gives the format.
---@param g graph.Graph
---@param algorithm? string one of Graphviz's layouts; 'dot' by default
---@param path string
function graph.graphvizFile(g, algorithm, path)
   local format = type(path) == 'string' and paths.extname(path)
   check.that(format, 'graphvizFile: a file name with an extension expected, got %s', path)
   graphviz.save(path, graphviz.render(g:todot(), format --[[@as string]], algorithm))
end

---A row for each node, with its x and y in a drawing, from 0 to 1.
---@param g graph.Graph
---@param algorithm? string one of Graphviz's layouts; 'dot' by default
---@return Tensor positions
function graph.graphvizLayout(g, algorithm)
   local layout, rows = graphviz.render(g:todot(), 'plain', algorithm), {}
   local width, height = layout:match '^graph %S+ (%S+) (%S+)'
   for position, x, y in layout:gmatch '\nnode n(%d+) (%S+) (%S+)' do
      rows[tonumber(position)] = { tonumber(x) / tonumber(width), tonumber(y) / tonumber(height) }
   end
   return torch.Tensor(rows)
end
