-- Searches that keep their own stacks, so that a graph may be of any depth.
local walk = {}

---Depth first, along `children`.
---@param start graph.Node
---@param enter fun(node: graph.Node): any whether to go into the node
---@param leave fun(node: graph.Node) called once all its children have been tried
function walk.descend(start, enter, leave)
   if not enter(start) then return end
   local path, tried, depth = { start }, { 0 }, 1
   while depth > 0 do
      tried[depth] = tried[depth] + 1
      local child = path[depth].children[tried[depth]]
      if not child then
         leave(path[depth])
         depth = depth - 1
      elseif enter(child) then
         depth = depth + 1
         path[depth], tried[depth] = child, 0
      end
   end
end

---@param starts graph.Node[]
---@return graph.Node[] nodes that the starts lead to, each after its children
---@return boolean has_cycle
function walk.children_first(starts)
   local order, is_open, has_cycle = {}, {}, false
   local function enter(node)
      has_cycle = has_cycle or is_open[node] == true
      if is_open[node] ~= nil then return false end
      is_open[node] = true
      return true
   end
   local function leave(node) order[#order + 1], is_open[node] = node, false end
   for _, start in ipairs(starts) do walk.descend(start, enter, leave) end
   return order, has_cycle
end

---Appends an item unless it is there. Such a list also maps each item to its position.
---@param list table
---@param item table
---@return integer position
function walk.enlist(list, item)
   if not list[item] then list[#list + 1], list[item] = item, #list + 1 end
   return list[item]
end

return walk
