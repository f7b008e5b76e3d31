-- Running a function under the profiler.
local callback = require 'rcutorch.callback'
local layers = require 'rcutorch.profile.layers'
local native = require 'rcutorch.native'

---@class rcutorch.ProfileWork
---@field name string
---@field scope integer the number of its layer's row
---@field start number
---@field calls integer
---@field seconds number
---@field bytes integer

---@class rcutorch.ProfileFindings
---@field totals rcutorch.ProfileWork[]
---@field log rcutorch.ProfileWork[]
---@field layers? rcutorch.LayerWatch

---@param list table
---@param items table
local function append(list, items)
   for _, item in ipairs(items) do list[#list + 1] = item end
end

---@param f function
---@param by 'kernel'|'layer'|'class'
---@param is_logged boolean whether to keep each kernel and each call of a layer
---@return rcutorch.ProfileFindings
return function(f, by, is_logged)
   local watch = by ~= 'kernel' and layers(by == 'class', is_logged) or nil
   local findings = { totals = {}, log = {}, layers = watch }
   local function start()
      native.start_profile(is_logged)
      if watch then watch.start() end
   end
   local function stop()
      if watch then watch.stop() end
      local totals, log = native.stop_profile()
      append(findings.totals, totals)
      append(findings.log, log)
   end
   start()
   local succeeded, problem = callback.protected(callback.pausing(stop, start), f)
   stop()
   if not succeeded then error(problem, 0) end
   return findings
end
