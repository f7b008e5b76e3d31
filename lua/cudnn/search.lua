---How the plan of a convolution's pass is found.
---@param layer table
---@param mode 'fmode'|'bdmode'|'bwmode' the field that `setMode` has for the pass
---@return 'repeatable'|'timed'|'roomy'|'likeliest'
return function(layer, mode)
   if layer[mode] then return 'repeatable' end
   return cudnn.benchmark and 'timed' or (layer.fastest_mode or cudnn.fastest == true) and 'roomy' or 'likeliest'
end
