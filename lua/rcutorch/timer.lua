-- `torch.Timer`: a stopwatch of real, user and system time.
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

---@class rcutorch.Times in seconds
---@field real number
---@field user number summed over the threads
---@field sys number

---@class torch.Timer
---@field private counted rcutorch.Times up to the last stop
---@field private since? rcutorch.Times the clocks at the last start; nil while it is stopped
local Timer = torch.class 'torch.Timer'

---@return rcutorch.Times
local function now()
   local real, user, sys = native.clocks()
   return { real = real, user = user, sys = sys }
end

function Timer:__init() self:reset():resume() end

---Goes back to zero. A stopped timer stays stopped.
---@return torch.Timer
function Timer:reset()
   self.counted = { real = 0, user = 0, sys = 0 }
   self.since = self.since and now()
   return self
end

---Goes on counting.
---@return torch.Timer
function Timer:resume()
   self.since = self.since or now()
   return self
end

---Stops counting.
---@return torch.Timer
function Timer:stop()
   self.counted, self.since = self:time(), nil
   return self
end

---The seconds counted so far.
---@return rcutorch.Times
function Timer:time()
   local times, since = now(), self.since
   for clock, counted in pairs(self.counted) do
      times[clock] = counted + (since and times[clock] - since[clock] or 0)
   end
   return times
end

---@return string
function Timer:__tostring__()
   return ('torch.Timer [status: %s]'):format(self.since and 'running' or 'stopped')
end
