local links = require 'hdf5.links'
local native = require 'rcutorch.native'
local read_all = require 'hdf5.reading'
local report = require 'hdf5.report'
local write = require 'hdf5.writing'

---Data sets and other groups, by name. A path is a list of names, or a string with `/` between them.
---@class hdf5.HDF5Group
---@field _place hdf5.Place
local Group = torch.class 'hdf5.HDF5Group'
require('hdf5.saved').add_methods(Group)

---@param place hdf5.Place
function Group:__init(place) self._place = place end

---The group or the data set at a path. Nothing is read of its elements yet.
---@param path? string|string[] by default the group itself
---@return hdf5.HDF5Group|hdf5.HDF5DataSet
function Group:read(path)
   local place = links.follow(self._place, links.split(path or {}))
   if not place.kind then report.fail(place.handle, place.path, place.problem) end
   return (place.kind == 'group' and hdf5.HDF5Group or hdf5.HDF5DataSet)(place)
end

---Everything below it, as nested tables of tensors. If it skips members of other types, it warns and also gives their
---paths.
---@return table
---@return string[]?
function Group:all() return read_all(self._place) end

---Writes a tensor as a data set, or a table as a group, with the groups on the way to it.
---@param path string|string[]
---@param data Tensor|table
---@param options? hdf5.DataSetOptions
function Group:write(path, data, options) write(self._place, path, data, options, false) end

---Adds rows to a data set that was written with chunks, or to each of a table's.
---@param path string|string[]
---@param data Tensor|table
---@param options? hdf5.DataSetOptions a data set keeps those that it was written with
function Group:append(path, data, options) write(self._place, path, data, options, true) end

---The group of that name, which is made if there is none.
---@param name string
---@return hdf5.HDF5Group
function Group:getOrCreateChild(name)
   if not links.follow(self._place, links.split(name)).kind then self:write(name, {}) end
   return self:read(name) --[[@as hdf5.HDF5Group]]
end

---Makes a group.
---@param name string
---@return hdf5.HDF5Group
function Group:createChild(name)
   local place = links.follow(self._place, links.split(name))
   if place.kind then report.fail(place.handle, place.path, 'the name is taken') end
   return self:getOrCreateChild(name)
end

---Only the file holds anything that must be freed.
function Group.close() end

function Group:__tostring__() return ('[HDF5Group %s]'):format(self._place.path) end

-- Scripts list a group by torch-hdf5's table of its members.
function Group:__index__(key)
   if key ~= '_children' then return false end
   local children = {}
   for _, name in ipairs(native.hdf5_names(self._place.handle, self._place.path)) do
      if links.follow(self._place, { name }).kind then children[name] = self:read { name } end
   end
   return children, true
end
