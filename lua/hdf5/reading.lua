-- Reads a group and everything below it.
local links = require 'hdf5.links'
local native = require 'rcutorch.native'
local report = require 'hdf5.report'

local MAX_DEPTH = 100

---Several links may lead to one group, so a small file can describe a vast tree. A link takes more bytes than this.
local BYTES_PER_LINK, MIN_LINKS = 8, 10000

---@param top hdf5.Place
---@return table tree
---@return string[]? skipped
return function(top)
   local most = math.max(MIN_LINKS, math.floor(native.hdf5_bytes(top.handle) / BYTES_PER_LINK))
   local left, sets, skipped = most, {}, {}
   ---@param group hdf5.Place
   ---@param depth integer
   ---@return table
   local function outline(group, depth)
      if depth > MAX_DEPTH then
         report.fail(top.handle, top.path, ('its groups form a cycle, or are more than %d deep'):format(MAX_DEPTH))
      end
      local tree = {}
      for _, name in ipairs(native.hdf5_names(group.handle, group.path)) do
         left = left - 1
         if left < 0 then report.fail(top.handle, top.path, ('it has more than %d members'):format(most)) end
         local place = links.follow(group, { name })
         if place.is_free then report.fail(place.handle, place.path, 'it is listed, but absent') end
         if place.kind == 'set' then place.problem = select(3, native.hdf5_describe(place.handle, place.path)) end
         if place.problem then
            table.insert(skipped, place)
         elseif place.kind == 'set' then
            table.insert(sets, { tree = tree, name = name, place = place })
         else
            tree[name] = outline(place, depth + 1)
         end
      end
      return tree
   end
   -- No element is read until the tree is known to end.
   local tree = outline(top, 0)
   for _, set in ipairs(sets) do set.tree[set.name] = native.hdf5_all(set.place.handle, set.place.path) end
   if #skipped == 0 then return tree end
   local paths = {}
   for i, place in ipairs(skipped) do
      report.skip(place.handle, place.path, place.problem)
      paths[i] = place.path
   end
   return tree, paths
end
