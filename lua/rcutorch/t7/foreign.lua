-- How `loadt7` reads the classes of other packages that save something else than one table of fields.
local builtin = require 'rcutorch.builtin'

---@param file File
---@return integer
local function read_count(file)
   local count = file:readLong()
   return count >= 0 and count or builtin.raise('a container has the size ' .. count)
end

---@param file File
---@return any fields which follow an object that only tells their devices
local function after_devices(file)
   file:readObject()
   return file:readObject()
end

---@param file File
---@param entries table
---@return table entries
local function hash(file, _, entries)
   for _ = 1, read_count(file) do
      local key = file:readObject()
      if key == nil or key ~= key then builtin.raise('a hash has the key ' .. tostring(key)) end
      entries[key] = file:readObject()
   end
   return entries
end

---By class name. Each gives a table of the instance's fields, or fills and gives the instance.
---@type table<string, fun(file: File, version: number, instance: table): any>
return {
   ['nn.DataParallelTable'] = function(file, version)
      if version < 2 then return file:readObject() end
      return after_devices(file)
   end,
   ['nn.GPU'] = after_devices,
   ['tds.AtomicCounter'] = function(file) return { value = file:readLong() } end,
   ['tds.Hash'] = hash,
   tds_hash = hash,
   ['tds.Vec'] = function(file, _, items)
      for position = 1, read_count(file) do items[position] = file:readObject() end
      return items
   end,
}
