-- Torch7's serialization: whole objects to and from files, strings and storages.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local diagnosis = require 'rcutorch.t7.diagnosis'
local File = require 'rcutorch.file'
local format = require 'rcutorch.t7.format'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

require 'rcutorch.t7.reader'
require 'rcutorch.t7.writer'

local raise = builtin.raise

local t7 = {}

---@alias rcutorch.T7Mode 'binary'|'ascii'|'b32'|'b64'

---The bytes of a long in each mode.
local LONG_SIZES = { binary = 0, ascii = 0, b32 = 4, b64 = 8 }

---Lua's own limit.
local MAX_STRING_BYTES = 0x7fff0000

---Chooses whether an object that comes again is written and read as a reference to the first.
---@param referenced boolean
---@return File self
function File:referenced(referenced)
   format.state(self).referenced = not not referenced
   return self
end

---Whether repeated objects are references.
---@return boolean
function File:isReferenced() return format.state(self).referenced end

---@param mode? rcutorch.T7Mode
---@param referenced? boolean
local function check_options(mode, referenced)
   if mode ~= nil and not LONG_SIZES[mode] then raise '"binary", "b32", "b64" or "ascii" (or nil) expected for mode' end
   if type(referenced or false) ~= 'boolean' then raise 'true or false (or nil) expected for referenced' end
end

---@param file File
---@param mode? rcutorch.T7Mode
---@param referenced? boolean
---@return File file
local function configure(file, mode, referenced)
   if mode == 'ascii' then file:ascii() else file:binary() end
   return file:longSize(LONG_SIZES[mode] or 0):referenced(referenced ~= false)
end

---@param file File after an object
---@return boolean
local function has_more(file)
   while not file:isBinary() and string.char(native.peek(file) or 0):find '%s' do file:noAutoSpacing():readByte() end
   return native.peek(file) ~= nil
end

---@param file File
---@return any
local function read_object(file)
   local object = file:readObject()
   if #format.state(file).guessed > 0 and has_more(file) then raise 'data is left after the object' end
   return object
end

---@param file File
---@param mode? rcutorch.T7Mode by default, what the first byte shows: a type, or the digit of one
---@param referenced? boolean
---@return any
local function read(file, mode, referenced)
   local first = native.peek(file) or raise 'the file is empty'
   local is_digit = string.char(first):find '%d'
   if first > format.tags.FUNCTION and not is_digit then raise 'not a t7 file' end
   mode = mode or is_digit and 'ascii' or 'binary'
   local ok, result = pcall(read_object, configure(file, mode, referenced))
   if not ok then error(diagnosis.explain(format.state(file), mode, result), 0) end
   return result
end

---@param file File
---@param object any
---@param mode? rcutorch.T7Mode
---@param referenced? boolean
local function write(file, object, mode, referenced)
   configure(file, mode, referenced):writeObject(object)
end

---Runs `work` on the file and closes it. An error names the operation and the file, once.
---@param operation string
---@param file File
---@param work fun(file: File, ...): any
---@param ... any
---@return any
local function using(operation, file, work, ...)
   local ok, result = pcall(work, file, ...)
   local is_open, name = native.file_status(file)
   if is_open then file:quiet():close() end
   -- The collector should not have to find the file before it can free what was read or written.
   debug.setfenv(file, {})
   if ok then return result end
   if type(result) ~= 'string' then error(result, 0) end
   -- A native function's error starts with its own name, and then the file's.
   local cause, prefix = result:gsub('^[%l_]+: ', ''), name and name .. ': ' or ''
   local advice = name and operation ~= 'save' and native.advice_unless_t7(name)
   if advice then cause = 'not a t7 file; ' .. advice end
   raise(('%s: %s%s'):format(operation, cause:find(prefix, 1, true) and '' or prefix, cause))
end

---Writes an object to a file. If that fails, the old file stays as it was.
---@param path string
---@param object any
---@param mode? rcutorch.T7Mode
---@param referenced? boolean
function torch.save(path, object, mode, referenced)
   check_options(mode, referenced)
   using('save', native.save(path), function(file)
      write(file, object, mode, referenced)
      native.commit(file)
   end)
end

---Reads an object from a file. Its functions are dormant, unless code is trusted.
---@param path string
---@param mode? rcutorch.T7Mode
---@param referenced? boolean
---@return any
function torch.load(path, mode, referenced)
   check_options(mode, referenced)
   return using('load', torch.DiskFile(path), read, mode, referenced)
end

torch.saveobj, torch.loadobj = torch.save, torch.load

---@param path string
---@param work fun(file: File): any
---@return any
local function using_data(path, work)
   local file = torch.DiskFile(path)
   format.state(file).data_only = true
   return using('loadt7', file, work)
end

---Reads a t7 file and runs nothing in it. Instances and functions become tables, with a name in `__typename`.
---@param path string
---@param mode? rcutorch.T7Mode
---@return any
function rcutorch.loadt7(path, mode)
   check_options(mode)
   return using_data(path, function(file) return read(file, mode) end)
end

---As `rcutorch.loadt7`.
---@param path string
---@param mode? rcutorch.T7Mode
---@return any object
---@return boolean has_more whether the file goes on after it
function t7.load_data(path, mode)
   local results = using_data(path, function(file) return { read(file, mode), has_more(file) } end)
   return results[1], results[2]
end

---An object in the t7 format, as a CharStorage.
---@param object any
---@param mode? rcutorch.T7Mode
---@return Storage bytes a CharStorage
function torch.serializeToStorage(object, mode)
   check_options(mode)
   return using('serialize', torch.MemoryFile(), function(file)
      write(file, object, mode)
      local size = file:position() - 1
      return file:storage():resize(size)
   end)
end

---An object in the t7 format, as a string.
---@param object any
---@param mode? rcutorch.T7Mode
---@return string
function torch.serialize(object, mode)
   local bytes = torch.serializeToStorage(object, mode)
   if bytes:size() > MAX_STRING_BYTES then raise 'serialize: too long for a Lua string; use serializeToStorage' end
   local text = ffi.string(bytes:data(), bytes:size())
   bytes:resize(0)
   return text
end

---The object in a CharStorage or a CharTensor. Its functions are live only if this process serialized them.
---@param storage Storage|Tensor
---@param mode? rcutorch.T7Mode
---@return any
function torch.deserializeFromStorage(storage, mode)
   check_options(mode)
   if torch.isTensor(storage) then
      ---@cast storage Tensor
      storage = storage:clone():storage() or torch.CharStorage()
   end
   if not torch.isStorage(storage) then raise('torch.CharStorage expected, got ' .. torch.type(storage)) end
   local file = torch.MemoryFile():binary()
   file:writeChar(storage)
   return using('deserialize', file:seek(1), read, mode)
end

---The object in a string. Its functions are live only if this process serialized them.
---@param text string
---@param mode? rcutorch.T7Mode
---@return any
function torch.deserialize(text, mode)
   check_options(mode)
   local file = torch.MemoryFile()
   file:writeString(text)
   return using('deserialize', file:seek(1), read, mode)
end

return t7
