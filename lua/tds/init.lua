-- Vectors, hashes and counters that lie outside Lua's heap, and that threads can share.
local handles = require 'tds.handles'
local native = require 'rcutorch.native'
local raise = require('rcutorch.builtin').raise

local wrap, unwrap = handles.wrap, handles.unwrap

local SHOWN = 20

local tds = {}

---@param self any
---@param label fun(key: any): string
---@return string the first entries, one under the other
local function listing(self, label)
   local labels, values, width = {}, {}, 0
   for key, value in pairs(self) do
      labels[#labels + 1], values[#labels + 1] = label(key), tostring(value)
      width = math.max(width, #labels[#labels])
      if #labels == SHOWN then break end
   end
   local lines, indent = { ('%s[%d]{'):format(torch.type(self), #self) }, '\n' .. (' '):rep(width + 3)
   for i, text in ipairs(labels) do
      lines[i + 1] = text .. (' '):rep(width - #text) .. ' : ' .. values[i]:gsub('\n(.)', indent .. '%1')
   end
   if #labels == SHOWN then lines[#lines + 1] = '...' end
   return table.concat(lines, '\n') .. '\n}'
end

---@param source table
---@return boolean
local function has_number_keys(source)
   for key in pairs(source) do
      if type(key) ~= 'number' then return false end
   end
   return true
end

---Copies a table in. The tables within it become vectors if all their keys are numbers, and else hashes.
---@param self any
---@param source table
local function take_entries(self, source)
   local function converted(value)
      if type(value) ~= 'table' then return value end
      return (has_number_keys(value) and tds.Vec or tds.Hash)(value)
   end
   for key, value in pairs(source) do self[converted(key)] = converted(value) end
end

---A list of numbers, strings, booleans, tensors, storages and other objects of tds. It may hold nils.
---@class tds.Vec
---@field [integer] any
local Vec = {}

---Inserts a value at the end, or before a position.
---@overload fun(self: tds.Vec, value: any)
---@overload fun(self: tds.Vec, position: integer, value: any)
function Vec:insert(...)
   local count, first, second = select('#', ...), ...
   if count == 1 then return native.vec_insert(unwrap(self), unwrap(first)) end
   if count ~= 2 then raise 'insert: [position] value expected' end
   return native.vec_insert(unwrap(self), unwrap(second), first)
end

---@param position? integer by default the last
function Vec:remove(position) native.vec_remove(unwrap(self), position) end

---Cuts it short, or adds nils.
---@param size integer
function Vec:resize(size) native.vec_resize(unwrap(self), size) end

---@param comes_before fun(left: any, right: any): boolean
function Vec:sort(comes_before)
   if type(comes_before) ~= 'function' then raise('sort: function expected, got ' .. type(comes_before)) end
   local order, values = {}, {}
   for position = 1, #self do order[position], values[position] = position, self[position] end
   -- Ties go by position, which also makes a comparison such as `<=` consistent.
   table.sort(order, function(left, right)
      local before, after = comes_before(values[left], values[right]), comes_before(values[right], values[left])
      if (not before) == (not after) then return left < right end
      return not after
   end)
   native.vec_permute(unwrap(self), order)
end

---The elements as text.
---@param separator? string
---@param first? integer
---@param last? integer
---@return string
function Vec:concat(separator, first, last)
   local texts = {}
   for position = first or 1, last or #self do texts[#texts + 1] = tostring(self[position]) end
   return table.concat(texts, separator)
end

---As `concat`, in a CharStorage.
---@param ... any
---@return Storage
function Vec:concatstorage(...) return torch.CharStorage():string(self:concat(...)) --[[@as Storage]] end

---@param self tds.Vec
---@param position integer
---@return integer?, any
local function next_element(self, position)
   if position < #self then return position + 1, self[position + 1] end
end

local function elements(self) return next_element, self, 0 end

tds.Vec = handles.define('Vec', {
   __index = function(self, key)
      if type(key) == 'number' then return wrap(native.vec_get(unwrap(self), key)) end
      return Vec[key] or raise('a tds.Vec has no method ' .. tostring(key))
   end,
   __newindex = function(self, key, value) native.vec_set(unwrap(self), key, unwrap(value)) end,
   __len = function(self) return native.vec_len(unwrap(self)) end,
   __pairs = elements,
   __ipairs = elements,
   __tostring = function(self) return listing(self, function(position) return ('%5d'):format(position) end) end,
   __write = function(self, file)
      local count = #self
      file:writeLong(count)
      for position = 1, count do file:writeObject(self[position]) end
   end,
   __read = function(self, file)
      for position = 1, file:readLong() do self[position] = file:readObject() end
   end,
}, native.vec_new, function(self, ...)
   local source = select('#', ...) == 1 and type(...) == 'table' and ... or { ... }
   if not has_number_keys(source) then raise 'tds.Vec: a table with number keys expected' end
   take_entries(self, source)
end)

tds.Hash = handles.define('Hash', {
   __index = function(self, key) return wrap(native.hash_get(unwrap(self), unwrap(key))) end,
   __newindex = function(self, key, value) native.hash_set(unwrap(self), unwrap(key), unwrap(value)) end,
   __len = function(self) return native.hash_len(unwrap(self)) end,
   __pairs = function(self)
      local place = 0
      return function()
         local next_place, key, value = native.hash_next(unwrap(self), place)
         place = next_place or place
         return wrap(key), wrap(value)
      end
   end,
   __tostring = function(self)
      return listing(self, function(key) return torch.typename(key) or tostring(key) end)
   end,
   __write = function(self, file)
      file:writeLong(#self)
      for key, value in pairs(self) do
         file:writeObject(key)
         file:writeObject(value)
      end
   end,
   __read = function(self, file)
      for _ = 1, file:readLong() do
         local key = file:readObject()
         self[key] = file:readObject()
      end
   end,
}, native.hash_new, function(self, source)
   if source ~= nil and type(source) ~= 'table' then raise 'tds.Hash: a table or nothing expected' end
   take_entries(self, source or {})
end)

-- Its name in files from before 2016.
torch.metatype('tds_hash', { __factory = tds.Hash.__factory, __read = tds.Hash.__read })

---A whole number that threads can count with.
---@class tds.AtomicCounter
local Counter = {}

---Adds 1.
---@return integer before
function Counter:inc() return native.counter_add(unwrap(self), 1) end

---@return integer
function Counter:get() return native.counter_add(unwrap(self), 0) end

---@param value integer
function Counter:set(value) native.counter_set(unwrap(self), value) end

tds.AtomicCounter = handles.define('AtomicCounter', {
   __index = Counter,
   __tostring = function(self) return ('tds.AtomicCounter=%d'):format(self:get()) end,
   __write = function(self, file) file:writeLong(self:get()) end,
   __read = function(self, file) self:set(file:readLong()) end,
}, native.counter_new, function() end)

tds.vec, tds.hash, tds.atomic_counter = tds.Vec, tds.Hash, tds.AtomicCounter
return tds
