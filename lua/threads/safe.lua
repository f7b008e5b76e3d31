-- Functions that one thread runs at a time.
local raise = require('rcutorch.builtin').raise
local sync = require 'threads.sync'

---@param work function
---@param mutex? threads.Mutex by default, one of its own
---@return function guarded which can be a job, or an upvalue of one
return function(work, mutex)
   if type(work) ~= 'function' or mutex ~= nil and not torch.isTypeOf(mutex, 'threads.Mutex') then
      raise 'safe: function, [mutex] expected'
   end
   mutex = mutex or sync.Mutex()
   return function(...)
      local function finish(succeeded, ...)
         mutex:unlock()
         if not succeeded then error((...), 0) end
         return ...
      end
      mutex:lock()
      return finish(xpcall(work, debug.traceback, ...))
   end
end
