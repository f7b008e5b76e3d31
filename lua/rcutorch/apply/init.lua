-- `apply`, `map` and `map2`. The loop is Lua over raw pointers, so that LuaJIT compiles it with the callback.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local shared_loop = require 'rcutorch.apply.loop'
local torch = require 'rcutorch.torch'

local complex = ffi.typeof 'complex'

---Walks a tensor's elements in row-major order, a run at a time.
---@class rcutorch.Cursor
---@field given Tensor
---@field snapshot Tensor a view that keeps the storage alive, and that the callback cannot reach
---@field host Tensor the snapshot, or its copy where Lua cannot read the elements directly
---@field address number
---@field capacity integer of the snapshot's storage
---@field first ffi.cdata* the first element
---@field sizes integer[]
---@field strides integer[]
---@field run integer runs that have been started
---@field at ffi.cdata* the next element
---@field step integer
---@field left integer elements left in this run
local Cursor = {}
Cursor.__index = Cursor

---@param class rcutorch.Class
---@return string element_type that Lua can read
local function visited_type(class) return class.half and 'Double' or class.type end

---The tensor, or a copy that Lua can read. Positions that share an element share one in the copy too.
---@param tensor Tensor
---@param class rcutorch.Class
---@return Tensor
local function readable(tensor, class)
   local name = 'torch.' .. visited_type(class) .. 'Tensor'
   if tensor:type() == name or not native.overlaps_itself(tensor) then return tensor:type(name) end
   local cells = native.spanned(tensor):type(name)
   return cells:set(cells:storage(), 1, tensor:size(), tensor:stride())
end

---@param tensor Tensor
---@param class rcutorch.Class
---@return rcutorch.Cursor
function Cursor.new(tensor, class)
   local snapshot = native.new_tensor(class.number, tensor)
   local host = readable(snapshot, class)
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
local function check_unmoved(name, cursors)
   for _, cursor in ipairs(cursors) do
      local is_whole, address = pcall(native.address, cursor.host)
      local is_in_place = is_whole and address == cursor.address and cursor.snapshot:storage():size() == cursor.capacity
      if not (is_in_place and cursor.given:isSetTo(cursor.snapshot)) then
         builtin.raise(name .. ': the function resized a tensor that is being visited')
      end
   end
end

---@param value rcutorch.Complex
---@return ffi.cdata*
local function widen(value) return ffi.new(complex, value.re, value.im) end

---@param name string
---@param class rcutorch.Class
---@param value any
---@return number|ffi.cdata*|nil
local function to_element(name, class, value)
   if type(value) == 'cdata' and pcall(widen, value) then
      if class.complex then return value end
   elseif tonumber(value) then
      return type(value) == 'cdata' and not class.complex and value or tonumber(value)
   end
   builtin.raise(name .. ': given function should return a number or nil')
end

---From this many elements, a callback gets a loop of its own.
local OWN_LOOP_COUNT = 256
local MAX_LOOPS = 512

---@type table<string, function>
local loops, loop_count = {}, 0

---@param class rcutorch.Class
---@param arity integer
---@param visit function
---@return function loop that has served only this code and this type
local function loop_for(class, arity, visit)
   local is_lua, code = pcall(string.dump, visit)
   local key = class.type .. arity .. (is_lua and code or tostring(visit))
   if not loops[key] then
      if loop_count == MAX_LOOPS then loops, loop_count = {}, 0 end
      loops[key], loop_count = package.preload['rcutorch.apply.loop'](), loop_count + 1
   end
   return loops[key]
end

---@param name string
---@param class rcutorch.Class
---@param cursors rcutorch.Cursor[]
---@param count integer
---@param visit function
local function visit_all(name, class, cursors, count, visit)
   local x, y, z = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
   local loop = count < OWN_LOOP_COUNT and shared_loop or loop_for(class, #cursors, visit)
   local function check() check_unmoved(name, cursors) end
   local function convert(value) return to_element(name, class, value) end
   while count > 0 do
      for _, cursor in ipairs(cursors) do
         if cursor.left == 0 then cursor:start_run() end
      end
      local length = math.min(x.left, y.left, z.left)
      loop(visited_type(class), cursors, length, visit, check, convert)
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
   if native.overlaps_itself(self) and self:isSetTo(tensors[2] or self) and self:isSetTo(tensors[3] or self) then
      -- With no other tensor, an element that the view repeats changes once: each visit gets its value from before.
      local function from_copy(_, x) return visit(select(4 - arity, x, x, x)) end
      return run(name, 2, { self, self:clone() }, from_copy)
   end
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
