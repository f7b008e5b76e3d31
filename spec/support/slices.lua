-- Reductions and scans in plain Lua, to check the module against. A slice is a list of {re, im} pairs.
local support = require 'spec.support'

local slices = {}

-- The slices of `x` along a dimension, in the row-major order of the others. With no dimension, all of it is one.
function slices.of(x, dim)
   local numbers, count = support.flat(x), x:nElement()
   local parts, length, inner = #numbers / count, dim and x:size(dim) or count, 1
   for later = (dim or math.huge) + 1, x:dim() do inner = inner * x:size(later) end
   local list = {}
   for number = 0, count / length - 1 do
      local slice, first = {}, math.floor(number / inner) * inner * length + number % inner
      for i = 1, length do
         local at = (first + (i - 1) * inner) * parts
         slice[i] = { numbers[at + 1], parts == 2 and numbers[at + 2] or 0 }
      end
      list[number + 1] = slice
   end
   return list
end

function slices.map(list, transform, ...)
   local mapped = {}
   for i, item in ipairs(list) do mapped[i] = transform(item, ...) end
   return mapped
end

function slices.modulus(z) return math.sqrt(z[1] ^ 2 + z[2] ^ 2) end
function slices.plus(a, b) return { a[1] + b[1], a[2] + b[2] } end
function slices.times(a, b) return { a[1] * b[1] - a[2] * b[2], a[1] * b[2] + a[2] * b[1] } end

-- The running results of `join`.
function slices.running(slice, join)
   local results = { slice[1] }
   for i = 2, #slice do results[i] = join(results[i - 1], slice[i]) end
   return results
end

function slices.sum(slice) return slices.running(slice, slices.plus)[#slice] end
function slices.mean(slice) return slices.times(slices.sum(slice), { 1 / #slice, 0 }) end

function slices.variance(slice, biased)
   local mean, spread = slices.mean(slice), 0
   for _, z in ipairs(slice) do spread = spread + (z[1] - mean[1]) ^ 2 + (z[2] - mean[2]) ^ 2 end
   return spread / (biased and #slice or #slice - 1)
end

function slices.norm(slice, p)
   local total = 0
   for _, size in ipairs(slices.map(slice, slices.modulus)) do
      total = p == math.huge and math.max(total, size) or total + (size > 0 and size ^ p or 0)
   end
   return (p == 0 or p == math.huge) and total or total ^ (1 / p)
end

-- A pair as an element of the class holds it: integers wrap, and real classes have no imaginary part.
function slices.stored(z, class)
   if not class.integer or class.bits == 64 then return class.complex and z or z[1] end
   local low = class.unsigned and 0 or -2 ^ (class.bits - 1)
   return (z[1] - low) % 2 ^ class.bits + low
end

-- Whether a tensor of the class holds each of these values.
function slices.fit(values, class)
   for _, z in ipairs(class.integer and values or {}) do
      if slices.stored(z, class) ~= z[1] then return false end
   end
   return true
end

-- Calls `check` with a random tensor of each shape, as it is and with other strides, and with each dimension.
function slices.each_case(rng, class, shapes, make, check)
   for _, sizes in ipairs(shapes) do
      local x = (make or support.random)(rng, class, sizes)
      if rng(2) == 1 then x = support.scramble(rng, x) end
      for dim = 1, #sizes do check(x, dim, ('%s along %d'):format(table.concat(sizes, 'x'), dim)) end
   end
end

-- Factors whose products stay within every type's range and precision: 1, -1, i and -i, and a few that are doubled.
function slices.factors(rng, class, sizes)
   local signs = { { 1 }, { class.unsigned and 1 or -1 } }
   local units = class.complex and { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } } or signs
   local x, values = class.Tensor(unpack(sizes)), {}
   for i = 1, x:nElement() do values[i] = rng(units) end
   for _ = 1, 5 do values[rng(#values)] = class.complex and { 0, 2 } or { 2 } end
   return x:copy(torch.DoubleTensor(values))
end

return slices
