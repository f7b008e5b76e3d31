-- Halves accumulate in float, in layers that are built from several ops too.
local precision = {}

local WIDER = { ['torch.HalfTensor'] = 'torch.FloatTensor', ['torch.CudaHalfTensor'] = 'torch.CudaTensor' }

---A copy in floats of a tensor of halves, on its side. Any other tensor is given back.
---@param x Tensor
---@return Tensor
function precision.widen(x)
   local class = WIDER[torch.type(x)]
   return class and x:type(class) or x
end

return precision
