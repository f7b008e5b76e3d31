-- `torch.Tester`, which runs tests and reports on them, and `torch.TestSuite`.
local raise = require('rcutorch.builtin').raise
local torch = require 'rcutorch.torch'

local LINE_WIDTH = 80

---A table for tests, which takes only functions, and each name once.
---@return table suite
function torch.TestSuite()
   local tests = {}
   local function define(_, name, test)
      if tests[name] then raise(('Test %s is already defined.'):format(name)) end
      if type(test) ~= 'function' then raise('Only functions are supported as members of a TestSuite') end
      tests[name] = test
   end
   return setmetatable({ __tests = tests }, { __index = tests, __newindex = define })
end

---What has happened in one test, or outside any.
---@class rcutorch.Tally
---@field name? string
---@field asserts integer
---@field failure? boolean
---@field error? boolean
---@field warning? boolean
---@field disabled? boolean

---@class torch.Tester
---@field tests table<string, function>
---@field errors string[] reports of failures and errors
---@field warnings string[]
---@field countasserts integer in the last run
---@field package _tally rcutorch.Tally
---@field package _setUp? fun(name: string)
---@field package _tearDown? fun(name: string)
local Tester = torch.class 'torch.Tester'
for name, assertion in pairs(require 'rcutorch.tester.assertions') do Tester[name] = assertion end

function Tester:__init()
   self.tests, self.disabledTests, self.errors, self.warnings = {}, {}, {}, {}
   self.countasserts, self._tally = 0, { asserts = 0 }
   self._assertTensorEqIgnoresDims = true
end

---Chooses whether to stop after the first test that does not pass.
---@param enabled boolean
function Tester:setEarlyAbort(enabled) self.earlyAbort = enabled end

---Chooses whether failures and errors are raised to the caller of `run`.
---@param enabled boolean
function Tester:setRethrowErrors(enabled) self.rethrow = enabled end

---Chooses whether to leave out the reports after the counts.
---@param enabled boolean
function Tester:setSummaryOnly(enabled) self.summaryOnly = enabled end

---Adds one test, or a suite of them. `_setUp` and `_tearDown` run around each test.
---@param test function|table
---@param name? string
---@return torch.Tester
function Tester:add(test, name)
   if type(test) == 'table' then
      if name then raise 'a table of tests takes no name' end
      if not test.__tests then self:_warning 'Should use TestSuite rather than plain lua table' end
      for key, member in pairs(test.__tests or test) do
         if type(member) == 'table' then raise 'Nested sets of tests are not supported' end
         self:add(member, key)
      end
   elseif type(test) ~= 'function' then
      raise('a function or a table of functions expected, got ' .. type(test))
   elseif name == '_setUp' or name == '_tearDown' then
      if self[name] then raise(('Only one %s function allowed'):format(name)) end
      self[name] = test
   else
      name = tostring(name or 'unknown')
      if self.tests[name] then raise(('Test with name %s already exists!'):format(name)) end
      self.tests[name] = test
   end
   return self
end

---@param names string|string[]
---@return string[]
local function as_list(names) return type(names) == 'table' and names or { names } end

---Has `run` skip these tests.
---@param names string|string[]
---@return torch.Tester
function Tester:disable(names)
   for _, name in ipairs(as_list(names)) do
      if not self.tests[name] then raise(("Unrecognized test '%s'"):format(name)) end
      self.disabledTests[name] = true
   end
   return self
end

---@param tally rcutorch.Tally
---@param message string
---@return string report with the test's name and the lines of the test that led here
local function located(tally, message)
   local lines = { tally.name }
   table.insert(lines, message)
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Slf')
      if not frame or frame.func == xpcall then break end
      if frame.currentline > 0 and not frame.source:find '^=rcutorch/' then
         table.insert(lines, ('\tat %s:%d'):format(frame.short_src, frame.currentline))
      end
   end
   return table.concat(lines, '\n')
end

---@return true
function Tester:_success()
   self._tally.asserts = self._tally.asserts + 1
   return true
end

---@param message string
---@return false
function Tester:_failure(message)
   if self.rethrow then raise(message) end
   self._tally.asserts, self._tally.failure = self._tally.asserts + 1, true
   table.insert(self.errors, located(self._tally, message))
   return false
end

---Every assertion ends here. Subclasses, such as totem's, replace it.
---@param holds boolean
---@param message string
---@return boolean holds
function Tester:_assert_sub(holds, message) return holds and self:_success() or self:_failure(message) end

---@param message string
function Tester:_warning(message)
   self._tally.warning = true
   table.insert(self.warnings, located(self._tally, message))
end

---@param tests table<string, function>
---@param patterns string[]
---@return string[] names in alphabetical order
local function matching(tests, patterns)
   local chosen, names = {}, {}
   for _, pattern in ipairs(patterns) do
      local found = pattern == ''
      for name in pairs(tests) do
         if name:find(pattern) then chosen[name], found = true, true end
      end
      if not found then raise(("Couldn't find test '%s'"):format(pattern)) end
   end
   for name in pairs(chosen) do table.insert(names, name) end
   table.sort(names)
   return names
end

---@param tester torch.Tester
---@param name string
---@return rcutorch.Tally
local function run_one(tester, name)
   local tally, outside = { name = name, asserts = 0, disabled = tester.disabledTests[name] }, tester._tally
   if tally.disabled then return tally end
   tester._tally = tally
   if tester._setUp then tester._setUp(name) end
   if tester.rethrow then
      tester.tests[name]()
   else
      local returned, problem = xpcall(tester.tests[name], debug.traceback)
      tally.error = not returned
      if tally.error then table.insert(tester.errors, ('%s\n Function call failed\n%s\n'):format(name, problem)) end
   end
   if tester._tearDown then tester._tearDown(name) end
   tester._tally = outside
   collectgarbage()
   return tally
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun) return ('%d %s%s'):format(count, noun, count == 1 and '' or 's') end

---@param tester torch.Tester
---@param tallies rcutorch.Tally[]
---@return boolean passed
local function report(tester, tallies)
   local totals = { failure = 0, error = 0, warning = tester._tally.warning and 1 or 0, disabled = 0 }
   tester.countasserts = 0
   for _, tally in ipairs(tallies) do
      tester.countasserts = tester.countasserts + tally.asserts
      for outcome, total in pairs(totals) do totals[outcome] = total + (tally[outcome] and 1 or 0) end
   end
   local outcomes = { counted(totals.failure, 'failure'), counted(totals.error, 'error') }
   if totals.warning > 0 then table.insert(outcomes, counted(totals.warning, 'warning')) end
   if totals.disabled > 0 then table.insert(outcomes, totals.disabled .. ' disabled') end
   local asserts, tests = counted(tester.countasserts, 'assert'), counted(#tallies, 'test')
   io.write(('Completed %s in %s with %s\n'):format(asserts, tests, table.concat(outcomes, ' and ')))

   if not tester.summaryOnly and #tester.errors + #tester.warnings > 0 then
      local rule = ('-'):rep(LINE_WIDTH) .. '\n'
      for _, reports in ipairs { tester.errors, tester.warnings } do
         for _, text in ipairs(reports) do io.write(rule .. text .. '\n') end
      end
      io.write(rule)
   end
   return totals.failure + totals.error == 0
end

---Runs the tests whose names match any of the patterns, or all, and raises an error unless they pass.
---@param patterns? string|string[]
---@return integer zero
function Tester:run(patterns)
   local names, tallies = matching(self.tests, as_list(patterns or '')), {}
   io.write(('Running %s\n'):format(counted(#names, 'test')))
   for number, name in ipairs(names) do
      local title = ('%' .. #tostring(#names) .. 'd/%d %s '):format(number, #names, name)
      io.write(title .. ('.'):rep(LINE_WIDTH - #title - #' [PASS]') .. ' ')
      io.flush()
      local tally = run_one(self, name)
      tallies[number] = tally
      local verdict = tally.disabled and 'SKIP' or tally.error and 'ERROR' or tally.failure and 'FAIL' or 'PASS'
      io.write(('[%s]\n'):format(verdict))
      if self.earlyAbort and (tally.error or tally.failure) and number < #names then
         io.write 'Aborting on first error, not all tests have been executed\n'
         break
      end
   end
   local passed = report(self, tallies)
   io.flush()
   if not passed then raise 'An error was found while running tests!' end
   return 0
end
