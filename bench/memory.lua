-- What the system says of this process's memory.
local memory = {}

---@return integer bytes
function memory.resident()
   local status = assert(io.open '/proc/self/status')
   local kilobytes = status:read('*a'):match 'VmRSS:%s*(%d+) kB'
   status:close()
   return kilobytes * 1024
end

return memory
