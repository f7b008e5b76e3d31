-- A criterion's `sizeAverage`. Torch7 handed it to C, for which 0 is false.
local check = require 'nn.check'

local averaging = {}

---Whether a criterion divides by its count.
---@param setting any
---@return boolean
function averaging.is_on(setting) return setting ~= false and setting ~= 0 end

---As `is_on`, for a constructor's argument, which must be a flag, a number or nil.
---@param setting any
---@return boolean
function averaging.checked(setting)
   return averaging.is_on(type(setting) == 'number' and setting or check.flag(setting, 'sizeAverage', true))
end

return averaging
