-- Sets the module up. Rust passes its functions as {scope, name, types, function}, a compiler for each Lua file, and
-- one function that has no overloads.
local functions, compilers, quick_slice, visit_few = ...

-- Our own files come first. The other packages of lua/ come last, so that a user's module of the same name wins.
local FIRST = { rcutorch = true, nn = true, cunn = true, cudnn = true, nccl = true }
local last = {}
-- The packages see the script's globals, but for `require` and the few that every layer's call uses.
local globals = setmetatable({
   require = compilers['rcutorch/installed.lua']()(), type = type, rawequal = rawequal, select = select,
}, { __index = _G, __newindex = _G })
package.loaded['rcutorch.installed'] = globals.require
for file, compile in pairs(compilers) do
   local name = file:gsub('%.lua$', ''):gsub('/init$', ''):gsub('/', '.')
   local loaders = FIRST[name:match '^[^.]*'] and package.preload or last
   local environment = file:find '^rcutorch/' and _G or globals
   if name ~= 'rcutorch' then loaders[name] = function(...) return setfenv(compile(), environment)(...) end end
end
table.insert(package.loaders, function(name)
   if last[name] then return last[name] end
   local advice = require('rcutorch.rocks').advice(name)
   return advice and '\n\t' .. advice
end)

local torch, cutorch, rcutorch, native = {}, {}, {}, { quick_slice = quick_slice, visit_few = visit_few }
local tables = { torch = torch, cutorch = cutorch, rcutorch = rcutorch, native = native, nn = {}, image = {} }
local methods = { method = {}, storage = {}, file = {} }
for _, entry in ipairs(functions) do
   local scope, name, types, call = unpack(entry)
   if tables[scope] then tables[scope][name] = call else methods[scope][name] = { types = types, call = call } end
end
package.loaded['rcutorch.torch'] = torch
package.loaded['rcutorch.cutorch'] = cutorch
package.loaded['rcutorch.module'] = rcutorch
package.loaded['rcutorch.native'] = native
package.loaded['nn.native'] = tables.nn
package.loaded['image.native'] = tables.image
package.loaded['rcutorch.methods'] = methods
package.loaded['rcutorch.files'] = compilers
rcutorch.version = native.version()

require 'rcutorch.class'
require 'rcutorch.tensor'
require 'rcutorch.storage'
require 'rcutorch.file'
require 'rcutorch.t7'
require 'rcutorch.archives'
require 'rcutorch.dlpack'
require 'rcutorch.runtime'
require 'rcutorch.devices'
require 'rcutorch.random'
require 'rcutorch.complex'
require 'rcutorch.fusion'
require 'rcutorch.profile'
require 'rcutorch.kernel'
setmetatable(rcutorch, {
   __index = function(_, name) return name == 'distributed' and require 'rcutorch.distributed' or nil end,
})
torch.setdefaulttensortype 'torch.DoubleTensor'

package.preload.torch = function() return torch end
package.preload.cutorch = function() return cutorch end
package.preload.npy4th = package.preload['rcutorch.npy4th']
rawset(_G, 'torch', torch)
rawset(_G, 'cutorch', cutorch)
return rcutorch
