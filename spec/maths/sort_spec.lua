local support = require 'spec.support'

local NAN, INF = 0 / 0, math.huge

-- The positions of a list in stable order, by Lua's own sort.
local function stable_order(keys, descending)
   local order = {}
   for i = 1, #keys do order[i] = i end
   table.sort(order, function(i, j)
      local a, b = keys[descending and j or i], keys[descending and i or j]
      if a == b or (a ~= a and b ~= b) then return i < j end
      return a < b or b ~= b
   end)
   return order
end

-- The slices along `dim` as lists. A complex element is {re, im}.
local function slices(x, dim)
   return x:transpose(dim, x:dim()):contiguous():view(-1, x:size(dim)):totable()
end

-- Complex elements are whole numbers here, so these squares are exact.
local function keys_of(slice)
   local keys = {}
   for i, value in ipairs(slice) do keys[i] = type(value) == 'table' and value[1] ^ 2 + value[2] ^ 2 or value end
   return keys
end

-- The positions that an op should pick from a slice, given its keys.
local function ranks(first, last, descending)
   return function(keys)
      local order, picked = stable_order(keys, descending), {}
      for rank = first, last do picked[#picked + 1] = order[rank] end
      return picked
   end
end

local function last_of_commonest(keys)
   local counts, best = {}, 1
   for i, key in ipairs(keys) do
      counts[key] = (counts[key] or 0) + 1
      local lead = counts[key] - counts[keys[best]]
      if lead > 0 or (lead == 0 and key <= keys[best]) then best = i end
   end
   return { best }
end

local function assert_picks(choose, x, dim, values, indices)
   local label = ('%s of %s along %d'):format(x:type(), table.concat(x:size():totable(), 'x'), dim)
   local positions, elements = {}, {}
   for s, slice in ipairs(slices(x, dim)) do
      positions[s], elements[s] = choose(keys_of(slice)), {}
      for i, position in ipairs(positions[s]) do elements[s][i] = slice[position] end
   end
   local sizes = x:size():totable()
   sizes[dim] = #positions[1]
   assert.same({ sizes, sizes }, { values:size():totable(), indices:size():totable() }, label)
   support.assert_equal(positions, slices(indices, dim), label .. ', indices')
   support.assert_equal(elements, slices(values, dim), label .. ', values')
end

-- Values with many ties, or with as many different bits as the class allows.
local function sample(rng, class, sizes, tied)
   if class.complex then
      local parts = { unpack(sizes) }
      parts[#parts + 1] = 2
      local limit = tied and 4 or 500
      return class.Tensor(unpack(sizes)):copy(support.random(rng, support.class 'Int', parts, -limit, limit))
   end
   local limit = tied and 3 or class.bits and 2 ^ math.min(class.bits - 1, 52) - 1 or 1000
   return support.random(rng, tied and support.class 'Char' or class, sizes, -limit, limit):type(class.name)
end

local function check_every_op(rng, x, dim)
   local length, descending = x:size(dim), rng(2) == 1
   local k, few, middle = rng(length), rng(math.ceil(length / 100)), math.ceil(length / 2)
   assert_picks(ranks(1, length, descending), x, dim, x:sort(dim, descending))
   assert_picks(ranks(1, k, not descending), x, dim, x:topk(k, dim, not descending, true))
   assert_picks(ranks(1, few, descending), x, dim, x:topk(few, dim, descending))
   assert_picks(ranks(few, few), x, dim, x:kthvalue(few, dim))
   assert_picks(ranks(middle, middle), x, dim, x:median(dim))
   assert_picks(last_of_commonest, x, dim, x:mode(dim))
end

describe('sort, topk, kthvalue, median and mode', function()
   support.each_class('all', function(class)
      it('agree with a stable sort in Lua on ' .. class.stem, function()
         local rng = support.rng(#class.name + 31 * #class.type)
         for _, length in ipairs { 33, 1025 } do
            for _, tied in ipairs { true, false } do
               local sizes, dim = { rng(2), rng(2) }, rng(3)
               table.insert(sizes, dim, length)
               check_every_op(rng, support.scramble(rng, sample(rng, class, sizes, tied)), dim)
            end
         end
      end)
   end)

   support.each_class('Float', function(class)
      it('take slices of any length on ' .. class.stem, function()
         local rng = support.rng(2)
         for _, length in ipairs { 1, 2, 3, 5, 16, 17, 100, 256, 257, 512, 513, 3000, 4097, 16384 } do
            local count, dim = length < 200 and 70 or 1, rng(2)
            local sizes = dim == 1 and { length, count } or { count, length }
            check_every_op(rng, sample(rng, class, sizes, rng(3) == 1), dim)
         end
      end)

      it('take 70,000 tiny slices on ' .. class.stem, function()
         local x = sample(support.rng(3), class, { 70000, 3 }, true)
         assert_picks(ranks(1, 3), x, 2, x:sort())
         assert_picks(last_of_commonest, x, 2, x:mode())
      end)

      it('take many dimensions that do not merge, and expanded ones, on ' .. class.stem, function()
         local rng = support.rng(4)
         check_every_op(rng, sample(rng, class, { 2, 3, 6, 3, 2 }):permute(5, 1, 3, 4, 2), 3)
         for dim = 1, 2 do check_every_op(rng, sample(rng, class, { 1, 6 }):expand(5, 6), dim) end
      end)
   end)

   support.each_class('Byte Long Half Float ZDouble', function(class)
      it('take several long slices on ' .. class.stem, function()
         local rng = support.rng(5)
         check_every_op(rng, support.scramble(rng, sample(rng, class, { 16411, 2 }, false)), 1)
         check_every_op(rng, sample(rng, class, { 16500 }, true), 1)
      end)
   end)

   support.each_class('Int', function(class)
      it('take constant, rising and falling slices on ' .. class.stem, function()
         for _, slope in ipairs { 0, 1, -257 } do
            local values = {}
            for i = 1, 17000 do values[i] = 5 + slope * i end
            check_every_op(support.rng(6), class.Tensor(values), 1)
         end
      end)
   end)

   support.each_class('float', function(class)
      it('put NaN last, and keep zeros of both signs in their order, on ' .. class.stem, function()
         local rng = support.rng(7)
         for _, length in ipairs { 40, 1100, 17000 } do
            local list = {}
            for i = 1, length do list[i] = rng { NAN, -NAN, INF, -INF, 0, -1 / INF, 1.5, -1.5, 2 ^ -24 } end
            local x = class.Tensor(list)
            assert_picks(ranks(1, length), x, 1, x:sort())
            assert_picks(ranks(1, 9, true), x, 1, x:topk(9, 1, true))
            assert_picks(ranks(length, length), x, 1, x:kthvalue(length))
            local values, indices = x:sort(1, true)
            local reciprocals, expected = values:totable(), indices:totable()
            for i, index in ipairs(expected) do reciprocals[i], expected[i] = 1 / reciprocals[i], 1 / list[index] end
            support.assert_equal(expected, reciprocals)
         end
         local value, index = class.Tensor { NAN, 1, -NAN, NAN, 1 }:mode()
         support.assert_equal({ NAN, 4 }, { value[1], index[1] })
      end)
   end)

   support.each_class('Long', function(class)
      it('tell Longs apart past 2^53 on ' .. class.stem, function()
         local x = class.Tensor(4)
         x[1], x[2], x[3] = 9223372036854775807LL, 9007199254740993LL, 9007199254740992LL
         x[4] = -9223372036854775807LL - 1
         support.assert_equal({ 4, 3, 2, 1 }, (select(2, x:sort())))
      end)
   end)

   support.each_class('complex', function(class)
      it('order moduli whose squares overflow or vanish on ' .. class.stem, function()
         local big = class.type == 'ZFloat' and 2 ^ 100 or 2 ^ 1000
         local tiny = 1 / big
         local parts = { { 3 * big, 4 * big }, { 0, NAN }, { 0, -4.5 * big }, { 2 * tiny, 0 }, { tiny, tiny } }
         local z = class.Tensor(5):copy(torch.DoubleTensor(parts))
         support.assert_equal({ 5, 4, 3, 1, 2 }, (select(2, z:sort())))
      end)
   end)
end)

support.each_class('Float', function(class)
   describe('ordering calls on ' .. class.stem, function()
      local function matrix() return class.Tensor { { 3, 1, 2 }, { 5, 5, 4 } } end
      local function assert_results(expected, values, indices)
         assert.same(expected, { values:totable(), indices:totable() })
      end
      local SORTED = { { { 1, 2, 3 }, { 4, 5, 5 } }, { { 2, 3, 1 }, { 3, 1, 2 } } }

      it('default to the last dimension, rising order and k = 1', function()
         assert_results(SORTED, torch.sort(matrix()))
         assert_results({ { { 3, 2, 1 }, { 5, 5, 4 } }, { { 1, 3, 2 }, { 1, 2, 3 } } }, matrix():sort(true))
         assert_results({ { { 1 }, { 4 } }, { { 2 }, { 3 } } }, matrix():topk())
         assert_results({ { { 3, 2 }, { 5, 5 } }, { { 1, 3 }, { 1, 2 } } }, matrix():topk(2, true))
         assert.equal(class.Long():type(), select(2, matrix():median()):type())
      end)

      it('resize and return the results that they are given', function()
         for name, extra in pairs { sort = {}, topk = { 2 }, kthvalue = { 2 }, median = {}, mode = {} } do
            local values, indices = class.Tensor(1), class.Long(9)
            local first, second = torch[name](values, indices, matrix(), unpack(extra))
            assert.is_true(rawequal(first, values) and rawequal(second, indices))
            assert_results({ values:totable(), indices:totable() }, torch[name](matrix(), unpack(extra)))
         end
         assert_results(SORTED, class.Tensor():sort(torch.LongTensor(), matrix()))
      end)

      it('write through strided results and over their input', function()
         local x, frame = matrix(), class.Long(3, 4):zero()
         assert_results(SORTED, torch.sort(x, frame:narrow(2, 2, 2):t(), x))
         assert.same({ { 0, 2, 3, 0 }, { 0, 3, 1, 0 }, { 0, 1, 2, 0 } }, frame:totable())
         x = matrix()
         assert_results({ { { 3, 1, 2 } }, { { 1, 1, 1 } } }, torch.topk(x, x, 1, 1))
      end)

      it('leave the gaps of long strided results alone', function()
         local x = sample(support.rng(8), class, { 17000 })
         local values, indices = class.Tensor(17000, 2):fill(7), class.Long(17000, 2):fill(7)
         assert_picks(ranks(1, 17000), x, 1, torch.sort(values:select(2, 1), indices:select(2, 1), x))
         support.assert_equal(torch.Tensor(17000):fill(7), values:select(2, 2))
         support.assert_equal(torch.Tensor(17000):fill(7), indices:select(2, 2))
      end)

      it('refuse bad arguments', function()
         for _, name in ipairs { 'sort', 'topk', 'median', 'mode' } do
            support.assert_error('the tensor is empty', torch[name], class.Tensor())
         end
         support.assert_error('dimension 3 out of range of 2D tensor', torch.sort, matrix(), 3)
         support.assert_error('k = 4 out of range: dimension 2 has size 3', torch.topk, matrix(), 4)
         support.assert_error('k = 0 out of range', torch.kthvalue, matrix(), 0)
         support.assert_error('out of range', torch.topk, matrix(), NAN)
         local both = class.Long(2)
         support.assert_error('cannot share memory', torch.sort, both, both, class.Long { 2, 1 })
      end)
   end)
end)

describe('sorting on the host', function()
   it('gives one answer with any number of threads', function()
      local threads = torch.getnumthreads()
      finally(function() torch.setnumthreads(threads) end)
      local x = sample(support.rng(9), support.class 'Double', { 70000 })
      local order = stable_order(x:totable())
      for _, count in ipairs { 1, 3 } do
         torch.setnumthreads(count)
         support.assert_equal(order, (select(2, x:sort())))
         assert_picks(ranks(1, 100), x:view(-1, 100), 2, x:view(-1, 100):sort())
      end
   end)
end)
