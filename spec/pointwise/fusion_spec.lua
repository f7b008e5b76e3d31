local rcutorch = require 'rcutorch'
local run_program = require 'spec.support.random_programs'
local support = require 'spec.support'

local T = torch.CudaTensor

-- The kernels that `f` launches, each with its number of calls.
local function kernels(f)
   local calls = {}
   for _, row in ipairs(rcutorch.profile(f, { quiet = true })) do calls[row.name] = row.calls end
   return calls
end

describe('fusion', function()
   local was_on = rcutorch.getFusion()
   before_each(function() rcutorch.setFusion(true, 1) end)
   after_each(function() rcutorch.setFusion(was_on) end)

   it('joins consecutive calls, and still writes every result', function()
      local a, b, c, doubled = T { 3, 6 }, T { 10, 20 }, T(2), nil
      assert.same({ ['mul+add+div+csub+copy'] = 1 }, kernels(function()
         doubled = a * 2
         c:copy(doubled + b - a / 3)
      end))
      support.assert_equal({ 6, 12 }, doubled)
      support.assert_equal({ 15, 30 }, c)
   end)

   it('waits until a sequence has recurred, whatever its numbers', function()
      rcutorch.setFusion(true, 3)
      local x = T { 1, 2 }
      assert.same({ csub = 2, neg = 2, ['csub+neg'] = 3 }, kernels(function()
         for step = 1, 5 do
            x:csub(step):neg()
            cutorch.synchronize()
         end
      end))
      support.assert_equal({ 2, 1 }, x)
   end)

   it('joins disjoint views of one storage, and contiguous tensors with them', function()
      local gates, product = T { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, T(2, 2)
      local left, right = unpack(gates:split(2, 2))
      assert.same({ ['neg+add+cmul'] = 1 }, kernels(function() product:cmul(left:neg(), right:add(1)) end))
      support.assert_equal({ -4, -10, -40, -54 }, product)
   end)

   it('joins strided views whose shapes differ, where one shape suits them all', function()
      local x, y = torch.range(1, 16):cuda(), T(2, 2, 3):zero()
      local rows, cube = x:view(2, 8):narrow(2, 1, 4), y:narrow(3, 1, 2)
      cutorch.synchronize()
      assert.same({ ['neg+copy+add+mul'] = 1 }, kernels(function()
         cube:copy(rows:neg())
         x:view(2, 2, 4):narrow(2, 2, 1):add(1)
         rows:mul(2)
      end))
      support.assert_equal({ -1, -2, 0, -3, -4, 0, -9, -10, 0, -11, -12, 0 }, y)
      support.assert_equal({ -2, -4, -6, -8, 6, 7, 8, 9, -18, -20, -22, -24, 14, 15, 16, 17 }, x)
   end)

   it('ends a group at a view that overlaps another', function()
      local x = T { 1, 2, 3, 4 }
      assert.same({ mul = 1, add = 1 }, kernels(function()
         x:narrow(1, 1, 3):mul(10)
         x:narrow(1, 2, 3):add(1)
      end))
      support.assert_equal({ 10, 21, 31, 5 }, x)
   end)

   it('runs steps in the kernel of the small product before them', function()
      local x, matrix, product = T { { 1, 2 }, { 3, 4 } }, T { { 1, 0 }, { -2, 1 } }, T(2, 2)
      local total, row, vector = T(2, 2):fill(10), T { { 100, 200 } }:expand(2, 2), T(2)
      assert.same({ ['mm+abs+add+add'] = 1, ['mv+neg'] = 1 }, kernels(function()
         total:add(product:mm(x, matrix):abs()):add(row)
         vector:mv(x, matrix[2]):neg()
      end))
      support.assert_equal({ 3, 2, 5, 4 }, product)
      support.assert_equal({ 113, 212, 115, 214, 0, 2 }, { total:totable(), vector:totable() })
   end)

   it('launches the product first if they change a factor, or take its result otherwise', function()
      for expected, follow in pairs {
         [{ -2, 4, -2, 8 }] = function(product, x) return x:add(product) end,
         [{ -3, -5, 2, 4 }] = function(product) return T(2, 2):copy(product:t()) end,
         [{ -3, 2, -3, 2 }] = function(product) return T(2, 2):copy(product:sub(1, 1):expand(2, 2)) end,
      } do
         local x, matrix, result = T { { 1, 2 }, { 3, 4 } }, T { { 1, 0 }, { -2, 1 } }, nil
         assert.equal(1, kernels(function() result = follow(T(2, 2):mm(x, matrix), x) end).mm)
         support.assert_equal(expected, result)
      end
   end)

   it('gives products of every shape the same bits with steps after them', function()
      local cases = { { 1, 40, 24 }, { 5, 33, 7 }, { 9, 16, 1 }, { 6, 8, 16, 'offset' }, { 4, 16, 8, 'turned' } }
      for _, class in ipairs { torch.CudaTensor, torch.CudaHalfTensor } do
         for _, case in ipairs(cases) do
            local rows, depth, columns, oddity = unpack(case)
            local left, right = class(rows, depth):uniform(-1, 1), class(depth, columns):uniform(-1, 1)
            if oddity == 'turned' then right = right:t():clone():t() end
            local addend, terms = class(rows, columns):uniform(), class(rows, columns + 1):uniform():sub(1, -1, 2, -1)
            terms = oddity == 'offset' and terms or terms:clone()
            local function run(is_fused)
               rcutorch.setFusion(is_fused, 1)
               local product = torch.addmm(addend, left, right)
               local result = torch.addcmul(terms, product, terms):tanh()
               return { product:totable(), result:totable() }
            end
            support.assert_equal(run(false), run(true), table.concat(case, ' '))
         end
      end
   end)

   it('ends a group at a read, a resize and a wait', function()
      for _, interrupt in ipairs {
         function(x) assert.equal(10, x[1]) end,
         function(x) x:storage():resize(1000) end,
         function() cutorch.synchronize() end,
      } do
         local x = T { 1, 2 }
         local calls = kernels(function()
            interrupt(x:mul(10))
            x:add(1)
         end)
         assert.same({ 1, 1 }, { calls.mul, calls.add })
         support.assert_equal({ 11, 21 }, x)
      end
   end)

   it('never defers work on a storage whose pointer was handed out', function()
      local x = T { 1, 2 }
      local pointer = x:data()
      assert.same({ mul = 1, add = 1 }, kernels(function() x:mul(10):add(1) end))
      x:neg()
      if not support.gpu then assert.equal(-21, pointer[1]) end
   end)

   it('raises an argument error at the call, and keeps the work before it', function()
      local x = T { 1, 2 }:mul(10)
      support.assert_error('sizes do not match', x.add, x, T(3))
      support.assert_equal({ 11, 21 }, x:add(1))
   end)

   it('splits a long run', function()
      local x = T { 0 }
      for _ = 1, 96 do x:add(1) end
      assert.equal(96, x[1])
   end)

   it('can be turned off', function()
      rcutorch.setFusion(false)
      local x = T { 1 }
      assert.same({ mul = 1, add = 1 }, kernels(function() x:mul(10):add(1) end))
   end)

   it('gives random programs the same bits', function()
      -- On a GPU each program compiles kernels, so the default there is a sample. FUSION_SEEDS=1-2000 runs more.
      local first, last = (os.getenv 'FUSION_SEEDS' or support.gpu and '1-12' or '1-2000'):match '(%d+)-(%d+)'
      for seed = tonumber(first), tonumber(last) do
         rcutorch.setFusion(false)
         local expected = run_program(seed)
         rcutorch.setFusion(true, 1)
         local actual = run_program(seed)
         support.assert_equal(expected, actual, 'seed ' .. seed)
         for i, value in ipairs(expected) do
            if value == 0 and 1 / value ~= 1 / actual[i] then error('seed ' .. seed .. ': the signs of zero differ') end
         end
      end
   end)
end)

describe('rcutorch.fuse', function()
   it('makes one kernel, which writes only what is returned', function()
      local expression = rcutorch.fuse(function(a, b, by) return a * by + b - a / 3 end)
      local a, b, result = T { 3, 6 }, T { 10, 20 }, nil
      local rows = rcutorch.profile(function() result = expression(a, b, 2) end, { quiet = true })
      assert.same({ 1, 'mul+add+div+csub', 3 * 2 * 4 }, { #rows, rows[1].name, rows[1].bytes })
      support.assert_equal({ 15, 30 }, result)
      support.assert_equal({ 21, 42 }, expression(a, b, 4))
   end)

   it('writes what is changed in place, resized, or put into a table', function()
      local buffer, state, x = T(), {}, T { 1, 2 }
      local list, number = rcutorch.fuse(function(into)
         buffer:add(x:mul(10), 1)
         into.negated = -buffer
         return { x:gt(15) }, 7
      end)(state)
      support.assert_equal({ 10, 20, 11, 21, -11, -21, 0, 1, 7 },
         { x:totable(), buffer:totable(), state.negated:totable(), list[1]:totable(), number })
   end)

   it('nests', function()
      local square, x = rcutorch.fuse(function(y) return torch.cmul(y, y) end), T { 2, 3 }
      local fourth = rcutorch.fuse(function(y) return square(square(y)) end)
      assert.same({ ['cmul+cmul'] = 1 }, kernels(function() fourth(x) end))
      support.assert_equal({ 16, 81 }, fourth(x))
   end)

   it('names the call that it cannot trace, and changes nothing', function()
      local x, other = T { 1, 2, 3 }, T { 1 }
      for text, f in pairs {
         ['totable: rcutorch.fuse cannot trace'] = function() x:totable() end,
         ['neg: rcutorch.fuse cannot trace this call: its shape'] = function() other:neg() end,
         ['its own error'] = function() error 'its own error' end,
      } do
         support.assert_error(text, rcutorch.fuse(function() f(x:mul(10)) end))
         support.assert_equal({ 1, 2, 3 }, x)
      end
      support.assert_error('add: rcutorch.fuse cannot trace this call: a view', rcutorch.fuse(function()
         x:narrow(1, 1, 2):neg()
         x:narrow(1, 2, 2):add(1)
      end))
      support.assert_error('function expected', rcutorch.fuse, 3)
   end)

   it('refuses a function that is too long for one kernel', function()
      support.assert_error('too many', rcutorch.fuse(function(x) for _ = 1, 100 do x = x + 1 end end), T { 1 })
   end)

   it('makes it an error to use a temporary that escaped', function()
      local escaped
      rcutorch.fuse(function(x) escaped = x * 2 end)(T { 1 })
      support.assert_error('temporary of a fused function', escaped.totable, escaped)
   end)
end)
