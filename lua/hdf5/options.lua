local builtin = require 'rcutorch.builtin'

---How a tensor is stored. By default it is one block, uncompressed.
---@class hdf5.DataSetOptions
---@field _chunking? integer[]
---@field _level? integer
local Options = torch.class 'hdf5.DataSetOptions'

---@param value any
---@param least integer
---@return boolean
local function is_integer(value, least) return type(value) == 'number' and value % 1 == 0 and value >= least end

---Stores it in chunks, which lets it be compressed and appended to.
---@param ... integer a chunk's size in each dimension
---@return self
function Options:setChunked(...)
   for i = 1, math.max(select('#', ...), 1) do
      if not is_integer(select(i, ...) or false, 1) then builtin.raise 'setChunked: sizes must be positive integers' end
   end
   self._chunking = { ... }
   return self
end

---Compresses each chunk.
---@param level? integer from 0 to 9, 6 by default
---@return self
function Options:setDeflate(level)
   if not is_integer(level or 6, 0) then builtin.raise 'setDeflate: the level must be an integer from 0 to 9' end
   self._level = level or 6
   return self
end

---Options hold nothing that must be freed.
function Options.close() end

function Options:__tostring__()
   return ('[DataSetOptions: chunking=%s]'):format(self._chunking and table.concat(self._chunking, 'x') or 'none')
end
