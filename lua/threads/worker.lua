-- The life of one thread of a pool. It answers each job with its number, the thread's, and the job's results.
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local sync = require 'threads.sync'

---@param ... any
---@return {n: integer}
local function pack(...) return { n = select('#', ...), ... } end

---@param problem any
---@return string
local function trace(problem) return (debug.traceback(tostring(problem), 2)) end

---@param number integer of the thread
---@param serialization string
---@param jobs_ticket integer
---@param answers_ticket integer
---@param stuck_ticket integer to a flag for each thread of the pool
return function(number, serialization, jobs_ticket, answers_ticket, stuck_ticket)
   local jobs, answers = rcutorch.claim(jobs_ticket), rcutorch.claim(answers_ticket)
   local stuck = rcutorch.claim(stuck_ticket)
   local serialize = _G.require(serialization)
   rawset(_G, '__threadid', number)
   function sync.report(is_stuck) stuck[number] = is_stuck and 1 or 0 end

   ---@param bytes Storage
   ---@return Storage
   local function run(bytes)
      local job = serialize.load(bytes)
      return serialize.save(pack(job[1](unpack(job, 2, job.n))))
   end

   while true do
      local job_number, bytes = sync.persist(native.channel_take, jobs, number)
      if not bytes then return end
      native.channel_put(answers, 0, job_number, number, select(2, xpcall(run, trace, bytes)))
   end
end
