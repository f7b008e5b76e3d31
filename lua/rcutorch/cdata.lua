-- What Rust cannot do through Lua's C interface, or only slowly.
local ffi = require 'ffi'

local istype = ffi.istype
local int64, uint64 = ffi.typeof 'int64_t', ffi.typeof 'uint64_t'
local complex, single = ffi.typeof 'complex double', ffi.typeof 'complex float'
local doubles = ffi.typeof 'const double*'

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

---Calling the type would run the `__new` of a program's own metatype.
---@param re number
---@param im number
---@return ffi.cdata*
local function make_complex(re, im) return ffi.new(complex, re, im) end

---@param list number[]
---@param address number of doubles, with no NaN but the usual one
---@param count integer
local function fill_list(list, address, count)
   local numbers = ffi.cast(doubles, address)
   for i = 1, count do list[i] = numbers[i - 1] end
end

return identify, make_complex, fill_list
