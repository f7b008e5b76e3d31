-- The user's globals, and a copy of what is printed.
local paths = require 'paths'
local text = require 'xlua.text'

local exports = {}

local given = { xerror = true, xprint = true, xrequire = true }
for name in pairs(_G) do given[name] = true end

---@return table<any, any> variables
---@return string[] packages
local function globals()
   local variables, packages = {}, {}
   for name, value in pairs(_G) do
      if package.loaded[name] and value ~= _G then
         table.insert(packages, name)
      elseif not given[name] then
         variables[name] = value
      end
   end
   table.sort(packages)
   return variables, packages
end

function exports.who()
   local variables, packages = globals()
   for _, part in ipairs { '\nGlobal Libs:', packages, '\nGlobal Vars:', variables, '' } do text.print(part) end
end

---@param name string of a global
function exports.clear(name)
   rawset(_G, name, nil)
   collectgarbage()
end

---Packages stay, since their classes could not be defined a second time.
function exports.clearall()
   for name in pairs((globals())) do rawset(_G, name, nil) end
   collectgarbage()
end

---Copies what `print` and `io.write` are given from now on into a file. `print` becomes `xlua.print`.
---@param path string
---@param appends? boolean
function exports.log(path, appends)
   assert(paths.mkdir(paths.dirname(path)))
   local file, write = assert(io.open(path, appends and 'a' or 'w')), io.write
   rawset(io, '_write', write)
   rawset(io, 'write', function(...)
      assert(file:write(...))
      file:flush()
      return write(...)
   end)
   rawset(_G, '_print', print)
   rawset(_G, 'print', text.print)
end

return exports
