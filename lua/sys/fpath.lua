local paths = require 'paths'

---@return string? folder of the calling file
---@return string? name of that file
return function()
   local file = paths.thisfile(nil, 3)
   return file and paths.dirname(file), file and paths.basename(file)
end
