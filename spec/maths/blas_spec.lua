local support = require 'spec.support'
local matrix = require 'spec.support.matrix'
local rcutorch = require 'rcutorch'

-- Small whole numbers, whose products and sums are exact in any order.
local function whole(rng, class, sizes)
   local x = support.random(rng, support.class 'Int', class.complex and { 2, unpack(sizes) } or sizes, -3, 3)
   return class.Tensor(unpack(sizes)):copy(class.complex and x:view(-1, 2) or x)
end

local function check(class, expected, actual, label)
   matrix.assert_close(matrix.tensor(class.host, expected), actual, 0, label)
end

-- The same values: contiguous, with the last two dimensions swapped in memory, or scrambled.
local function laid_out(rng, x)
   local choice, rank = rng(3), x:dim()
   if choice == 1 or rank == 1 and choice == 2 then return x:clone() end
   return choice == 2 and x:transpose(rank - 1, rank):clone():transpose(rank - 1, rank) or support.scramble(rng, x)
end

-- Rows, depth and columns.
local SHAPES = { { 1, 1, 1 }, { 5, 1, 7 }, { 1, 33, 1 }, { 3, 8, 16 }, { 1, 64, 40 }, { 40, 64, 1 }, { 17, 33, 19 } }

describe('matrix products', function()
   support.each_class('all', function(class)
      it('of ' .. class.name .. ' are right for any shape and strides', function()
         local rng = support.rng(1)
         for _, shape in ipairs(SHAPES) do
            local m, k, n = unpack(shape)
            local label = table.concat(shape, 'x')
            local a, b, c = whole(rng, class, { m, k }), whole(rng, class, { k, n }), whole(rng, class, { m, n })
            local product = matrix.product(a, b)
            check(class, product, a * b, label)
            check(class, product, laid_out(rng, c):mm(laid_out(rng, a), laid_out(rng, b)), label)
            local updated = matrix.combine(3, c, 2, product)
            check(class, updated, laid_out(rng, c):addmm(3, 2, laid_out(rng, a), laid_out(rng, b)), label)
            check(class, updated, torch.addmm(3, laid_out(rng, c), 2, a, laid_out(rng, b)), label)
         end
      end)

      it('of ' .. class.name .. ' take vectors and batches', function()
         local rng = support.rng(2)
         local a, x, y = whole(rng, class, { 9, 16 }), whole(rng, class, { 16 }), whole(rng, class, { 9 })
         assert.same({ 9 }, (a * x):size():totable())
         check(class, matrix.product(a, x), a * x)
         check(class, matrix.combine(2, x, 3, matrix.product(a:t(), y)), torch.addmv(2, x, 3, a:t(), y))
         check(class, matrix.product(y, matrix.adjoint(x)), torch.ger(y, laid_out(rng, x)))
         check(class, matrix.product(y, matrix.transpose(x)), torch.geru(y, x))
         check(class, matrix.combine(1, a, 2, matrix.product(y, matrix.adjoint(x))), a:clone():addr(2, y, x))
         check(class, matrix.combine(1, a, 2, matrix.product(y, matrix.transpose(x))), a:clone():addru(2, y, x))

         local left, right = whole(rng, class, { 3, 4, 5 }), whole(rng, class, { 3, 5, 6 })
         local addend = whole(rng, class, { 3, 4, 6 })
         local plain, updated = torch.bmm(laid_out(rng, left), right), laid_out(rng, addend):baddbmm(2, 3, left, right)
         local total = matrix.combine(2, addend[1], 0, addend[1])
         for i = 1, 3 do
            check(class, matrix.product(left[i], right[i]), plain[i])
            check(class, matrix.combine(2, addend[i], 3, matrix.product(left[i], right[i])), updated[i])
            total = matrix.combine(1, total, 3, matrix.product(left[i], right[i]))
         end
         check(class, total, torch.addbmm(2, addend[1], 3, left, laid_out(rng, right)))
      end)
   end)

   -- (A B) v = A (B v) costs plain Lua little, and a wrong element shows in it.
   local function check_large(rng, class, a, b, c, result, label)
      local probe = support.random(rng, support.class 'Int', { b:size(2) }, 1, 9)
      local expected = matrix.combine(2, matrix.product(c, probe), 3, matrix.product(a, matrix.product(b, probe)))
      matrix.assert_close(expected, matrix.product(result, probe), 0, class.stem .. ' ' .. label)
   end

   support.each_class('Int Half Float ZDouble', function(class)
      it('of ' .. class.name .. ' are right where they are cut into tiles or teams', function()
         local rng = support.rng(3)
         local shapes = { { 401, 55, 390 }, { 1, 1025, 33 }, { 36, 1024, 1 }, { 2, 9001, 1 }, { 1001, 2, 3 } }
         for _, shape in ipairs(shapes) do
            local m, k, n = unpack(shape)
            local a, b, c = whole(rng, class, { m, k }), whole(rng, class, { k, n }), whole(rng, class, { m, n })
            -- Mostly zeros, to keep the sums within what halves hold exactly.
            if k > 100 then a:narrow(2, 20, k - 40):mul(class.type == 'Half' and 0 or 1) end
            for _ = 1, 2 do
               local result = laid_out(rng, c):addmm(2, 3, laid_out(rng, a), laid_out(rng, b))
               check_large(rng, class, a, b, c, result, table.concat(shape, 'x'))
            end
         end
      end)

      it('of ' .. class.name .. ' take batches that are interleaved, or share a matrix', function()
         local rng = support.rng(4)
         local left = whole(rng, class, { 130, 4, 130 }):transpose(1, 2)
         local right, bias = whole(rng, class, { 1, 130, 260 }), whole(rng, class, { 1, 1, 130 })
         for _, step in ipairs { 1, 2 } do
            local shared = right:unfold(3, 1, step):select(4, 1):narrow(3, 1, 130):transpose(2, 3)
            local addend = bias:expand(4, 130, 130)
            local result = class.Tensor(130, 4, 130):transpose(1, 2)
            result:baddbmm(2, addend, 3, left, shared:expand(4, 130, 130))
            for i = 1, 4 do check_large(rng, class, left[i], shared[1], addend[i], result[i], 'batch ' .. i) end
         end
      end)
   end)

   support.each_class('Float', function(class)
      local T = class.Tensor
      describe('of ' .. class.name, function()
         it("take all of Torch7's forms", function()
            local a, b = T { { 1, 2 } }, T { { 3 }, { 4 } }
            local function x() return T { { 100 } } end
            local res = T()
            assert.equal(res, torch.addmm(res, 2, x(), 3, a, b))
            support.assert_equal({ 233, 111, 133, 211, 233, 111 }, {
               res[1][1], torch.addmm(x(), a, b)[1][1], torch.addmm(x(), 3, a, b)[1][1],
               torch.addmm(2, x(), a, b)[1][1], torch.addmm(2, x(), 3, a, b)[1][1], torch.addmm(T(), x(), a, b)[1][1],
            })
            support.assert_equal({ 111, 133, 233, 111, 133, 233 }, {
               x():addmm(a, b)[1][1], x():addmm(3, a, b)[1][1], x():addmm(2, 3, a, b)[1][1],
               T():addmm(x(), a, b)[1][1], T():addmm(x(), 3, a, b)[1][1], T():addmm(2, x(), 3, a, b)[1][1],
            })
         end)

         it('do not read what is scaled by zero', function()
            for _, size in ipairs { 2, 208 } do
               local ones, nans = T(size, size):fill(1), T(size, size):fill(0 / 0)
               support.assert_equal(T(size, size):fill(size), nans:clone():addmm(0, 1, ones, ones))
               support.assert_equal(T(size):fill(size), nans[1]:clone():mv(ones, ones[1]))
               support.assert_equal(ones * 2, torch.addmm(2, ones, 0, nans, ones))
               support.assert_equal(ones * 0, torch.addmm(0, nans, 0, nans, ones))
            end
         end)

         it('may write over their operands', function()
            local a = T { { 1, 2 }, { 3, 4 } }
            support.assert_equal({ 7, 10, 15, 22 }, a:mm(a, a))
            support.assert_equal({ 206, 305, 445, 656 }, a:addmm(a:t(), a, a))
            local b = T { { 1, 2 }, { 3, 4 } }
            b[1]:mv(b, b[2])
            support.assert_equal({ 11, 25, 3, 4 }, b)
            local column = T { { 1 }, { 2 } }
            support.assert_equal({ 1, 2, 2, 4 }, column:mm(column, column:t()))
         end)

         it('take expanded operands, and accumulate in an expanded batch', function()
            support.assert_equal({ 18, 24, 18, 24 }, T { { 2 } }:expand(2, 3) * T { { 3, 4 } }:expand(3, 2))
            local total = T { { { 100 } } }
            total:expand(3, 1, 1):baddbmm(T { 1, 2, 3 }:view(3, 1, 1), T { 4, 5, 6 }:view(3, 1, 1))
            support.assert_equal({ 132 }, total)
            local endless = T { { 1 } }:expand(1, 2 ^ 50)
            support.assert_error('out of memory', torch.mm, endless, endless:t())
         end)

         it('spare the neighbours of a strided result', function()
            local grid = T(2, 3):zero()
            grid:select(2, 2):mm(T { { 2 } }, T { { 3, 4 } })
            support.assert_equal({ 0, 6, 0, 0, 8, 0 }, grid)
         end)

         it('refuse shapes that do not agree, and change nothing', function()
            local res = T { 7 }
            support.assert_error('size mismatch: [2 x 3] and [2 x 3]', torch.mm, res, T(2, 3), T(2, 3))
            support.assert_error('size mismatch: [2 x 3] and [2]', torch.mv, res, T(2, 3), T(2))
            support.assert_error('addend and the product: [1] and [2]', res.addmv, res, T(2, 3), T(3))
            support.assert_error('equal number of batches', torch.bmm, res, T(2, 3, 3), T(3, 3, 3))
            support.assert_error('size mismatch', torch.addbmm, res, T(3, 3), T(2, 3, 3), T(2, 4, 3))
            support.assert_error('invalid arguments', torch.mm, res, T(), T())
            support.assert_error('between 1D and 2D tensors not yet supported', function() return T(2) * T(2, 2) end)
            support.assert_equal({ 7 }, res)
         end)

         it('keep every bit of single precision unless TF32 is allowed', function()
            local a, identity = T(256, 256):fill(1 + 2 ^ -20), T(matrix.identity(256)):select(3, 1):clone()
            assert.is_false(rcutorch.getTF32())
            support.assert_equal(a, a * identity)
            rcutorch.setTF32(true)
            finally(function() rcutorch.setTF32() end)
            support.assert_close(a, a * identity, 1e-3)
         end)
      end)
   end)

   support.each_class('Half', function(class)
      it('of ' .. class.name .. ' add up in single precision', function()
         -- In halves, a sum of halves would stop at 1024. A card pads the larger one to multiples of 8.
         for _, side in ipairs { 1, support.gpu and 427 or 65 } do
            local ones, halves = class.Tensor(side, 3002):fill(1), class.Tensor(side, 3002):fill(0.5)
            local product = class.Tensor(side, side):fill(4):addmm(ones, halves:t())
            support.assert_equal({ 1505, 1505 }, { product:min(), product:max() })
         end
      end)

      it('of ' .. class.name .. ' are untouched by their padding, however the factors lie', function()
         local function whole_numbers(rows, columns, is_turned)
            local x = class.Tensor(is_turned and columns or rows, is_turned and rows or columns):random(3):add(-2)
            return is_turned and x:t() or x
         end
         local large = { { 555, 1000, 1001 }, { 1000, 557, 1000 }, { 803, 805, 897 } }
         for _, sizes in ipairs(class.cuda and support.gpu and large or { { 5, 9, 11 } }) do
            for turned = 0, 3 do
               local a = whole_numbers(sizes[1], sizes[2], turned % 2 == 1)
               local b = whole_numbers(sizes[2], sizes[3], turned >= 2)
               -- This leaves NaN in the memory that the copies of the next product get.
               torch.mm(a:clone():fill(0 / 0), b:clone():fill(0 / 0))
               assert.equal(0, ((a * b):double() - a:double() * b:double()):abs():max())
            end
         end
      end)
   end)

   support.each_class('Long', function(class)
      it('of ' .. class.name .. ' stay exact past 2^53', function()
         local big = class.Tensor { { 2 ^ 30 + 1 } }
         support.assert_equal({ 2 ^ 31 + 1 }, (big * big):csub(2 ^ 60))
      end)
   end)

   support.each_class('ZFloat', function(class)
      it('of ' .. class.name .. ' take complex scales and real operands', function()
         local z = class.Tensor(1, 1):copy(torch.Tensor { 1, 2 })
         local real = support.class(class.cuda and 'Cuda' or 'Float').Tensor { { 3 } }
         support.assert_equal({ 3, 6 }, real * z)
         support.assert_equal({ -12, 9 }, torch.addmm(1i, real, 2i, z, real))
      end)
   end)

   it('do not depend on the number of threads', function()
      local rng, class, threads = support.rng(5), support.class 'Float', torch.getnumthreads()
      local a, b = support.random(rng, class, { 500, 300 }), support.random(rng, class, { 300, 20 })
      finally(function() torch.setnumthreads(threads) end)
      torch.setnumthreads(1)
      local alone = a * b
      torch.setnumthreads(3)
      support.assert_equal(alone, a * b)
   end)
end)
