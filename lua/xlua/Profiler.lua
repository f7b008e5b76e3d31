-- Named stopwatches, for real and processor time.
local sys = require 'sys'

---@class xlua.Event
---@field name string
---@field real number the clock at the last `start`
---@field cpu number
---@field reald? number the last duration
---@field cpud? number
---@field fps? boolean whether the report has its rate
---@field color? any

---@class xlua.Profiler
---@field events table<string, xlua.Event>
---@field list xlua.Event[] in the order of their first `start`
---@field off boolean whether it keeps silent
---@field verbose boolean
local Profiler = {}
Profiler.__index = Profiler

---@param profiler xlua.Profiler
---@param name string
---@return xlua.Event
local function event_of(profiler, name)
   return profiler.events[name] or error(('the profiler has not started %s'):format(name), 3)
end

---@param event xlua.Event
---@return string
local function report_line(event)
   local rate = event.fps and event.reald and (' = %f fps'):format(1 / event.reald) or ''
   return ('$ real %f | cpu %f <%s>%s'):format(event.reald or -1, event.cpud or -1, event.name, rate)
end

---@param name string
---@param rate? 'fps'
function Profiler:start(name, rate)
   local event = self.events[name] or { name = name }
   if not self.events[name] then table.insert(self.list, event) end
   self.events[name], event.real, event.cpu, event.fps = event, sys.clock(), os.clock(), event.fps or rate == 'fps'
   if self.verbose then
      io.write('<', name, '>')
      io.flush()
   end
end

---@param name string
---@param color any for `displayAll`
function Profiler:setColor(name, color) event_of(self, name).color = color end

---@param name string
---@param count? number of repeats, to divide by
---@return number seconds
function Profiler:real(name, count)
   local event = event_of(self, name)
   event.reald = (sys.clock() - event.real) / (count or 1)
   return event.reald
end

---@param name string
---@param count? number
---@return number seconds
function Profiler:cpu(name, count)
   local event = event_of(self, name)
   event.cpud = (os.clock() - event.cpu) / (count or 1)
   return event.cpud
end

---@param name string
---@param count? number
---@return number real
---@return number cpu
function Profiler:lap(name, count)
   local real, cpu = self:real(name, count), self:cpu(name, count)
   if self.verbose then
      io.write '\r'
      self:print(name)
   end
   return real, cpu
end

---@param name string
---@return string
function Profiler:format(name)
   local event = event_of(self, name)
   return ('$ real | cpu: %f | %f <%s>'):format(event.reald or -1, event.cpud or -1, name)
end

---@return string
function Profiler:formatAll()
   local lines = { '$ profiler report:' }
   for _, event in ipairs(self.list) do table.insert(lines, report_line(event)) end
   return table.concat(lines, '\n')
end

---@param name string
function Profiler:print(name)
   if not self.off then print(self:format(name)) end
end

function Profiler:printAll()
   if not self.off then print(self:formatAll()) end
end

---Draws the report with a painter like qtwidget's.
---@param where {painter: any, win: any, x: number?, y: number?, zoom: number?, font: number?}
function Profiler:displayAll(where)
   local painter = where.painter or where.win or error('displayAll: a painter expected', 2)
   local size = where.font or (24 * (where.zoom or 1))
   painter:setfontsize(size)
   for row, event in ipairs(self.off and {} or self.list) do
      painter:setcolor(event.color or 'black')
      painter:moveto(where.x or 0, (where.y or 0) + 1.5 * size * (row - 1))
      painter:show(report_line(event))
   end
end

---@param mode? 'on'|'off'
---@param is_verbose? boolean
---@return xlua.Profiler
local function new(_, mode, is_verbose)
   return setmetatable({ events = {}, list = {}, off = mode == 'off', verbose = is_verbose or false }, Profiler)
end

return setmetatable(Profiler, { __call = new })
