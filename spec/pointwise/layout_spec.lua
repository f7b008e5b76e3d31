local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local SHAPES = { { 1 }, { 33 }, { 1025 }, { 7, 9 }, { 5, 130 }, { 700, 3 }, { 3, 4, 5, 6 }, { 2, 3, 1, 2, 3, 2 } }

describe('pointwise ops on any strides', function()
   support.each_class('Byte Half Float Long ZDouble', function(class)
      it('pair the elements of ' .. class.name, function()
         local rng = support.rng(class.type:byte(2))
         for _, sizes in ipairs(SHAPES) do
            local x, y = support.random(rng, class, sizes), support.random(rng, class, sizes)
            local xs, ys, expected = support.flat(x), support.flat(y), {}
            for i = 1, #xs do expected[i] = xs[i] + 2 * ys[i] end
            local result = support.scramble(rng, x:clone():zero())
            result:add(support.scramble(rng, x), 2, support.scramble(rng, y))
            support.assert_close(expected, result, class.tolerance)
         end
      end)
   end)

   support.each_class('Byte Half Float Double', function(class)
      -- Element (i, j) is a function of its position, so that a misplaced one shows.
      local function numbered(rows, columns)
         local x, at = torch.IntTensor(rows, columns), -1
         return x:apply(function() at = at + 1 return at * 7 % 101 end):type(class.name)
      end

      it('turn large transposed operands of ' .. class.name, function()
         for _, shape in ipairs { { 301, 259 }, { 3, 70000 } } do
            local rows, columns = unpack(shape)
            local sum = torch.add(numbered(rows, columns), numbered(columns, rows):t()):int()
            local at = -1
            local expected = sum:clone():apply(function()
               at = at + 1
               return at * 7 % 101 + (at % columns * rows + math.floor(at / columns)) * 7 % 101
            end)
            support.assert_equal(expected, sum)
         end
      end)

      it('leave the neighbours of unaligned rows of ' .. class.name .. ' alone', function()
         local whole = class.Tensor(5, 203):zero()
         whole:narrow(2, 2, 199):add(numbered(5, 203):narrow(2, 4, 199))
         local at = -1
         support.assert_equal(torch.IntTensor(5, 203):apply(function()
            at = at + 1
            return (at % 203 >= 1 and at % 203 <= 199) and (at + 2) * 7 % 101 or 0
         end), whole)
      end)
   end)
end)

support.each_class('Float', function(class)
   local T = class.Tensor

   describe('shapes in pointwise ops on ' .. class.name, function()
      it('pair equal counts in row-major order', function()
         local x = T { { 1, 2, 3 }, { 4, 5, 6 } }
         support.assert_equal(T { { 2, 6, 5 }, { 9, 8, 12 } }, torch.add(x, x:t()))
         support.assert_equal(T { { 11 }, { 22 } }, T { { 1 }, { 2 } } + T { { 10, 20 } })
      end)

      it('broadcast the smaller operand, on either side', function()
         local x = T { { 1, 2, 3 }, { 4, 5, 6 } }
         support.assert_equal(T { { 9, 18, 27 }, { 6, 15, 24 } }, T { 10, 20, 30 } - x)
         support.assert_equal(T { { 2, 4, 6 }, { 12, 15, 18 } }, x:cmul(T { { 2 }, { 3 } }))
      end)

      it('name both shapes when they do not fit, and never grow a receiver', function()
         local x, row = T(2, 3):zero(), T { 1, 2, 3 }
         support.assert_error('[2 x 3] and [2]', x.add, x, T(2))
         support.assert_error('cannot grow', row.add, row, x)
         support.assert_error('torch.broadcast', torch.add, T(3, 1), T(1, 2))
         support.assert_error('sizes do not match', x.copy, x, row)
         support.assert_equal({ 1, 2, 3 }, row)
      end)

      it('do nothing to empty tensors', function()
         assert.equal(0, T():add(T()):exp():nElement())
      end)
   end)

   describe('aliasing in pointwise ops on ' .. class.name, function()
      it('gives what separate memory would', function()
         local x = T { 1, 2, 3, 4, 5 }
         x:narrow(1, 2, 4):add(x:narrow(1, 1, 4))
         support.assert_equal({ 1, 3, 5, 7, 9 }, x)
         local square = T { { 1, 2 }, { 3, 4 } }
         support.assert_equal({ 0, -1, 1, 0 }, square:csub(square:t()))
         support.assert_equal({ 1, -1, 2, 0 }, square:add(square[2]))
      end)

      it('accumulates into an expanded result in order', function()
         local sums = T { { 0, 0 } }
         sums:expand(3, 2):add(T { { 1, 2 }, { 3, 4 }, { 5, 6 } })
         support.assert_equal({ 9, 12 }, sums)
         sums:t():expand(2, 3):copy(T { { 1, 2, 3 }, { 4, 5, 6 } })
         support.assert_equal({ 3, 6 }, sums)
      end)

      it('accumulates another tensor into overlapping windows', function()
         local x = T(4):zero()
         x:unfold(1, 2, 1):add(T(3, 2):fill(1))
         support.assert_equal({ 1, 2, 2, 1 }, x)
      end)

      it('writes a strided result of another shape through its own strides', function()
         local matrix = T(2, 3):zero()
         matrix:select(2, 2):cmul(T(2, 1):fill(2), T(2, 1):fill(3))
         support.assert_equal({ 0, 6, 0, 0, 6, 0 }, matrix)
      end)
   end)
end)

describe('a view that repeats its elements without end', function()
   for _, stem in ipairs { 'Int', 'CudaInt' } do
      it('is refused at once on a ' .. stem .. 'Tensor, unless each element changes once', function()
         local cells = torch[stem .. 'Tensor'](2 ^ 18):fill(1)
         local expanded, windows = cells:narrow(1, 1, 1):expand(2 ^ 50), cells:unfold(1, 2 ^ 17, 1):unfold(1, 2 ^ 16, 1)
         for _, call in ipairs {
            function() expanded:add(cells:narrow(1, 2, 1)) end,
            function() windows:cdiv(cells:narrow(1, 2, 1)) end,
            function() expanded:copy(cells:narrow(1, 2, 1):expand(2 ^ 50)) end,
            function() expanded:maskedFill(torch.ByteTensor { 1 }:expand(2 ^ 50), 2) end,
            function() cells:indexFill(1, torch.LongTensor { 1 }:expand(2 ^ 50), 2) end,
         } do
            support.assert_error('too large to go through', call)
         end
         assert.equal(2 ^ 18, cells:sum())
         expanded:add(1)
         windows:mul(3)
         assert.equal(3 * (2 ^ 18 + 1), cells:sum())
      end)
   end
end)

describe('a host result of over 32 MB, which is written past the cache', function()
   local ROWS, COLUMNS = 2111, 2003
   local x, frame, result

   setup(function()
      x = torch.range(1, ROWS * COLUMNS):view(ROWS, COLUMNS)
      frame = torch.DoubleTensor(ROWS, COLUMNS + 4)
      result = frame:narrow(2, 2, COLUMNS)
   end)

   local function assert_result(expected)
      local data = frame:data()
      for row = 1, ROWS do
         for column = 0, COLUMNS + 3 do
            local wanted = (column < 1 or column > COLUMNS) and -1 or expected(row, column)
            local got = data[(row - 1) * (COLUMNS + 4) + column]
            if got ~= wanted then error(('%d, %d is %.17g, not %.17g'):format(row, column, got, wanted)) end
         end
      end
   end

   before_each(function() frame:fill(-1) end)

   it('takes a formula of several inputs, and spares its neighbours', function()
      result:add(x, 3, x[1])
      assert_result(function(row, column) return (row - 1) * COLUMNS + 4 * column end)
   end)

   it('takes a transposed operand of another type', function()
      result:copy(x:int():view(COLUMNS, ROWS):t())
      assert_result(function(row, column) return (column - 1) * ROWS + row end)
   end)

   it('takes rows by index', function()
      result:index(x, 1, torch.range(ROWS, 1, -1):long())
      assert_result(function(row, column) return (ROWS - row) * COLUMNS + column end)
   end)
end)

-- On a card, every other one starts from the end.
describe('large kernels in a row', function()
   local COUNT = support.gpu and 5000003 or 1003

   it('give the same from either end', function()
      local x = torch.CudaTensor():range(1, COUNT)
      local expected = torch.FloatTensor():range(1, COUNT)
      for name, case in pairs {
         shifted = function(of) return of:narrow(1, 2, COUNT - 1) * 2 end,
         rows = function(of) return of:unfold(1, 97, 100) + 1 end,
         joined = function(of) return torch.cat(of:unfold(1, 100, 100), of:unfold(1, 100, 100) * -1, 2) end,
         vectors = function(of) return torch.cat(of, of, 1) end,
      } do
         rcutorch.setFusion(false)
         finally(function() rcutorch.setFusion(true) end)
         local results = { case(x), case(x), x + 1, case(x) }
         for _, at in ipairs { 1, 2, 4 } do assert.is_true(results[at]:float():equal(case(expected)), name) end
      end
   end)

   it('draw the same from either end', function()
      local draws = {}
      for at = 1, 2 do
         draws[at] = torch.CudaTensor(COUNT)
         cutorch.manualSeed(3)
         if at == 2 then torch.CudaTensor(COUNT + 1):fill(0) end
         cutorch.synchronize()
         draws[at]:uniform()
      end
      assert.is_true(draws[1]:equal(draws[2]))
   end)
end)
