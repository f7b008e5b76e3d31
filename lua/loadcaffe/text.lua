-- Reads protobuf's text format without a schema. A message is a table with a list of values under each field's name.

---@alias loadcaffe.Message table<string, any[]>

---Networks of a thousand layers take a twentieth of it.
local MAX_BYTES, MAX_DEPTH = 4 * 2 ^ 20, 32

local CLOSERS = { ['{'] = '}', ['<'] = '>' }
local ESCAPES = { a = '\a', b = '\b', f = '\f', n = '\n', r = '\r', t = '\t', v = '\v' }

---@class loadcaffe.Scanner
---@field text string
---@field at integer
local Scanner = {}
Scanner.__index = Scanner

---@param expected string
---@return any never
function Scanner:fail(expected)
   local _, breaks = self.text:sub(1, self.at - 1):gsub('\n', '')
   local found = self.text:sub(self.at, self.at + 19):match '^%S*':gsub('[^ -~]', '?')
   error(('line %d: expected %s, found %s'):format(breaks + 1, expected, found == '' and 'the end' or found), 0)
end

---Skips spaces and comments, and then what matches the pattern.
---@param pattern string anchored
---@return string? match
function Scanner:take(pattern)
   repeat
      local start = self.text:match('^%s*()', self.at)
      self.at = self.text:match('^#[^\r\n]*()', start) or start
   until self.at == start
   local match = self.text:match(pattern, self.at)
   self.at = self.at + #(match or '')
   return match
end

---@param quote string the one that has opened it
---@return string
function Scanner:quoted(quote)
   local pieces, text = {}, self.text
   while true do
      local plain, stop, after = text:match('^([^\\\n' .. quote .. ']*)(.?)()', self.at)
      table.insert(pieces, plain)
      self.at = after - #stop
      if stop ~= quote and stop ~= '\\' then self:fail('a closing ' .. quote) end
      local code = stop == '\\' and (text:match('^[0-7][0-7]?[0-7]?', after) or text:match('^x?%x%x?', after)) or ''
      local byte = tonumber(code:match '^[0-7]+$' or '', 8) or tonumber(code:match '^x(.*)' or '', 16)
      self.at = after
      if stop == quote then return table.concat(pieces) end
      if not byte then code = text:sub(after, after) end
      table.insert(pieces, byte and string.char(byte % 256) or ESCAPES[code] or code)
      self.at = after + #code
   end
end

---@return string|number a name that is not quoted is a string too
function Scanner:scalar()
   local pieces = {}
   for quote in function() return self:take '^["\']' end do table.insert(pieces, self:quoted(quote)) end
   if #pieces > 0 then return table.concat(pieces) end
   local word = self:take '^[-+.%w_]+' or self:fail 'a value'
   if word:find '^%-?[%a_][%w_]*$' then return word end
   local number = word:find '^0[0-7]+$' and tonumber(word, 8)
      or tonumber(word) or tonumber(word:match '^(.*)[fF]$' or '')
   if not number then self.at = self.at - #word end
   return number or self:fail 'a number'
end

---@param depth integer
---@param may_be_scalar boolean
---@return any
function Scanner:value(depth, may_be_scalar)
   local opener = self:take '^[{<]'
   if opener then return self:message(depth + 1, CLOSERS[opener]) end
   return may_be_scalar and self:scalar() or self:fail "':' or '{'"
end

---@param depth integer
---@param closer? string
---@return loadcaffe.Message
function Scanner:message(depth, closer)
   if depth > MAX_DEPTH then self:fail(('at most %d levels of messages'):format(MAX_DEPTH)) end
   local message = {}
   while not self:take(closer and '^' .. closer or '^$') do
      local name = self:take '^[%a_][%w_]*' or self:fail(closer and ("a field or '%s'"):format(closer) or 'a field')
      local values, has_colon = message[name] or {}, self:take '^:' ~= nil
      if not self:take '^%[' then
         table.insert(values, self:value(depth, has_colon))
      elseif not self:take '^%]' then
         repeat table.insert(values, self:value(depth, has_colon)) until not self:take '^,'
         if not self:take '^%]' then self:fail "',' or ']'" end
      end
      message[name] = values[1] and values
      self:take '^[,;]'
   end
   return message
end

---@param path string
---@return loadcaffe.Message
return function(path)
   local file, problem = io.open(path, 'rb')
   if not file then error(problem --[[@as string]]:sub(#path + 3), 0) end
   local text, failure = file:read(MAX_BYTES + 1)
   file:close()
   if failure then error(failure, 0) end
   text = (text or ''):gsub('^\239\187\191', '')
   if #text > MAX_BYTES then error(('above the limit of %d bytes'):format(MAX_BYTES), 0) end
   return setmetatable({ text = text, at = 1 }, Scanner):message(0)
end
