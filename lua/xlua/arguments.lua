-- Functions that take their arguments by name or by position, and their help.
local text = require 'xlua.text'
local torch = require 'torch'

---@class xlua.Parameter
---@field arg? string its name
---@field type string
---@field help string
---@field req? boolean whether it must be given
---@field default? any
---@field defaulta? string an earlier parameter, whose value is the default

local RULE = ('+'):rep(69)

local exports = {}

---@param parameter xlua.Parameter
---@return string line
local function describe(parameter)
   local form = (parameter.arg and parameter.arg .. ' = ' or '') .. tostring(parameter.type)
   local default, note = parameter.default, ''
   if default ~= nil then
      note = ('  [default = %s]'):format(type(default) == 'table' and text.table2string(default) or tostring(default))
   elseif parameter.defaulta then
      note = ('  [default == %s]'):format(parameter.defaulta)
   end
   return ('    %-36s-- %s%s'):format(parameter.req and form or '[' .. form .. ']', parameter.help or '', note)
end

---@param name string of a function
---@param description? string
---@param example? string
---@param ... xlua.Parameter|{tabled: xlua.Parameter[]}|'' an empty string starts another form of the call
---@return string help
function exports.usage(name, description, example, ...)
   local parameters = ... and (...).tabled or { ... }
   local is_named = parameters[1] and parameters[1].arg
   local opening, closing = name .. (is_named and '{' or '('), is_named and '}' or ')'
   local lines = { RULE, name .. (description and '\n\n' .. description or ''), '\n> usage:', opening }
   for _, parameter in ipairs(parameters) do
      table.insert(lines, parameter == '' and closing .. '\n' .. opening or describe(parameter))
   end
   return ('%s\n%s\n%s%s'):format(table.concat(lines, '\n'), closing, example and '\n' .. example .. '\n' or '', RULE)
end

---Makes a module print as its description.
---@param module table
---@param name string
---@param description? string
---@return string help
function exports.usage_module(module, name, description)
   local about = description and '\n\nDESC:\n' .. description or ''
   local help = ('%s\nPACKAGE:\n%s%s\n%s'):format(RULE, name, about, RULE)
   local metatable = getmetatable(module) or {}
   function metatable.__tostring() return help end
   setmetatable(module, metatable)
   return help
end

---@param given any[] a call's arguments: in order, or one table of them by name
---@param name string of the function
---@param description? string
---@param ... xlua.Parameter
---@return table values by name and by position, with `usage`
---@return any ... each value
function exports.unpack(given, name, description, ...)
   local parameters, first = { ... }, given[1]
   local function help() return exports.usage(name, description, nil, unpack(parameters)) end
   if next(given) == nil then error('arguments expected\n' .. help(), 2) end
   local is_named = table.maxn(given) == 1 and torch.type(first) == 'table' and #first == 0
   local values = {}
   for position, parameter in ipairs(parameters) do
      local value = (is_named and first or given)[is_named and parameter.arg or position]
      if value == nil and parameter.req then error(('missing argument: %s\n%s'):format(parameter.arg, help()), 2) end
      if value == nil then value = parameter.default end
      if value == nil then value = values[parameter.defaulta] end
      values[position], values[parameter.arg] = value, value
   end
   values.usage = setmetatable({}, { __tostring = help })
   return values, unpack(values, 1, #parameters)
end

---As `unpack`, but into the fields of an object.
---@param object table
---@param ... any as for `unpack`
function exports.unpack_class(object, ...)
   for key, value in pairs((exports.unpack(...))) do
      if type(key) == 'string' then object[key] = value end
   end
end

return exports
