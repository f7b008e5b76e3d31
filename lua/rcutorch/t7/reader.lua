-- Reading t7 objects.
local builtin = require 'rcutorch.builtin'
local complex = require 'rcutorch.t7.complex'
local dormant = require 'rcutorch.t7.dormant'
local foreign_readers = require 'rcutorch.t7.foreign'
local format = require 'rcutorch.t7.format'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local tensor_readers = require 'rcutorch.t7.tensors'
local torch = require 'rcutorch.torch'

-- Traces gain little among so many native calls, and one that is compiled wrongly would lose fields unseen.
require('jit').off(true, true)

local tags, raise = format.tags, builtin.raise
local File = require 'rcutorch.file'
local read_int, read_double, read_string = File.readInt, File.readDouble, native.read_counted

---@type fun(state: rcutorch.T7State, depth: integer): any
local read_value

---Makes an object known before its contents are read, since they may lead back to it.
---@generic T
---@param state rcutorch.T7State
---@param number? integer
---@param object T
---@return T
local function remember(state, number, object)
   if number and state.referenced then state.read[number] = object end
   return object
end

---@param state rcutorch.T7State
---@param depth integer
---@param object table
---@return table
local function read_pairs(state, depth, object)
   local count = read_int(state.file)
   if count < 0 then raise('a table has the size ' .. count) end
   local order = state.key_orders and {}
   if order then state.key_orders[object] = order end
   for position = 1, count do
      local key = read_value(state, depth + 1)
      if type(key) ~= 'string' and type(key) ~= 'number' and #state.guessed > 0 then
         state.guessed_before_oddity = state.guessed_before_oddity or #state.guessed
      end
      if key == nil or key ~= key then raise('a table has the key ' .. tostring(key)) end
      if order then order[position] = key end
      object[key] = read_value(state, depth + 1)
   end
   state.spare_fields = state.spare_fields + count
   return object
end

---@param state rcutorch.T7State
---@param object table
---@param class_name string
---@param fields any
---@return table object
local function take_fields(state, object, class_name, fields)
   if type(fields) ~= 'table' then
      raise(('<%s> was not saved as a table of fields, so only its own read method can load it'):format(class_name))
   end
   for key, value in pairs(fields) do
      object[key], state.spare_fields = value, state.spare_fields - 1
   end
   if state.spare_fields < 0 then raise 'too many instances are copies of one table' end
   return object
end

---Reads the table that an instance without a `write` method is saved as.
---@param state rcutorch.T7State
---@param depth integer
---@param object table
---@param class_name string
---@return table
local function read_fields(state, depth, object, class_name)
   local fields = read_value(state, depth + 1)
   take_fields(state, object, class_name, fields)
   if state.data_only then state.guessed[#state.guessed + 1] = class_name end
   return object
end

---Reads an instance as a plain table, without its class.
---@param state rcutorch.T7State
---@param depth integer
---@param object table
---@param version number
---@return table
local function read_data(state, depth, object, version)
   local name = object.__typename
   local read_layout = foreign_readers[name]
   if not read_layout then return read_fields(state, depth, object, name) end
   return format.call(state, depth, function(_, file)
      local fields = read_layout(file, version, object)
      if not rawequal(fields, object) then take_fields(state, object, name, fields) end
   end, object)
end

---@param file File
---@return string class_name
---@return number version
local function read_class(file)
   local first = read_string(file)
   local version = tonumber(first:match '^V (.*)$')
   -- The oldest files have no version.
   if not version then return first, 0 end
   return read_string(file), version
end

---@param state rcutorch.T7State
---@param depth integer
---@param number? integer
---@return any
local function read_instance(state, depth, number)
   local name, version = read_class(state.file)
   if complex.types[name] then return remember(state, number, complex.read(state.file, name)) end
   local aside = state.aside
   if aside and aside.classes[name] then
      aside.count = aside.count + 1
      return remember(state, number, aside.objects[aside.count])
   end
   if tensor_readers[name] or name:find '^tds' then state.instances_with_longs = state.instances_with_longs + 1 end
   local method = state.data_only and tensor_readers[name]
   if state.data_only and not method and name ~= 'torch.Generator' then
      return read_data(state, depth, remember(state, number, { __typename = name }), version)
   end
   local factory = torch.factory(name) or raise(('unknown Torch class <%s>'):format(name:sub(1, 200)))
   local object = remember(state, number, factory(state.file))
   method = method or format.method(name, 'read')
   if method then return format.call(state, depth, method, object, version) end
   if type(object) ~= 'table' then raise(('Cannot load object class <%s>'):format(name)) end
   return read_fields(state, depth, object, name)
end

---Looks ahead, since the function must exist before its upvalues are read.
---@param file File a MemoryFile, at a list of upvalues
---@param seal string
---@return boolean is_sealed whether that is the list's first key
local function starts_with(file, seal)
   local start = file:position()
   local is_sealed = read_int(file) == tags.TABLE and read_int(file) and read_int(file) > 0
      and read_int(file) == tags.STRING and read_string(file) == seal
   file:seek(start)
   return is_sealed
end

---@param state rcutorch.T7State
---@param saved rcutorch.SavedFunction
---@return function? live nil if it may not run, or is of another Lua
local function load_function(state, saved)
   local seal = state.is_memory and native.seal(saved.bytecode)
   saved.origin = seal and native.origin(seal) or select(2, native.file_status(state.file))
   if not (rcutorch.getTrustCode() or seal and saved.tag == tags.FUNCTION and starts_with(state.file, seal)) then
      return nil
   end
   if saved.bytecode:byte() ~= 27 then raise 'a function is not bytecode' end
   local live, problem = loadstring(saved.bytecode)
   if not live then io.stderr:write('Warning: Failed to load function from bytecode: ', problem, '\n') end
   saved.problem = problem
   return live
end

---@param state rcutorch.T7State
---@param closure function
---@param upvalues {name: string, value: any, id?: integer}[]
local function restore_upvalues(state, closure, upvalues)
   for position, upvalue in ipairs(upvalues) do
      debug.setupvalue(closure, position, upvalue.value)
      local shared = state.cells[upvalue.id]
      if shared then
         debug.upvaluejoin(closure, position, shared[1], shared[2])
      elseif upvalue.id then
         state.cells[upvalue.id] = { closure, position }
      end
   end
end

local UPVALUE_KEYS = { name = true, id = true, value = true }

---Keeps what it takes to write the same list again, among functions from elsewhere too.
---@param state rcutorch.T7State
---@param saved rcutorch.SavedFunction
---@param list table
---@param orders table<table, any[]>
local function keep_upvalues(state, saved, list, orders)
   local first = (orders[list] or {})[1]
   saved.seal = type(first) == 'string' and first or nil
   for position, entry in ipairs(list) do
      if not orders[entry] or type(entry.name or '') ~= 'string' then raise 'a function has a damaged upvalue' end
      if entry.id then state.dormant_cells[entry.id] = state.dormant_cells[entry.id] or {} end
      local upvalue = { name = entry.name, cell = state.dormant_cells[entry.id], value = entry.value, keys = {} }
      for _, key in ipairs(orders[entry]) do
         if UPVALUE_KEYS[key] and (key ~= 'id' or upvalue.cell) then table.insert(upvalue.keys, key) end
      end
      saved.upvalues[position], orders[entry] = upvalue, nil
   end
end

---@param state rcutorch.T7State
---@param depth integer
---@param number? integer
---@param tag integer
---@return function|table
local function read_function(state, depth, number, tag)
   local saved = { tag = tag, bytecode = read_string(state.file), upvalues = {} }
   local live = not state.data_only and load_function(state, saved)
   local result = remember(state, number, live or state.data_only and { __typename = 'function' } or dormant.new(saved))
   local outer_orders, orders = state.key_orders, dormant.saved(result) and {}
   state.key_orders = orders
   local upvalues = read_value(state, depth + 1)
   state.key_orders = outer_orders
   if type(upvalues) ~= 'table' then raise 'a function has no list of upvalues' end
   if live and tag == tags.FUNCTION then
      restore_upvalues(state, live, upvalues)
   elseif live then
      for position = 1, debug.getinfo(live, 'u').nups do debug.setupvalue(live, position, upvalues[position]) end
   elseif orders and tag == tags.FUNCTION then
      keep_upvalues(state, saved, upvalues, orders)
   else
      saved.upvalues = upvalues
   end
   return result
end

function read_value(state, depth)
   local file = state.file
   local tag = read_int(file)
   if tag == tags.NUMBER then return read_double(file) end
   if tag == tags.STRING then return read_string(file) end
   if tag == tags.BOOLEAN then return read_int(file) == 1 end
   if tag == tags.NIL then return nil end
   if tag < 0 or tag > tags.FUNCTION then raise('unknown object type ' .. tag) end
   if depth > format.MAX_DEPTH then raise(('objects are nested more than %d deep'):format(format.MAX_DEPTH)) end

   local number = tag ~= tags.UNNUMBERED_FUNCTION and read_int(file) or nil
   if state.referenced and state.read[number] then return state.read[number] end
   -- Tail calls, so that a level of nesting takes one frame of Lua's stack.
   if tag == tags.TABLE then return read_pairs(state, depth, remember(state, number, {})) end
   if tag == tags.INSTANCE then return read_instance(state, depth, number) end
   return read_function(state, depth, number, tag)
end

---Reads the next object that `writeObject` wrote.
---@return any object
function File:readObject()
   local state = format.state(self)
   if state.depth > 0 then return read_value(state, state.depth + 1) end
   local object = read_value(state, 1)
   if native.ends_inside_line(self) and not self:isQuiet() then raise 'cut short: the last line has no line break' end
   return object
end
