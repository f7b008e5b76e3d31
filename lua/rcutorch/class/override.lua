-- Finds what `torch.<name>(...)` means for a class that has a `torch` table of its own, as in Torch7. Rust asks only
-- about calls that it has refused.
local registry, metatable_of = debug.getregistry(), debug.getmetatable

---@param class any
---@return table? functions
local function functions_of(class)
   local functions = type(class) == 'table' and registry[class] and rawget(class, 'torch')
   return type(functions) == 'table' and functions or nil
end

---The class is that of the first argument, the second or a list's first item, or the last argument names it.
---@param name string
---@return function?
return function(name, ...)
   local first, second = ...
   local last = select(select('#', ...) + 1, nil, ...)
   local functions = functions_of(metatable_of(first)) or functions_of(metatable_of(second))
      or type(first) == 'table' and functions_of(metatable_of(rawget(first, 1)))
      or type(last) == 'string' and functions_of(registry[last])
   return functions and functions[name] or nil
end
