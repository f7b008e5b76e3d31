-- Keeps Lua values alive while a storage lies in their memory. Tensors and other Lua states hold storages where the
-- collector cannot see, so after each of its cycles we ask which of them have gone.
local native = require 'rcutorch.native'

local anchors = {}

---By the anchor that Rust gave with the storage.
---@type table<userdata, table>
local owners = {}

local is_watching = false

local watch

local function sweep()
   is_watching = false
   for anchor in pairs(owners) do
      local is_open, is_held = pcall(native.is_anchor_held, anchor)
      if not is_open then return end
      if not is_held then owners[anchor] = nil end
   end
   if next(owners) then watch() end
end

---Makes a piece of garbage whose finalizer sweeps.
function watch()
   if is_watching then return end
   is_watching = true
   getmetatable(newproxy(true)).__gc = sweep
end

---@param anchor userdata
---@param ... any the values to keep
function anchors.keep(anchor, ...)
   owners[anchor] = { ... }
   watch()
end

return anchors
