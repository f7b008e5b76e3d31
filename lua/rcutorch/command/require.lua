-- The `require` of scripts, which also takes the names of files.
local lua_require = require

---@param file string
---@return any
local function run(file) return dofile(file) end

---@param file string
---@return any
local function load_model(file)
   lua_require 'nn'
   return torch.load(file)
end

---@param file string
---@return any
local function load_json(file)
   local stream = assert(io.open(file, 'rb'))
   local text = stream:read '*a'
   stream:close()
   return lua_require('cjson').decode(text)
end

---@param file string
---@return any
local function load_library(file) return assert(package.loadlib(file, 'luaopen_' .. file:match '([^/]*)%.so$'))() end

---What is added to a name to find its file, in this order.
local ENDINGS = { '.lua', '', '.th', '.net', '.json', '.so', '/init.lua' }

---@type table<string, fun(file: string): any>
local LOADERS = { th = load_model, net = load_model, json = load_json, so = load_library }

---@param stem string
---@return string? file
---@return (fun(file: string): any)? load
local function find(stem)
   for _, ending in ipairs(ENDINGS) do
      local file = stem .. ending
      if paths.filep(file) then return file, LOADERS[file:match '%.(%w+)$'] or run end
   end
end

---The names that were found as a file's own. Each `require` of one runs it again.
---@type table<string, boolean>
local file_names = {}

table.insert(package.loaders, function(name)
   -- While one of our packages loads, the current folder is off the path, and so off limits.
   if not (';' .. package.path):find ';[^/;]' then return nil end
   local file, load = find(name)
   if not (file and load) then return nil end
   file_names[name] = file == name
   return function() return load(file) end
end)

---@return string folder of the nearest Lua file among the callers of `require`
local function calling_folder()
   for level = 3, math.huge do
      local frame = debug.getinfo(level, 'S')
      if not frame or frame.what ~= 'C' then return frame and frame.source:match '^@(.*/)' or '' end
   end
   return ''
end

---@param name string a module; or a file, which lies beside the caller if it starts with a dot
---@return any module
return function(name)
   if type(name) == 'string' and name:find '^%.' then
      local file, load = find(calling_folder() .. name:gsub('^%./', ''))
      if file and load then return load(file) end
   end
   if file_names[name] then package.loaded[name] = nil end
   return lua_require(name)
end
