-- `apply`, `map` and `map2`. The loop is Lua over raw pointers, so that LuaJIT compiles it with the callback.
-- A few elements of a real host tensor are visited by src/binding/lua/visit.rs instead.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local complex, offsets_type = ffi.typeof 'complex', ffi.typeof 'const double*'
local survey, visit_few = native.survey, native.visit_few
local moves = ffi.cast('const uint32_t*', native.moves_address())

---Elements that the loop is given at a time, where it needs a list of their offsets.
local BATCH = 2048

local RESIZED = ': the function resized a tensor that is being visited'

---Walks a tensor's elements in row-major order, a batch at a time.
---@class rcutorch.Cursor
---@field given Tensor
---@field snapshot Tensor a view that keeps the storage alive, and that the callback cannot reach
---@field host Tensor the snapshot, or its copy where Lua cannot read the elements directly
---@field class rcutorch.Class
---@field count integer
---@field repeats boolean whether positions share elements
---@field address number
---@field capacity integer of the snapshot's storage
---@field first ffi.cdata* the first element
---@field at ffi.cdata* where the batch's offsets count from
---@field offsets ffi.cdata*|false of the batch's elements, unless they are contiguous
---@field listed Tensor|false holds those
local Cursor = {}
Cursor.__index = Cursor

---@type table<integer, rcutorch.Class>
local by_number = {}
for _, class in ipairs(builtin.classes) do by_number[class.number] = class end

---@param class rcutorch.Class
---@return rcutorch.Class host_class whose elements Lua can read
local function visited_class(class)
   if not class.cuda and not class.half then return class end
   return builtin.by_name['torch.' .. (class.half and 'Double' or class.type) .. 'Tensor']
end

---The tensor, or a copy that Lua can read. Positions that share an element share one in the copy too.
---@param tensor Tensor
---@param class rcutorch.Class
---@return Tensor
local function readable(tensor, class)
   local name = 'torch.' .. visited_class(class).stem .. 'Tensor'
   if tensor:type() == name or not native.overlaps_itself(tensor) then return tensor:type(name) end
   local cells = native.spanned(tensor):type(name)
   return cells:set(cells:storage(), 1, tensor:size(), tensor:stride())
end

---@param tensor Tensor
---@return rcutorch.Cursor
function Cursor.new(tensor)
   local snapshot, number, count, capacity, repeats, is_contiguous, address = survey(tensor)
   local class, host = by_number[number], snapshot
   if not address and count > 0 then
      host = readable(snapshot, class)
      is_contiguous, address = host:isContiguous(), native.address(host)
   end
   local first = address and ffi.cast(builtin.pointer_type(visited_class(class)), address)
   local listed = not is_contiguous and count > 0 and torch.DoubleTensor(math.min(BATCH, count))
   return setmetatable({
      given = tensor, snapshot = snapshot, host = host, class = class, count = count, repeats = repeats,
      address = address, capacity = capacity, first = first, at = first, listed = listed,
      offsets = listed and ffi.cast(offsets_type, native.address(listed)),
   }, Cursor)
end

---@param done integer elements before the batch
function Cursor:move_to(done)
   if self.listed then native.list_offsets(self.listed, self.host, done) else self.at = self.first + done end
end

---@param name string
---@param cursors rcutorch.Cursor[]
local function check_unmoved(name, cursors)
   for _, cursor in ipairs(cursors) do
      local is_whole, address = pcall(native.address, cursor.host)
      local is_in_place = is_whole and address == cursor.address and cursor.snapshot:storage():size() == cursor.capacity
      if not (is_in_place and cursor.given:isSetTo(cursor.snapshot)) then
         builtin.raise(name .. RESIZED)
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

local MAX_LOOPS = 512

---Loops by what they are for, and the code of each callback that has been seen.
---@type table<string, table<integer, function>>, table<function, string>
local loops, codes = {}, setmetatable({}, { __mode = 'k' })
local loop_count = 0

---@param cursors rcutorch.Cursor[]
---@param visit function
---@return function loop that has served only this code, this type and such cursors
local function loop_for(cursors, visit)
   if not codes[visit] then
      local is_lua, code = pcall(string.dump, visit)
      codes[visit] = is_lua and code or tostring(visit)
   end
   local code, class, kinds = codes[visit], visited_class(cursors[1].class), 1
   for number = 1, #cursors do kinds = 2 * kinds + (cursors[number].listed and 1 or 0) end
   local key = 16 * class.number + kinds
   if not (loops[code] and loops[code][key]) then
      if loop_count == MAX_LOOPS then loops, loop_count = {}, 0 end
      loops[code], loop_count = loops[code] or {}, loop_count + 1
      loops[code][key] = package.preload['rcutorch.apply.loop']()(class.type, cursors, check_unmoved, to_element)
   end
   return loops[code][key]
end

---@param name string
---@param cursors rcutorch.Cursor[]
---@param visit function
local function visit_all(name, cursors, visit)
   local x, y, z = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
   local loop, seen = loop_for(cursors, visit), moves[0]
   if x.listed or y.listed or z.listed then
      for done = 0, x.count - 1, BATCH do
         for number = 1, #cursors do cursors[number]:move_to(done) end
         loop(name, cursors, math.min(BATCH, x.count - done), visit)
      end
   else
      loop(name, cursors, x.count, visit)
   end
   local is_as_it_was = x.given:isSetTo(x.snapshot) and (y == x or y.given:isSetTo(y.snapshot))
   if moves[0] ~= seen or not is_as_it_was or z ~= x then check_unmoved(name, cursors) end
end

---@param visit function
---@param arity integer
---@return function visit of two elements, that gives the second for every argument
local function from_copy(visit, arity)
   return function(_, x) return visit(select(4 - arity, x, x, x)) end
end

---@param name string
---@param arity integer
---@param tensors Tensor[] the receiver first
---@param visit function
---@return Tensor receiver
local function run(name, arity, tensors, visit)
   local self = tensors[1]
   if not torch.isTensor(self) then builtin.raise(name .. ': tensor expected, got ' .. torch.type(self)) end
   if type(visit) ~= 'function' then builtin.raise(name .. ': function expected, got ' .. torch.type(visit)) end
   local x = Cursor.new(self)
   local cursors = { x }
   for number = 2, arity do
      local other = torch.isTensor(tensors[number]) and Cursor.new(tensors[number])
      if not other or other.class ~= x.class then
         builtin.raise(('%s: %s expected, got %s'):format(name, self:type(), torch.type(tensors[number])))
      elseif other.count ~= x.count then
         builtin.raise(('%s: size mismatch: %d and %d elements'):format(name, x.count, other.count))
      end
      cursors[number] = other
   end
   if x.count == 0 then return self end
   if x.repeats and self:isSetTo(tensors[2] or self) and self:isSetTo(tensors[3] or self) then
      -- With no other tensor, an element that the view repeats changes once: each visit gets its value from before.
      return run(name, 2, { self, self:clone() }, from_copy(visit, arity))
   end
   visit_all(name, cursors, visit)
   if not rawequal(x.host, x.snapshot) then self:copy(x.host) end
   return self
end

---For `visit_few`, which itself stores only plain numbers.
---@param name string
---@return fun(self: Tensor, value: any, offset: integer)
local function storer(name)
   return function(self, value, offset)
      self:storage()[self:storageOffset() + offset] = to_element(name, builtin.by_name[self:type()], value)
   end
end

local store_apply, store_map, store_map2 = storer 'apply', storer 'map', storer 'map2'

---Takes over where `visit_few` has not finished.
---@param outcome false? its own
---@param name string
---@param arity integer
---@param tensors Tensor[]
---@param visit function
---@return Tensor receiver
local function go_on(outcome, name, arity, tensors, visit)
   return outcome == false and builtin.raise(name .. RESIZED) or run(name, arity, tensors, visit)
end

local methods = {}

---Calls a Lua function with each element in row-major order, and stores what it returns unless that is nil.
---@param visit fun(x: number): number?
---@return Tensor self
function methods:apply(visit)
   local outcome = visit_few(store_apply, visit, self)
   return outcome and self or go_on(outcome, 'apply', 1, { self }, visit)
end

---As `apply`; the function also gets the element of `y` at the same place.
---@param y Tensor
---@param visit fun(x: number, y: number): number?
---@return Tensor self
function methods:map(y, visit)
   local outcome = visit_few(store_map, visit, self, y)
   return outcome and self or go_on(outcome, 'map', 2, { self, y }, visit)
end

---As `apply`; the function also gets the elements of `y` and `z` at the same place.
---@param y Tensor
---@param z Tensor
---@param visit fun(x: number, y: number, z: number): number?
---@return Tensor self
function methods:map2(y, z, visit)
   local outcome = visit_few(store_map2, visit, self, y, z)
   return outcome and self or go_on(outcome, 'map2', 3, { self, y, z }, visit)
end

return methods
