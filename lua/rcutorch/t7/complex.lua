-- Complex numbers in t7, which has no type for them: each is two doubles, under a class that tells its precision.
local ffi = require 'ffi'

local TYPES = {
   ['torch.ComplexDouble'] = ffi.typeof 'complex double',
   ['torch.ComplexFloat'] = ffi.typeof 'complex float',
}

local complex = { types = TYPES }

---@param value any
---@return string? class_name nil unless it is a complex number
function complex.class_of(value)
   if type(value) ~= 'cdata' then return nil end
   for name, ctype in pairs(TYPES) do
      if ffi.istype(ctype, value) then return name end
   end
end

---@param file File
---@param value rcutorch.Complex
function complex.write(file, value)
   file:writeDouble(value.re)
   file:writeDouble(value.im)
end

---@param file File
---@param class_name string
---@return ffi.cdata*
function complex.read(file, class_name) return TYPES[class_name](file:readDouble(), (file:readDouble())) end

return complex
