-- `rcutorch.fuse`, and what a wait does for fusion.
local builtin = require 'rcutorch.builtin'
local callback = require 'rcutorch.callback'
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

local function refuse_yield() builtin.raise 'fuse: a fused function cannot yield' end

---Returns a function that does what `f` does in one kernel, which writes only what `f` returns or changes.
---@generic F: function
---@param f F
---@return F
function rcutorch.fuse(f)
   if type(f) ~= 'function' then builtin.raise('fuse: function expected, got ' .. torch.type(f)) end
   return function(...)
      if native.is_tracing() then return f(...) end
      native.begin_trace()
      return finish_trace({ ... }, callback.protected(refuse_yield, f, ...))
   end
end
