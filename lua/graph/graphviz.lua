-- Graphviz: its language, and its `dot` command.
local check = require 'nn.check'
local paths = require 'paths'

local graphviz = {}

local KEYWORDS = { node = true, edge = true, graph = true, digraph = true, subgraph = true, strict = true }
local ESCAPES = { ['"'] = '\\"', ['\\'] = '\\\\', ['\n'] = '\\n', ['&'] = '&amp;' }

---@param value any
---@return string word that Graphviz shows as the value's text
function graphviz.quote(value)
   local text = tostring(value)
   if text:find '^[a-zA-Z]+$' and not KEYWORDS[text:lower()] then return text end
   return '"' .. text:gsub('["\\&%c]', function(character) return ESCAPES[character] or ' ' end) .. '"'
end

---@param node table a graph.Node, perhaps with nngraph's methods
---@param extra? table
---@return string
local function attributes_of(node, extra)
   local name = node.graphNodeName and node:graphNodeName() or 'Node' .. node.id
   local values, words = { label = name .. '\n' .. node:label() }, {}
   for _, source in ipairs { node.graphNodeAttributes and node:graphNodeAttributes() or {}, extra } do
      for key, value in pairs(source) do values[key] = value end
   end
   for key, value in pairs(values) do words[#words + 1] = graphviz.quote(key) .. '=' .. graphviz.quote(value) end
   table.sort(words)
   return table.concat(words, ' ')
end

---The node at position `i` is called `n<i>`.
---@param nodes graph.Node[]
---@param edges {from: graph.Node, to: graph.Node}[]
---@param title? string
---@param extras? table<any, table> further attributes, by the `data` of a node
---@return string
function graphviz.source(nodes, edges, title, extras)
   local lines, positions = { 'digraph G {', 'node [shape=oval];' }, {}
   if title then lines[3] = ('labelloc=t; label=%s;'):format(graphviz.quote(title)) end
   for i, node in ipairs(nodes) do
      positions[node] = i
      lines[#lines + 1] = ('n%d[%s];'):format(i, attributes_of(node, extras and extras[node.data]))
   end
   for _, edge in ipairs(edges) do
      lines[#lines + 1] = ('n%d -> n%d;'):format(positions[edge.from], positions[edge.to])
   end
   return table.concat(lines, '\n') .. '\n}\n'
end

---@param path string
---@param bytes string
function graphviz.save(path, bytes)
   local file = torch.DiskFile(path, 'w'):binary()
   file:writeString(bytes)
   file:close()
end

---@param word string
---@return string word for the shell
local function literal(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param source string
---@param format string such as 'svg'
---@param algorithm? string
---@return string bytes
function graphviz.render(source, format, algorithm)
   check.that(paths.findprogram 'dot', "drawing a graph needs Graphviz's `dot`: install the package graphviz")
   local input, log = os.tmpname(), os.tmpname()
   graphviz.save(input, source)
   local pipe = assert(io.popen(('dot %s %s <%s 2>%s'):format(
      literal('-K' .. (algorithm or 'dot')), literal('-T' .. format), literal(input), literal(log))))
   local bytes, complaints = pipe:read '*a', assert(io.open(log))
   local complaint = complaints:read '*a'
   pipe:close()
   complaints:close()
   os.remove(input)
   os.remove(log)
   check.that(bytes ~= '', 'graphviz failed: %s', complaint)
   return bytes
end

---Writes `<stem>.dot` and `<stem>.svg`. With no stem they are temporary files, and a desktop shows the picture.
---@param source string
---@param stem? string
---@return string path of the picture
function graphviz.draw(source, stem)
   local is_shown = not stem
   stem = stem or paths.tmpname()
   graphviz.save(stem .. '.dot', source)
   graphviz.save(stem .. '.svg', graphviz.render(source, 'svg'))
   if is_shown then
      io.stderr:write('The graph is drawn in ', stem, '.svg\n')
      if (os.getenv 'DISPLAY' or os.getenv 'WAYLAND_DISPLAY') and paths.findprogram 'xdg-open' then
         os.execute(('xdg-open %s >/dev/null 2>&1 &'):format(literal(stem .. '.svg')))
      end
   end
   return stem .. '.svg'
end

return graphviz
