-- What every class starts with. Each metamethod defers to a hook, `__add` to `__add__`, since hooks are inherited.
local torch = require 'rcutorch.torch'

local registry, metatable_of = debug.getregistry(), debug.getmetatable

---@type table<string, any>
local defaults = { __version = 1 }

---Looks through a class and its ancestors, without running their `__index__` hooks on the class tables.
---@param class table
---@param key any
---@return any
local function inherited(class, key)
   while class do
      local value = rawget(class, key)
      if value ~= nil then return value end
      local parent = metatable_of(class)
      if parent and rawget(parent, '__index') ~= defaults.__index then return class[key] end
      class = parent
   end
   return nil
end

---@param object any
---@param name string
---@return function? hook
local function hook_of(object, name)
   local class = metatable_of(object)
   return registry[class] and inherited(class, name)
end

---An `__index__` hook ends its results with whether it has handled the key; the value comes before that.
---@return any handled
---@return any value
local function last_two(...)
   local count = select('#', ...)
   if count < 2 then return (...), nil end
   local value, handled = select(count - 1, ...)
   return handled, value
end

---@param object table|userdata
---@param key any
---@return any
function defaults.__index(object, key)
   local class = metatable_of(object)
   local hook = inherited(class, '__index__')
   if hook and not registry[object] then
      local handled, value = last_two(hook(object, key))
      if handled then return value end
   end
   return inherited(class, key)
end

---@param object table|userdata
---@param key any
---@param value any
function defaults.__newindex(object, key, value)
   local hook = inherited(metatable_of(object), '__newindex__')
   if hook and not registry[object] and hook(object, key, value) then return end
   if type(object) ~= 'table' then
      error(('the class %s cannot be indexed'):format(torch.type(object)), 2)
   end
   rawset(object, key, value)
end

---@param object table|userdata
---@return string
function defaults.__tostring(object)
   local hook = hook_of(object, '__tostring__')
   if hook then return hook(object) end
   return torch.type(object)
end

---@param left table|userdata
---@param right table|userdata
---@return boolean
function defaults.__eq(left, right)
   local hook = hook_of(left, '__eq__')
   if hook then return hook(left, right) end
   return torch.isequal(left, right)
end

for name, noun in pairs { call = 'call', unm = 'negation', len = 'length' } do
   local hook_name = '__' .. name .. '__'
   defaults['__' .. name] = function(object, ...)
      local hook = hook_of(object, hook_name)
      if not hook then error(('%s has no %s operator'):format(torch.type(object), noun), 2) end
      return hook(object, ...)
   end
end

for name, noun in pairs {
   add = 'addition', sub = 'substraction', mul = 'multiplication', div = 'division', mod = 'modulo', pow = 'power',
   concat = 'concat', lt = 'less-than', le = 'less-equal',
} do
   local hook_name = '__' .. name .. '__'
   defaults['__' .. name] = function(left, right)
      local hook = hook_of(left, hook_name) or hook_of(right, hook_name)
      if not hook then
         error(('both %s and %s have no %s operator'):format(torch.type(left), torch.type(right), noun), 2)
      end
      return hook(left, right)
   end
end

return defaults
