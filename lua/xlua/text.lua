-- Tables as text.
local exports = {}

local MOST_CHARACTERS = 40

---@param value any
---@return string
local function literal(value)
   if type(value) == 'table' then return exports.table2string(value) end
   if type(value) ~= 'string' then return tostring(value) end
   return (('%q'):format(value):gsub('\n', 'n'))
end

---@param fields table
---@param is_tall? boolean whether each field has a line, as `key : value`
---@return string text which is otherwise Lua's own notation
function exports.table2string(fields, is_tall)
   local items = {}
   for position, value in ipairs(fields) do items[position] = literal(value) end
   local listed = #items
   for key, value in pairs(fields) do
      if type(key) ~= 'number' or key < 1 or key > listed or key % 1 ~= 0 then
         local name = type(key) == 'string' and key:match '^[%a_][%w_]*$' or ('[%s]'):format(literal(key))
         table.insert(items, name .. (is_tall and ' : ' or '=') .. literal(value))
      end
   end
   return (is_tall and '{\n   %s\n}' or '{%s}'):format(table.concat(items, is_tall and '\n   ' or ','))
end

---@param value any
---@return string text one level of a table, with long fields cut short
local function outline(value)
   if type(value) ~= 'table' or (getmetatable(value) or {}).__tostring__ then return tostring(value) end
   local lines = {}
   for key, field in pairs(value) do
      local text = type(field) == 'userdata' and '<userdata>' or tostring(field):gsub('\n', '\\n')
      if #text > MOST_CHARACTERS then text = text:sub(1, MOST_CHARACTERS) .. ' ... ' end
      table.insert(lines, ('[%s] = %s'):format(tostring(key), text))
   end
   local title = tostring(value)
   return ('%s{%s}'):format(title:find '^table: ' and '' or title .. ':\n', table.concat(lines, ',\n '))
end

---@param ... any
function exports.print(...)
   local texts = {}
   for position = 1, select('#', ...) do texts[position] = outline((select(position, ...))) end
   io.write(table.concat(texts, '    '), '\n')
end

return exports
