-- Reading t7 objects.
local builtin = require 'rcutorch.builtin'
local format = require 'rcutorch.t7.format'
local native = require 'rcutorch.native'
local tensor_readers = require 'rcutorch.t7.tensors'
local torch = require 'rcutorch.torch'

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
   for _ = 1, count do
      local key = read_value(state, depth + 1)
      if key == nil or key ~= key then raise('a table has the key ' .. tostring(key)) end
      object[key] = read_value(state, depth + 1)
   end
   state.spare_fields = state.spare_fields + count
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
   if type(fields) ~= 'table' then
      raise(('<%s> was not saved as a table of fields, so only its own read method can load it'):format(class_name))
   end
   for key, value in pairs(fields) do
      object[key], state.spare_fields = value, state.spare_fields - 1
   end
   if state.spare_fields < 0 then raise 'too many instances are copies of one table' end
   return object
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
   local method = state.data_only and tensor_readers[name]
   if state.data_only and not method and name ~= 'torch.Generator' then
      return read_fields(state, depth, remember(state, number, { __typename = name }), name)
   end
   local factory = torch.factory(name) or raise(('unknown Torch class <%s>'):format(name:sub(1, 200)))
   local object = remember(state, number, factory(state.file))
   method = method or format.method(name, 'read')
   if method then return format.call(state, depth, method, object, version) end
   if type(object) ~= 'table' then raise(('Cannot load object class <%s>'):format(name)) end
   return read_fields(state, depth, object, name)
end

---@param bytecode string
---@return function
---@return boolean is_loaded false for a stand-in, which keeps the rest of a file from another Lua usable
local function load_function(bytecode)
   if bytecode:byte() ~= 27 then raise 'a function is not bytecode' end
   local loaded, problem = loadstring(bytecode)
   if loaded then return loaded, true end
   io.stderr:write('Warning: Failed to load function from bytecode: ', problem, '\n')
   return function() error('this function could not be loaded from its t7 file: ' .. problem, 2) end, false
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

---@param state rcutorch.T7State
---@param depth integer
---@param number? integer
---@param tag integer
---@return function|table
local function read_function(state, depth, number, tag)
   local bytecode = read_string(state.file)
   ---@type any, boolean
   local closure, is_loaded = { __typename = 'function' }, false
   if not state.data_only then closure, is_loaded = load_function(bytecode) end
   remember(state, number, closure)
   local upvalues = read_value(state, depth + 1)
   if type(upvalues) ~= 'table' then raise 'a function has no list of upvalues' end
   if is_loaded and tag == tags.FUNCTION then
      restore_upvalues(state, closure, upvalues)
   elseif is_loaded then
      for position = 1, debug.getinfo(closure, 'u').nups do debug.setupvalue(closure, position, upvalues[position]) end
   end
   return closure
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
   return read_value(state, state.depth + 1)
end
