-- Names in `torch` whose Lua is compiled on first use, so that loading the module stays quick.
local torch = require 'rcutorch.torch'

local lazy = {}

---@type table<string, string>
local module_of = {}
lazy.promised = module_of

---Promises that requiring `module` defines these fields of `torch`.
---@param module string
---@param names string[]
function lazy.provide(module, names)
   for _, name in ipairs(names) do module_of[name] = module end
end

---@param name any
---@return any value of the field, if one was promised
function lazy.load(name)
   local module = module_of[name]
   if not module then return nil end
   for promised, provider in pairs(module_of) do
      if provider == module then module_of[promised] = nil end
   end
   -- A module that is being required directly may be the one that asks.
   if not package.loaded[module] then require(module) end
   return rawget(torch, name)
end

setmetatable(torch, { __index = function(_, name) return lazy.load(name) end })

return lazy
