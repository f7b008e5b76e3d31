-- `apply`, `map` and `map2`. The loop is Lua over raw pointers, so that LuaJIT compiles it with the callback.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local complex, int64 = ffi.typeof 'complex', ffi.typeof 'int64_t'
local halfwords = ffi.typeof 'const uint16_t*'
local moves = ffi.cast('const volatile uint32_t*', native.moves_address())

---Walks a tensor's elements in row-major order, a run at a time.
---@class rcutorch.Cursor
---@field given Tensor
---@field snapshot Tensor a view that keeps the storage alive, and that the callback cannot reach
---@field host Tensor the snapshot, or its copy where Lua cannot read the elements directly
---@field address number
---@field capacity integer of the snapshot's storage
---@field at ffi.cdata* the next element
---@field step integer
---@field left integer elements left in this run
local Cursor = {}
Cursor.__index = Cursor

---@param tensor Tensor
---@param class rcutorch.Class
---@return rcutorch.Cursor
function Cursor.new(tensor, class)
   local snapshot = native.new_tensor(class.number, tensor)
   local host = snapshot:type('torch.' .. (class.type == 'Half' and 'Double' or class.type) .. 'Tensor')
   local self = setmetatable({ given = tensor, snapshot = snapshot, host = host, left = 0, run = 0 }, Cursor)
   self.address, self.capacity = native.address(host), snapshot:storage():size()
   self.first = ffi.cast(builtin.pointer_type(builtin.by_name[host:type()]), self.address)
   if host:isContiguous() then
      self.sizes, self.strides = { host:nElement() }, { 1 }
   else
      self.sizes, self.strides = host:size():totable(), host:stride():totable()
   end
   self.step = self.strides[#self.sizes]
   return self
end

function Cursor:start_run()
   local offset, rest = 0, self.run
   for dim = #self.sizes - 1, 1, -1 do
      local along = rest % self.sizes[dim]
      offset, rest = offset + along * self.strides[dim], (rest - along) / self.sizes[dim]
   end
   self.at, self.left, self.run = self.first + offset, self.sizes[#self.sizes], self.run + 1
end

---@param name string
---@param cursors rcutorch.Cursor[]
---@return integer moves seen so far
local function check_unmoved(name, cursors)
   for _, cursor in ipairs(cursors) do
      local is_whole, address = pcall(native.address, cursor.host)
      local is_in_place = is_whole and address == cursor.address and cursor.snapshot:storage():size() == cursor.capacity
      if not (is_in_place and cursor.given:isSetTo(cursor.snapshot)) then
         builtin.raise(name .. ': the function resized a tensor that is being visited')
      end
   end
   return moves[0]
end

---@param value ffi.cdata*
---@return ffi.cdata*
local function widen(value) return complex(value.re, value.im) end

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

---@param name string
---@param class rcutorch.Class
---@param value any
---@return number|ffi.cdata*
local function to_element(name, class, value)
   if type(value) == 'cdata' and pcall(widen, value) then
      if class.complex then return value end
   elseif tonumber(value) then
      return type(value) == 'cdata' and not class.complex and value or tonumber(value)
   end
   builtin.raise(name .. ': given function should return a number or nil')
end

---@param name string
---@param class rcutorch.Class
---@param cursors rcutorch.Cursor[]
---@param count integer
---@param visit function
local function visit_all(name, class, cursors, count, visit)
   local x, y, z = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
   local arity, read, seen = #cursors, READERS[class.type] or read_integer, moves[0]
   -- Integers go through 64 bits, so that they wrap as they do everywhere else.
   local wraps = class.type == 'Byte' or class.type == 'Char' or class.type == 'Short' or class.type == 'Int'
   while count > 0 do
      for _, cursor in ipairs(cursors) do
         if cursor.left == 0 then cursor:start_run() end
      end
      local length = math.min(x.left, y.left, z.left)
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
         if moves[0] ~= seen then seen = check_unmoved(name, cursors) end
         if value then
            if type(value) ~= 'number' then value = to_element(name, class, value) end
            xs[i * dx] = wraps and int64(value) or value
         end
      end
      for _, cursor in ipairs(cursors) do
         cursor.at, cursor.left = cursor.at + length * cursor.step, cursor.left - length
      end
      count = count - length
   end
end

---@param name string
---@param arity integer
---@param tensors Tensor[] the receiver first
---@param visit function
---@return Tensor receiver
local function run(name, arity, tensors, visit)
   local self = tensors[1]
   local class = torch.isTensor(self) and builtin.by_name[torch.typename(self)]
   if not class then builtin.raise(name .. ': tensor expected, got ' .. torch.type(self)) end
   if type(visit) ~= 'function' then builtin.raise(name .. ': function expected, got ' .. torch.type(visit)) end
   local cursors, count = {}, self:nElement()
   for number = 2, arity do
      local other = tensors[number]
      if torch.type(other) ~= self:type() then
         builtin.raise(('%s: %s expected, got %s'):format(name, self:type(), torch.type(other)))
      elseif other:nElement() ~= count then
         builtin.raise(('%s: size mismatch: %d and %d elements'):format(name, count, other:nElement()))
      end
   end
   if count == 0 then return self end
   for number = 1, arity do cursors[number] = Cursor.new(tensors[number], class) end
   visit_all(name, class, cursors, count, visit)
   check_unmoved(name, cursors)
   if not rawequal(cursors[1].host, cursors[1].snapshot) then self:copy(cursors[1].host) end
   return self
end

local methods = {}

---Calls a Lua function with each element in row-major order, and stores what it returns unless that is nil.
---@param visit fun(x: number): number?
---@return Tensor self
function methods:apply(visit) return run('apply', 1, { self }, visit) end

---As `apply`; the function also gets the element of `y` at the same place.
---@param y Tensor
---@param visit fun(x: number, y: number): number?
---@return Tensor self
function methods:map(y, visit) return run('map', 2, { self, y }, visit) end

---As `apply`; the function also gets the elements of `y` and `z` at the same place.
---@param y Tensor
---@param z Tensor
---@param visit fun(x: number, y: number, z: number): number?
---@return Tensor self
function methods:map2(y, z, visit) return run('map2', 3, { self, y, z }, visit) end

return methods
