-- Matrices as plain Lua tables of real or complex numbers, for the specs of linear algebra.
local support = require 'spec.support'

local matrix = {}

-- Rows of {re, im} from a matrix, or from a vector as one column.
function matrix.read(x)
   local flat, rows, columns = support.flat(x), x:size(1), x:dim() == 2 and x:size(2) or 1
   local parts, result = #flat / (rows * columns), {}
   for i = 1, rows do
      result[i] = {}
      for j = 1, columns do
         local at = ((i - 1) * columns + j - 1) * parts
         result[i][j] = { flat[at + 1], parts == 2 and flat[at + 2] or 0 }
      end
   end
   return result
end

-- `entry(i, j)` gives the real and imaginary parts.
function matrix.build(rows, columns, entry)
   local result = {}
   for i = 1, rows do
      result[i] = {}
      for j = 1, columns do
         local re, im = entry(i, j)
         result[i][j] = { re, im or 0 }
      end
   end
   return result
end

-- The nearest that a class holds: integers wrap, and halves round.
function matrix.tensor(class, values)
   local parts = torch.DoubleTensor(values)
   return class.Tensor(#values, #values[1]):copy(class.complex and parts or parts:select(3, 1))
end

local function plain(x) return torch.isTensor(x) and matrix.read(x) or x end

function matrix.identity(size) return matrix.build(size, size, function(i, j) return i == j and 1 or 0 end) end

function matrix.diagonal(values)
   values = plain(values)
   return matrix.build(#values, #values, function(i, j) return unpack(i == j and values[i][1] or { 0 }) end)
end

function matrix.transpose(a)
   a = plain(a)
   return matrix.build(#a[1], #a, function(i, j) return unpack(a[j][i]) end)
end

function matrix.adjoint(a)
   a = plain(a)
   return matrix.build(#a[1], #a, function(i, j) return a[j][i][1], -a[j][i][2] end)
end

-- The entries that pass `keep(i, j)`, and zeros.
function matrix.part(a, keep)
   a = plain(a)
   return matrix.build(#a, #a[1], function(i, j) return unpack(keep(i, j) and a[i][j] or { 0 }) end)
end

function matrix.product(a, b, ...)
   a, b = plain(a), plain(b)
   assert(#a[1] == #b, 'the factors do not agree')
   local result = matrix.build(#a, #b[1], function(i, j)
      local re, im = 0, 0
      for k = 1, #b do
         local x, y = a[i][k], b[k][j]
         re, im = re + x[1] * y[1] - x[2] * y[2], im + x[1] * y[2] + x[2] * y[1]
      end
      return re, im
   end)
   return ... and matrix.product(result, ...) or result
end

-- `alpha * a + beta * b`, for real scales.
function matrix.combine(alpha, a, beta, b)
   a, b = plain(a), plain(b)
   return matrix.build(#a, #a[1], function(i, j)
      return alpha * a[i][j][1] + beta * b[i][j][1], alpha * a[i][j][2] + beta * b[i][j][2]
   end)
end

function matrix.assert_close(expected, actual, tolerance, label)
   expected, actual = plain(expected), plain(actual)
   support.assert_equal({ #expected, #expected[1] }, { #actual, #actual[1] }, (label or '') .. ' shape')
   support.assert_close(expected, actual, tolerance, label)
end

return matrix
