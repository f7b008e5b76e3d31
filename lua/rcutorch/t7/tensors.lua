-- The `read` and `write` methods of tensors and storages.
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'

local MAX_RANK = 25

---@param tensor Tensor
---@return Tensor view that reading it again would give, which is empty if its storage has been emptied
local function readable(tensor)
   return native.read_tensor(tensor.new(), tensor:storage(), tensor:storageOffset(), tensor:size(), tensor:stride())
end

local torch7 = {}

---Writes the geometry and the storage, for `File:writeObject`.
---@param tensor Tensor
---@param file File
function torch7.write(tensor, file)
   tensor = readable(tensor)
   file:writeInt(tensor:dim())
   file:writeLong(tensor:size())
   file:writeLong(tensor:stride())
   file:writeLong(tensor:storageOffset())
   file:writeObject(tensor:storage())
end

---Takes the geometry and the storage that `write` wrote.
---@param tensor Tensor
---@param file File
function torch7.read(tensor, file)
   local rank = file:readInt()
   if rank < 0 or rank > MAX_RANK then
      builtin.raise(('a tensor has at most %d dimensions, not %d'):format(MAX_RANK, rank))
   end
   local sizes, strides, offset = file:readLong(rank), file:readLong(rank), file:readLong()
   native.read_tensor(tensor, file:readObject(), offset, sizes, strides)
end

-- ztorch, whose classes the complex host tensors are, wrote sizes and strides as objects.
local ztorch = {}

---@param tensor Tensor
---@param file File
function ztorch.write(tensor, file)
   tensor = readable(tensor)
   file:writeObject(tensor:size())
   file:writeObject(tensor:stride())
   file:writeLong(tensor:storageOffset())
   file:writeObject(tensor:storage())
end

---@param tensor Tensor
---@param file File
function ztorch.read(tensor, file)
   local sizes, strides, offset = file:readObject(), file:readObject(), file:readLong()
   native.read_tensor(tensor, file:readObject(), offset, sizes, strides)
end

---Takes the size and the elements that `write` wrote.
---@param storage Storage
---@param file File
local function read_storage(storage, file) native.read_storage(file, storage, file:readLong()) end

---By class name, and whatever a script does to the classes.
---@type table<string, fun(object: Tensor|Storage, file: File)>
local readers = {}

for _, class in ipairs(builtin.classes) do
   local layout = class.complex and not class.cuda and ztorch or torch7
   class.tensor.read, class.tensor.write, class.storage.read = layout.read, layout.write, read_storage
   ---Writes the size and the elements, for `File:writeObject`.
   ---@param storage Storage
   ---@param file File
   function class.storage.write(storage, file)
      file:writeLong(storage:size())
      native.write(file, class.number, storage)
   end
   readers[class.tensor.__typename], readers[class.storage.__typename] = layout.read, read_storage
end

return readers
