-- Tensors that other libraries in the process share, by DLPack.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

---Lends a tensor's memory: a `void*` to a new `DLManagedTensorVersioned`, whose deleter the borrower must call. The
---options are the borrower's `stream`, `legacy` for a `DLManagedTensor`, and `bool` for a mask.
---@param x Tensor
---@param options? table
---@return ffi.cdata*
function rcutorch.todlpack(x, options) return ffi.cast('void*', native.todlpack(x, options)) end

---A tensor over the memory of a `DLManagedTensorVersioned`, or with `{legacy = true}` of a `DLManagedTensor`. Its
---deleter is called when the storage goes.
---@param pointer ffi.cdata*|userdata|integer
---@param options? table
---@return Tensor
function rcutorch.fromdlpack(pointer, options)
   local is_cast, address = pcall(ffi.cast, 'uintptr_t', pointer)
   if not is_cast or type(pointer) == 'string' or torch.typename(pointer) then
      builtin.raise('fromdlpack: pointer expected, got ' .. torch.type(pointer))
   end
   return native.fromdlpack(address, options)
end
