-- `rcutorch.fuse` and `rcutorch.profile`, which both run a function while the module watches;
-- and what a wait does for fusion.
local builtin = require 'rcutorch.builtin'
local cutorch = require 'rcutorch.cutorch'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

local launch_waiting, synchronize = native.launch_waiting, cutorch.synchronize

---In two calls, so that a collection that is due runs between them, while the card is busy.
function cutorch.synchronize(...)
   launch_waiting()
   return synchronize(...)
end

---@param caller string
---@param f any
local function check_function(caller, f)
   if type(f) ~= 'function' then builtin.raise(caller .. ': function expected, got ' .. torch.type(f)) end
end

---Marks every tensor that can be reached from `value` as one to be written.
---@param value any
---@param seen table<table, boolean>
local function keep(value, seen)
   if type(value) == 'userdata' then
      if builtin.by_name[torch.typename(value)] then native.keep(value) end
   elseif type(value) == 'table' and not seen[value] then
      seen[value] = true
      for _, item in next, value do keep(item, seen) end
   end
end

---@param arguments table
---@param succeeded boolean
---@return any ...
local function finish_trace(arguments, succeeded, ...)
   local kept, problem = succeeded, ...
   if succeeded then kept, problem = pcall(keep, { arguments, ... }, {}) end
   native.end_trace(kept)
   if not kept then error(problem, 0) end
   return ...
end

---Returns a function that does what `f` does in one kernel, which writes only what `f` returns or changes.
---@generic F: function
---@param f F
---@return F
function rcutorch.fuse(f)
   check_function('fuse', f)
   return function(...)
      if native.is_tracing() then return f(...) end
      native.begin_trace()
      return finish_trace({ ... }, pcall(f, ...))
   end
end

---@class rcutorch.ProfileRow
---@field name string an op, or the steps of a fused kernel joined by `+`
---@field calls integer
---@field seconds number on the device, over all the calls
---@field bytes integer of the tensors read and written, over all the calls

---Runs `f`, prints what its work on Cuda tensors cost, and returns the rows, the slowest first.
---@param f function
---@param options? {quiet: boolean}
---@return rcutorch.ProfileRow[]
function rcutorch.profile(f, options)
   check_function('profile', f)
   native.start_profile()
   local succeeded, problem = pcall(f)
   local rows = native.stop_profile()
   if not succeeded then error(problem, 0) end
   table.sort(rows, function(a, b) return a.seconds > b.seconds end)
   if type(options) == 'table' and options.quiet then return rows end
   print(('%8s %11s %11s %9s  %s'):format('calls', 'total ms', 'each us', 'GB/s', 'kernel'))
   for _, row in ipairs(rows) do
      local each, bandwidth = row.seconds / row.calls, row.bytes / row.seconds
      print(('%8d %11.3f %11.1f %9.1f  %s'):format(row.calls, row.seconds * 1e3, each * 1e6, bandwidth / 1e9, row.name))
   end
   return rows
end
