-- Files of arrays by name: npz and safetensors.
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'

---What Rust gives of an array: a tensor, or strings, or the reason why it gives neither.
---@class rcutorch.Member
---@field shape? integer[] in the file
---@field tensor? Tensor
---@field is_bool? boolean whether the file holds the tensor as booleans
---@field text? string all of its strings, end to end
---@field ends? integer[] of each in `text`
---@field fortran_order? boolean
---@field problem? string

local archives = {}

---@param member rcutorch.Member
---@return Tensor|string|table|nil value nested lists, for an array of strings
function archives.value(member)
   local text, ends, shape = member.text, member.ends, member.shape
   if not (text and ends and shape) then return member.tensor end
   if #ends == 0 then return {} end
   ---@param dim integer
   ---@param first integer the position of the first string that it holds
   ---@param outer integer the product of the sizes before `dim`
   ---@return string|table
   local function part(dim, first, outer)
      local size, list = shape[dim], {}
      if not size then return text:sub((ends[first - 1] or 0) + 1, ends[first]) end
      local stride = member.fortran_order and outer or #ends / (outer * size)
      for index = 1, size do list[index] = part(dim + 1, first + (index - 1) * stride, outer * size) end
      return list
   end
   return part(1, 1, 1)
end

---@param members table<string, rcutorch.Member>
---@return table<string, any> values
---@return string[] skipped the names of the others, sorted
local function values_of(members)
   local values, skipped = {}, {}
   for name, member in pairs(members) do
      if member.problem then table.insert(skipped, name) else values[name] = archives.value(member) end
   end
   table.sort(skipped)
   return values, skipped
end

---Reads a NumPy `.npz` archive as a table of tensors and strings by name, with the options of `loadnpy` and
---`names`, a list of the only ones to load. If it skips members of other types, it warns and also gives their names.
---@param path string
---@param options? table
---@return table
---@return string[]?
function rcutorch.loadnpz(path, options)
   local members = native.loadnpz(path, options)
   local values, skipped = values_of(members)
   if #skipped == 0 then return values end
   for _, name in ipairs(skipped) do
      io.stderr:write(("Warning: %s: skipped '%s': %s\n"):format(path, name, members[name].problem))
   end
   return values, skipped
end

---Reads a safetensors file as a table of tensors by name, and its metadata. It takes the options of `loadnpz`.
---@param path string
---@param options? table
---@return table
---@return table
function rcutorch.loadsafetensors(path, options)
   local members, metadata = native.loadsafetensors(path, options)
   return values_of(members), metadata
end

---Writes tensors, numbers, strings and lists of strings by name as a NumPy `.npz` archive, deflated with
---`{compress = true}`. The option `bool` lists the masks to save as booleans, or is true for all tensors of Bytes.
---@param path string
---@param values table
---@param options? table
function rcutorch.savenpz(path, values, options) native.savenpz(path, values, options) end

---Writes a table of tensors by name as a safetensors file, with a table of strings as its metadata, and the option
---`bool` of `savenpz`.
---@param path string
---@param tensors table
---@param metadata? table
---@param options? table
function rcutorch.savesafetensors(path, tensors, metadata, options)
   native.savesafetensors(path, tensors, metadata, options)
end

return archives
