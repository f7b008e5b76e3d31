-- A pool of threads. Each job runs in a worker's state, and its results go to a callback in the caller's.
local Thread = require 'threads.thread'
local native = require 'rcutorch.native'
local raise = require('rcutorch.builtin').raise
local rcutorch = require 'rcutorch.module'
local sync = require 'threads.sync'

local MAX_THREADS = 1024

---How many short waits a pool that has been dropped gives workers that are all stuck.
local PATIENCE = 20

---The reader of a job that any worker may take.
local ANYONE = 0

local WORKER = "require 'threads.worker'(%d, %q, %d, %d, %d)"

local serialization = 'threads.serialize'

---@class threads.Threads
---@field N integer
---@field package serialize {save: function, load: function}
---@field package threads threads.Thread[]
---@field package jobs userdata
---@field package answers userdata
---@field package stuck Tensor
---@field package waiting table<integer, {reader: integer, callback?: function}> by the job's number
---@field package loads table<integer, integer> how many of those are for each reader
---@field package count integer of all those
---@field package added integer
---@field package is_specific boolean
---@field package is_running boolean
---@field package has_failed boolean whether the last answer was an error, and no job has been added since
---@field package guard userdata
local Threads = {}
Threads.__index = Threads

---Chooses the module by which later pools send values, or tells which it is.
---@param name? 'threads.serialize'|'threads.sharedserialize'|string
---@return string?
function Threads.serialization(name)
   if name == nil then return serialization end
   if type(name) ~= 'string' then raise('serialization: the name of a module expected, got ' .. type(name)) end
   serialization = name
end

---@package
function Threads:check_running()
   if not self.is_running then raise 'thread system is not running' end
end

---@package
---@param index? integer
---@return integer reader
function Threads:reader(index)
   self:check_running()
   if not self.is_specific then return ANYONE end
   return self.threads[index or 0] and index or raise(('thread index expected: 1 to %d'):format(self.N))
end

---Handles one answer, if one comes soon.
---@package
---@return boolean has_come
function Threads:try_job()
   local number, thread, results = native.channel_take(self.answers, ANYONE)
   if not number then
      for index, worker in ipairs(self.threads) do
         if not worker:isrunning() then raise(('thread %d has stopped'):format(index)) end
      end
      return false
   end
   local job = self.waiting[number]
   self.waiting[number], self.count, self.loads[job.reader] = nil, self.count - 1, self.loads[job.reader] - 1
   self.has_failed = true
   if type(results) == 'string' then raise(('[thread %d callback] %s'):format(thread, results)) end
   results = self.serialize.load(results)
   if job.callback then
      local succeeded, problem = xpcall(job.callback, debug.traceback, unpack(results, 1, results.n))
      if not succeeded then raise(('[thread %d endcallback] %s'):format(thread, problem)) end
   end
   self.has_failed = false
   return true
end

---Finishes the jobs that can still finish, and stops the workers.
---@package
---@return string? problem the first error of a job
function Threads:wind_up()
   local stalls, first_problem = 0, nil
   while self.count > 0 and stalls < PATIENCE and torch.tic() < sync.deadline do
      local count = self.count
      local succeeded, problem = pcall(self.try_job, self)
      if not succeeded then first_problem = first_problem or tostring(problem) end
      local is_stalled = self.count == count and (not succeeded or self.stuck:min() == 1)
      stalls = is_stalled and stalls + 1 or 0
   end
   self.is_running = false
   for index = 1, #self.threads do native.channel_put(self.jobs, index, true) end
   if self.count > 0 then return first_problem or ('%d jobs are stuck, and were left behind'):format(self.count) end
   for _, worker in ipairs(self.threads) do worker:free() end
   return first_problem
end

---Starts the threads, and runs each function in all of them in turn, with the thread's number.
---@param count integer
---@param ... function
---@return threads.Threads pool
---@return any[][] results of the last function, by thread
function Threads.new(count, ...)
   if type(count) ~= 'number' or count % 1 ~= 0 or count < 0 or count > MAX_THREADS then
      raise(('Threads: a number of threads up to %d expected, got %s'):format(MAX_THREADS, count))
   end
   local self = setmetatable({
      N = count, serialize = _G.require(serialization), threads = {}, jobs = native.channel_new(),
      answers = native.channel_new(), stuck = torch.ByteTensor(count):zero(), waiting = {}, loads = {}, count = 0,
      added = 0, is_specific = true, is_running = true, has_failed = false,
   }, Threads)
   local results, setup = {}, select('#', ...) > 0 and { ... } or { function() end }
   local has_started, problem = pcall(function()
      for index = 1, count do
         local jobs, answers = native.share_common(self.jobs), native.share_common(self.answers)
         self.threads[index] = Thread(WORKER:format(index, serialization, jobs, answers, rcutorch.share(self.stuck)))
      end
      for _, step in ipairs(setup) do
         for index = 1, count do self:addjob(index, step, function(...) results[index] = { ... } end, index) end
         self:synchronize()
      end
   end)
   if not has_started then
      self:wind_up()
      error(problem, 0)
   end
   self.is_specific = false
   -- Made last, so that it is finalized before what it needs.
   self.guard = newproxy(true)
   getmetatable(self.guard).__gc = function()
      local has_failed = self.has_failed or sync.deadline < math.huge
      local late = self.is_running and self:wind_up()
      -- After an error that the script has heard of, the other jobs are likely to repeat it.
      if late and not has_failed then io.stderr:write('threads: ', tostring(late), '\n') end
   end
   return self, results
end

---@return boolean
function Threads:isrunning() return self.is_running end

---Chooses whether each job names its thread, once all are done; or tells whether it does.
---@param is_specific? boolean
---@return boolean?
function Threads:specific(is_specific)
   self:check_running()
   if is_specific == nil then return self.is_specific end
   if type(is_specific) ~= 'boolean' then raise('specific: boolean expected, got ' .. type(is_specific)) end
   self:synchronize()
   self.is_specific = is_specific
end

---Whether `addjob` would return at once: there is room for a job in each thread, and `N` more.
---@param index? integer of the thread, if the pool is specific
---@return boolean
function Threads:acceptsjob(index)
   local reader = self:reader(index)
   return (self.loads[reader] or 0) < self.N + (reader == ANYONE and self.N or 1)
end

---Adds a job, after handling answers while there is no room for it. Its upvalues and arguments are sent with it.
---@overload fun(self: threads.Threads, job: function, callback?: function, ...: any)
---@overload fun(self: threads.Threads, index: integer, job: function, callback?: function, ...: any)
function Threads:addjob(...)
   local index, first = ..., self.is_specific and 2 or 1
   local reader, job, callback = self:reader(index), select(first, ...)
   if type(job) ~= 'function' then raise 'function callback expected' end
   if callback ~= nil and type(callback) ~= 'function' then raise 'function (or nil) endcallback expected' end
   while not self:acceptsjob(index) do self:dojob() end
   local bytes = self.serialize.save { n = math.max(1, select('#', ...) - first), job, select(first + 2, ...) }
   native.channel_put(self.jobs, reader, self.added + 1, bytes)
   self.added, self.count, self.loads[reader] = self.added + 1, self.count + 1, (self.loads[reader] or 0) + 1
   self.waiting[self.added] = { reader = reader, callback = callback }
   self.has_failed = false
end

---Waits for one job, and calls its callback. An error in either is raised here, with its traceback.
function Threads:dojob()
   if not self:hasjob() then raise 'dojob: there is no job to wait for' end
   repeat until self:try_job()
end

---@return boolean
function Threads:hasjob()
   self:check_running()
   return self.count > 0
end

---Never, since errors are raised as they arrive.
---@return boolean
function Threads.haserror() return false end

---Waits for all jobs.
function Threads:synchronize()
   while self.is_running and self.count > 0 do self:dojob() end
end

---Waits for all jobs, and ends the threads.
function Threads:terminate()
   if not self.is_running then return end
   local succeeded, problem = true, nil
   if not self.has_failed then succeeded, problem = pcall(self.synchronize, self) end
   self:wind_up()
   if not succeeded then error(problem, 0) end
end

local function construct(_, ...) return Threads.new(...) end

return setmetatable({}, { __index = Threads, __newindex = Threads, __call = construct })
