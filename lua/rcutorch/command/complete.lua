-- What Tab offers.
local names = require 'rcutorch.command.names'

---@param text string
---@return boolean
local function ends_in_string(text)
   local quote = nil
   for character in text:gsub('\\.', ''):gmatch '["\']' do
      if not quote or character == quote then quote = not quote and character or nil end
   end
   return quote ~= nil
end

---@param text string the line up to the cursor
---@return integer? start the length of what comes before the word; nil where the name of a file is meant
---@return string[]? words
return function(text)
   if text:find '^%s*%$' or ends_in_string(text) then return nil end
   local before, start = text:match '^(.-)([%w_]*)$'
   local holder, words = _G, {}
   local separator = not before:find '%.%.$' and before:match '[.:]$'
   if separator then
      local path = before:gsub('%[(%d+)%]', '.%1'):gsub('^.*%.%.', ''):match '[%w_.]*.$'
      holder = path:find '^[%a_]' and names.resolve(path) or nil
   end
   for _, name in ipairs(names.of(holder)) do
      local is_offered = name:sub(1, #start) == start and (start ~= '' or not name:find '^_')
      if is_offered and (separator ~= ':' or type(names.resolve(name, holder)) == 'function') then
         table.insert(words, name)
      end
   end
   return #before, words
end
