-- Methods that a tensor's class lacks. They are nil, as in Torch7, where scripts test `if x.std then`. But for
-- `x:std()` Lua would only say that it called nil, so there the script gets the native function, which says what to
-- convert to. Lua does not tell `__index` which of the two it is; the bytecode does.
local bit = require 'bit'
local util = require 'jit.util'

---@param code function
---@param position integer
---@return integer? opcode nil past the end
---@return integer? a
---@return integer? c
local function instruction(code, position)
   local word = util.funcbc(code, position)
   if word then return bit.band(word, 255), bit.band(bit.rshift(word, 8), 255), bit.band(bit.rshift(word, 16), 255) end
end

-- A method call copies its receiver to where arguments start, and then looks the name up.
local function sample(x) return x:method() end
local MOVE, argument = instruction(sample, 1)
local LOOK_UP, callee = instruction(sample, 2)
local ARGUMENT_OFFSET = argument - callee

---Whether a line looks this name up only to call it as a method.
---@param code function
---@param line integer
---@param name string
---@return boolean
return function(code, line, name)
   local is_called = false
   for position = 1, (util.funcinfo(code).bytecodes or 0) - 1 do
      local opcode, target, constant = instruction(code, position)
      local is_lookup = opcode == LOOK_UP and util.funck(code, -1 - constant) == name
      if is_lookup and util.funcinfo(code, position).currentline == line then
         local before, copy = instruction(code, position - 1)
         if before ~= MOVE or copy ~= target + ARGUMENT_OFFSET then return false end
         is_called = true
      end
   end
   return is_called
end
