-- The innermost loop of `apply`. LuaJIT compiles a loop well for one callback and one element type only, so this file
-- is loaded again for each such pair.
local ffi = require 'ffi'
local elements = require 'rcutorch.elements'
local native = require 'rcutorch.native'

local int64 = ffi.typeof 'int64_t'

---Only a call into C changes it, and compiled code reads it again after every such call.
local moves = ffi.cast('const uint32_t*', native.moves_address())

---These go through 64 bits, so that they wrap as they do everywhere else.
local WRAPS = { Byte = true, Char = true, Short = true, Int = true }

---@param element_type string
---@param like rcutorch.Cursor[] as many as the loop will get, and with offsets where those have them
---@param check fun(name: string, cursors: rcutorch.Cursor[]) called once a storage has moved
---@param convert fun(name: string, class: rcutorch.Class, value: any): any for a result that is not a plain number
---@return fun(name: string, cursors: rcutorch.Cursor[], length: integer, visit: function) loop over the cursors' batch
return function(element_type, like, check, convert)
   local arity, wraps, read, words = #like, WRAPS[element_type], elements.reader(element_type)
   local function is_listed(number) return like[number] and like[number].listed and true end
   local x_listed, y_listed, z_listed = is_listed(1), is_listed(2), is_listed(3)
   return function(name, cursors, length, visit)
      local x, y, z = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
      local xs, ys, zs, xo, yo, zo, seen = x.at, y.at, z.at, x.offsets, y.offsets, z.offsets, moves[0]
      ---@cast xo -false
      ---@cast yo -false
      ---@cast zo -false
      local xw, yw, zw = words(xs), words(ys), words(zs)
      for i = 0, length - 1 do
         local at = x_listed and xo[i] or i
         local value
         if arity == 1 then
            value = visit(read(xs, xw, at))
         elseif arity == 2 then
            value = visit(read(xs, xw, at), read(ys, yw, y_listed and yo[i] or i))
         else
            local y_at, z_at = y_listed and yo[i] or i, z_listed and zo[i] or i
            value = visit(read(xs, xw, at), read(ys, yw, y_at), read(zs, zw, z_at))
         end
         if moves[0] ~= seen then
            check(name, cursors)
            seen = moves[0]
         end
         if value then
            if type(value) ~= 'number' then value = convert(name, x.class, value) end
            xs[at] = wraps and int64(value) or value
         end
      end
   end
end
