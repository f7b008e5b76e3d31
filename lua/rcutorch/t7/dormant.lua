-- Functions from files. Unless code is trusted, each gets a stand-in that keeps its bytes and never loads them.
local builtin = require 'rcutorch.builtin'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

---@class rcutorch.Upvalue
---@field name? string
---@field cell? any the same for all the functions that share it
---@field value any
---@field keys ('name'|'id'|'value')[] what a file has of it, in order

---A function as t7 holds it.
---@class rcutorch.SavedFunction
---@field tag integer
---@field bytecode string
---@field upvalues rcutorch.Upvalue[]|any[] only their values, with the older tags
---@field seal? string that of the process that wrote it to memory
---@field origin? string the file's name
---@field problem? string why trusted bytecode did not load

local dormant = {}

---Each stand-in keeps its own entry alive.
---@type table<function, rcutorch.SavedFunction>
local saved_as = setmetatable({}, { __mode = 'kv' })

local REFUSAL = 'this function came from %s, and is dormant. To run code that you trust, set RCUTORCH_TRUST_CODE=1'
   .. ' or call rcutorch.setTrustCode(true) before loading it'

---@param saved rcutorch.SavedFunction
---@return function stand_in
function dormant.new(saved)
   local function stand_in()
      local origin = saved.origin or 'bytes that this process did not serialize'
      if not saved.problem then builtin.raise(REFUSAL:format(origin)) end
      builtin.raise(('this function could not be loaded from %s: %s'):format(origin, saved.problem))
   end
   saved_as[stand_in] = saved
   return stand_in
end

---@param value any
---@return rcutorch.SavedFunction? saved if it is a stand-in
function dormant.saved(value) return saved_as[value] end

---Whether a value is a function that came from a file and cannot run.
---@param value any
---@return boolean
function rcutorch.isDormant(value) return saved_as[value] ~= nil end

local trusts_code = os.getenv 'RCUTORCH_TRUST_CODE' == '1'

---Chooses whether the functions in files that this Lua state loads from now on can run.
---@param trusted boolean
function rcutorch.setTrustCode(trusted)
   if type(trusted) ~= 'boolean' then builtin.raise('setTrustCode: boolean expected, got ' .. torch.type(trusted)) end
   trusts_code = trusted
end

---Whether the functions in files can run.
---@return boolean
function rcutorch.getTrustCode() return trusts_code end

return dormant
