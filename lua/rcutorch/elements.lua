-- Reading elements through raw pointers, safely whatever their bits are.
local ffi = require 'ffi'

local complex, rshift = ffi.typeof 'complex', require('bit').rshift

---Pointers to floats and to doubles, of which only the leading 32 bits are read.
local SHORT = ffi.typeof 'const struct { int32_t top; }*'
local LONG = ffi.typeof 'const struct { int32_t low, top; }*'

---Reads element `at`, given two pointers to the same memory: one to its elements, and the one from `words`.
---@alias rcutorch.Reader fun(elements: ffi.cdata*, words: ffi.cdata*, at: integer): number|ffi.cdata*

-- LuaJIT keeps its other types in the payloads of negative NaNs, and its FFI loads them unchecked. So the readers of
-- floating types look at the leading bits first: above those of minus infinity, they give an ordinary NaN.
local NAN = 0 / 0

---@type table<string, rcutorch.Reader>
local READERS = {
   Float = function(elements, words, at)
      return rshift(words[at].top, 23) == 0x1ff and words[at].top ~= -0x800000 and NAN or elements[at]
   end,
   Double = function(elements, words, at)
      return rshift(words[at].top, 20) == 0xfff and words[at].top ~= -0x100000 and NAN or elements[at]
   end,
}

for name, pointer_type in pairs { Float = ffi.typeof 'float*', Double = ffi.typeof 'double*' } do
   local read = READERS[name]
   READERS['Z' .. name] = function(elements, words, at)
      local parts = ffi.cast(pointer_type, elements)
      return (ffi.new(complex, read(parts, words, 2 * at), read(parts, words, 2 * at + 1)))
   end
end

---@type rcutorch.Reader
local function read_integer(elements, _, at) return tonumber(elements[at]) --[[@as number]] end

local elements = {}

---@param element_type string not one of halves
---@return rcutorch.Reader read
---@return fun(elements: ffi.cdata*): ffi.cdata* words
function elements.reader(element_type)
   local words = element_type:find 'Double' and LONG or SHORT
   return READERS[element_type] or read_integer, function(pointer) return ffi.cast(words, pointer) end
end

return elements
