-- The part of the `cutorch` table that is naturally Lua.
local builtin = require 'rcutorch.builtin'
local callback = require 'rcutorch.callback'
local class_system = require 'rcutorch.class'
local cutorch = require 'rcutorch.cutorch'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

cutorch.hasHalf = true
-- Scripts read it as "Cuda tensors have the LAPACK functions".
cutorch.magma = true

class_system.define('torch.Allocator', { module = torch })
cutorch.CudaHostAllocator = native.pinning_allocator()

class_system.define('cutorch.Event', { module = cutorch, constructor = native.Event }).waitOn = native.waitOn

for _, class in ipairs(builtin.classes) do
   if not class.cuda then
      ---A host tensor in pinned memory, of the type in the name; Float if there is none.
      ---@param ... integer|LongStorage|integer[] the sizes
      ---@return Tensor
      cutorch['createCudaHost' .. class.stem .. 'Tensor'] = function(...)
         if type((...)) == 'table' then return native.createCudaHostTensor(class.number, torch.LongStorage(...)) end
         return native.createCudaHostTensor(class.number, ...)
      end
   end
end
cutorch.createCudaHostTensor = cutorch.createCudaHostFloatTensor

---Calls a function with another device current, and goes back even if it fails, and while it yields.
---@param device integer
---@param run function
---@return any ... what it returns
function cutorch.withDevice(device, run)
   if run == nil then return builtin.raise 'withDevice: function expected, got nil' end
   local other = device
   local function swap()
      local current = cutorch.getDevice()
      cutorch.setDevice(other)
      other = current
   end
   local function finish(succeeded, ...)
      swap()
      if not succeeded then error((...), 0) end
      return ...
   end
   swap()
   return finish(callback.protected(callback.pausing(swap, swap), run))
end

---Only warns, as in cutorch: a reset would take every live tensor with it.
function cutorch.deviceReset()
   io.stderr:write 'rcutorch: cutorch.deviceReset does nothing; rcutorch.emptyCache gives idle memory back\n'
end
