-- nn.utils' work on nested tensors, under the names by which packages such as totem require it.
local utils = require 'nn.utils'

return {
   addNestedTo = utils.recursiveAdd, copyNested = utils.recursiveCopy, fillNested = utils.recursiveFill,
   resizeNestedAs = utils.recursiveResizeAs,
   cloneNested = function(source) return (utils.recursiveCopy(nil, source)) end,
}
