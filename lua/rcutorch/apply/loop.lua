-- The innermost loop of `apply`. LuaJIT compiles a loop well for one callback and one element type only, so this file
-- is loaded again for each such pair.
local ffi = require 'ffi'
local elements = require 'rcutorch.elements'
local native = require 'rcutorch.native'

local int64, words = ffi.typeof 'int64_t', elements.words
local moves = ffi.cast('const volatile uint32_t*', native.moves_address())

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
   local arity, read, wraps, seen = #cursors, elements.reader(element_type), WRAPS[element_type], moves[0]
   local xs, ys, zs, dx, dy, dz = x.at, y.at, z.at, x.step, y.step, z.step
   local xw, yw, zw = words(xs), words(ys), words(zs)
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
