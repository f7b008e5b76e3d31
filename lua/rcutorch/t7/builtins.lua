-- The functions of the built-in packages reach native code through their upvalues, so their own bytecode cannot travel.
-- A function that finds them by name is saved in their place.
local torch = require 'rcutorch.torch'

local builtins = {}

---@param package_name string
---@param key string
---@param method? string
---@return function
local function caller_of(package_name, key, method)
   return function(...)
      local found = require(package_name)[key]
      return (method and found[method] or found)(...)
   end
end

---@param owner any
---@param wanted function
---@return string? key
local function key_of(owner, wanted)
   for key, value in next, type(owner) == 'table' and owner or {} do
      if rawequal(value, wanted) and type(key) == 'string' then return key end
   end
end

---@param package_name string
---@param wanted function
---@return function?
local function search(package_name, wanted)
   local members = package.loaded[package_name]
   local key = key_of(members, wanted)
   if key then return caller_of(package_name, key) end
   for name in next, type(members) == 'table' and members or {} do
      local method = type(name) == 'string' and key_of(torch.getmetatable(package_name .. '.' .. name), wanted)
      if method then return caller_of(package_name, name, method) end
   end
end

---@param closure function
---@return function saved itself, unless it is a function of a built-in package or a method of one's class
function builtins.stand_in(closure)
   local folder = debug.getinfo(closure, 'S').source:match '^=rcutorch/([%w_]+)'
   return folder and (search(folder, closure) or search('torch', closure)) or closure
end

return builtins
