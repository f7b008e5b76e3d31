-- Torch7's `xlua`: helpers for scripts, and its additions to `string` and `table`.
local sys = require 'sys'

---@type table<string, any>
local xlua = { OptionParser = require 'xlua.OptionParser', Profiler = require 'xlua.Profiler' }
for _, part in ipairs { 'arguments', 'progress', 'session', 'text' } do
   for name, value in pairs(require('xlua.' .. part)) do xlua[name] = value end
end

---@param message any
---@param domain? string the name of what complains
---@param usage? string
function xlua.error(message, domain, usage)
   error(('%s%s%s'):format(domain and ('<%s> '):format(domain) or '', message, usage and '\n' .. usage or ''), 2)
end

---@param try fun()
---@param catch fun(problem: any)
function xlua.trycatch(try, catch)
   local succeeded, problem = pcall(try)
   if not succeeded then catch(problem) end
end

---The script's `require`, but a failure is only printed. Further arguments, which offered to install it, are ignored.
---@param name string
---@return any module false if it does not load
function xlua.require(name)
   local loaded, module = pcall(_G.require, name)
   if loaded then return module end
   print(('warning: <%s> could not be loaded: %s'):format(name, tostring(module):match '^[^\n]*':gsub(':$', '')))
   return false
end

---Looks for a module without running it.
---@param name string
---@return boolean is_found
---@return string? file if it has one
function xlua.installed(name)
   local file = package.searchpath(name, package.path .. ';' .. package.cpath)
   if file or package.loaded[name] then return true, file end
   for _, searcher in ipairs(package.loaders) do
      if type((searcher(name))) == 'function' then return true end
   end
   return false
end

local BOOLEANS = { ['true'] = true, True = true, ['false'] = false, False = false }

---Reads settings from environment variables of the same names.
---@param defaults table<string, any> whose types say how to read each
---@return table<string, any>
function xlua.envparams(defaults)
   local settings = {}
   for name, default in pairs(defaults) do
      local text = os.getenv(name)
      if not text then
         settings[name] = default
      elseif type(default) == 'number' then
         settings[name] = tonumber(text) or error(('envparams: %s must be a number, not %q'):format(name, text), 2)
      elseif type(default) == 'boolean' and BOOLEANS[text] ~= nil then
         settings[name] = BOOLEANS[text]
      else
         settings[name] = text
      end
   end
   return settings
end

---@param list any[]
---@param first? integer
---@param count? integer
---@return any[] others
---@return any[] cut the `count` items from `first`
local function splice(list, first, count)
   local others, cut = {}, {}
   for position, item in ipairs(list) do
      local offset = position - (first or 1)
      table.insert(offset >= 0 and offset < (count or 1) and cut or others, item)
   end
   return others, cut
end

---@param list any[]
---@param key_of? fun(item: any): any what makes items equal
---@param merge? fun(item: any, earlier: any): any what stands for two equal items; otherwise the later one
---@return any[] distinct in the order in which they first appear
local function prune(list, key_of, merge)
   local distinct, places = {}, {}
   for _, item in ipairs(list) do
      local key = item
      if key_of then key = key_of(item) end
      if places[key] and merge then item = merge(item, distinct[places[key]]) end
      places[key] = places[key] or #distinct + 1
      distinct[places[key]] = item
   end
   return distinct
end

---@param source string a Lua expression, such as `nn.Linear`
---@return any
local function tosymbol(source)
   local value = setfenv(assert(loadstring('return ' .. source)), _G)()
   return value or error(('symbol "%s" does not exist'):format(source), 2)
end

for owner, additions in pairs {
   [_G] = { xlua = xlua, xerror = xlua.error, xprint = xlua.print, xrequire = xlua.require },
   [string] = { split = sys.split, tosymbol = tosymbol },
   [table] = { splice = splice, prune = prune },
} do
   for name, value in pairs(additions) do rawset(owner, name, value) end
end
return xlua
