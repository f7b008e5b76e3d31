-- Files, groups and data sets are saved as a file's name and a path, which is how they reach other threads.
local class_system = require 'rcutorch.class'
local native = require 'rcutorch.native'

class_system.define('rcutorch.HDF5Handle', { module = {} })

local saved = {}

---Whether each handle may be written to.
---@type table<userdata, boolean>
local writable = setmetatable({}, { __mode = 'k' })

---@param name string
---@param mode string
---@return userdata handle
function saved.open(name, mode)
   local handle = native.hdf5_open(name, mode)
   writable[handle] = mode ~= 'r'
   return handle
end

---Its `read` and `write` are taken, so it gets the names that come before those.
---@param class table whose objects have a `_place`
function saved.add_methods(class)
   function class:__write(file)
      local place = self._place
      file:writeObject { native.hdf5_path(place.handle), writable[place.handle] or false, place.path, place.kind }
   end
   function class:__read(file)
      local name, is_writable, path, kind = unpack(file:readObject())
      self._place = { handle = saved.open(name, is_writable and 'r+' or 'r'), path = path, kind = kind }
   end
end

return saved
