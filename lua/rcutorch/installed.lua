-- The `require` of our own packages. It never looks in the current folder, which may hold a stranger's download.

---Modules that are kept out of `package.loaded`, since the script's `require` would find its own.
---@type table<string, any>
local shadowed = {}

---The relative templates that the loads under way have taken out of Lua's paths.
local set_aside = ''

---@param path string templates, as in `package.path`
---@return string absolute
---@return string relative
local function divide(path)
   local absolute, relative = {}, {}
   for template in path:gmatch '[^;]+' do table.insert(template:find '^/' and absolute or relative, template) end
   return table.concat(absolute, ';'), table.concat(relative, ';')
end

---@param name string
---@return any module
local function find(name)
   if package.loaded[name] or package.preload[name] then return (require(name)) end
   local path, cpath, outer = package.path, package.cpath, set_aside
   local relative_path, relative_cpath
   package.path, relative_path = divide(path)
   package.cpath, relative_cpath = divide(cpath)
   local relative = table.concat({ outer, relative_path, relative_cpath }, ';')
   set_aside = relative
   local loaded, module = pcall(require, name)
   package.path, package.cpath, set_aside = path, cpath, outer
   if not loaded then error(module, 0) end
   if package.searchpath(name, relative) then
      shadowed[name], package.loaded[name] = module, nil
   end
   return module
end

---@param name string
---@return any module
return function(name)
   local module = shadowed[name] or find(name)
   -- A program that embeds us may have a module of this name that has nothing to do with Torch7's.
   if name == 'paths' and not (type(module) == 'table' and module.thisfile) then
      module = require('rcutorch.files')['paths/init.lua']()()
      shadowed.paths = module
   end
   return module
end
