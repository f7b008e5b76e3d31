-- How a job and its results travel by default: as copies.
local serialize = {}

---@param object any
---@return Storage bytes
function serialize.save(object)
   local file = torch.MemoryFile():binary()
   file:writeObject(object)
   local bytes = file:storage()
   file:close()
   return bytes
end

---@param bytes Storage
---@return any object
function serialize.load(bytes)
   local file = torch.MemoryFile(bytes, 'r'):binary()
   local object = file:readObject()
   file:close()
   return object
end

return serialize
