-- Reads the comments of lua/, which the module embeds.
local files = require 'rcutorch.files'

local source = {}

---@class reference.Declaration
---@field lines string[] of its comment, without their dashes
---@field path string
---@field variable? string the local that the next line defines

---Each `@class` and `@alias`, by the name that it declares.
---@type table<string, reference.Declaration>
source.declarations = {}

---For each file, the comment above each line, by the line's number and by what it defines, such as `View.reset`.
---@type table<string, table<integer|string, string[]>>
source.comments = {}

---@param path string
---@param content string
local function read_file(path, content)
   local number, lines, comments = 0, {}, {}
   for line in content:gmatch '([^\n]*)\n' do
      number = number + 1
      local text = line:match '^%s*%-%-%-(.*)'
      if text then
         lines[#lines + 1] = text
      elseif #lines > 0 then
         local block = '\n' .. table.concat(lines, '\n')
         local name = block:match '\n@class ([%w._]+)' or block:match '\n@alias ([%w._]+)'
         -- A class may be opened again elsewhere, for more fields.
         if name and not source.declarations[name] then
            source.declarations[name] = { lines = lines, path = path, variable = line:match 'local (%w+)' }
         end
         local defined = line:match '^([%w_.]+) =' or line:match '^function ([%w_.:]+)'
         if defined then comments[defined:gsub(':', '.')] = lines end
         comments[number], lines = lines, {}
      end
   end
   source.comments[path] = comments
end

local names = {}
for name in pairs(files) do table.insert(names, name) end
table.sort(names)
for _, name in ipairs(names) do read_file('lua/' .. name, files[name](true)) end

---@param value any
---@return string[]? lines above its definition, if it is one of the module's Lua functions
function source.comment_of(value)
   local where = type(value) == 'function' and debug.getinfo(value, 'S')
   local file = where and where.source:match '^=rcutorch/(.*)'
   if not (where and file) then return nil end
   return (source.comments['lua/rcutorch/' .. file] or source.comments['lua/' .. file])[where.linedefined] or {}
end

return source
