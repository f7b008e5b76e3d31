-- Definitions for editors, in LuaLS's annotations.
local meaning = require('rcutorch.reference.forms').meaning
local source = require 'rcutorch.reference.source'

local definitions = {}

---LuaLS cannot skip an optional parameter that comes before another, so each choice is a list of its own.
---@param form reference.Form
---@return reference.Param[][]
local function parameter_lists(form)
   local lists = { {} }
   for number, param in ipairs(form.params) do
      local splits = param.optional and number < #form.params and not form.is_positional
      for at = 1, #lists do
         if splits then lists[#lists + 1] = { unpack(lists[at]) } end
         table.insert(lists[at], { name = param.name, type = param.type, optional = param.optional and not splits })
      end
   end
   return lists
end

---@param params reference.Param[]
---@param show fun(param: reference.Param): string
---@param separator string
---@return string
local function joined(params, show, separator)
   local texts = {}
   for number, param in ipairs(params) do texts[number] = show(param) end
   return table.concat(texts, separator)
end

---A call takes the first form that fits, but LuaLS unites the results of all. So a call is listed only once.
---@param forms reference.Form[]
---@return {params: reference.Param[], returns: string}[]
local function distinct_calls(forms)
   local calls, taken = {}, {}
   local function key(params) return joined(params, function(param) return param.type end, ',') end
   for _, form in ipairs(forms) do
      for _, params in ipairs(parameter_lists(form)) do
         local last = params[#params]
         if last and last.optional and taken[key(params)] then params[#params] = nil end
         if not taken[key(params)] then calls[#calls + 1] = { params = params, returns = form.returns } end
         taken[key(params)] = true
      end
   end
   return calls
end

---@param name string with what holds it, as in `torch.load` or `Class:forward`
---@param forms reference.Form[]
---@param returns? string in the place of theirs
---@return string
function definitions.of_function(name, forms, returns)
   local function declared(param) return param.name .. (param.optional and param.name ~= '...' and '?' or '') end
   local calls = distinct_calls(forms)
   for _, call in ipairs(calls) do call.returns = returns or call.returns end
   local first, lines = calls[1], { '---' .. meaning(forms) }
   for _, param in ipairs(first.params) do
      lines[#lines + 1] = ('---@param %s %s'):format(declared(param), param.type)
   end
   if first.returns ~= '' then lines[#lines + 1] = '---@return ' .. first.returns end
   for number = 2, #calls do
      local list = joined(calls[number].params, function(param) return declared(param) .. ': ' .. param.type end, ', ')
      local results = calls[number].returns:gsub('(%S+) %.%.%.$', '...: %1'):gsub('^.', ': %0')
      lines[#lines + 1] = ('---@overload fun(%s)%s'):format(list, results)
   end
   local names = joined(first.params, function(param) return param.name end, ', ')
   lines[#lines + 1] = ('function %s(%s) end\n'):format(name, names)
   return table.concat(lines, '\n')
end

---The declarations of the source that some definitions name but lack, and those that these name.
---@param text string
---@param pattern string of the names
---@return string[]
function definitions.missing_from(text, pattern)
   local found, is_declared, texts = {}, {}, { text }
   for name in text:gmatch '%-%-%-@class ([%w._]+)' do is_declared[name] = true end
   for _, part in ipairs(texts) do
      for name in part:gmatch(pattern) do
         if source.declarations[name] and not is_declared[name] then
            is_declared[name] = true
            found[#found + 1] = '\n---' .. table.concat(source.declarations[name].lines, '\n---')
            texts[#texts + 1] = found[#found]
         end
      end
   end
   return found
end

return definitions
