-- Durations, and the progress bar.
local sys = require 'sys'

local BAR_WIDTH = 40
local REDRAW_SECONDS = 0.1

local UNITS = { { 'D', 86400000 }, { 'h', 3600000 }, { 'm', 60000 }, { 's', 1000 }, { 'ms', 1 } }

---@param seconds number
---@return string duration in its two largest units, such as `2m5s`
local function format_time(seconds)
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
local function progress(current, goal)
   local now, finished = sys.clock(), current >= goal
   if not bar or current < bar.current then bar = { first = current, started = now, drawn = -math.huge } end
   bar.current = current
   if not finished and now - bar.drawn < REDRAW_SECONDS then return end

   local filled = finished and BAR_WIDTH or math.max(0, math.floor(BAR_WIDTH * current / goal))
   local elapsed = now - bar.started
   local step = elapsed / math.max(current - bar.first, 1)
   local time = finished and 'Tot: ' .. format_time(elapsed) or 'ETA: ' .. format_time(step * (goal - current))
   local line = ' [%s>%s] %d/%d  %-12s | Step: %-8s%s'
   io.write(line:format(('='):rep(filled), ('.'):rep(BAR_WIDTH - filled), current, goal, time, format_time(step),
      finished and '\n' or '\r'))
   io.flush()
   bar.drawn = now
   if finished then bar = nil end
end

return { formatTime = format_time, progress = progress }
