local shell = require 'spec.support.shell'
local support = require 'spec.support'

local assert_error = support.assert_error

describe("a Tester's assertion", function()
   local T, Z, nan = torch.Tensor, torch.ZCudaTensor, 0 / 0
   local function raises() error('wrong key', 0) end
   local function cycle(value)
      local list = { value }
      list[2] = list
      return list
   end

   -- Each row is an assertion, arguments with which it holds, and arguments with which it fails.
   for _, row in ipairs {
      { 'assert', { true }, { false } },
      { 'assertlt', { 1, 2 }, { 2, 2 } },
      { 'assertle', { 2, 2 }, { nan, 2 } },
      { 'assertgt', { 2, 1 }, { 2, 2 } },
      { 'assertge', { 2, 2 }, { 1, 2 } },
      { 'asserteq', { 'a', 'a' }, { 'a', 'b' } },
      { 'assertne', { 1, 2 }, { 1, 1 } },
      { 'assertalmosteq', { 1, 1.5, 0.5 }, { 1, 1.5, 'message', 0.4 } },
      { 'assertTensorEq', { T { { 1, 2 } }, T { 1, 2.1 }, 0.2 }, { T { nan, 1 }, T { 0, 1 }, 9 } },
      { 'assertTensorEq', { torch.CudaByteTensor { 1 }, torch.CudaByteTensor { 2 }, 1 }, { T { 1 }, T { 1 }:float() } },
      { 'assertTensorEq', { Z { 3 }, Z { 4i }, 5 }, { Z { 3 }, Z { 4i }, 4 } },
      { 'assertTensorNe', { torch.LongTensor { 2 ^ 53 }, torch.LongTensor { 2 ^ 53 + 1LL } }, { T(), T() } },
      { 'assertTableEq', { cycle(1), cycle(1) }, { { a = false }, {} } },
      { 'assertTableNe', { {}, { 1 } }, { { { T { 1 } } }, { { T { 1 } } } } },
      { 'eq', { torch.IntStorage { 1 }, torch.IntStorage { 1 } }, { T { { 1, 2 } }, T { 1, 2 } } },
      { 'ne', { 1, '1' }, { { 1 }, { 1.1 }, 0.2 } },
      { 'assertError', { raises }, { os.clock } },
      { 'assertNoError', { os.clock }, { raises } },
      { 'assertErrorMsg', { raises, 'wrong key' }, { raises, 'wrong' } },
      { 'assertErrorPattern', { raises, 'k%a+' }, { raises, '^key' } },
   } do
      it(row[1] .. ' holds and fails', function()
         local tester = torch.Tester()
         assert.same({ true, 0 }, { tester[row[1]](tester, unpack(row[2])), #tester.errors })
         assert.same({ false, 1 }, { tester[row[1]](tester, unpack(row[3])), #tester.errors })
      end)
   end
end)

describe('a Tester', function()
   local SUITE = [[
      local tester, tests = torch.Tester(), torch.TestSuite()
      function tests._setUp(name) io.write('<', name) end
      function tests._tearDown() io.write '>' end
      function tests.fails() tester:eq({ a = { 1 } }, { a = { 2 } }, 'they differ') end
      function tests.passes() tester:assert(true) end
      function tests.raises() error 'an accident' end
      function tests.skipped() os.exit(9) end
      tester:add(tests):disable 'skipped'
   ]]

   it('reports each test and why it did not pass, and then raises', function()
      local output, status = shell.script(SUITE .. 'tester:run()')
      assert.equal(1, status)
      assert.matches('<fails>%[FAIL%].*<passes>%[PASS%].*<raises>%[ERROR%].*%. %[SKIP%]', output)
      assert.matches('Completed 2 asserts in 4 tests with 1 failure and 1 error and 1 disabled', output)
      assert.matches('they differ\nAt table location a.1: EQ failed: 1 ~= 2\n\tat script.lua:4\n', output, 1, true)
      assert.matches('script.lua:6: an accident', output)
   end)

   it('runs the tests that match, or stops at the first failure', function()
      assert.equal(0, select(2, shell.script(SUITE .. "tester:run '^pass'")))
      assert.not_matches('passes', (shell.script(SUITE .. 'tester:setEarlyAbort(true) tester:run()')))
   end)

   it("sends every assertion through _assert_sub, which totem's tester replaces", function()
      local tester, outcomes = torch.Tester(), {}
      function tester._assert_sub(_, holds, message) outcomes[holds] = message end
      tester:eq(1, 1)
      tester:assertlt(2, 1)
      assert.same({ [true] = '', [false] = 'LT failed: 2 >= 1' }, outcomes)
   end)

   it('refuses a name that is taken or unknown', function()
      local tester, tests = torch.Tester(), torch.TestSuite()
      tests.one = print
      assert_error('already defined', function() tests.one = print end)
      assert_error('already exists', tester.add, tester:add(tests), print, 'one')
      assert_error("Couldn't find test 'two'", tester.run, tester, 'two')
   end)
end)

describe('torch.Tester on uninitialised memory', function()
   it('takes any NaN bits for a NaN', function()
      for _, stem in ipairs { 'Float', 'Double', 'ZDouble' } do
         local x, tester = torch[stem .. 'Tensor'](3), torch.Tester()
         require('ffi').fill(x:data(), 3 * x:elementSize(), 0xff)
         assert.is_false(tester:eq(x, x))
         assert.matches('max diff=nan', tester.errors[1])
      end
   end)
end)
