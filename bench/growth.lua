-- Shows how each file reader and each family of layers grows with its job on the host: CPU time and peak memory at a
-- usual size and at ten times it, each in a process of its own. It fails if either grows much faster than the job.
-- usage: rcutorch growth.lua [PATTERN]
local folder = arg[0]:match '^(.*)/' or '.'

---@class bench.Growth
---@field name string
---@field write? fun(path: string, scale: integer) makes the file, in another process
---@field prepare fun(scale: integer, path: string): function gives the job

---@type bench.Growth[]
local CASES = {}
for _, group in ipairs { 'files', 'layers' } do
   for _, case in ipairs(dofile(('%s/growth/%s.lua'):format(folder, group))) do table.insert(CASES, case) end
end

---Beyond 10, these leave room for caches that the larger job has outgrown.
local MOST_TIME, MOST_MEMORY = 25, 15
---Less than this is noise.
local LEAST_SECONDS, LEAST_MEGABYTES = 0.002, 2

---@param field string
---@return number megabytes
local function status(field)
   return assert(io.open '/proc/self/status'):read('*a'):match(field .. ':%s*(%d+)') / 1024
end

---Prints the least CPU time of the job, each time from a fresh start, and the memory that its first run adds.
---@param prepare fun(): function
local function measure(prepare)
   local least, spent, added = math.huge, 0, nil
   for _ = 1, 3 do
      local job = prepare()
      collectgarbage()
      assert(io.open('/proc/self/clear_refs', 'w')):write('5'):close()
      local before, start = status 'VmRSS', os.clock()
      job()
      local seconds = os.clock() - start
      least, spent, added = math.min(least, seconds), spent + seconds, added or status 'VmHWM' - before
      if spent > 0.5 then break end
   end
   print(least, added)
end

if arg[1] == '--step' then
   local case, step, scale, path = CASES[tonumber(arg[2])], arg[3], tonumber(arg[4]) --[[@as integer]], arg[5]
   torch.setnumthreads(1)
   torch.setdefaulttensortype 'torch.FloatTensor'
   if step == 'write' then return case.write(path, scale) end
   return measure(function() return case.prepare(scale, path) end)
end

---@param number integer of the case
---@param scale integer
---@return number seconds
---@return number megabytes
local function run(number, scale)
   local path = paths.tmpname()
   local function step(name)
      local line = "RCUTORCH_DEVICE=host '%s' '%s' --step %d %s %d '%s'"
      local pipe = assert(io.popen(line:format(arg[-1], arg[0], number, name, scale, path)))
      return pipe:read '*a', pipe:close()
   end
   if CASES[number].write then step 'write' end
   local seconds, megabytes = step('measure'):match '(%S+)\t(%S+)\n$'
   os.remove(path)
   return tonumber(seconds) or math.huge, tonumber(megabytes) or math.huge
end

local is_linear = true
print(('%-36s %9s %9s %6s %8s %8s'):format('', 'ms', 'ms at 10', 'ratio', 'MB', 'MB at 10'))
for number, case in ipairs(CASES) do
   if case.name:find(arg[1] or '') then
      local seconds, megabytes = run(number, 1)
      local more_seconds, more_megabytes = run(number, 10)
      local keeps_step = more_seconds < MOST_TIME * math.max(seconds, LEAST_SECONDS)
         and more_megabytes < MOST_MEMORY * math.max(megabytes, LEAST_MEGABYTES)
      is_linear = is_linear and keeps_step
      print(('%-36s %9.1f %9.1f %6.1f %8.1f %8.1f%s'):format(case.name, 1e3 * seconds, 1e3 * more_seconds,
         more_seconds / seconds, megabytes, more_megabytes, keeps_step and '' or '  outgrows its job'))
   end
end
os.exit(is_linear and 0 or 1)
