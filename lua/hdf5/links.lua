-- Follows paths, one link at a time.
local native = require 'rcutorch.native'
local report = require 'hdf5.report'

---@class hdf5.Link
---@field kind? 'group'|'set'
---@field target? string the path that a soft or an external link leads to
---@field file? string the file of an external link
---@field problem? string why we cannot use it

---Where a path has led.
---@class hdf5.Place
---@field handle userdata
---@field path string of hard links only
---@field kind? 'group'|'set' nil if there is nothing to use
---@field problem? string why that is
---@field is_free? boolean whether the name is not taken

local links = {}

---As in the C library.
local MAX_ALIASES = 16

---@param handle userdata
---@return hdf5.Place
function links.root(handle) return { handle = handle, path = '/', kind = 'group' } end

---@param path string of a group
---@param name string
---@return string
function links.join(path, name) return (path == '/' and '' or path) .. '/' .. name end

---@param path string|string[] names with slashes between them, or a list of such
---@return string[]
function links.split(path)
   if type(path) == 'table' then path = table.concat(path, '/') end
   if type(path) ~= 'string' then
      require('rcutorch.builtin').raise('a data path must be a string or a list of names, but is ' .. torch.type(path))
   end
   local names = {}
   for name in path:gmatch '[^/]+' do
      if name ~= '.' then table.insert(names, name) end
   end
   return names
end

---@param place hdf5.Place
---@param name string the file's, which counts from the folder of the one that names it
---@return boolean is_open
---@return any handle or the error
local function open_beside(place, name)
   local folder = name:find '^/' and '' or native.hdf5_path(place.handle):match '^.*/'
   return pcall(native.hdf5_open, folder .. name, 'r')
end

---@param place hdf5.Place
---@param names string[]
---@param aliases? {count: integer} those followed so far
---@return hdf5.Place
function links.follow(place, names, aliases)
   aliases = aliases or { count = 0 }
   for _, name in ipairs(names) do
      if not place.kind then return place end
      local handle, path = place.handle, links.join(place.path, name)
      if place.kind ~= 'group' then return { handle = handle, path = place.path, problem = 'it is not a group' } end
      ---@type hdf5.Link?
      local link = native.hdf5_link(handle, path)
      if not link then return { handle = handle, path = path, problem = 'no such child', is_free = true } end
      local found = { handle = handle, path = path, kind = link.kind, problem = link.problem }
      if link.target then
         aliases.count = aliases.count + 1
         if aliases.count > MAX_ALIASES then report.fail(handle, path, 'its links form a cycle') end
         local is_open, other = true, handle
         if link.file then is_open, other = open_beside(place, link.file) end
         local start = (link.file or link.target:find '^/') and links.root(other) or place
         local target = is_open and links.follow(start, links.split(link.target), aliases) or { problem = other }
         if target.kind then
            found = target
         else
            found.problem = ('it is a link to %s: %s'):format(link.target, target.problem)
         end
      end
      place = found
   end
   return place
end

return links
