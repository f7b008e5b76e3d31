-- usage: rcutorch loss.lua killed|stalled SECONDS
-- The last rank drops out in that way, and the others tell what they get with a time-out of that length.
local ffi = require 'ffi'
local distributed = require('rcutorch.distributed').init { timeout = 30 }
local timeout = assert(tonumber(arg[2]))
ffi.cdef 'int raise(int); int usleep(unsigned);'

local x = torch.FloatTensor { 1, 2 }:cuda()
distributed.allReduce(x):float()
distributed.barrier()
distributed.init { timeout = timeout }
if distributed.rank == distributed.size - 1 then
   -- Its last bytes may still be on their way.
   ffi.C.usleep(1e6 * (arg[1] == 'stalled' and 2 * timeout or 0.5))
   ffi.C.raise(9)
end

local timer = torch.Timer()
local succeeded, problem = pcall(function() return distributed.allReduce(x):float() end)
assert(not succeeded, 'a sum without the last rank gave a result')
print(('after %.1f s: %s'):format(timer:time().real, problem))
assert(not pcall(distributed.barrier), 'a later collective gave no error')
assert(torch.FloatTensor { 5 }:cuda():float()[1] == 5, 'the card no longer works')
