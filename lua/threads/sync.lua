-- Mutexes and conditions. Other states get at one by its id, or as an upvalue of a job.
require 'rcutorch.common'
local native = require 'rcutorch.native'
local raise = require('rcutorch.builtin').raise

local sync = {}

---A worker of a pool sets this, to say whether it is stuck in a wait.
---@type fun(is_stuck: boolean)?
sync.report = nil

---The time of day after which pools that are wound up leave their jobs behind. The command sets it when a script fails.
sync.deadline = math.huge

---Calls `try` until it gives something.
---@param try function
---@param ... any
---@return any, any, any
function sync.persist(try, ...)
   local first, second, third = try(...)
   if first then return first, second, third end
   if sync.report then sync.report(true) end
   repeat first, second, third = try(...) until first
   if sync.report then sync.report(false) end
   return first, second, third
end

---Objects whose id is known, and which so must outlive their handles until they are freed.
---@type table<integer, userdata>
sync.known = {}

---Defines a class whose instances can be opened by an id.
---@param name string
---@param create fun(): userdata
---@param is_one fun(object: userdata): boolean
---@return any class
function sync.define(name, create, is_one)
   local class = torch.class('threads.' .. name, sync)

   function class:__init(id)
      self.number, self.is_first = id, id == nil
      self.object = id and native.common_by_number(id) or id == nil and create()
      if not (self.object and is_one(self.object)) then raise(('%s is not the id of a live %s'):format(id, name)) end
   end

   function class:id()
      if not self.number then
         self.number = native.common_number(self:open())
         sync.known[self.number] = self.object
      end
      return self.number
   end

   function class:open() return self.object or raise(('the %s has been freed'):format(name)) end

   function class:free()
      if self.is_first and self.number then sync.known[self.number] = nil end
      self.object = nil
   end

   function class:write(file) file:writeLong(self:id()) end

   function class:read(file) self:__init(file:readLong()) end

   function class:__tostring__() return ('threads.%s <%x>'):format(name, self.number or 0) end

   return class
end

---@class threads.Mutex
---@field open fun(self: threads.Mutex): userdata
local Mutex = sync.define('Mutex', native.mutex_new, native.mutex_is)

function Mutex:lock() sync.persist(native.mutex_lock, self:open()) end

function Mutex:unlock() native.mutex_unlock(self:open()) end

---@class threads.Condition
---@field open fun(self: threads.Condition): userdata
local Condition = sync.define('Condition', native.condition_new, native.condition_is)

---Unlocks the mutex, waits for a signal, and locks it again.
---@param mutex threads.Mutex
function Condition:wait(mutex)
   if not torch.isTypeOf(mutex, 'threads.Mutex') then raise('wait: a Mutex expected, got ' .. torch.type(mutex)) end
   sync.persist(native.condition_wait, self:open(), native.condition_enlist(self:open(), mutex:open()))
   mutex:lock()
end

---Wakes the thread that has waited longest, if any waits.
function Condition:signal() native.condition_signal(self:open()) end

return sync
