-- The assertions of `torch.Tester`. Each records a success or a failure, and returns which.
local builtin = require 'rcutorch.builtin'
local difference = require 'rcutorch.tester.difference'
local torch = require 'rcutorch.torch'

---@class torch.Tester
---@field assertGeneralEq function
---@field assertGeneralNe function
local assertions = {}

---Sorts out what follows the operands: a message and, where there is a default for one, a tolerance, in any order.
---@param default_tolerance? number
---@return string? message
---@return number tolerance
local function options(default_tolerance, ...)
   local given = {}
   for position = 1, select('#', ...) do
      local value = select(position, ...)
      local kind = type(value)
      if value then
         if given[kind] or not (kind == 'string' or (kind == 'number' and default_tolerance)) then
            builtin.raise('Unexpected arguments passed to test function: ' .. tostring(value))
         end
         given[kind] = value
      end
   end
   if given.number and given.number < 0 then builtin.raise 'tolerance cannot be negative' end
   return given.string, given.number or default_tolerance or 0
end

---@param tester torch.Tester
---@param holds any
---@param message? string the caller's
---@param complaint string a format for the remaining arguments, which is only filled in on failure
---@return boolean
local function record(tester, holds, message, complaint, ...)
   if holds then return tester:_assert_sub(true, '') end
   return tester:_assert_sub(false, (message and message ~= '' and message .. '\n' or '') .. complaint:format(...))
end

---Asserts that a condition holds. Every assertion takes a message last, and returns whether it passed.
---@param condition boolean
---@param ... string a message
---@return boolean
function assertions:assert(condition, ...)
   local message = options(nil, ...)
   if type(condition) ~= 'boolean' then
      self:_warning(':assert should only be used for boolean conditions, but was given a ' .. type(condition))
   end
   return record(self, condition, message, 'BOOL violation condition=%s', condition)
end

for name, relation in pairs {
   assertlt = { 'LT failed: %s >= %s', function(a, b) return a < b end },
   assertgt = { 'GT failed: %s <= %s', function(a, b) return a > b end },
   assertle = { 'LE failed: %s > %s', function(a, b) return a <= b end },
   assertge = { 'GE failed: %s < %s', function(a, b) return a >= b end },
   asserteq = { 'EQ failed: %s ~= %s', function(a, b) return a == b end },
} do
   local complaint, holds = relation[1], relation[2]
   ---Asserts the comparison in the name, by Lua's operator.
   ---@param a any
   ---@param b any
   ---@param ... string a message
   ---@return boolean
   assertions[name] = function(self, a, b, ...) return record(self, holds(a, b), options(nil, ...), complaint, a, b) end
end

---Asserts that `a ~= b`.
---@param a any
---@param b any
---@param ... string a message
---@return boolean
function assertions:assertne(a, b, ...)
   if type(a) == type(b) and (type(a) == 'table' or type(a) == 'userdata') then
      self:_warning ':assertne should only be used to compare basic values; :ne compares the contents of objects'
   end
   return record(self, a ~= b, options(nil, ...), 'NE failed: %s == %s', a, b)
end

---Asserts that two numbers differ by at most a tolerance, by default 1e-16.
---@param a number
---@param b number
---@param ... number|string a tolerance and a message, in any order
---@return boolean
function assertions:assertalmosteq(a, b, ...)
   local message, tolerance = options(1e-16, ...)
   local complaint = 'ALMOST_EQ failed: %s ~= %s with tolerance=%s'
   return record(self, math.abs(a - b) <= tolerance, message, complaint, a, b, tolerance)
end

---@param noun string
---@param accepts fun(value: any): boolean
---@param first any
---@param second any
local function check_operands(noun, accepts, first, second)
   if not accepts(first) then builtin.raise('First argument should be a ' .. noun) end
   if not accepts(second) then builtin.raise('Second argument should be a ' .. noun) end
end

---@type table<string, fun(tester: torch.Tester, a: any, b: any, tolerance: number): string?>
local comparisons = {}

function comparisons.General(_, a, b, tolerance) return difference.of_values(a, b, tolerance) end

function comparisons.Table(_, a, b, tolerance)
   check_operands('Table', function(value) return type(value) == 'table' end, a, b)
   return difference.of_values(a, b, tolerance)
end

function comparisons.Tensor(tester, a, b, tolerance)
   check_operands('Tensor', torch.isTensor, a, b)
   local reason = difference.of_tensors(a, b, tolerance, tester._assertTensorEqIgnoresDims)
   if not reason and not a:isSameSizeAs(b) then
      tester:_warning 'The tensors count as equal, with the same elements but different dimensions; :eq is stricter'
   end
   return reason
end

for kind, compare in pairs(comparisons) do
   ---Asserts equal contents, through tables and tensors, within a tolerance that is 0 by default.
   ---@param a any
   ---@param b any
   ---@param ... number|string a tolerance and a message, in any order
   ---@return boolean
   assertions['assert' .. kind .. 'Eq'] = function(self, a, b, ...)
      local message, tolerance = options(0, ...)
      local reason = compare(self, a, b, tolerance)
      return record(self, not reason, message, '%s', reason)
   end
   ---Asserts that the contents differ by more than a tolerance, which is 0 by default.
   ---@param a any
   ---@param b any
   ---@param ... number|string a tolerance and a message, in any order
   ---@return boolean
   assertions['assert' .. kind .. 'Ne'] = function(self, a, b, ...)
      local message, tolerance = options(0, ...)
      return record(self, compare(self, a, b, tolerance), message, 'NE failed: equal with tolerance=%s', tolerance)
   end
end
assertions.eq, assertions.ne = assertions.assertGeneralEq, assertions.assertGeneralNe

---Asserts that a call returns.
---@param call function
---@param ... string a message
---@return boolean
function assertions:assertNoError(call, ...)
   local returned, problem = pcall(call)
   return record(self, returned, options(nil, ...), 'ERROR violation: err=%s', problem)
end

---Asserts that a call raises an error that `accepts` is true of.
---@param call function
---@param accepts fun(problem: any): boolean
---@param ... string a message
---@return boolean
function assertions:assertErrorObj(call, accepts, ...)
   local returned, problem = pcall(call)
   return record(self, not returned and accepts(problem), options(nil, ...), 'ERROR violation: err=%s', problem)
end

---Asserts that a call raises an error.
---@param call function
---@param ... string a message
---@return boolean
function assertions:assertError(call, ...) return self:assertErrorObj(call, function() return true end, ...) end

---Asserts that a call raises exactly this error.
---@param call function
---@param expected any the whole error value
---@param ... string a message
---@return boolean
function assertions:assertErrorMsg(call, expected, ...)
   return self:assertErrorObj(call, function(problem) return problem == expected end, ...)
end

---Asserts that a call raises an error that matches a pattern.
---@param call function
---@param pattern string
---@param ... string a message
---@return boolean
function assertions:assertErrorPattern(call, pattern, ...)
   return self:assertErrorObj(call, function(problem) return tostring(problem):find(pattern) ~= nil end, ...)
end

return assertions
