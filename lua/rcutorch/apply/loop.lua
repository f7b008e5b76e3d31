-- The innermost loop of `apply`. LuaJIT compiles a loop well for one callback and one element type only, so this file
-- is loaded again for each such pair.
local ffi = require 'ffi'
local native = require 'rcutorch.native'

local complex, int64, halfwords = ffi.typeof 'complex', ffi.typeof 'int64_t', ffi.typeof 'const uint16_t*'
local moves = ffi.cast('const volatile uint32_t*', native.moves_address())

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
READERS.Half = READERS.Double

for name, pointer_type in pairs { Float = ffi.typeof 'float*', Double = ffi.typeof 'double*' } do
   local read = READERS[name]
   READERS['Z' .. name] = function(elements, words, at)
      local parts = ffi.cast(pointer_type, elements)
      return complex(read(parts, words, 2 * at), read(parts, words, 2 * at + 1))
   end
end

---@type rcutorch.Reader
local function read_integer(elements, _, at) return tonumber(elements[at]) end

---These go through 64 bits, so that they wrap as they do everywhere else.
local WRAPS = { Byte = true, Char = true, Short = true, Int = true }

---Visits the next `length` elements of each cursor, and leaves the cursors where they are.
---@param element_type string
---@param cursors rcutorch.Cursor[]
---@param length integer
---@param visit function
---@param check function called whenever a storage has moved, before memory is touched again
---@param convert fun(value: any): number|ffi.cdata* for a result that is not a plain number
return function(element_type, cursors, length, visit, check, convert)
   local x, y, z = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
   local arity, read, wraps, seen = #cursors, READERS[element_type] or read_integer, WRAPS[element_type], moves[0]
   local xs, ys, zs, dx, dy, dz = x.at, y.at, z.at, x.step, y.step, z.step
   local xw, yw, zw = ffi.cast(halfwords, xs), ffi.cast(halfwords, ys), ffi.cast(halfwords, zs)
   for i = 0, length - 1 do
      local value
      if arity == 1 then
         value = visit(read(xs, xw, i * dx))
      elseif arity == 2 then
         value = visit(read(xs, xw, i * dx), read(ys, yw, i * dy))
      else
         value = visit(read(xs, xw, i * dx), read(ys, yw, i * dy), read(zs, zw, i * dz))
      end
      if moves[0] ~= seen then
         check()
         seen = moves[0]
      end
      if value then
         if type(value) ~= 'number' then value = convert(value) end
         xs[i * dx] = wraps and int64(value) or value
      end
   end
end
