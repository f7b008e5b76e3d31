-- Torch7's `paths`: file names and folders.
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'

---@type table<string, any>
local paths = { home = os.getenv 'HOME' or '.', uname = native.uname, require = _G.require }

---@param name any
---@return string name a number stands for its digits, as in Lua's own functions
local function as_name(name)
   if type(name) == 'string' or type(name) == 'number' then return tostring(name) end
   return builtin.raise('a file name expected, got ' .. type(name))
end

-- Further arguments are ignored, such as the count in `paths.filep(name:gsub(...))`.
for method, ask in pairs { dir = native.list_folder, filep = native.is_file, dirp = native.is_folder } do
   paths[method] = function(name) return ask(as_name(name)) end
end

---@return string
function paths.cwd() return native.current_folder() end

---@return boolean
function paths.is_win() return false end

---@return boolean
function paths.is_mac() return paths.uname() == 'Darwin' end

---@param path string
---@param suffix? string an extension to drop, with or without its dot
---@return string
function paths.basename(path, suffix)
   local name = as_name(path):match '([^/]+)/*$' or path:sub(1, 1)
   suffix = suffix and '.' .. as_name(suffix):gsub('^%.', '')
   return suffix and #name > #suffix and name:sub(-#suffix) == suffix and name:sub(1, -#suffix - 1) or name
end

---@param path string
---@return string
function paths.dirname(path)
   path = as_name(path)
   return path:match '^(.*[^/])/+[^/]+/*$' or path:match '^/' or '.'
end

---@param path string
---@return string? extension without its dot
function paths.extname(path) return as_name(path):match '%.([^./]*)$' end

---Resolves each name against the one before, and the first against the current folder.
---@param ... string
---@return string path absolute, without `.` and `..`
function paths.concat(...)
   local names, parts = { paths.cwd(), ... }, {}
   for position = 1, select('#', ...) + 1 do
      local name = as_name(names[position])
      if name:find '^/' then parts = {} end
      for part in name:gmatch '[^/]+' do
         if part == '..' then table.remove(parts) elseif part ~= '.' then table.insert(parts, part) end
      end
   end
   return '/' .. table.concat(parts, '/')
end

---@return string folder of the Lua executable
function paths.execdir() return paths.dirname(native.executable()) end

---@param folder string
---@param filter? string|fun(name: string): any a pattern or a test
---@return fun(): string? names with `.` and `..`
function paths.files(folder, filter)
   local accepts = type(filter) == 'function' and filter or function(name) return name:find(filter or '') end
   local names, position = paths.dir(folder) or {}, 0
   return function()
      repeat position = position + 1 until not names[position] or accepts(names[position])
      return names[position]
   end
end

for iterator, is_wanted in pairs { iterdirs = paths.dirp, iterfiles = paths.filep } do
   paths[iterator] = function(folder)
      return paths.files(folder, function(name) return not name:find '^%.%.?$' and is_wanted(folder .. '/' .. name) end)
   end
end

---@param succeeded boolean
---@param problem? string
---@return true?
---@return string? problem
local function as_status(succeeded, problem)
   if succeeded then return true end
   return nil, problem
end

---Makes a folder, and any above it that are missing.
---@param folder string
---@return true?
---@return string? problem
function paths.mkdir(folder) return as_status(pcall(native.make_folder, as_name(folder))) end

---@param folder string an empty one
---@return true?
---@return string? problem
function paths.rmdir(folder)
   if not paths.dirp(folder) then return nil, folder .. ': No such directory' end
   return os.remove(folder)
end

---Removes a file, or a folder with all that it holds.
---@param path string
---@param confirmation 'yes'
---@return true?
---@return string? problem
function paths.rmall(path, confirmation)
   if confirmation ~= 'yes' then return nil, "missing second argument ('yes')" end
   if not paths.dirp(path) then return os.remove(path) end
   return as_status(pcall(native.remove_folder_tree, path))
end

---Objects whose finalizers remove the temporary files when Lua closes.
local removers = {}

---@return string name in the temporary folder, which nothing has yet
function paths.tmpname()
   local name = native.temporary_name()
   table.insert(removers, newproxy(true))
   getmetatable(removers[#removers]).__gc = function() os.remove(name) end
   return name
end

---@param ... string names of programs
---@return string? path of the first that is on the PATH
function paths.findprogram(...)
   for _, program in ipairs { ... } do
      for folder in (os.getenv 'PATH' or ''):gmatch '[^:]+' do
         if paths.filep(folder .. '/' .. program) then return paths.concat(folder, program) end
      end
   end
   return nil
end

---@param name? string relative to the calling file
---@param depth? integer the stack level of that file; 2 is the caller
---@return string? path of the calling file, or of `name` beside it
function paths.thisfile(name, depth)
   local file = (debug.getinfo(depth or 2, 'S') or { source = '' }).source:match '^@(.*)'
   if not file then return name end
   return name and paths.concat(paths.dirname(file), name) or paths.concat(file)
end

---Runs a file whose name is relative to the calling file.
---@param name string
---@param depth? integer as for `thisfile`
---@return any ...
function paths.dofile(name, depth) return dofile((paths.thisfile(name, (depth or 2) + 1))) end

rawset(_G, 'paths', paths)
return paths
