-- The File classes. `rcutorch.t7` adds their methods for objects.
local builtin = require 'rcutorch.builtin'
local class_system = require 'rcutorch.class'
local methods = require('rcutorch.methods').file
local native = require 'rcutorch.native'

local File = class_system.define 'torch.File'

for name, method in pairs(methods) do File[name] = method.call end

local read, write = native.read, native.write
for _, class in ipairs(builtin.classes) do
   if not (class.cuda or class.complex) then
      local number = class.number
      ---Reads a number of the type in the name; or `count` of them into a new storage; or enough to fill a storage.
      ---@overload fun(self: File): number
      ---@overload fun(self: File, count: integer): Storage
      ---@overload fun(self: File, target: Storage): integer
      File['read' .. class.type] = function(self, ...) return read(self, number, ...) end
      ---Writes a number or a storage of the type in the name, and returns how many elements that was.
      ---@param value number|Storage
      ---@return integer
      File['write' .. class.type] = function(self, value) return write(self, number, value) end
   end
end

---Reads what `writeBool` wrote.
---@return boolean
function File:readBool() return self:readInt() == 1 end

---Writes a truth value as an Int, 1 or 0.
---@param value any
---@return integer count
function File:writeBool(value) return self:writeInt(value and 1 or 0) end

---@return string
function File:__tostring__()
   local is_open, name = native.file_status(self)
   local status = is_open and 'open' or 'closed'
   local mode = (self:isReadable() and 'r' or ' ') .. (self:isWritable() and 'w' or ' ')
   return ('%s%s [status: %s -- mode: %s]'):format(self.__typename, name and ' on <' .. name .. '>' or '', status, mode)
end

---@param open fun(name: string, mode: string, quiet: boolean): File?
---@return fun(name: string, mode?: 'r'|'w'|'rw', quiet?: boolean): File?
local function with_defaults(open)
   return function(name, mode, quiet) return open(name, mode or 'r', quiet or false) end
end

---@param storage? Storage|string a CharStorage that ends in a zero; or the mode
---@param mode? 'r'|'w'|'rw'
---@return File
local function new_memory_file(storage, mode)
   if type(storage) == 'userdata' then return native.MemoryFile(storage, mode or 'rw') end
   return native.MemoryFile(storage or mode or 'rw')
end

class_system.define('torch.DiskFile', { parent = 'torch.File', constructor = with_defaults(native.DiskFile) })
class_system.define('torch.PipeFile', { parent = 'torch.DiskFile', constructor = with_defaults(native.PipeFile) })
class_system.define('torch.MemoryFile', { parent = 'torch.File', constructor = new_memory_file })

return File
