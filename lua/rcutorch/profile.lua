-- `rcutorch.profile`, which times the kernels that a function launches.
local builtin = require 'rcutorch.builtin'
local callback = require 'rcutorch.callback'
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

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
   if type(f) ~= 'function' then builtin.raise('profile: function expected, got ' .. torch.type(f)) end
   local rows, by_name = {}, {}
   local function stop()
      for _, row in ipairs(native.stop_profile()) do
         local earlier = by_name[row.name]
         if earlier then
            for _, total in ipairs { 'calls', 'seconds', 'bytes' } do earlier[total] = earlier[total] + row[total] end
         else
            rows[#rows + 1], by_name[row.name] = row, row
         end
      end
   end
   native.start_profile()
   local succeeded, problem = callback.protected(callback.pausing(stop, native.start_profile), f)
   stop()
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
