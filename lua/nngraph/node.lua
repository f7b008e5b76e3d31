local check = require 'nn.check'
local describe = require('nn.errors').describe
local walk = require 'graph.walk'

---What a node shares with its twin in the reversed graph. Scripts and checkpoints know these names.
---@class nngraph.Data
---@field module? nn.Module without one, the node passes its input on
---@field mapindex table the `Data` of each source in order, and the position of each
---@field reverseMap table<nngraph.Node, true> the nodes that use it
---@field annotations table
---@field input? any[] what each source last gave
---@field gradOutput? any[] what each user last gave back
---@field gradOutputBuffer? nn.Activity their sum, if there are several
---@field nSplitOutputs? integer the length that its table must have
---@field selectindex? integer the item of its source's table that it passes on
---@field forwardNodeId? integer

---@return string place of the script's call, as `[file]:line`
local function call_site()
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Sl')
      if not frame then break end
      local is_ours = frame.what == 'C' or frame.source:find '^=rcutorch/'
      if not is_ours then return ('[%s]:%d'):format(frame.short_src, frame.currentline) end
   end
   return '[?]:0'
end

---A layer's place in a graph, made by `layer(node)`, `layer{node, ...}` or `node - layer`. `layer()` and `-layer` make
---an input.
---@class nngraph.Node: graph.Node
---@field data nngraph.Data
---@operator sub(nn.Module): nngraph.Node
local Node, parent = torch.class('nngraph.Node', 'graph.Node')

---@param data table
function Node:__init(data)
   parent.__init(self, data)
   data.mapindex, data.reverseMap, data.annotations = data.mapindex or {}, data.reverseMap or {}, data.annotations or {}
   data.annotations._debugLabel = data.annotations._debugLabel or call_site() .. '_'
end

---Makes a node a child.
---@param child nngraph.Node
---@param is_source? boolean whether its output is this node's next input
function Node:add(child, is_source)
   check.that(not (is_source and self.data.mapindex[child.data]), "Don't pass the same input twice.")
   parent.add(self, child)
   if is_source then
      walk.enlist(self.data.mapindex, child.data)
      child.data.reverseMap[self] = true
   end
end

---@param self nngraph.Node
---@param count integer
---@return nngraph.Node[] parts
local function parts_of(self, count)
   local function after(source, data, suffix)
      data.annotations = { _debugLabel = self.data.annotations._debugLabel .. suffix }
      local node = nngraph.Node(data)
      node:add(source, true)
      return node
   end
   local whole, parts = after(self, { nSplitOutputs = count }, (' split at %s-mnode'):format(call_site())), {}
   for i = 1, count do parts[i] = after(whole, { selectindex = i, input = {} }, '-' .. i) end
   return parts
end

---A node for each item of the table that this one gives. All must be used.
---@param count integer
---@return nngraph.Node ...
function Node:split(count)
   if check.integer(count, 'the number of parts', 1) == 1 then return nngraph.JustElement()(self) end
   return unpack(parts_of(self, count))
end

---Adds to `data.annotations`. Drawings use `name`, `description` and `graphAttributes`, and errors use `name`.
---@param annotations table
---@return self
function Node:annotate(annotations)
   for key, value in pairs(annotations) do self.data.annotations[key] = value end
   return self
end

---The first line of its text in a drawing.
---@return string
function Node:graphNodeName()
   local name = self.data.annotations.name
   return name and ('%s (%d)'):format(name, self.id) or 'Node' .. self.id
end

---Its attributes for Graphviz. The tooltip says where it was declared, unless one was given.
---@return table
function Node:graphNodeAttributes()
   local annotations = self.data.annotations
   local attributes = annotations.graphAttributes or {}
   annotations.graphAttributes, attributes.tooltip = attributes, attributes.tooltip or annotations._debugLabel
   return attributes
end

---@param value any
---@return boolean
local function is_finite(value)
   if torch.isTensor(value) then return value:nElement() == 0 or not value.ne or (value * 0):ne(0):sum() == 0 end
   for _, item in ipairs(torch.type(value) == 'table' and value or {}) do
      if not is_finite(item) then return false end
   end
   return true
end

function Node:label()
   local data, lines, sources = self.data, {}, {}
   local function show(name, text) lines[#lines + 1] = text and name .. ' = ' .. tostring(text) end
   show('desc', data.annotations.description)
   for _, name in ipairs { 'module', 'nSplitOutputs', 'selectindex' } do show(name, data[name]) end
   for i, source in ipairs(data.mapindex) do sources[i] = 'Node' .. (source.forwardNodeId or '') end
   show('mapindex', #sources > 1 and '{' .. table.concat(sources, ',') .. '}' or nil)
   for _, name in ipairs { 'input', 'gradOutput' } do
      show(name, data[name] and describe(data[name]) .. (is_finite(data[name]) and '' or ' with NaN or inf'))
   end
   return table.concat(lines, '\n')
end

return { parts_of = parts_of }
