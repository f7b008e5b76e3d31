-- Further Lua states in this process, each on a thread of its own, and mutexes for them to agree by.
local ffi = require 'ffi'

ffi.cdef [[
   struct lua_State* luaL_newstate(void);
   void luaL_openlibs(struct lua_State*);
   int luaL_loadbuffer(struct lua_State*, const char*, size_t, const char*);
   int lua_pcall(struct lua_State*, int, int, int);
   void lua_pushnumber(struct lua_State*, double);
   void lua_pushlstring(struct lua_State*, const char*, size_t);
   const char* lua_tolstring(struct lua_State*, int, size_t*);
   void lua_settop(struct lua_State*, int);
   void lua_close(struct lua_State*);
   int pthread_create(unsigned long*, void*, void*, void*);
   int pthread_join(unsigned long, void**);
   int pthread_mutex_lock(void*);
   int pthread_mutex_unlock(void*);
]]
local C = ffi.C

local states, State = {}, {}
State.__index = State

local function call(lua, source, ...)
   local loaded = C.luaL_loadbuffer(lua, source, #source, '=state') == 0
   for _, value in ipairs(loaded and { ... } or {}) do
      if type(value) == 'number' then C.lua_pushnumber(lua, value) else C.lua_pushlstring(lua, value, #value) end
   end
   local succeeded = loaded and C.lua_pcall(lua, select('#', ...), 1, 0) == 0
   local text = C.lua_tolstring(lua, -1, nil)
   text = text ~= nil and ffi.string(text) or nil
   C.lua_settop(lua, 0)
   if not succeeded then error(text, 0) end
   return tonumber(text) or text
end

-- A new state, which has the global `rcutorch`.
function states.open()
   local lua = C.luaL_newstate()
   C.luaL_openlibs(lua)
   call(lua, "package.path, package.cpath = ...; rcutorch = require 'rcutorch'", package.path, package.cpath)
   return setmetatable({ lua = lua }, State)
end

-- Runs source on this thread. Numbers and strings go in as `...`, and one comes back.
function State:run(source, ...) return call(self.lua, source, ...) end

-- As `run`, on a new thread. `join` gives the result.
function State:start(source, ...)
   local routine = self:run([[
      local ffi, work, arguments = require 'ffi', assert(loadstring((...))), { select(2, ...) }
      local function run() outcome = { xpcall(work, debug.traceback, unpack(arguments)) } end
      local routine = ffi.cast('void* (*)(void*)', run)
      return ('%.0f'):format(tonumber(ffi.cast('uintptr_t', routine)))]], source, ...)
   self.thread = ffi.new 'unsigned long[1]'
   assert(C.pthread_create(self.thread, nil, ffi.cast('void*', routine), nil) == 0)
   return self
end

function State:join()
   assert(C.pthread_join(self.thread[0], nil) == 0)
   return self:run 'return (select(2, assert(unpack(outcome, 1, 2))))'
end

function State:close() C.lua_close(self.lua) end

-- A mutex is a row of zeros in a LongTensor, which states can share.
states.MUTEX_LONGS = 8

function states.locked(mutex, work)
   C.pthread_mutex_lock(mutex:data())
   local succeeded, problem = xpcall(work, debug.traceback)
   C.pthread_mutex_unlock(mutex:data())
   if not succeeded then error(problem, 0) end
end

return states
