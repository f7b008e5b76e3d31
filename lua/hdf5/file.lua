local links = require 'hdf5.links'
local native = require 'rcutorch.native'
local report = require 'hdf5.report'
local saved = require 'hdf5.saved'

---An open file, which stands for its top group.
---@class hdf5.HDF5File: hdf5.HDF5Group
local File, Group = torch.class('hdf5.HDF5File', 'hdf5.HDF5Group')

---Opens a file.
---@param name string
---@param mode? 'r'|'r+'|'a'|'w'|'w-' read; change; change or create, the default; replace; create
---@return hdf5.HDF5File
function File.open(name, mode)
   local home = os.getenv 'HOME'
   if home and type(name) == 'string' and name:find '^~/' then name = home .. name:sub(2) end
   local handle = saved.open(name, mode or 'a')
   report.trace(handle, '/', 'opened')
   return hdf5.HDF5File(links.root(handle))
end

---Its absolute path.
---@return string
function File:filename() return native.hdf5_path(self._place.handle) end

---Lets other programs have it. Its groups and data sets can no longer be used.
function File:close() native.hdf5_close(self._place.handle) end

function File:__tostring__() return ('[HDF5File: %s]'):format(self:filename()) end

function File:__index__(key)
   if key == '_rootGroup' then return self:read(), true end
   return Group.__index__(self, key)
end
