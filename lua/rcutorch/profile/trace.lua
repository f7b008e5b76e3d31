-- A profile in the Trace Event Format, which Perfetto and Chrome read.
local builtin = require 'rcutorch.builtin'

local LAYERS, DEVICE = 1, 2

---@param text string
---@return string json
local function quoted(text)
   return '"' .. text:gsub('[%c"\\]', function(sign) return ('\\u%04x'):format(sign:byte()) end) .. '"'
end

---@param track integer
---@param name string
---@return string json
local function track_name(track, name)
   return ('{"ph":"M","pid":1,"tid":%d,"name":"thread_name","args":{"name":"%s"}}'):format(track, name)
end

---Both ends are rounded to nanoseconds, so that slices still nest.
---@param track integer
---@param name string
---@param start number
---@param seconds number
---@param details string
---@return string json
local function slice(track, name, start, seconds, details)
   local from, to = math.floor(start * 1e9 + 0.5), math.floor((start + seconds) * 1e9 + 0.5)
   local form = '{"ph":"X","pid":1,"tid":%d,"name":%s,"ts":%.3f,"dur":%.3f,"args":{%s}}'
   return form:format(track, quoted(name), from / 1e3, (to - from) / 1e3, details)
end

---@param path string
---@param findings rcutorch.ProfileFindings
return function(path, findings)
   local events, busy_until = { track_name(LAYERS, 'layers, on the host'), track_name(DEVICE, 'device') }, 0
   for _, call in ipairs(findings.layers and findings.layers.log or {}) do
      events[#events + 1] = slice(LAYERS, call.row.name, call.start, call.seconds, '"pass":' .. quoted(call.row.pass))
   end
   for _, work in ipairs(findings.log) do
      local start = math.max(work.start, busy_until)
      local layer = findings.layers and ',"layer":' .. quoted(findings.layers.rows[work.scope].name) or ''
      events[#events + 1] = slice(DEVICE, work.name, start, work.seconds, ('"bytes":%d%s'):format(work.bytes, layer))
      busy_until = start + work.seconds
   end
   local file, problem = io.open(path, 'w')
   if file then
      local _, unwritten = file:write('{"traceEvents":[\n', table.concat(events, ',\n'), '\n]}\n')
      problem = select(2, file:close()) or unwritten
   end
   if problem then builtin.raise('profile: cannot write the trace: ' .. problem) end
end
