-- Lua states on threads of their own: pools of them, and what they wait for each other with.
local Threads = require 'threads.threads'
local sync = require 'threads.sync'

local threads = {
   Thread = require 'threads.thread',
   Mutex = sync.Mutex,
   Condition = sync.Condition,
   Threads = Threads,
   safe = require 'threads.safe',
}

-- Older programs call the module itself, and its `serialization`.
return setmetatable(threads, getmetatable(Threads))
