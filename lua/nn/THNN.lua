-- The few functions of Torch7's C library that other packages call as `input.THNN.Name(input:cdata(), ...)`.
local builtin = require 'rcutorch.builtin'
local check = require 'nn.check'

local THNN = { kernels = {} }

---A tensor's handle, or nil for none.
---@param x? Tensor
---@return ffi.cdata*?
function THNN.optionalTensor(x) return x and x:cdata() end

---@param handle any
---@return Tensor
local function tensor_of(handle)
   local x = type(handle) == 'cdata' and builtin.object_of(handle)
   check.that(torch.isTensor(x), "THNN: a tensor's cdata() expected, got %s", torch.type(handle))
   return x --[[@as Tensor]]
end

local kernels = setmetatable({}, {
   __index = function(_, name) check.fail('THNN.%s is not provided: use the layer of that name', name) end,
})

for _, name in ipairs { 'SoftMax', 'LogSoftMax' } do
   local function layer(fields) return torch.setmetatable(fields, 'nn.' .. name) end
   kernels[name .. '_updateOutput'] = function(input, output)
      layer { output = tensor_of(output) }:updateOutput(tensor_of(input))
   end
   kernels[name .. '_updateGradInput'] = function(input, gradOutput, gradInput, output)
      local fields = { output = tensor_of(output), gradInput = tensor_of(gradInput) }
      layer(fields):updateGradInput(tensor_of(input), tensor_of(gradOutput))
   end
end

for _, stem in ipairs { 'Half', 'BFloat16', 'Float', 'Double', 'CudaHalf', 'CudaBFloat16', 'Cuda', 'CudaDouble' } do
   local class = 'torch.' .. stem .. 'Tensor'
   THNN.kernels[class], torch.getmetatable(class).THNN = kernels, kernels
end

return THNN
