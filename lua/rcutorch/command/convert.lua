-- `rcutorch convert`: the tensors of one file, by name, in a file of another format.
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

---@type table<string, {load: (fun(path: string): any), save: fun(path: string, tensors: table<string, Tensor>)}>
local FORMATS = {
   npz = { load = rcutorch.loadnpz, save = rcutorch.savenpz },
   safetensors = { load = rcutorch.loadsafetensors, save = rcutorch.savesafetensors },
   t7 = { load = rcutorch.loadt7, save = torch.save },
}

---@param fields table
---@return (string|number)[] keys that can be part of a name, in an order that does not vary
local function nameable_keys(fields)
   local keys = {}
   for key in pairs(fields) do
      if type(key) == 'string' or type(key) == 'number' then table.insert(keys, key) end
   end
   table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
   return keys
end

---A table that is reached twice counts once, under its shortest name, so cycles do no harm.
---@param root any
---@return table<string, Tensor> tensors by their keys joined with dots
---@return integer count of them
---@return integer others how many values were neither tensors nor tables
local function flatten(root)
   if type(root) ~= 'table' then root = { tensor = root } end
   local tensors, count, others = {}, 0, 0
   local pending, seen = { { fields = root, prefix = '' } }, { [root] = true }
   for _, node in ipairs(pending) do
      for _, key in ipairs(nameable_keys(node.fields)) do
         local name, value = node.prefix .. key, node.fields[key]
         if torch.isTensor(value) then
            if tensors[name] then error(("two tensors would both be named '%s'"):format(name), 0) end
            tensors[name], count = value, count + 1
         elseif type(value) ~= 'table' then
            others = others + (key == '__typename' and 0 or 1)
         elseif not seen[value] then
            seen[value] = true
            table.insert(pending, { fields = value, prefix = name .. '.' })
         end
      end
   end
   return tensors, count, others
end

---@param path string
---@return table? format
local function format_of(path) return FORMATS[path:lower():match '%.(%w+)$'] end

---@param source string Torch7's files go by many extensions, so any but the other two means t7
---@param target string
return function(source, target)
   local format = format_of(target) or error(target .. ': the name must end in .t7, .npz or .safetensors', 0)
   local tensors, count, others = flatten(((format_of(source) or FORMATS.t7).load(source)))
   if count == 0 then error(source .. ': the file holds no tensors', 0) end
   format.save(target, tensors)
   print(('%s: %d tensor%s'):format(target, count, count == 1 and '' or 's'))
   if others > 0 then print(('values left out, as they are not tensors: %d'):format(others)) end
end
