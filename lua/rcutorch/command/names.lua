-- What the names at the prompt stand for.
local lazy = require 'rcutorch.lazy'

local names = {}

---Follows a path such as `net.modules[1].weight`, and calls nothing but `__index`.
---@param path string
---@param root? table where its first name is found; by default the globals
---@return any value nil if there is none
function names.resolve(path, root)
   local value = root or _G
   for key in path:gmatch '[%w_]+' do
      local found
      found, value = pcall(function() return value[key:find '^%d+$' and tonumber(key) or key] end)
      if not found then return nil end
   end
   return value
end

---@param value any
---@return string[] names of its fields, with those that it inherits, in order
function names.of(value)
   local holders, seen, found = {}, {}, {}
   local function add(holder)
      if type(holder) == 'table' and not seen[holder] then seen[holder], holders[#holders + 1] = true, holder end
   end
   add(value)
   add(value == torch and lazy.promised)
   local class_name = torch.typename(value)
   local class = class_name and torch.getmetatable(class_name)
   while class do
      add(class)
      class = getmetatable(class)
   end
   local metatable = debug.getmetatable(value)
   while metatable and type(rawget(metatable, '__index')) == 'table' and not seen[metatable.__index] do
      add(metatable.__index)
      metatable = debug.getmetatable(metatable.__index)
   end
   for _, holder in ipairs(holders) do
      for name in next, holder do
         if type(name) == 'string' and name:find '^[%a_][%w_]*$' and not seen[name] then
            seen[name], found[#found + 1] = true, name
         end
      end
   end
   table.sort(found)
   return found
end

return names
