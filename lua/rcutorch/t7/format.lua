-- What the reader and the writer of t7 objects share.
local torch = require 'rcutorch.torch'

local format = {
   ---Each value starts with one of these, as an int.
   tags = {
      NIL = 0, NUMBER = 1, STRING = 2, TABLE = 3, INSTANCE = 4, BOOLEAN = 5,
      UNNUMBERED_FUNCTION = 6, UNNAMED_FUNCTION = 7, FUNCTION = 8,
   },
   ---Beyond what Torch7's recursion could reach, and within Lua's stack.
   MAX_DEPTH = 4000,
}

---What a file remembers of the objects that have passed through it.
---@class rcutorch.T7State
---@field file File
---@field referenced boolean whether an object that comes again is only referred to
---@field data_only? boolean whether reading may not run anything
---@field is_memory boolean whether functions are sealed, to stay live
---@field aside? {classes: table<string, true>, objects: any, count: integer} instances that travel beside the bytes
---@field depth integer of the instance whose `read` or `write` is running
---@field read table<integer, any> objects by their number
---@field spare_fields integer that instances may still copy from tables, so that memory stays in step with the file
---@field cells table<integer, {[1]: function, [2]: integer}> a function and upvalue that has each shared cell
---@field dormant_cells table<integer, table> what stands for each in dormant functions
---@field key_orders? table<table, any[]> kept only while a dormant function is read
---@field guessed string[] the class of each instance that was taken for one table of fields, as each ended
---@field guessed_before_oddity? integer how many there were when a table first had an unusual key
---@field instances_with_longs integer
---@field written table<any, integer> numbers by object
---@field chosen_keys table<table, any[]> tables of which a `write` method wants just these keys, in this order
---@field kept any[] objects that must stay alive, since they are known by address
---@field count integer of objects written
---@field cell_numbers table<any, integer>
---@field cell_count integer
---@field path (string|number|false)[] the name, if any, at each depth of what is being written

local STATE = {}

---Kept in the file's environment, so that it goes when the file does.
---@param file File
---@return rcutorch.T7State
function format.state(file)
   local state = type(file) == 'userdata' and rawget(debug.getfenv(file), STATE)
   if state then return state end
   if not torch.isTypeOf(file, 'torch.File') then error('torch.File expected, got ' .. torch.type(file), 3) end
   state = {
      file = file, referenced = true, depth = 0, read = {}, spare_fields = 2 ^ 20, cells = {}, dormant_cells = {},
      is_memory = torch.isTypeOf(file, 'torch.MemoryFile'), guessed = {}, instances_with_longs = 0,
      written = {}, chosen_keys = {}, kept = {}, count = 0, cell_numbers = {}, cell_count = 0, path = {},
   }
   debug.setfenv(file, { [STATE] = state })
   return state
end

---@param class_name string
---@param name 'read'|'write'
---@return function? method
function format.method(class_name, name)
   local class = torch.getmetatable(class_name)
   local method = class['__' .. name] or class[name]
   return type(method) == 'function' and method or nil
end

---Calls a `read` or `write` method, so that the objects that it handles count as nested in its own.
---@param state rcutorch.T7State
---@param depth integer
---@param method function
---@param object any
---@param ... any
---@return any object
function format.call(state, depth, method, object, ...)
   local outer = state.depth
   state.depth = depth
   local ok, problem = pcall(method, object, state.file, ...)
   state.depth = outer
   if not ok then error(problem, 0) end
   return object
end

return format
