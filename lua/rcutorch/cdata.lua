-- What Rust cannot do with cdata through Lua's C interface.
local ffi = require 'ffi'

local istype = ffi.istype
local int64, uint64 = ffi.typeof 'int64_t', ffi.typeof 'uint64_t'
local complex, single = ffi.typeof 'complex double', ffi.typeof 'complex float'

---@param value ffi.cdata*
---@return integer kind of its payload, as `Stack::cdata` numbers them
local function identify(value)
   -- By name, since `istype` also accepts references and type objects, whose payloads are something else.
   local name = tostring(ffi.typeof(value))
   if name == tostring(value) or name:find '&>$' then return 0 end
   if istype(complex, value) then return 2 end
   if istype(int64, value) or istype(uint64, value) then return 1 end
   if istype(single, value) then return 3 end
   return name:find '%*>$' and 4 or 0
end

-- Calling the type would run the `__new` of a program's own metatype.
return identify, function(re, im) return ffi.new(complex, re, im) end
