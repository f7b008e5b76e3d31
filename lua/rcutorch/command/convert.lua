-- `rcutorch convert`: the tensors of one file, by name, in a file of another format.
local archives = require 'rcutorch.archives'
local diagnosis = require 'rcutorch.t7.diagnosis'
local native = require 'rcutorch.native'
local t7 = require 'rcutorch.t7'
local torch = require 'rcutorch.torch'

local MAX_NAMES_SHOWN = 30

---@class rcutorch.Contents
---@field tensors table<string, Tensor>
---@field shapes table<string, integer[]> as the input had them
---@field masks string[] the tensors that the input had as booleans
---@field metadata table<string, string|table> strings, and lists of them
---@field left_out table<string, string[]> names, by the reason

---@param contents rcutorch.Contents
---@param name string
---@param reason string
local function leave_out(contents, name, reason)
   contents.left_out[reason] = contents.left_out[reason] or {}
   table.insert(contents.left_out[reason], name)
end

---@param fields table
---@return any[] keys that can be part of a name, in an order that does not vary
---@return integer others how many cannot
local function nameable_keys(fields)
   local keys, others = {}, 0
   for key in pairs(fields) do
      if type(key) == 'table' or type(key) == 'userdata' then others = others + 1 else table.insert(keys, key) end
   end
   table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
   return keys, others
end

---Names tensors by their keys joined with dots. A table that is reached twice counts once, under its shortest name, so
---cycles do no harm.
---@param contents rcutorch.Contents
---@param root any
local function flatten(contents, root)
   if type(root) ~= 'table' then root = { tensor = root } end
   local pending, seen = { { fields = root, prefix = '' } }, { [root] = true }
   for _, node in ipairs(pending) do
      local keys, others = nameable_keys(node.fields)
      for _ = 1, others do leave_out(contents, node.prefix .. '?', 'their keys are not names') end
      for _, key in ipairs(keys) do
         local name, value = node.prefix .. tostring(key), node.fields[key]
         if torch.isTensor(value) then
            if contents.tensors[name] then error(("two tensors would both be named '%s'"):format(name), 0) end
            contents.tensors[name] = value
         elseif torch.isStorage(value) then
            leave_out(contents, name, 'they are storages')
         elseif type(value) ~= 'table' or value.__typename == 'function' then
            if key ~= '__typename' then leave_out(contents, name, 'they are not tensors') end
         elseif not seen[value] then
            seen[value] = true
            table.insert(pending, { fields = value, prefix = name .. '.' })
         end
      end
   end
end

---@param contents rcutorch.Contents
---@param path string
local function load_t7(contents, path)
   local loaded, root, has_more = pcall(t7.load_data, path)
   -- A pipe cannot be read again.
   if not loaded and root:find(diagnosis.SHORT_LONGS, 1, true) and native.is_regular_file(path) then
      local problem = root
      loaded, root, has_more = pcall(t7.load_data, path, 'b32')
      if not loaded then root = ('%s\nin that mode: %s'):format(problem, root) end
   end
   if not loaded then error(root, 0) end
   flatten(contents, root)
   if has_more then leave_out(contents, 'the rest of the file', "they follow the file's first object") end
end

---@param contents rcutorch.Contents
---@param members table<string, rcutorch.Member>
---@param metadata? table<string, string>
local function take_members(contents, members, metadata)
   contents.metadata = metadata or {}
   for _, name in ipairs((nameable_keys(members))) do
      local member = members[name]
      if member.problem then
         leave_out(contents, name, 'no tensor can hold them')
      elseif member.tensor then
         contents.tensors[name], contents.shapes[name] = member.tensor, member.shape
         if member.is_bool then table.insert(contents.masks, name) end
      else
         contents.metadata[name] = archives.value(member)
      end
   end
end

---@param contents rcutorch.Contents
---@param reason string
---@param is_kept fun(name: string, value: string|table): boolean
local function keep_metadata(contents, reason, is_kept)
   for _, name in ipairs((nameable_keys(contents.metadata))) do
      if not is_kept(name, contents.metadata[name]) then
         contents.metadata[name] = nil
         leave_out(contents, name, reason)
      end
   end
end

---@param contents rcutorch.Contents
---@return table<string, any> values for a format that keeps metadata among its tensors
local function merged(contents)
   keep_metadata(contents, 'tensors have their names', function(name) return not contents.tensors[name] end)
   local values = {}
   for name, tensor in pairs(contents.tensors) do values[name] = tensor end
   for name, value in pairs(contents.metadata) do values[name] = value end
   return values
end

---@type table<string, table<'load'|'save', fun(contents: rcutorch.Contents, path: string)>>
local FORMATS = {
   npz = {
      load = function(contents, path) take_members(contents, native.loadnpz(path)) end,
      save = function(contents, path)
         native.savenpz(path, merged(contents), { bool = contents.masks }, contents.shapes)
      end,
   },
   safetensors = {
      load = function(contents, path) take_members(contents, native.loadsafetensors(path)) end,
      save = function(contents, path)
         keep_metadata(contents, 'the metadata of safetensors holds only single UTF-8 strings', function(_, value)
            return type(value) == 'string' and native.is_utf8(value)
         end)
         native.savesafetensors(path, contents.tensors, contents.metadata, { bool = contents.masks }, contents.shapes)
      end,
   },
   t7 = { load = load_t7, save = function(contents, path) torch.save(path, merged(contents)) end },
}

---@param path string
---@return table? format
local function format_of(path) return FORMATS[path:lower():match '%.(%w+)$'] end

---@param names string[] from a stranger, who may not steer the terminal
---@return string
local function listed(names)
   local shown = table.concat(names, ', ', 1, math.min(#names, MAX_NAMES_SHOWN)):gsub('%c', '?')
   return ('%d (%s%s)'):format(#names, shown, #names > MAX_NAMES_SHOWN and ', ...' or '')
end

---@param source string Torch7's files go by many extensions, so any but the other two means t7
---@param target string
return function(source, target)
   local format = format_of(target) or error(target .. ': the name must end in .t7, .npz or .safetensors', 0)
   if native.is_same_file(source, target) then error(target .. ': it is the input; name another file', 0) end
   local contents = { tensors = {}, shapes = {}, masks = {}, metadata = {}, left_out = {} }
   local load = (format_of(source) or FORMATS.t7).load
   load(contents, source)
   local count = #nameable_keys(contents.tensors)
   if count > 0 then
      format.save(contents, target)
      print(('%s: %d tensor%s'):format(target, count, count == 1 and '' or 's'))
      if next(contents.metadata) then print('strings kept: ' .. listed((nameable_keys(contents.metadata)))) end
   end
   for _, reason in ipairs((nameable_keys(contents.left_out))) do
      print(('values left out, as %s: %s'):format(reason, listed(contents.left_out[reason])))
   end
   if count == 0 then error(source .. ': the file holds no tensors', 0) end
end
