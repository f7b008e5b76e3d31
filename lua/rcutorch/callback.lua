-- Calling a script's function while state is held for it, which other code must not find if the function yields.
local callback = {}

---@param thread thread
---@param pause function
---@param succeeded boolean
---@param ... any what the thread yielded, returned or raised
---@return any ... what it returns in the end
local function follow(thread, pause, succeeded, ...)
   if not succeeded then error((...), 0) end
   if coroutine.status(thread) == 'dead' then return ... end
   return follow(thread, pause, coroutine.resume(thread, pause(...)))
end

---As `pcall(f, ...)`, but where `f` yields, `pause` is called in place of `coroutine.yield`.
---@param pause fun(...): ...
---@param f function
---@return boolean succeeded
---@return any ...
function callback.protected(pause, f, ...)
   ---@diagnostic disable-next-line: deprecated -- LuaJIT 2.1 has it, which the checker does not know.
   if not coroutine.isyieldable() then return pcall(f, ...) end
   local thread = coroutine.create(function(...) return f(...) end)
   return pcall(follow, thread, pause, coroutine.resume(thread, ...))
end

---A `pause` that lets go of the state, yields, and takes the state up again.
---@param leave function
---@param enter function
---@return fun(...): ...
function callback.pausing(leave, enter)
   local function resumed(...)
      enter()
      return ...
   end
   return function(...)
      leave()
      return resumed(coroutine.yield(...))
   end
end

return callback
