local support = require 'spec.support'
local matrix = require 'spec.support.matrix'

local product, adjoint, transpose, identity = matrix.product, matrix.adjoint, matrix.transpose, matrix.identity
local function upper(a) return matrix.part(a, function(i, j) return i <= j end) end
local function lower(a) return matrix.part(a, function(i, j) return i >= j end) end

support.each_class('Float Double complex', function(class)
   local T, tolerance = class.Tensor, class.tolerance * 20
   local rng
   before_each(function() rng = support.rng(1) end)

   local function close(expected, actual, label) matrix.assert_close(expected, actual, tolerance, label) end
   local function random(...) return support.scramble(rng, support.random(rng, class, { ... }, -1, 1)) end
   local function tensor(values) return matrix.tensor(class, values) end
   -- Far from singular, but in need of pivoting.
   local function regular(n)
      local heavy = matrix.build(n, n, function(i, j) return i + j == n + 1 and 2 * math.sqrt(n) + 1 or 0 end)
      return support.scramble(rng, tensor(matrix.combine(1, random(n, n), 1, heavy)))
   end
   local function positive(n)
      local a = random(n, n)
      return matrix.combine(1 / n, product(a, adjoint(a)), 1, identity(n))
   end
   -- One triangle of a matrix, with NaN in the other, which must not be read.
   local function only(uplo, a)
      return tensor(matrix.build(#a, #a, function(i, j)
         return unpack((i == j or (i < j) == (uplo == 'U')) and a[i][j] or { 0 / 0 })
      end))
   end

   describe('solvers of ' .. class.name, function()
      it('solve square systems, and invert', function()
         for _, n in ipairs { 1, 2, 7, 33 } do
            local a, b = regular(n), random(n, 3)
            close(b, product(a, (torch.gesv(b, a))))
            close(b:select(2, 1), product(a, (torch.gesv(b:select(2, 1), a))))
            close(identity(n), product(a, torch.inverse(a)))
         end
         local _, lu = torch.gesv(T { 1, 1 }, T { { 1, 2 }, { 4, 4 } })
         close(T { { 4, 4 }, { 0.25, 1 } }, lu)
      end)

      it('solve triangular systems, however turned', function()
         local a, b = matrix.combine(0.2, random(9, 9), 2, identity(9)), random(9, 2)
         for uplo, part in pairs { U = upper(a), L = lower(a) } do
            close(b, product(part, (torch.trtrs(b, only(uplo, a), uplo))))
            close(b, product(transpose(part), (torch.trtrs(b, only(uplo, a), uplo, 'T'))))
            close(b, product(adjoint(part), (torch.trtrs(b, only(uplo, a), uplo, 'C'))))
            local strict = matrix.part(part, function(i, j) return i ~= j end)
            local unit = matrix.combine(1, strict, 1, identity(9))
            close(b, product(unit, (torch.trtrs(b, tensor(strict), uplo, 'N', 'U'))))
         end
      end)

      it('factor positive definite matrices, and use the factors', function()
         for _, n in ipairs { 1, 6, 33 } do
            local a, b = positive(n), random(n, 2)
            local u, l = torch.potrf(only('U', a)), torch.potrf(only('L', a), 'L')
            close(a, product(adjoint(u), u))
            close(lower(l), l)
            close(adjoint(l), u)
            for uplo, factor in pairs { U = u, L = l } do
               factor = only(uplo, matrix.read(factor))
               close(b, product(a, torch.potrs(b, factor, uplo)))
               local inverse = torch.potri(factor, uplo)
               close(identity(n), product(a, inverse))
               matrix.assert_close(adjoint(inverse), inverse, 0)
            end
         end
      end)

      it('pivot a Cholesky factorization', function()
         local a = positive(8)
         for _, uplo in ipairs { 'U', 'L' } do
            local factor, pivots = torch.pstrf(only(uplo, a), uplo)
            assert.equal(class.cuda and 'torch.CudaIntTensor' or 'torch.IntTensor', pivots:type())
            local l, order = uplo == 'U' and adjoint(factor) or matrix.read(factor), pivots:totable()
            close(matrix.build(8, 8, function(i, j) return unpack(a[order[i]][order[j]]) end), product(l, adjoint(l)))
            close(lower(l), l)
            for i = 2, 8 do assert.is_true(l[i][i][1] <= l[i - 1][i - 1][1]) end
         end
         local pivots = torch.IntTensor()
         torch.pstrf(T(), pivots, T { { 1, 0 }, { 0, 4 } })
         support.assert_equal({ 2, 1 }, pivots)
         support.assert_error('1 of 2 pivots', torch.pstrf, T { { 1, 0 }, { 0, 4 } }, 'U', 2)
      end)

      it('factor any shape as Q R', function()
         for _, shape in ipairs { { 1, 1 }, { 1, 4 }, { 5, 1 }, { 6, 6 }, { 4, 9 }, { 70, 66 } } do
            local a, k = random(unpack(shape)), math.min(unpack(shape))
            local q, r = torch.qr(a)
            close(identity(k), product(adjoint(q), q))
            close(upper(r), r)
            close(a, product(q, r))
            local packed, tau = torch.geqrf(a)
            close(r, upper(packed:narrow(1, 1, k)))
            close(q, torch.orgqr(packed, tau))
         end
         -- LAPACK's reflector for (3, 4), and none for a column of zeros.
         local packed, tau = torch.geqrf(T { { 3, 0 }, { 4, 0 } })
         close(T { { -5, 0 }, { 0.5, 0 } }, packed)
         close(T { 1.6, 0 }, tau)
      end)

      it('multiply by Q without forming it', function()
         local a, c = random(7, 4), random(7, 3)
         local packed, tau = torch.geqrf(a)
         local q = torch.ormqr(packed, tau, tensor(identity(7)))
         close(identity(7), product(adjoint(q), q))
         close(a, product(q, upper(packed)))
         for trans, turned in pairs { N = matrix.read(q), T = transpose(q), C = adjoint(q) } do
            close(product(turned, c), torch.ormqr(packed, tau, c, 'L', trans))
            close(product(c:t(), turned), torch.ormqr(packed, tau, c:t(), 'R', trans))
         end
      end)

      it('fit by least squares, and find the least norm', function()
         local a, b = random(19, 5), random(19, 2)
         local x = torch.gels(b, a)
         close(product(adjoint(a), b), product(adjoint(a), a, x))
         -- The solution of least norm is the one in the span of the rows.
         local shortest = product(a, random(5, 2))
         close(shortest, (torch.gels(tensor(product(adjoint(a), shortest)), tensor(adjoint(a)))))
         close(T { 1, 2 }, (torch.gels(T { 1, 3, 5 }, T { { 1, 0 }, { 1, 1 }, { 1, 2 } })))
      end)

      it('say what is singular, and change nothing', function()
         local x, flat, b = T { 7 }, T { { 1, 2 }, { 2, 4 } }, T { 1, 1 }
         local gap = T { { 1, 2 }, { 0, 0 } }
         support.assert_error('singular: U(2,2) is zero', torch.gesv, x, T(), b, flat)
         support.assert_error('singular: U(1,1) is zero', torch.inverse, x, T(3, 3):zero())
         support.assert_error('singular: A(2,2) is zero', torch.trtrs, x, T(), b, gap)
         support.assert_error('singular: A(2,2) is zero', torch.potrs, x, b, gap)
         support.assert_error('singular: A(2,2) is zero', torch.potri, x, gap)
         support.assert_error('full rank: element (2,2)', torch.gels, x, T(), b, gap)
         support.assert_error('minor of order 2 is not positive definite', torch.potrf, x, flat)
         support.assert_error('minor of order 2 is not positive definite', torch.potrf, x, T { { 1, 0 }, { 0, 0 / 0 } })
         support.assert_error('rank deficient', torch.pstrf, x, torch.IntTensor(), flat)
         close(T { 7 }, x)
      end)
   end)

   -- The first of each column's largest entries is real and positive.
   local function assert_oriented(vectors)
      for _, column in ipairs(transpose(vectors)) do
         local best, longest = nil, 0
         for _, z in ipairs(column) do longest = math.max(longest, z[1] ^ 2 + z[2] ^ 2) end
         for _, z in ipairs(column) do best = best or z[1] ^ 2 + z[2] ^ 2 >= 0.99 ^ 2 * longest and z end
         assert.is_true(best[1] > 0 and math.abs(best[2]) <= tolerance)
      end
   end

   -- A real matrix's eigenvalues and eigenvectors as complex ones.
   local function unpacked(values, vectors)
      if class.complex then return matrix.read(values), matrix.read(vectors) end
      local e, v = values:totable(), vectors:totable()
      return matrix.build(#e, 1, function(i) return unpack(e[i]) end), matrix.build(#e, #e, function(i, j)
         if e[j][2] < 0 then return v[i][j - 1], -v[i][j] end
         return v[i][j], e[j][2] > 0 and v[i][j + 1] or 0
      end)
   end

   describe('spectra of ' .. class.name, function()
      it('are found for Hermitian matrices', function()
         for _, n in ipairs { 1, 5, 40 } do
            local a = matrix.combine(1, positive(n), -1.3, identity(n))
            local e, v = torch.symeig(only('U', a), 'V')
            close(a, product(v, matrix.diagonal(e), adjoint(v)))
            close(identity(n), product(adjoint(v), v))
            assert_oriented(v)
            close(e, (torch.symeig(only('L', a), 'N', 'L')))
            for i = 2, n do assert.is_true(e[i - 1] <= e[i]) end
         end
         local e, v = torch.symeig(T { { 2, 1 }, { 1, 2 } }, 'V')
         close(T { 1, 3 }, e)
         close(T { { 1, 1 }, { -1, 1 } } * math.sqrt(0.5), v)
      end)

      it('are found for any square matrix', function()
         for _, n in ipairs { 1, 2, 3, 8, 31 } do
            local a = random(n, n)
            local e, v = torch.eig(a, 'V')
            close(e, (torch.eig(a)))
            e, v = unpacked(e, v)
            close(product(a, v), product(v, matrix.diagonal(e)))
            close(identity(n), matrix.part(product(adjoint(v), v), function(i, j) return i == j end))
            assert_oriented(v)
         end
      end)

      it('are found, in one order, for matrices that stall, split or are graded', function()
         local kinds = {
            function(i, j, n) return i == j % n + 1 and 1 or 0 end,
            function(i, j) return math.abs(i - j) == 1 and i - j or 0 end,
            function(i, j) return i >= j and i + j or 0 end,
            function(i, j) return (i > 2) == (j > 2) and rng() or 0 end,
            function(i, j) return rng() * 0.01 ^ (i + j - 2) end,
            function(i, j) return i * j end,
            function() return rng(0, 3) == 0 and 1 or 0 end,
         }
         for kind, entry in ipairs(kinds) do
            for _, n in ipairs { 3, 4, 9 } do
               local a = tensor(matrix.build(n, n, function(i, j) return entry(i, j, n) end))
               local e, v = torch.eig(a, 'V')
               if kind < #kinds then close(e, (torch.eig(a)), 'kind ' .. kind) end
               e, v = unpacked(e, v)
               close(product(a, v), product(v, matrix.diagonal(e)), 'kind ' .. kind)
            end
         end
      end)

      it('are exact for a triangle, however defective', function()
         local n = class.complex and 4 or 30
         local triangle = matrix.build(n, n, function(i, j) return i == j and 1 or i > j and rng() or 0 end)
         local e, v = unpacked(torch.eig(tensor(triangle), 'V'))
         assert.same(matrix.build(n, 1, function() return 1 end), e)
         close(product(triangle, v), v)
      end)

      it('are found where they repeat', function()
         for case = 1, 120 do
            local n = 3 + case % 4
            local function entry(i, j) return case % 2 == 0 and rng(-1, 1) or i == j and 1 or (rng() - 0.5) * 1e-15 end
            local a = tensor(matrix.build(n, n, entry))
            local e, v = unpacked(torch.eig(a, 'V'))
            close(product(a, v), product(v, matrix.diagonal(e)), 'case ' .. case)
         end
      end)

      it('give singular values and vectors', function()
         for _, shape in ipairs { { 1, 1 }, { 1, 3 }, { 6, 6 }, { 4, 9 }, { 41, 20 } } do
            local a, k = random(unpack(shape)), math.min(unpack(shape))
            for job, widths in pairs { S = { k, k }, A = shape } do
               local u, s, v = torch.svd(a, job)
               close(identity(widths[1]), product(adjoint(u), u))
               close(identity(widths[2]), product(adjoint(v), v))
               close(a, product(u:narrow(2, 1, k), matrix.diagonal(s), adjoint(v:narrow(2, 1, k))))
               assert_oriented(u)
               for i = 1, k do assert.is_true(s[i] >= (i < k and s[i + 1] or 0)) end
            end
         end
      end)

      it('are found for matrices that are zero, defective, tiny or huge', function()
         for _, scale in ipairs { 0, 1e-30, 1e30 } do
            local a, unit = T { { 3, 0 }, { 0, -4 } } * scale, scale == 0 and 1 or scale
            close(T { 4, 3 } * (scale / unit), select(2, torch.svd(a)) / unit)
            close(T { -4, 3 } * (scale / unit), torch.symeig(a, 'V') / unit)
         end
         for _, a in ipairs { T(3, 3):zero(), T { { 2, 1, 0 }, { 0, 2, 1 }, { 0, 0, 2 } }, T(3, 3):fill(1) } do
            local e, v = unpacked(torch.eig(a, 'V'))
            close(product(a, v), product(v, matrix.diagonal(e)))
            assert_oriented(v)
         end
      end)

      it('are refused for matrices that are not finite', function()
         for _, bad in ipairs { 0 / 0, math.huge } do
            for _, name in ipairs { 'symeig', 'eig', 'svd' } do
               support.assert_error('not finite', torch[name], T { { 1, bad }, { bad, 1 } })
            end
         end
      end)
   end)

   -- A card keeps single precision for these, and both back ends switch to blocked algorithms.
   if class.type:find 'Double' or class.cuda and not support.gpu then return end
   it('large problems of ' .. class.name .. ' are solved', function()
      local n = 131
      local a, probe = regular(n), random(n, 1)
      local image = product(a, probe)
      local function near(expected, actual) matrix.assert_close(expected, actual, 30 * tolerance) end
      near(probe, (torch.gesv(tensor(image), a)))
      near(probe, (torch.gels(tensor(image), a)))
      local q, r = torch.qr(a)
      near(image, product(q, product(r, probe)))
      local u, s, v = torch.svd(a)
      near(image, product(u, product(matrix.diagonal(s), product(adjoint(v), probe))))
      for _, scale in ipairs { 1e-25, 1e25 } do near(s, (select(2, torch.svd(a * scale)) / scale)) end
      -- Tall, wide with all columns, of low rank, and zero.
      local k = n - 1
      local thin = tensor(product(random(n, 3), random(3, k)))
      for _, case in ipairs { { random(n, k), 'S' }, { random(k, n), 'A' }, { thin, 'A' }, { T(n, k):zero(), 'S' } } do
         local b, test = case[1], random(case[1]:size(2), 1)
         u, s, v = torch.svd(b, case[2])
         local turned = product(adjoint(v:narrow(2, 1, k)), test)
         near(product(b, test), product(u:narrow(2, 1, k), product(matrix.diagonal(s), turned)))
         for _, basis in ipairs { u, v } do
            local weights = random(basis:size(2), 1)
            near(weights, product(adjoint(basis), product(basis, weights)))
         end
      end
      local e, w = unpacked(torch.eig(a, 'V'))
      near(product(a, product(w, probe)), product(w, product(matrix.diagonal(e), probe)))
      local hermitian = matrix.combine(0.02, matrix.combine(1, a, 1, adjoint(a)), 4, identity(n))
      image = product(hermitian, probe)
      near(probe, torch.potrs(tensor(image), torch.potrf(tensor(hermitian))))
      e, w = torch.symeig(tensor(hermitian), 'V')
      near(image, product(w, product(matrix.diagonal(e), product(adjoint(w), probe))))
   end)
end)

support.each_class('Double', function(class)
   local T = class.Tensor
   local function strides(x) return x:stride():totable() end

   describe('results of factorizations of ' .. class.name, function()
      it("are laid out as Torch7's", function()
         local a = support.random(support.rng(2), class, { 4, 3 })
         local u, _, v = torch.svd(a)
         local q, r = torch.qr(T(4, 3), T(), a)
         assert.same({ { 1, 4 }, { 3, 1 }, { 1, 4 }, { 3, 1 } }, { strides(u), strides(v), strides(q), strides(r) })
         torch.qr(q, r, a:t())
         assert.same({ { 1, 3 }, { 4, 1 } }, { strides(q), strides(r) })
      end)

      it('can be used again for a larger problem', function()
         local e, v = torch.eig(T { { 2 } }, 'V')
         torch.eig(e, v, T { { 0, -1 }, { 1, 0 } }, 'V')
         support.assert_close({ 0, 1, 0, -1 }, e, 1e-15)
         support.assert_close(T { { 1, 0 }, { 0, -1 } } * math.sqrt(0.5), v, 1e-15)
      end)

      it('may be the operands, or have gaps', function()
         local a, b = T { { 2, 1 }, { 0, 4 } }, T { { 4 }, { 8 } }
         local grid = T(2, 3):zero()
         torch.inverse(grid:narrow(2, 2, 2), a)
         support.assert_equal({ 0, 0.5, -0.125, 0, 0, 0.25 }, grid)
         assert.equal(b, (torch.gesv(b, a, b, a)))
         support.assert_equal({ 1, 2 }, b)
         support.assert_equal({ 0.5, -0.125, 0, 0.25 }, a:inverse(a):storage())
      end)

      it('keep the small eigenvalues of a badly scaled matrix', function()
         local roots = { 1e6, 1, 1e-6 }
         local c = 1e6 + 1 + 1e-6
         local found = torch.eig(T { { c, -c, 1 }, { 1, 0, 0 }, { 0, 1, 0 } }):select(2, 1):totable()
         table.sort(found, function(x, y) return x > y end)
         for i, root in ipairs(roots) do support.assert_close(1, found[i] / root, 1e-9) end
      end)

      it('are refused for bad shapes, options and types', function()
         support.assert_error('should be square, but is [2 x 3]', torch.inverse, T(2, 3))
         support.assert_error('should have 2 dimensions, but has 0', torch.svd, T())
         support.assert_error('A has 2 rows, B has 3', torch.gesv, T(3), T(2, 2))
         support.assert_error('1 or 2 dimensions', torch.gels, T(2, 2, 2), T(2, 2))
         support.assert_error('at most 2 scales', torch.orgqr, T(3, 2), T(3))
         support.assert_error('size mismatch', torch.ormqr, T(3, 2), T(2), T(3, 2), 'R')
         support.assert_error("option 'U' or 'L' expected, got 'X'", torch.potrf, T(2, 2), 'X')
         support.assert_error('does not implement', torch.inverse, class.Long(2, 2))
         support.assert_error('out of memory', torch.inverse, T { { 1 } }:expand(2 ^ 24, 2 ^ 24))
      end)
   end)
end)
