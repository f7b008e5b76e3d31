-- What ztorch and z-cutorch add in Lua: their modules, and their other names for tensor methods.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local cutorch = require 'rcutorch.cutorch'
local scalars = require 'rcutorch.complex.scalars'
local torch = require 'rcutorch.torch'

local SYNONYMS = { newClone = 'clone', newNarrow = 'narrow', newSelect = 'select', offset = 'storageOffset' }

for _, class in ipairs(builtin.classes) do
   if class.complex then
      for synonym, name in pairs(SYNONYMS) do class.tensor[synonym] = class.tensor[name] end
   end
end

package.preload['ztorch.complex'] = function() return scalars.functions(scalars.double) end
package.preload['ztorch.fcomplex'] = function() return scalars.functions(scalars.single) end

function package.preload.ztorch()
   ---@param value any
   ---@return number
   local function real(value)
      return type(value) == 'number' and value or builtin.raise('number expected, got ' .. torch.type(value))
   end
   return {
      complex = require 'ztorch.complex',
      fcomplex = require 'ztorch.fcomplex',
      isComplex = scalars.is_complex,
      re = function(x) return ffi.new(scalars.double, real(x), 0) end,
      im = function(x) return ffi.new(scalars.double, 0, real(x)) end,
   }
end

function package.preload.zcutorch()
   local zcutorch = setmetatable({}, { __index = cutorch })
   ---A ZFloatTensor in pinned memory.
   ---@param ... integer|LongStorage sizes
   ---@return Tensor
   function zcutorch.createZCudaHostTensor(...)
      return torch.ZFloatTensor(torch.ZFloatStorage(cutorch.CudaHostAllocator)):resize(...)
   end
   rawset(_G, 'zcutorch', zcutorch)
   return zcutorch
end
