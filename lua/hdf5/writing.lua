-- Writes tensors and nested tables of them. Everything is checked before anything is written.
local links = require 'hdf5.links'
local native = require 'rcutorch.native'
local report = require 'hdf5.report'

---One call's work.
---@class hdf5.Plan
---@field appends boolean
---@field options hdf5.DataSetOptions|table
---@field steps function[]
---@field new table<string, 'group'|'set'> what the steps make, by path
---@field open table<table, boolean> the tables that are being gone through
local Plan = {}
Plan.__index = Plan

---@param place hdf5.Place
---@param action string
---@param call function a native one
---@param ... any its arguments after the path
function Plan:add_step(place, action, call, ...)
   local arguments, count = { ... }, select('#', ...)
   table.insert(self.steps, function()
      report.trace(place.handle, place.path, action)
      call(place.handle, place.path, unpack(arguments, 1, count))
   end)
end

---@param group hdf5.Place
---@param name string
---@return hdf5.Place as it will be after the steps so far
function Plan:child(group, name)
   local path = links.join(group.path, name)
   if name:find '%z' then report.fail(group.handle, group.path, 'a name cannot have a zero byte') end
   if not (self.new[path] or self.new[group.path]) then return links.follow(group, { name }) end
   return { handle = group.handle, path = path, kind = self.new[path], is_free = not self.new[path] }
end

---@param place hdf5.Place
---@return hdf5.Place group
function Plan:group(place)
   if place.is_free and not self.appends then
      self.new[place.path] = 'group'
      self:add_step(place, 'creating', native.hdf5_create_group)
   elseif place.kind ~= 'group' then
      report.fail(place.handle, place.path, place.problem or 'it is not a group')
   end
   return { handle = place.handle, path = place.path, kind = 'group' }
end

---@param place hdf5.Place
---@param x Tensor
---@return integer[]? sizes no larger than the tensor's
function Plan:chunk_for(place, x)
   local wanted, chunk = self.options._chunking, {}
   if not wanted then
      return self.options._level and report.fail(place.handle, place.path, 'setDeflate needs setChunked too')
   end
   if #wanted ~= x:dim() then
      report.fail(place.handle, place.path, ('chunks have %d dimensions, but the data has %d'):format(#wanted, x:dim()))
   end
   for dim, size in ipairs(wanted) do chunk[dim] = math.min(size, x:size(dim)) end
   return chunk
end

---@param place hdf5.Place
---@param x Tensor
function Plan:tensor(place, x)
   local function fail(problem) report.fail(place.handle, place.path, problem) end
   if torch.type(x):find 'Z%u%l+Tensor$' then fail 'complex tensors cannot be written' end
   if not self.appends then
      if not place.is_free then fail 'the name is taken' end
      self.new[place.path] = 'set'
      return self:add_step(place, 'writing', native.hdf5_write, x, self:chunk_for(place, x), self.options._level)
   end
   if place.kind ~= 'set' then fail(place.problem or 'it is not a data set') end
   native.hdf5_check_append(place.handle, place.path, x)
   self:add_step(place, 'appending', native.hdf5_append, x)
end

---@param group hdf5.Place
---@param members table
function Plan:members(group, members)
   if self.open[members] then report.fail(group.handle, group.path, 'the table holds itself') end
   self.open[members] = true
   for key, data in pairs(members) do
      local names = (type(key) == 'string' or type(key) == 'number') and links.split(tostring(key)) or {}
      if #names == 0 then report.fail(group.handle, group.path, ("the key '%s' is no name"):format(tostring(key))) end
      self:data(group, names, data)
   end
   self.open[members] = nil
end

---@param place hdf5.Place
---@param names string[]
---@param data any
function Plan:data(place, names, data)
   for _, name in ipairs(names) do place = self:child(self:group(place), name) end
   if torch.isTensor(data) then return self:tensor(place, data) end
   if type(data) == 'table' then return self:members(self:group(place), data) end
   report.fail(place.handle, place.path, ('only tensors and tables can be written, not a %s'):format(torch.type(data)))
end

---@param group hdf5.Place
---@param path string|string[]
---@param data Tensor|table
---@param options? hdf5.DataSetOptions
---@param appends boolean
return function(group, path, data, options, appends)
   if options and not torch.isTypeOf(options, 'hdf5.DataSetOptions') then
      report.fail(group.handle, group.path, 'the options must be hdf5.DataSetOptions, not a ' .. torch.type(options))
   end
   local plan = setmetatable({ appends = appends, options = options or {}, steps = {}, new = {}, open = {} }, Plan)
   plan:data(group, links.split(path), data)
   for _, step in ipairs(plan.steps) do step() end
end
