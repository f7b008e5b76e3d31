-- A bounded queue of calls, which any thread may add to and any may run.
local native = require 'rcutorch.native'
local raise = require('rcutorch.builtin').raise
local sync = require 'threads.sync'

---The readers of its channel. A message for the first is a number of free places, and one for the second is a call.
---Both start with the name of the serialization, which a state that has only the id so learns.
local ROOM, CALLS = 1, 2

---@class threads.Queue
---@field open fun(self: threads.Queue): userdata
local Queue = sync.define('Queue', native.channel_new, native.channel_is)
local open = Queue.__init --[[@as fun(self: threads.Queue, id?: integer)]]

---@param size integer how many calls it holds; if alone, the id of a queue
---@param serialization? string a module with `save` and `load`, such as 'threads.serialize'
function Queue:__init(size, serialization)
   if serialization == nil and size ~= nil then return open(self, size) end
   if type(size) ~= 'number' or size < 1 or size % 1 ~= 0 or type(serialization) ~= 'string' then
      raise 'Queue: a size of at least 1 and the name of a serialization expected, or an id'
   end
   _G.require(serialization --[[@as string]])
   open(self)
   native.channel_put(self:open(), ROOM, serialization, size)
end

---Adds a call, once there is room for it.
---@param job function
---@param ... any its arguments
function Queue:addjob(job, ...)
   if type(job) ~= 'function' then raise('addjob: function expected, got ' .. torch.type(job)) end
   local channel, call = self:open(), { job, n = 1 + select('#', ...), ... }
   local serialization, places = sync.persist(native.channel_take, channel, ROOM)
   local is_saved, bytes = pcall(function() return _G.require(serialization).save(call) end)
   if is_saved then places = places - 1 end
   if places > 0 then native.channel_put(channel, ROOM, serialization, places) end
   if not is_saved then error(bytes, 0) end
   native.channel_put(channel, CALLS, serialization, bytes)
end

---Waits for the oldest call, and runs it.
---@return any ... its results
function Queue:dojob()
   local serialization, bytes = sync.persist(native.channel_take, self:open(), CALLS)
   native.channel_put(self:open(), ROOM, serialization, 1)
   local call = _G.require(serialization).load(bytes)
   return call[1](unpack(call, 2, call.n))
end

---Does nothing, as a queue lasts while any state has it open.
function Queue.retain() end

return sync.Queue
