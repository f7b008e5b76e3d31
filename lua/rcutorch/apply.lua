-- `apply`, `map` and `map2`. The loop is Lua over raw pointers, so that LuaJIT compiles it with the callback.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local complex, int64 = ffi.typeof 'complex', ffi.typeof 'int64_t'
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
   local arity, read, seen = #cursors, class.complex and widen or tonumber, moves[0]
   -- Integers go through 64 bits, so that they wrap as they do everywhere else.
   local wraps = class.type == 'Byte' or class.type == 'Char' or class.type == 'Short' or class.type == 'Int'
   while count > 0 do
      for _, cursor in ipairs(cursors) do
         if cursor.left == 0 then cursor:start_run() end
      end
      local length = math.min(x.left, y.left, z.left)
      local xs, ys, zs, dx, dy, dz = x.at, y.at, z.at, x.step, y.step, z.step
      for i = 0, length - 1 do
         local value
         if arity == 1 then
            value = visit(read(xs[i * dx]))
         elseif arity == 2 then
            value = visit(read(xs[i * dx]), read(ys[i * dy]))
         else
            value = visit(read(xs[i * dx]), read(ys[i * dy]), read(zs[i * dz]))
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
---@return function
local function visitor(name, arity)
   return function(self, ...)
      local tensors, visit = { self, ... }, select(arity, ...)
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
end

return { apply = visitor('apply', 1), map = visitor('map', 2), map2 = visitor('map2', 3) }
