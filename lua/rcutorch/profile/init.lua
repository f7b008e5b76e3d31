-- `rcutorch.profile`. Its workings are compiled on first use.
local builtin = require 'rcutorch.builtin'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

---@class rcutorch.ProfileRow
---@field name string an op, or the steps of a fused kernel joined by `+`; or a layer's place and title; or its class
---@field calls integer
---@field seconds number on the device, over all the calls
---@field bytes integer of the tensors read and written, over all the calls
---@field hostSeconds? number of a layer or class, by the wall clock, without the layers inside it
---@field pass? 'forward'|'backward' of a layer or class
---@field layer? table the module or criterion

local GROUPINGS = { kernel = true, layer = true, class = true }

---Runs `f`, prints what its work cost by kernel, layer or class of layer, and returns the rows, the slowest first.
---`trace` names a file to write for Perfetto.
---@param f function
---@param options? {by?: 'kernel'|'layer'|'class', trace?: string, quiet?: boolean}
---@return rcutorch.ProfileRow[]
function rcutorch.profile(f, options)
   if type(f) ~= 'function' then builtin.raise('profile: function expected, got ' .. torch.type(f)) end
   options = type(options) == 'table' and options or {}
   local by, path = options.by or 'kernel', options.trace
   if not GROUPINGS[by] then
      builtin.raise(("profile: by must be 'kernel', 'layer' or 'class', not %s"):format(tostring(by)))
   end
   if path and type(path) ~= 'string' then builtin.raise('profile: trace must be a path, not ' .. torch.type(path)) end

   local findings = require 'rcutorch.profile.measure'(f, by, path and true or false)
   local report = require 'rcutorch.profile.report'
   local rows = report.rows(findings)
   if not options.quiet then report.print(rows, by) end
   if path then require 'rcutorch.profile.trace'(path, findings) end
   return rows
end
