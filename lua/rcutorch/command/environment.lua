-- The globals that Torch7's `th` gave to scripts.
local installed = require 'rcutorch.installed'
local penlight = require 'rcutorch.command.penlight'
local raise = require('rcutorch.builtin').raise
local show = require 'rcutorch.command.show'

local lua_print, stdout = print, io.stdout

---@class rcutorch.Environment
---@field host? rcutorch.Host absent under another LuaJIT
---@field given? table<any, boolean> the globals that are not the user's
---@field levels integer how many tables deep `print` goes
local environment = { levels = 5 }

local globals = { rcutorch = require 'rcutorch.module', print_old = print }
environment.globals = globals

---Expands tables, and flushes, so that a log that goes to a file is up to date.
---@param ... any
function globals.print(...)
   local values, count, levels = { ... }, select('#', ...), environment.levels
   for position = 1, levels > 0 and count or 0 do
      if show.is_plain(values[position]) then values[position] = show.table(values[position], levels) end
   end
   lua_print(unpack(values, 1, count))
   if io.type(stdout) == 'file' then stdout:flush() end
end

---@param count integer how many tables deep `print` goes. With 0 it shows their addresses.
function globals.setprintlevel(count)
   if type(count) ~= 'number' or count < 0 or count ~= count then raise 'setprintlevel: a number from 0 up expected' end
   environment.levels = math.floor(count)
end

---Makes a module's fields global.
---@param name string
---@param is_forced? boolean whether they replace globals that exist
function globals.import(name, is_forced)
   local module = _G.require(name)
   module = rawget(_G, name) or module
   for key, value in pairs(type(module) == 'table' and module or {}) do
      if is_forced or rawget(_G, key) == nil then rawset(_G, key, value) end
   end
end

---Lists the user's globals.
---@param has_all? boolean whether to list the others too
function globals.who(has_all)
   local lines = {}
   for name, value in pairs(_G) do
      if has_all or not environment.given[name] then
         local text = type(value) == 'table' and torch.type(value) or show.briefly(value)
         table.insert(lines, ('%s : %s'):format(name, text))
      end
   end
   table.sort(lines)
   for _, line in ipairs(lines) do lua_print(line) end
end

---Reports each global that is made, and each unknown one that is read.
---@param action? boolean|fun(name: any, kind: 'newindex'|'index') `true` raises errors in place of warnings
function globals.monitor_G(action)
   local known = {}
   for name in pairs(_G) do known[name] = true end

   local function report(name, kind, what)
      if type(action) == 'function' then return action(name, kind) end
      local frame = debug.getinfo(3, 'Sl')
      -- Only the user's files: our own packages set globals such as `nn` on purpose.
      if known[name] or not frame or frame.what == 'C' or getfenv(3) ~= _G then return end
      local message = ('%s:%d: %s: %s'):format(frame.short_src, frame.currentline, what, name)
      if action then error(message, 0) end
      lua_print(message)
   end

   setmetatable(_G, {
      __newindex = function(_, name, value)
         report(name, 'newindex', 'created global variable')
         known[name] = true
         rawset(_G, name, value)
      end,
      __index = function(_, name)
         local module = penlight.global(name)
         if not module then report(name, 'index', 'attempt to read undeclared variable') end
         return module
      end,
   })
end

function globals.noColors()
   local colors = installed 'trepl.colors'
   for name in pairs(colors) do colors[name] = '' end
end

function globals.repl() require 'rcutorch.command.prompt'(environment) end

---Sets the globals, once.
---@param host? rcutorch.Host
function environment.install(host)
   if environment.given then return end
   globals.require = require 'rcutorch.command.require'
   for name, value in pairs(globals) do rawset(_G, name, value) end
   -- After the globals above, which `xlua.clearall` then spares.
   installed 'xlua'
   penlight.install()
   environment.host, environment.given = host, {}
   for name in pairs(_G) do environment.given[name] = true end
end

return environment
