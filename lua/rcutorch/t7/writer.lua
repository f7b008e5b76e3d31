-- Writing t7 objects.
local builtin = require 'rcutorch.builtin'
local builtins = require 'rcutorch.t7.builtins'
local complex = require 'rcutorch.t7.complex'
local dormant = require 'rcutorch.t7.dormant'
local format = require 'rcutorch.t7.format'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

-- As in the reader.
require('jit').off(true, true)

local tags, raise = format.tags, builtin.raise
local File = require 'rcutorch.file'
local write_int, write_double, write_string = File.writeInt, File.writeDouble, native.write_counted

local PLAIN_TAGS = { ['nil'] = tags.NIL, number = tags.NUMBER, string = tags.STRING, boolean = tags.BOOLEAN }

---@type fun(state: rcutorch.T7State, depth: integer, original: any, name?: string|number, hook?: function)
local write_value

---@param value any
---@return integer? tag nil if it cannot be written
local function tag_of(value)
   local kind = type(value)
   if PLAIN_TAGS[kind] then return PLAIN_TAGS[kind] end
   local class_name = torch.typename(value)
   if class_name and torch.factory(class_name) or complex.class_of(value) then return tags.INSTANCE end
   if kind == 'table' then return tags.TABLE end
   if dormant.saved(value) then return dormant.saved(value).tag end
   return kind == 'function' and pcall(string.dump, value) and tags.FUNCTION or nil
end

---@param state rcutorch.T7State
---@param depth integer
---@return string path to the value that is being written
local function path_to(state, depth)
   local names = {}
   for level = 1, depth do names[#names + 1] = state.path[level] or nil end
   return table.concat(names, '.')
end

---@param state rcutorch.T7State
---@return integer number for the next object
local function next_number(state)
   state.count = state.count + 1
   return state.count
end

---@param state rcutorch.T7State
---@param size integer
local function begin_table(state, size)
   write_int(state.file, tags.TABLE)
   write_int(state.file, next_number(state))
   write_int(state.file, size)
end

---@param object table
---@return integer
local function count_pairs(object)
   local count = 0
   for _ in pairs(object) do count = count + 1 end
   return count
end

---@param state rcutorch.T7State
---@param object table
---@return function iterator over the pairs to write, whose count it has written
---@return any ...
local function begin_pairs(state, object)
   local keys, position = state.chosen_keys[object], 0
   write_int(state.file, keys and #keys or count_pairs(object))
   if not keys then return pairs(object) end
   return function()
      position = position + 1
      return keys[position], object[keys[position]]
   end
end

---@param state rcutorch.T7State
---@param depth integer
---@param object table
---@param hook? function
local function write_pairs(state, depth, object, hook)
   for key, value in begin_pairs(state, object) do
      write_value(state, depth + 1, key, nil, hook)
      write_value(state, depth + 1, value, (type(key) == 'string' or type(key) == 'number') and key or nil, hook)
   end
end

---@param state rcutorch.T7State
---@param depth integer
---@param object any
---@param hook? function
local function write_instance(state, depth, object, hook)
   local name = torch.typename(object) or complex.class_of(object) --[[@as string]]
   write_string(state.file, 'V ' .. (torch.version(object) or 0))
   write_string(state.file, name)
   if complex.types[name] then return complex.write(state.file, object) end
   local aside = state.aside
   if aside and aside.classes[name] then return aside.objects:insert(object) end
   local method = format.method(name, 'write')
   if method then return format.call(state, depth, method, object) end
   if type(object) ~= 'table' then
      raise(('<%s> is a non-serializable Torch object %s'):format(name, path_to(state, depth)))
   end
   local fields = {}
   for key, value in pairs(object) do
      if state.file:isWritableObject(value) then
         fields[key] = value
      else
         print(('$ Warning: cannot write object field <%s> of <%s> %s'):format(key, name, path_to(state, depth)))
      end
   end
   return write_value(state, depth + 1, fields, name, hook)
end

---@param state rcutorch.T7State
---@param cell any
---@return integer number that is the same for all the functions that share the upvalue
local function cell_number(state, cell)
   if not state.cell_numbers[cell] then
      state.cell_count = state.cell_count + 1
      state.cell_numbers[cell] = state.cell_count
   end
   return state.cell_numbers[cell]
end

---@param state rcutorch.T7State
---@param closure function
---@return rcutorch.SavedFunction
local function describe_live(state, closure)
   local saved = { tag = tags.FUNCTION, bytecode = string.dump(closure), upvalues = {} }
   for position = 1, debug.getinfo(closure, 'u').nups do
      local name, value = debug.getupvalue(closure, position)
      local keys = { 'name', 'id', value ~= nil and 'value' or nil }
      saved.upvalues[position] = { name = name, cell = debug.upvalueid(closure, position), value = value, keys = keys }
   end
   -- Alive, its cells keep their addresses to themselves.
   state.kept[#state.kept + 1] = closure
   return saved
end

---In memory, a live function is sealed as this process's own. A dormant one never is, and keeps its file's name.
---@param state rcutorch.T7State
---@param saved rcutorch.SavedFunction
---@param is_live boolean
---@return string? seal to be written
local function seal_for(state, saved, is_live)
   if not state.is_memory then return saved.seal end
   local own = native.seal(saved.bytecode)
   if is_live then return own end
   if saved.origin then native.set_origin(own, saved.origin) end
   return saved.seal ~= own and saved.seal or nil
end

---The bytecode is followed by a list with a table `{name, id, value}` for each upvalue. A seal is the list's first key,
---which Torch7 ignores.
---@param state rcutorch.T7State
---@param depth integer
---@param closure function
---@param hook? function
local function write_function(state, depth, closure, hook)
   local saved = dormant.saved(closure) or describe_live(state, builtins.stand_in(closure))
   local seal = seal_for(state, saved, not dormant.saved(closure))
   write_string(state.file, saved.bytecode)
   if saved.tag ~= tags.FUNCTION then return write_value(state, depth + 1, saved.upvalues, nil, hook) end
   begin_table(state, #saved.upvalues + (seal and 1 or 0))
   if seal then
      write_value(state, depth + 1, seal)
      write_value(state, depth + 1, true)
   end
   for position, upvalue in ipairs(saved.upvalues) do
      write_value(state, depth + 1, position)
      begin_table(state, #upvalue.keys)
      local id = upvalue.cell and cell_number(state, upvalue.cell)
      for _, key in ipairs(upvalue.keys) do
         write_value(state, depth + 1, key)
         if key == 'value' then
            state.path[depth + 1], state.path[depth + 2] = false, false
            write_value(state, depth + 3, upvalue.value, upvalue.name, hook)
         else
            write_value(state, depth + 1, key == 'id' and id or upvalue.name)
         end
      end
   end
end

---@param state rcutorch.T7State
---@param object any
---@return boolean is_new false if its number is all that has to be written
local function write_number_of(state, object)
   -- Several userdata may stand for one storage, or for one tensor that is in a collection of tds.
   local key = type(object) == 'userdata' and (native.link_address(object) or torch.pointer(object)) or object
   local known = state.referenced and state.written[key]
   local number = known or next_number(state)
   if state.referenced and not known then
      state.written[key] = number
      if type(object) == 'userdata' then state.kept[#state.kept + 1] = object end
   end
   write_int(state.file, number)
   return not known
end

function write_value(state, depth, original, name, hook)
   local file, value = state.file, original
   if hook then value = hook(original) end
   state.path[depth] = name or '<?>'
   local tag = tag_of(value) or raise(('Unwritable object <%s> at %s'):format(type(value), path_to(state, depth)))
   write_int(file, tag)
   if tag == tags.NUMBER then return write_double(file, value) end
   if tag == tags.STRING then return write_string(file, value) end
   if tag == tags.BOOLEAN then return write_int(file, value and 1 or 0) end
   if tag == tags.NIL then return end
   if depth > format.MAX_DEPTH then raise(('objects are nested more than %d deep'):format(format.MAX_DEPTH)) end

   if tag == tags.UNNUMBERED_FUNCTION then return write_function(state, depth, value, hook) end
   -- What the hook was given decides what is the same object.
   if not write_number_of(state, PLAIN_TAGS[type(original)] and value or original) then return end
   -- Tail calls, so that a level of nesting takes one frame of Lua's stack.
   if tag == tags.TABLE then return write_pairs(state, depth, value, hook) end
   if tag == tags.INSTANCE then return write_instance(state, depth, value, hook) end
   return write_function(state, depth, value, hook)
end

---The tag of an object's type in a file, or nil if `writeObject` would refuse it.
---@param object any
---@return integer? tag
function File.isWritableObject(_, object) return tag_of(object) end

---Writes an object, and all that it refers to.
---@param object any
---@param name? string what error messages call it
---@param hook? fun(value: any): any gives what to write in place of each value
function File:writeObject(object, name, hook)
   local state = format.state(self)
   write_value(state, state.depth + 1, object, name, hook)
end
