-- Halves accumulate in float, in layers that are built from several ops too.
local builtin = require 'rcutorch.builtin'

local precision = {}

---For each class of halves, that of floats on its side.
---@type table<string, string>
precision.WIDER = {}
for _, class in ipairs(builtin.classes) do
   if class.half then
      precision.WIDER['torch.' .. class.stem .. 'Tensor'] = class.cuda and 'torch.CudaTensor' or 'torch.FloatTensor'
   end
end

---A copy in floats of a tensor of halves, on its side. Any other tensor is given back.
---@param x Tensor
---@return Tensor
function precision.widen(x)
   local class = precision.WIDER[torch.type(x)]
   return class and x:type(class) or x
end

return precision
