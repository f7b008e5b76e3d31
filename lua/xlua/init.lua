-- Stands in for Torch7's `xlua` module: the progress bar, and the helpers that optim and ordinary scripts call.
local sys = require 'sys'

local BAR_WIDTH = 40
local REDRAW_SECONDS = 0.1

local xlua = {}

---@param message string
---@param domain? string the name of what complains
function xlua.error(message, domain) error((domain and ('<%s> '):format(domain) or '') .. message, 2) end

---The script's `require`, but a failure is only printed. Further arguments, which offered to install it, are ignored.
---@param name string
---@return any module false if it does not load
function xlua.require(name)
   local loaded, module = pcall(_G.require, name)
   if loaded then return module end
   print(('warning: <%s> could not be loaded: %s'):format(name, tostring(module):match '^[^\n]*':gsub(':$', '')))
   return false
end
rawset(_G, 'xrequire', xlua.require)

local UNITS = { { 'D', 86400000 }, { 'h', 3600000 }, { 'm', 60000 }, { 's', 1000 }, { 'ms', 1 } }

---@param seconds number
---@return string duration in its two largest units, such as `2m5s`
function xlua.formatTime(seconds)
   local parts, left = {}, math.floor(seconds * 1000)
   for _, unit in ipairs(UNITS) do
      local name, length = unpack(unit)
      if left >= length and #parts < 2 then table.insert(parts, ('%d%s'):format(left / length, name)) end
      left = left % length
   end
   return #parts > 0 and table.concat(parts) or '0ms'
end

---The bar that is being drawn.
---@type {first: number, current: number, started: number, drawn: number}?
local bar

---Draws a progress bar over the current line, and ends the line at the goal.
---@param current number
---@param goal number
function xlua.progress(current, goal)
   local now, finished = sys.clock(), current >= goal
   if not bar or current < bar.current then bar = { first = current, started = now, drawn = -math.huge } end
   bar.current = current
   if not finished and now - bar.drawn < REDRAW_SECONDS then return end

   local filled = finished and BAR_WIDTH or math.max(0, math.floor(BAR_WIDTH * current / goal))
   local elapsed = now - bar.started
   local step = elapsed / math.max(current - bar.first, 1)
   local time = finished and 'Tot: ' .. xlua.formatTime(elapsed) or 'ETA: ' .. xlua.formatTime(step * (goal - current))
   local line = ' [%s>%s] %d/%d  %-12s | Step: %-8s%s'
   io.write(line:format(('='):rep(filled), ('.'):rep(BAR_WIDTH - filled), current, goal, time, xlua.formatTime(step),
      finished and '\n' or '\r'))
   io.flush()
   bar.drawn = now
   if finished then bar = nil end
end

-- Scripts that load xlua expect `text:split(pattern)`.
rawset(string, 'split', sys.split)
rawset(_G, 'xlua', xlua)
return xlua
