-- What Torch7 gives a script besides tensors and files.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local lazy = require 'rcutorch.lazy'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

lazy.provide('rcutorch.cmdline', { 'CmdLine' })
lazy.provide('rcutorch.tester', { 'Tester', 'TestSuite' })
lazy.provide('rcutorch.timer', { 'Timer' })

-- A program that embeds us keeps its own globals, whichever `paths` is loaded.
local own_paths = rawget(_G, 'paths')
local paths = require('rcutorch.installed') 'paths'
if own_paths ~= nil then rawset(_G, 'paths', own_paths) end

-- Scripts that were written for both Lua 5.1 and 5.2 count on these.
rawset(table, 'unpack', rawget(table, 'unpack') or unpack)
rawset(string, 'gfind', rawget(string, 'gfind') or string.gmatch)

---Runs a file whose name is relative to the calling file.
---@param file string
---@param depth? integer how many callers further up that file is
local function include(file, depth) paths.dofile(file, 3 + (depth or 0)) end

if rawget(_G, 'include') == nil then rawset(_G, 'include', include) end

---The folder of a module's Lua file.
---@param name? string a module; without one, the folder that holds the folder of a `torch` module
---@return string?
function torch.packageLuaPath(name)
   if name and type(name) ~= 'string' then builtin.raise('the name of a module expected, got ' .. type(name)) end
   local file = package.searchpath(name or 'torch', package.path)
   return file and paths.dirname(name and file or paths.dirname(file))
end

---Runs a file that lies beside a module's own.
---@param module string
---@param file string
function torch.include(module, file)
   local folder = torch.packageLuaPath(module) or builtin.raise(("include: no module '%s'"):format(module))
   dofile(folder .. '/' .. file)
end

-- Under names of our own, since the first declaration of a C function binds every script in the process.
ffi.cdef 'int rcutorch_fileno(void*) asm("fileno"); int rcutorch_isatty(int) asm("isatty");'

---Whether a file is a terminal.
---@param file file*
---@return boolean
function torch.isatty(file)
   local kind = io.type(file) or type(file)
   if kind ~= 'file' then builtin.raise('isatty: open file expected, got ' .. kind) end
   return ffi.C.rcutorch_isatty(ffi.C.rcutorch_fileno(file)) == 1
end

torch._heaptracking = true

---Chooses whether host memory that tensors take counts towards Lua's next collection.
---@param enabled boolean
function torch.setheaptracking(enabled)
   if type(enabled) ~= 'boolean' then builtin.raise('setheaptracking: boolean expected, got ' .. type(enabled)) end
   native.track_host_memory(enabled)
   torch._heaptracking = enabled
end
