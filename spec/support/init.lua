-- What the specs share. Expected values are plain Lua numbers and tables, so they owe nothing to the module.
local rcutorch = require 'rcutorch'
local assert = require 'luassert'

local support = {}

-- Whether the Cuda classes run on a real card.
support.gpu = rcutorch.backend() == 'cuda'

local TYPES = {
   { 'Byte', 'CudaByte', kind = 'integer', bits = 8, unsigned = true },
   { 'Char', 'CudaChar', kind = 'integer', bits = 8 },
   { 'Short', 'CudaShort', kind = 'integer', bits = 16 },
   { 'Int', 'CudaInt', kind = 'integer', bits = 32 },
   { 'Long', 'CudaLong', kind = 'integer', bits = 64 },
   { 'Half', 'CudaHalf', kind = 'float', tolerance = 2e-3, half = true },
   { 'BFloat16', 'CudaBFloat16', kind = 'float', tolerance = 1.6e-2, half = true },
   { 'Float', 'Cuda', kind = 'float', tolerance = 1e-5 },
   { 'Double', 'CudaDouble', kind = 'float', tolerance = 1e-12 },
   { 'ZFloat', 'ZCuda', kind = 'complex', tolerance = 1e-5 },
   { 'ZDouble', 'ZCudaDouble', kind = 'complex', tolerance = 1e-12 },
}

local all, by_stem = {}, {}
for _, element in ipairs(TYPES) do
   for side, stem in ipairs(element) do
      local cuda = side == 2
      local class = {
         stem = stem, name = 'torch.' .. stem .. 'Tensor', type = element[1], cuda = cuda,
         Tensor = torch[stem .. 'Tensor'], Storage = torch[stem .. 'Storage'],
         Long = cuda and torch.CudaLongTensor or torch.LongTensor,
         Byte = cuda and torch.CudaByteTensor or torch.ByteTensor,
         bits = element.bits, unsigned = element.unsigned, half = element.half, tolerance = element.tolerance or 0,
         [element.kind] = true, real = element.kind ~= 'complex', inexact = element.kind ~= 'integer', all = true,
      }
      all[#all + 1], by_stem[stem] = class, class
      class.host = by_stem[element[1]]
   end
end

-- A class by its stem, such as 'Float' or 'CudaHalf'.
function support.class(stem) return (assert(by_stem[stem], stem)) end

-- The host and Cuda classes named by words: all, real, integer, half, float, complex, inexact, or a type such as Int.
function support.classes(words)
   local chosen = {}
   for _, class in ipairs(all) do
      for word in words:gmatch '%S+' do
         if class[word] == true or class.type == word then
            chosen[#chosen + 1] = class
            break
         end
      end
   end
   assert(#chosen > 0, words)
   return chosen
end

function support.each_class(words, define)
   for _, class in ipairs(support.classes(words)) do define(class) end
end

-- A seeded generator: rng() is in [0, 1), rng(n) in 1..n, rng(a, b) in a..b, and rng(list) one of its items.
function support.rng(seed)
   local state = seed * 7919 % 2147483646 + 1
   local function draw(low, high)
      if type(low) == 'table' then return low[draw(#low)] end
      state = state * 48271 % 2147483647
      local unit = (state - 1) / 2147483646
      if not low then return unit end
      if not high then low, high = 1, low end
      return low + math.floor(unit * (high - low + 1))
   end
   draw()
   return draw
end

-- A contiguous tensor of values from `low` to `high`, whole ones for integer classes.
function support.random(rng, class, sizes, low, high)
   low, high = low or (class.unsigned and 0 or -9), high or 9
   local result = class.Tensor(unpack(sizes))
   if result:nElement() == 0 then return result end
   local values = {}
   for i = 1, result:nElement() * (class.complex and 2 or 1) do
      values[i] = class.integer and rng(low, high) or low + rng() * (high - low)
   end
   values = torch.DoubleTensor(values)
   return result:copy(class.complex and values:view(-1, 2) or values)
end

-- The same sizes and values, with a random order of dimensions in memory, gaps and an offset.
function support.scramble(rng, x)
   if x:dim() == 0 then return x.new() end
   local order = {}
   for dim = 1, x:dim() do table.insert(order, rng(dim), dim) end
   local strides, stride = {}, rng { 1, 1, 1, 2 }
   for _, dim in ipairs(order) do
      strides[dim] = stride
      stride = stride * x:size(dim) + rng { 0, 0, 1, 3 }
   end
   local offset = rng(4)
   local storage = x.new(stride + offset):fill(77):storage()
   return x.new(storage, offset, x:size(), torch.LongStorage(strides)):copy(x)
end

local function append(list, value)
   if type(value) == 'table' then
      for _, item in ipairs(value) do append(list, item) end
   elseif type(value) == 'cdata' then
      append(list, { value.re, value.im })
   else
      list[#list + 1] = value
   end
   return list
end

-- The numbers of a tensor, storage, nested table or scalar in row-major order. A complex value gives two.
function support.flat(value)
   return append({}, type(value) == 'userdata' and value:totable() or value)
end

-- As `flat`, less the imaginary parts of a complex tensor or storage, which must be zero.
function support.reals(object)
   local numbers, reals = support.flat(object), {}
   if not torch.type(object):find '^torch%.Z' then return numbers end
   for number = 1, #numbers / 2 do
      assert.equal(0, numbers[2 * number])
      reals[number] = numbers[2 * number - 1]
   end
   return reals
end

-- Sizes, strides and offset, such as '2x3 by 3,1 at 1'.
function support.geometry(x)
   local sizes, strides = table.concat(x:size():totable(), 'x'), table.concat(x:stride():totable(), ',')
   return ('%s by %s at %d'):format(sizes, strides, x:storageOffset())
end

-- Compares values, relatively above 1 and absolutely below. NaN equals NaN. Two tensors must have one shape too.
function support.assert_close(expected, actual, tolerance, label)
   label = label and label .. ': ' or ''
   if torch.isTensor(expected) and torch.isTensor(actual) then
      assert.same(expected:size():totable(), actual:size():totable(), label .. 'sizes')
   end
   expected, actual = support.flat(expected), support.flat(actual)
   assert.equal(#expected, #actual, label .. 'count')
   for i, want in ipairs(expected) do
      local got = actual[i]
      local scale = math.abs(want) < math.huge and math.max(1, math.abs(want)) or 0
      local agrees = want == got or (want ~= want and got ~= got) or math.abs(want - got) <= tolerance * scale
      if not agrees then error(('%snumber %d is %.17g, not %.17g'):format(label, i, got, want), 2) end
   end
end

function support.assert_equal(expected, actual, label) return support.assert_close(expected, actual, 0, label) end

-- Each value must occur within five standard deviations of its share, and one without a share not at all.
function support.assert_frequencies(shares, samples)
   local counts, values = {}, support.flat(samples)
   for _, value in ipairs(values) do
      counts[value] = (counts[value] or 0) + 1
      if not shares[value] then error(('%s was drawn'):format(value), 2) end
   end
   for value, share in pairs(shares) do
      local count, mean = counts[value] or 0, #values * share
      if math.abs(count - mean) > 5 * math.sqrt(mean * (1 - share)) then
         error(('%s was drawn %d times, not about %g'):format(value, count, mean), 2)
      end
   end
end

-- The call must raise a string that holds `text`.
function support.assert_error(text, call, ...)
   local ok, message = pcall(call, ...)
   assert.is_false(ok, 'expected an error with: ' .. text)
   assert.is_string(message)
   assert.matches(text, message, 1, true)
end

return support
