-- HDF5 files, under the names of torch-hdf5.
local hdf5 = {
   ---The oldest version of the C library that reads what we write.
   version = { 1, 8, 14 },
}
rawset(_G, 'hdf5', hdf5)
package.loaded.hdf5 = hdf5

require 'hdf5.options'
require 'hdf5.dataset'
require 'hdf5.group'
require 'hdf5.file'

hdf5.open = hdf5.HDF5File.open

---From now on, says on the standard error which files are opened and what is written.
function hdf5.debugMode() require('hdf5.report').is_tracing = true end

return hdf5
