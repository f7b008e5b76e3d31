local native = require 'rcutorch.native'
local report = require 'hdf5.report'

---An array in a file.
---@class hdf5.HDF5DataSet
---@field _place hdf5.Place
local DataSet = torch.class 'hdf5.HDF5DataSet'
require('hdf5.saved').add_methods(DataSet)

---@param place hdf5.Place
function DataSet:__init(place) self._place = place end

---All its elements.
---@return Tensor
function DataSet:all() return native.hdf5_all(self._place.handle, self._place.path) end

---A block of its elements, with as many dimensions as it has. No more of the file is read than the block lies in.
---@param ... integer|integer[] for each dimension, an index or `{first, last}`
---@return Tensor
function DataSet:partial(...) return native.hdf5_partial(self._place.handle, self._place.path, ...) end

---Its size in each dimension.
---@return integer[]
function DataSet:dataspaceSize() return (native.hdf5_describe(self._place.handle, self._place.path)) end

---A function that makes an empty tensor of its class.
---@return fun(): Tensor
function DataSet:getTensorFactory()
   local _, class, problem = native.hdf5_describe(self._place.handle, self._place.path)
   return class and torch.factory(class) or report.fail(self._place.handle, self._place.path, problem)
end

---Only the file holds anything that must be freed.
function DataSet.close() end

function DataSet:__tostring__() return ('[HDF5DataSet %s]'):format(self._place.path) end
