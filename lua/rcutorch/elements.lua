-- Reading elements through raw pointers, safely whatever their bits are.
local ffi = require 'ffi'

local complex, word_pointer = ffi.typeof 'complex', ffi.typeof 'const uint16_t*'

---Reads element `at`, given two pointers to the same memory: one to its elements, and one to its 16-bit words.
---@alias rcutorch.Reader fun(elements: ffi.cdata*, words: ffi.cdata*, at: integer): number|ffi.cdata*

-- LuaJIT keeps its other types in the payloads of negative NaNs, and its FFI loads them unchecked. So the readers of
-- floating types look at the leading bits first: above those of minus infinity, they give an ordinary NaN.
local NAN = 0 / 0

---@type table<string, rcutorch.Reader>
local READERS = {
   Float = function(elements, words, at) return words[2 * at + 1] > 0xff80 and NAN or elements[at] end,
   Double = function(elements, words, at) return words[4 * at + 3] > 0xfff0 and NAN or elements[at] end,
}

for name, pointer_type in pairs { Float = ffi.typeof 'float*', Double = ffi.typeof 'double*' } do
   local read = READERS[name]
   READERS['Z' .. name] = function(elements, words, at)
      local parts = ffi.cast(pointer_type, elements)
      return ffi.new(complex, read(parts, words, 2 * at), read(parts, words, 2 * at + 1))
   end
end

---@type rcutorch.Reader
local function read_integer(elements, _, at) return tonumber(elements[at]) --[[@as number]] end

return {
   ---@param element_type string not one of halves
   ---@return rcutorch.Reader
   reader = function(element_type) return READERS[element_type] or read_integer end,
   ---@param elements ffi.cdata*
   ---@return ffi.cdata* words
   words = function(elements) return ffi.cast(word_pointer, elements) end,
}
