-- Checked access to a message, whether it was text or binary.

---@class loadcaffe.Fields
---@field message loadcaffe.Message
local Fields = {}
Fields.__index = Fields

local MAX_INTEGER = 2 ^ 31 - 1
local BOOLEANS = {
   [0] = false, ['false'] = false, False = false, f = false, [1] = true, ['true'] = true, True = true, t = true,
}

---@param message loadcaffe.Message
---@return loadcaffe.Fields
local function of(message) return setmetatable({ message = message }, Fields) end

---@param name string
---@param expected string
---@param convert fun(value: any): any gives nil for a value that will not do
---@return any[]
function Fields:list(name, expected, convert)
   local list = {}
   for i, value in ipairs(self.message[name] or {}) do
      list[i] = convert(value)
      if list[i] == nil then
         error(('%s must be %s, not %s'):format(name, expected, type(value) == 'table' and 'a message' or value), 0)
      end
   end
   return list
end

---@param list any[]
---@param default any
---@return any value the last, as protobuf has it
local function last(list, default)
   if #list == 0 then return default end
   return list[#list]
end

---@param name string
---@param least integer
---@return integer[]
function Fields:integers(name, least)
   return self:list(name, ('an integer from %d to 2^31 - 1'):format(least), function(value)
      return type(value) == 'number' and value % 1 == 0 and value >= least and value <= MAX_INTEGER and value or nil
   end)
end

---@param name string
---@param least integer
---@param default? integer
---@return integer
function Fields:integer(name, least, default) return last(self:integers(name, least), default) end

---@param name string
---@param default number
---@return number
function Fields:number(name, default)
   local function finite(value) return type(value) == 'number' and value * 0 == 0 and value or nil end
   return last(self:list(name, 'a finite number', finite), default)
end

---@param name string
---@param default boolean
---@return boolean
function Fields:boolean(name, default)
   return last(self:list(name, 'true or false', function(value) return BOOLEANS[value] end), default)
end

---@param name string
---@return string[]
function Fields:texts(name)
   return self:list(name, 'a string', function(value) return type(value) == 'string' and value or nil end)
end

---@param name string
---@return string
function Fields:text(name) return last(self:texts(name), '') end

---@param name string
---@param choices string[] by their numbers from 0, which is the default
---@return string
function Fields:choice(name, choices)
   return last(self:list(name, 'one of ' .. table.concat(choices, ', '), function(value)
      for i, choice in ipairs(choices) do
         if value == choice or value == i - 1 then return choice end
      end
   end), choices[1])
end

---@param name string
---@return loadcaffe.Fields[]
function Fields:messages(name)
   return self:list(name, 'a message', function(value) return type(value) == 'table' and of(value) or nil end)
end

---@param name string
---@return loadcaffe.Fields empty if it is absent
function Fields:inner(name) return last(self:messages(name), of {}) end

return of
