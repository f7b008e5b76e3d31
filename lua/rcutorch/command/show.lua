-- Tables as `th` prints them.
local show = {}

---Names a tensor or a storage by its class and size, and any other value as `tostring` does, with strings in quotes.
---@param value any
---@return string
function show.briefly(value)
   if type(value) == 'string' then return '"' .. value .. '"' end
   local is_tensor = torch.isTensor(value)
   if not (is_tensor or torch.isStorage(value)) then return tostring(value) end
   local sizes = is_tensor and value:size():totable() or { value:size() }
   local class = torch.type(value):gsub('^torch%.', '')
   return ('%s - %s'):format(class, #sizes > 0 and 'size: ' .. table.concat(sizes, 'x') or 'empty')
end

---Whether a value is a table with no text of its own.
---@param value any
---@return boolean
function show.is_plain(value)
   if type(value) ~= 'table' then return false end
   local metatable = debug.getmetatable(value)
   return not (metatable and rawget(metatable, '__tostring'))
end

---Numbers come first, then strings, each in order.
---@param a any
---@param b any
---@return boolean
local function is_before(a, b)
   local kind = type(a)
   if kind ~= type(b) then return kind < type(b) end
   return (kind == 'number' or kind == 'string') and a < b
end

---@param lines string[] gains the table's
---@param value table
---@param margin string
---@param levels integer
---@param most number
local function expand(lines, value, margin, levels, most)
   local keys = {}
   for key in next, value do table.insert(keys, key) end
   table.sort(keys, is_before)
   table.insert(lines, margin .. '{')
   for position, key in ipairs(keys) do
      if position > most then
         table.insert(lines, ('%s  ... and %d more'):format(margin, #keys - most))
         break
      end
      local start, field = ('%s  %s : '):format(margin, tostring(key)), rawget(value, key)
      if type(field) ~= 'table' then
         table.insert(lines, start .. show.briefly(field))
      elseif levels > 1 and next(field) ~= nil then
         table.insert(lines, start)
         expand(lines, field, margin .. '    ', levels - 1, most)
      else
         table.insert(lines, start .. '{...}')
      end
   end
   table.insert(lines, margin .. '}')
end

---@param value table
---@param levels integer how many tables deep to go
---@param most? integer entries of each
---@return string
function show.table(value, levels, most)
   if next(value) == nil then return '{}' end
   local lines = {}
   expand(lines, value, '', levels, most or math.huge)
   return table.concat(lines, '\n')
end

return show
