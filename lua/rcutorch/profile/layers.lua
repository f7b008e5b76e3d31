-- Following which layer is running, for a profile.
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'
local watch = require 'rcutorch.profile.watch'

local MAX_LOGGED = 2 ^ 20

---@alias rcutorch.LayerCall {row: rcutorch.ProfileRow, start: number, seconds: number}

---@class rcutorch.LayerWatch
---@field rows rcutorch.ProfileRow[] by scope; the first is for what runs outside layers
---@field log rcutorch.LayerCall[]
---@field start fun()
---@field stop fun()

---A call that has not returned.
---@alias rcutorch.LayerFrame {scope: integer, layer?: table, place?: string, outer?: rcutorch.LayerFrame}

---@param run any
---@param layer table
---@return 'forward'|'backward'
local function pass_of(run, layer)
   for _, method in ipairs { 'backward', 'updateGradInput', 'accGradParameters', 'accUpdateGradParameters' } do
      if run == layer[method] then return 'backward' end
   end
   return 'forward'
end

---The positions of a layer in the containers around it, such as '3.1'. One that a layer keeps elsewhere has a 0.
---@param layer table
---@param outer rcutorch.LayerFrame
---@return string? place nil for an outermost layer
local function place_of(layer, outer)
   if not outer.layer then return nil end
   local found = 0
   for position, child in ipairs(outer.layer.modules or {}) do
      if found == 0 and rawequal(child, layer) then found = position end
   end
   return (outer.place and outer.place .. '.' or '') .. found
end

---@param layer table
---@param place? string
---@return string
local function name_of(layer, place)
   local is_printable, text = pcall(tostring, layer)
   local title = is_printable and type(text) == 'string' and not text:find '\n' and text or torch.type(layer)
   return place and place .. ' ' .. title or title
end

---@param by_class boolean whether the layers of one class share their rows
---@param is_logged boolean
---@return rcutorch.LayerWatch
return function(by_class, is_logged)
   local rows, log = { { name = '(outside layers)', calls = 1, seconds = 0, bytes = 0, hostSeconds = 0 } }, {}
   local scopes, places = { forward = {}, backward = {} }, {}
   ---@type rcutorch.LayerFrame
   local current = { scope = 1 }
   local since = 0

   ---Charges the time so far to the running layer, and goes on with another.
   ---@param frame rcutorch.LayerFrame
   ---@return number now
   local function switch(frame)
      local now, row = native.profile_scope(frame.scope), rows[current.scope]
      row.hostSeconds, current, since = row.hostSeconds + now - since, frame, now
      return now
   end

   ---@param layer table
   ---@param pass 'forward'|'backward'
   ---@return rcutorch.LayerFrame
   local function frame_of(layer, pass)
      local key = by_class and torch.type(layer) or layer
      if not by_class and places[layer] == nil then places[layer] = place_of(layer, current) or false end
      if not scopes[pass][key] then
         local name = by_class and key or name_of(layer, places[layer] or nil)
         rows[#rows + 1] = {
            name = name, pass = pass, layer = not by_class and layer or nil, calls = 0, seconds = 0, bytes = 0,
            hostSeconds = 0,
         }
         scopes[pass][key] = #rows
      end
      return { scope = scopes[pass][key], layer = layer, place = places[layer] or nil, outer = current }
   end

   -- Steps that wait to be fused are launched at both ends, so that they count for the layer that asked for them. If
   -- that fails, the layer fails, and the profile still knows where it is.
   ---@param frame rcutorch.LayerFrame
   ---@param start number
   ---@param succeeded boolean
   ---@return any ...
   local function leave(frame, start, succeeded, ...)
      local launched, problem = pcall(native.launch_waiting)
      local row, seconds = rows[frame.scope], switch(frame.outer --[[@as rcutorch.LayerFrame]]) - start
      row.calls = row.calls + 1
      if is_logged and #log < MAX_LOGGED then log[#log + 1] = { row = row, start = start, seconds = seconds } end
      if succeeded and not launched then return false, problem end
      return succeeded, ...
   end

   ---@param run function
   ---@param layer table
   ---@return any ...
   local function watched(run, layer, ...)
      -- A layer's `backward` calls its two halves.
      if rawequal(layer, current.layer) then return pcall(run, layer, ...) end
      local launched, problem = pcall(native.launch_waiting)
      if not launched then return false, problem end
      local frame = frame_of(layer, pass_of(run, layer))
      return leave(frame, switch(frame), pcall(run, layer, ...))
   end

   local function start() watch.pcall, since = watched, native.profile_scope(current.scope) end

   local function stop()
      watch.pcall = pcall
      switch(current)
   end

   return { rows = rows, log = log, start = start, stop = stop }
end
