-- How a job and its results travel when tensors, storages and the objects of tds are to stay the same ones.
-- Those are set aside in a vector, whose ticket starts the bytes.
local builtin = require 'rcutorch.builtin'
local format = require 'rcutorch.t7.format'
local handles = require 'tds.handles'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local tds = require 'tds'

local SHARED = { ['tds.Vec'] = true, ['tds.Hash'] = true, ['tds.AtomicCounter'] = true }
for name in pairs(builtin.by_name) do SHARED[name] = true end

local shared = {}

---@param object any
---@return Storage bytes that can be loaded once
function shared.save(object)
   local file, aside = torch.MemoryFile():binary(), tds.Vec()
   format.state(file).aside = { classes = SHARED, objects = aside, count = 0 }
   file:writeLong(0)
   file:writeObject(object)
   -- Only now, so that a failure leaves no ticket behind.
   file:seek(1):writeLong(native.share_common(handles.unwrap(aside)))
   local bytes = file:storage()
   file:close()
   return bytes
end

---@param bytes Storage
---@return any object
function shared.load(bytes)
   local file = torch.MemoryFile(bytes, 'r'):binary()
   local aside = handles.wrap(rcutorch.claim(file:readLong()))
   format.state(file).aside = { classes = SHARED, objects = aside, count = 0 }
   local object = file:readObject()
   file:close()
   -- No collector knows what the vector holds.
   aside:resize(0)
   return object
end

return shared
