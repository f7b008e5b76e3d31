-- `colorize.red(text)`, and likewise for each name of `trepl.colors`.
local codes = require 'trepl.colors'

return setmetatable({}, {
   __index = function(_, name)
      return codes[name] and function(text) return ('%s%s%s'):format(codes[name], text, codes.none) end
   end,
})
