-- Arithmetic on LuaJIT's complex cdata, and the functions of `ztorch.complex` and `ztorch.fcomplex`.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

---@class rcutorch.Complex: ffi.cdata*
---@field re number
---@field im number

local double, single = ffi.typeof 'complex double', ffi.typeof 'complex float'
local istype, new, type = ffi.istype, ffi.new, type

local scalars = { double = double, single = single }

---@param value any
---@return boolean
function scalars.is_complex(value)
   return type(value) == 'cdata' and (istype(double, value) or istype(single, value))
end

---@param value number|rcutorch.Complex
---@return number re
---@return number im
local function parts(value)
   if scalars.is_complex(value) then return value.re, value.im end
   local number = tonumber(value) or builtin.raise('number or complex number expected, got ' .. torch.type(value))
   return number --[[@as number]], 0
end

---Each takes the parts of two numbers and returns those of the result.
---@type table<string, fun(a: number, b: number, c: number, d: number): number, number>
local OPERATORS = {
   __add = function(a, b, c, d) return a + c, b + d end,
   __sub = function(a, b, c, d) return a - c, b - d end,
   __mul = function(a, b, c, d) return a * c - b * d, a * d + b * c end,
   __div = native.complex_quotient,
   __pow = native.complex_power,
}

local metatable = {}

for name, operate in pairs(OPERATORS) do
   metatable[name] = function(left, right)
      -- Lua asks the left operand first, even when a tensor on the right knows better.
      if type(right) == 'userdata' and torch.isTensor(right) and right[name] then return right[name](left, right) end
      local a, b = parts(left)
      local is_double = istype(double, left) or istype(double, right)
      return new(is_double and double or single, operate(a, b, parts(right)))
   end
end

function metatable.__unm(z) return new(istype(double, z) and double or single, -z.re, -z.im) end

function metatable.__concat(left, right) return tostring(left) .. tostring(right) end

function metatable.__eq(left, right)
   if not scalars.is_complex(left) then left, right = right, left end
   if scalars.is_complex(right) then return left.re == right.re and left.im == right.im end
   return type(right) == 'number' and left.re == right and left.im == 0
end

-- A type takes a metatable once in a state's life, and the program may have given it one already. So the
-- module's own code uses no operator on these numbers, and makes them with `ffi.new`.
pcall(ffi.metatype, double, metatable)
pcall(ffi.metatype, single, metatable)

local ELEMENTARY = 'exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh proj'

---The functions of one precision. They compute in double precision, most of them in the C library.
---@param make ffi.ctype*
---@return table<string, function|ffi.ctype*>
function scalars.functions(make)
   ---@type table<string, function|ffi.ctype*>
   local functions = { type = make }
   for name in ELEMENTARY:gmatch '%S+' do
      ffi.cdef(('complex double c%s(complex double);'):format(name))
      functions[name] = function(z) return new(make, parts(ffi.C['c' .. name](new(double, parts(z))))) end
   end
   for _, name in ipairs { 'abs', 'arg' } do
      ffi.cdef(('double c%s(complex double);'):format(name))
      functions[name] = function(z) return ffi.C['c' .. name](new(double, parts(z))) end
   end
   function functions.tocomplex(value) return new(make, parts(value)) end
   function functions.conj(z)
      local re, im = parts(z)
      return new(make, re, -im)
   end
   function functions.pow(base, exponent)
      local re, im = parts(base)
      return new(make, native.complex_power(re, im, parts(exponent)))
   end
   return functions
end

return scalars
