-- The last step in loading a package of layers.
local registry = debug.getregistry()

local classes = {}

---Lets Lua itself find the methods of a package's classes, which have no `__index__` hooks to look for. Scripts that
---require a class by name, as in `require 'nn.Linear'`, get it.
---@param module table
---@param package_name string
function classes.publish(module, package_name)
   for name, constructor in pairs(module) do
      local class = getmetatable(constructor)
      if class and registry[class] then
         rawset(class, '__index', class)
         package.loaded[package_name .. '.' .. name] = constructor
      end
   end
end

return classes
