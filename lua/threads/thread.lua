-- One thread, which runs source in a new Lua state.
require 'rcutorch.common'
local native = require 'rcutorch.native'

-- The new state has the module and the paths of the one that starts it.
local STARTER = [[
   local open, code, path, cpath = ...
   package.path, package.cpath, package.preload.rcutorch = path, cpath, open
   require 'rcutorch'
   local has_ended_well, problem = xpcall(assert(loadstring(code)), debug.traceback)
   if not has_ended_well then error(tostring(problem), 0) end
]]

local module, started = {}, 0

---@class threads.Thread
---@field private thread userdata
---@field private number integer
local Thread = torch.class('threads.Thread', module)

---@param code string Lua source. An error in it is printed.
function Thread:__init(code)
   self.thread = native.thread_start(STARTER, code, package.path, package.cpath)
   started = started + 1
   self.number = started
end

---@return integer
function Thread:id() return self.number end

---@return boolean
function Thread:isrunning() return native.thread_is_running(self.thread) end

---Waits for its end.
function Thread:free() native.thread_join(self.thread) end

---@return string
function Thread:__tostring__() return ('threads.Thread <%x>'):format(self.number) end

return module.Thread
